import pytest

from my_agent.models.errors import ToolError
from my_agent.tools.calculator import CalculatorTool
from tests.support.file_tools import use


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("(17 + 25) * 1000", "42000"),
        ("0.1 + 0.2", "0.3"),
        ("2 * 3^2", "18"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("2 ** -2", "0.25"),
        (" -7 // 2 + 7 % 4", "-1"),
        ("（１＋2）× 4 ÷ 8", "1.5"),
        ("math.sqrt(16) + log(8, 2) + cos(pi)", "6"),
        ("round(e, 2)", "2.72"),
        ("comb(1000000, 2) + factorial(5) + perm(4, 2)", "499999500132"),
        ("0xff & 1 << 4", "16"),
    ],
)
async def test_it_calculates(expression, answer):
    assert (await use(CalculatorTool(), expression=expression)).text == answer


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("__import__('os').getcwd()", "not supported"),
        ("(1).__class__", "not supported"),
        ("'a' * 10", "not supported"),
        ("[0] * 10", "not supported"),
        ("1,000 + 1", "without commas"),
        ("2 +", "not an arithmetic expression"),
        ("", "not an arithmetic expression"),
        ("1 / 0", "division by zero"),
        ("sqrt(-1)", "Cannot calculate"),
        ("(-8) ** 0.5", "Cannot calculate"),
        ("sqrt()", "Cannot calculate"),
        ("9 ** 9 ** 9 ** 9", "too large"),
        ("pow(9, 9 ** 9)", "too large"),
        ("1 << 10 ** 12", "too large"),
        ("10 ** 3000 * 10 ** 3000", "too large"),
        ("1e308 * 10", "too large"),
        ("factorial(10 ** 9)", "too large"),
        ("comb(10 ** 9, 10 ** 8)", "too large"),
        ("round(1, -10 ** 9)", "too large"),
        pytest.param("-" * 1900 + "1", "nested too deeply", id="signs"),
        pytest.param("(" * 500 + "1" + ")" * 500, "nested", id="brackets"),
        pytest.param("1+" * 2000 + "1", "longer than", id="long"),
    ],
)
async def test_it_refuses_anything_else_with_the_cause(expression, message):
    with pytest.raises(ToolError, match=message):
        await use(CalculatorTool(), expression=expression)
