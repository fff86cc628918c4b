"""The `calculator` tool. It walks a syntax tree, and refuses work that would be large before starting it."""

import ast
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

from my_agent.models.errors import ToolError
from my_agent.models.tools import Effect, ToolResult
from my_agent.tools.base import Arguments, CallContext, Tool

MAX_CHARS = 2000
MAX_DIGITS = 4000
MAX_COUNT = 10_000

_TOO_LARGE = f"The numbers are too large: integers may have {MAX_DIGITS:,} digits, and others may reach 1e308."
_TYPED = str.maketrans(
    {"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "}
    | dict(zip("（），＋－＊／．０１２３４５６７８９\u3000", "(),+-*/.0123456789 ", strict=True))
)


def _power(base: float, exponent: float) -> float:
    if not (isinstance(base, int) and isinstance(exponent, int) and exponent >= 0):
        return math.pow(base, exponent)
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise OverflowError
    return int(base**exponent)


def _shift(value: int, places: int) -> int:
    return value * int(_power(2, places)) if isinstance(value + places, int) and places >= 0 else value << places


def _counting(function: Callable[..., float], small: slice) -> Callable[..., float]:
    """Guard a function whose work grows with the value of the `small` arguments."""

    def guarded(*numbers: float) -> float:
        if any(abs(number) > MAX_COUNT for number in numbers[small]):
            raise OverflowError
        return function(*numbers)

    return guarded


def _choosing(function: Callable[[int, int], int]) -> Callable[[int, int], int]:
    def guarded(total: int, chosen: int) -> int:
        factors = min(chosen, total - chosen) if function is math.comb else chosen
        if factors * math.log10(max(total, 1)) > 10 * MAX_DIGITS:
            raise OverflowError
        return function(total, chosen)

    return guarded


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: _shift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_FROM_MATH = (
    "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh "
    "degrees radians hypot floor ceil trunc gcd isqrt"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "pow": _power,
    "lcm": lambda first, second: math.lcm(first, second),
    "round": _counting(round, slice(1, None)),
    "factorial": _counting(math.factorial, slice(None)),
    "comb": _choosing(math.comb),
    "perm": _choosing(math.perm),
}


class CalculatorArguments(Arguments):
    expression: str


class CalculatorTool(Tool[CalculatorArguments]):
    name = "calculator"
    description = "Evaluate arithmetic, sqrt, log etc."
    effect: Effect = "read"

    async def run(self, args: CalculatorArguments, context: CallContext) -> ToolResult:
        if len(args.expression) > MAX_CHARS:
            raise ToolError(f"The expression is longer than {MAX_CHARS:,} characters.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(args.expression.translate(_TYPED).strip(), mode="eval")
            value = _evaluate(tree.body)
        except SyntaxError as error:
            raise ToolError(f"This is not an arithmetic expression: {error.msg}.") from None
        except (RecursionError, MemoryError):
            raise ToolError("The expression is nested too deeply.") from None
        except OverflowError:
            raise ToolError(_TOO_LARGE) from None
        except (ZeroDivisionError, ValueError, TypeError) as error:
            raise ToolError(f"Cannot calculate this: {error}.") from None
        # Fifteen digits are what a float holds for certain, so 0.1 + 0.2 reads 0.3.
        return ToolResult(text=str(value) if isinstance(value, int) else f"{value:.15g}")


def _evaluate(node: ast.expr) -> float:
    value: float
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = number
        case ast.Name() | ast.Attribute() if _name(node) in _CONSTANTS:
            value = _CONSTANTS[_name(node)]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.Call(function, arguments, []) if _name(function) in _FUNCTIONS:
            value = _FUNCTIONS[_name(function)](*map(_evaluate, arguments))
        case ast.Tuple():
            raise ToolError("Give one expression, and write numbers without commas.")
        case _:
            raise ToolError(
                f"{ast.unparse(node)[:80]} is not supported. Use numbers, + - * / // % ** << >> & |, "
                f"{', '.join(_CONSTANTS)} and {', '.join(_FUNCTIONS)}."
            )
    if value.bit_length() * math.log10(2) > MAX_DIGITS if isinstance(value, int) else not math.isfinite(value):
        raise OverflowError
    return value


def _name(node: ast.expr) -> str:
    return ast.unparse(node).removeprefix("math.")
