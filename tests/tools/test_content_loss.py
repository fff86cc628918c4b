import json

import pytest

from my_agent.models.errors import ToolError
from tests.support.file_tools import FileTools

CODE = "".join(f"def rate_{n}():\n    return {n}\n\n" for n in range(20))
DIARY = "".join(f"entry {n}\n" for n in range(3000))


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


@pytest.mark.parametrize(
    "placeholder",
    [
        "# ... rest of the code unchanged ...",
        "    // ... existing code ...",
        "/* remaining methods stay the same */",
        "<!-- rest of the file -->",
        "{/* ... */}",
        "# ...",
        "// ... rate_1 through rate_19 ...",
        "/* keep all other rules */",
        "... (other functions omitted for brevity)",
        "[Previous sections unchanged]",
        "# 其余代码保持不变",
        "// 此处省略",
        "    pass  # rest of the code unchanged",
        '"""... rest of the code unchanged ..."""',
        "Rest of the document unchanged.",
        "# [keep existing code]",
        "# Keep existing implementation",
        "# 后面的代码不变",
        "# other methods go here",
        "其余内容保持不变。",
    ],
)
async def test_a_placeholder_is_not_written_over_the_code_that_it_stands_for(desk, placeholder):
    path = desk.file("rates.py", CODE)
    await desk.call("read", path="rates.py")
    with pytest.raises(ToolError, match="Use edit"):
        await desk.call("write", path="rates.py", content=f"def rate_0():\n    return 100\n{placeholder}\n")
    assert path.read_text() == CODE


@pytest.mark.parametrize(
    "content",
    [
        "def rate_0():\n    ...\n",
        "const all = {\n  ...rest,\n  ...existing\n}\n",
        "# Leave the input unchanged.\nRATE = 1\n",
        '"""\n>>> if RATE:\n...     print(1)\n"""\nRATE = 1\n',
        'def merge(a, b):\n    """Return a new dict; the original is unchanged."""\n    return a | b\n',
        "# keep existing keys\nRATE = 1\n",
        "# The rest are computed.\nRATE = 1\n",
        "# 路径后面的斜杠可以省略\n# 下面的常量在运行期间保持不变\nRATE = 1\n",
        "def rate_0():\n    pass  # other errors are handled here by the caller\n",
        CODE.replace("return 7", "return 8") + "# Other rates stay the same.\n",
        "",
    ],
)
async def test_a_rewrite_that_is_meant_goes_through(desk, content):
    path = desk.file("rates", CODE)
    await desk.call("read", path="rates")
    await desk.call("write", path="rates", content=content)
    assert path.read_text() == content


@pytest.mark.parametrize("with_note", [True, False])
async def test_a_partial_read_is_not_written_back(desk, with_note):
    path = desk.file("diary", DIARY)
    seen = await desk.call("read", path="diary")
    with pytest.raises(ToolError, match="note" if with_note else "1,000 lines.*first line 2001"):
        await desk.call("write", path="diary", content="# Diary\n" + (seen if with_note else seen.split("[")[0]))
    assert path.read_text() == DIARY


async def test_lines_that_were_read_or_written_may_be_dropped(desk):
    path = desk.file("diary", DIARY)
    await desk.call("read", path="diary")
    await desk.call("read", path="diary", offset=2001)
    await desk.call("edit", path="diary", old_text="entry 2999", new_text="last")
    await desk.call("write", path="diary", content="entry 0\n")
    await desk.call("write", path="diary", content="anew\n")
    assert path.read_text() == "anew\n"


async def test_a_line_that_was_cut_or_lost_its_escape_codes_counts_as_unread(desk):
    for line, seen in (("x" * 3000, "x" * 2000), ("\x1b[1mbold\x1b[0m", "bold")):
        desk.file("a", f"first\n{line}\n")
        await desk.call("read", path="a")
        with pytest.raises(ToolError, match="line 2"):
            await desk.call("write", path="a", content=f"changed\n{seen}\n")


@pytest.mark.parametrize("end", ["entry 50", "entry 2900"])
async def test_of_a_file_never_read_an_excerpt_is_refused_and_new_text_is_not(desk, end):
    path = desk.file("diary", DIARY)
    with pytest.raises(ToolError, match="not read"):
        await desk.call("write", path="diary", content="# Diary\n" + DIARY[: DIARY.index(end)])
    await desk.call("write", path="diary", content="anew\n")
    assert path.read_text() == "anew\n"


async def test_a_notebooks_unread_cells_are_not_dropped(desk):
    def notebook(count):
        cells = [{"cell_type": "markdown", "metadata": {}, "source": f"note {n}"} for n in range(count)]
        return json.dumps({"cells": cells, "nbformat": 4})

    path = desk.file("a.ipynb", notebook(20))
    await desk.call("read", path="a.ipynb", limit=4)
    with pytest.raises(ToolError, match="drop 18 lines"):
        await desk.call("write", path="a.ipynb", content=notebook(2))
    await desk.call("read", path="a.ipynb")
    await desk.call("edit", path="a.ipynb", old_text="note 19", new_text="last")
    await desk.call("write", path="a.ipynb", content=notebook(2))
    assert path.read_text() == notebook(2)


async def test_a_picture_that_read_shortened_counts_as_read(desk):
    def notebook(source):
        return json.dumps({"cells": [{"cell_type": "markdown", "metadata": {}, "source": source}], "nbformat": 4})

    path = desk.file("a.ipynb", notebook(f"![](data:image/png;base64,{'A' * 200})"))
    await desk.call("read", path="a.ipynb")
    await desk.call("write", path="a.ipynb", content=notebook("# New"))
    assert path.read_text() == notebook("# New")


async def test_a_new_name_does_not_replace_an_unread_file_that_is_spelled_nearly_so(desk):
    path = desk.file("第 1 章.md", "旧\n")
    with pytest.raises(ToolError, match="第 1 章"):
        await desk.call("write", path="第1章.md", content="新\n")
    await desk.call("read", path="第1章.md")
    await desk.call("write", path="第1章.md", content="新\n")
    assert path.read_text() == "新\n"


async def test_a_file_that_the_model_made_may_be_shortened(desk):
    await desk.call("write", path="diary", content=DIARY)
    assert "Replaced" in await desk.call("write", path="diary", content=DIARY[: DIARY.index("entry 2000")])
