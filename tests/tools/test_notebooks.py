import json

import pytest

from my_agent.models.errors import ToolError
from tests.support.file_tools import FileTools

PICTURE = "iVBORw0KGgo" * 500
OUTPUTS = [
    {"name": "stdout", "output_type": "stream", "text": ["plot(x)\n"]},
    {"data": {"image/png": PICTURE, "text/plain": "<Figure>"}, "metadata": {}, "output_type": "display_data"},
    {"ename": "KeyError", "evalue": "'y'", "output_type": "error", "traceback": []},
]
CELLS = [
    {"cell_type": "markdown", "id": "a", "metadata": {}, "source": f"# 销量\n![](data:image/png;base64,{PICTURE})"},
    {
        "cell_type": "code",
        "execution_count": 3,
        "id": "b",
        "metadata": {"tags": ["slow"]},
        "outputs": OUTPUTS,
        "source": ['x = load("a")\n', "plot(x)"],
    },
    {"cell_type": "code", "execution_count": None, "id": "c", "metadata": {}, "outputs": [], "source": ["done()\n"]},
]
NOTEBOOK = {"cells": CELLS, "metadata": {"kernelspec": {"name": "python3"}}, "nbformat": 4, "nbformat_minor": 5}
SAVED = json.dumps(NOTEBOOK, indent=1, ensure_ascii=False) + "\n"


@pytest.fixture
def desk(tmp_path):
    desk = FileTools(tmp_path)
    desk.file("a.ipynb", SAVED)
    return desk


async def cells_after(desk, old, new):
    await desk.call("edit", path="a.ipynb", old_text=old, new_text=new)
    return json.loads((desk.root / "a.ipynb").read_text())["cells"]


async def test_read_gives_cells_and_outputs_without_pictures(desk):
    shown = await desk.call("read", path="a.ipynb")
    assert '[cell 2: code]\nx = load("a")\nplot(x)\n[out] plot(x)\n[out] <Figure>\n[out] (image/png' in shown
    assert "KeyError: 'y'" in shown and "销量" in shown and PICTURE[:20] not in shown


@pytest.mark.parametrize(
    "saved",
    [SAVED, "\ufeff" + SAVED.replace("\n", "\r\n"), json.dumps(NOTEBOOK, indent=2), json.dumps(NOTEBOOK)],
    ids=["jupyter", "windows", "escaped", "one line"],
)
async def test_an_edit_changes_nothing_else_in_the_file(desk, saved):
    path = desk.file("a.ipynb", saved)
    await desk.call("edit", path="a.ipynb", old_text="plot(x)", new_text='plot(x, "b")')
    assert path.read_bytes().decode() == saved.replace('"plot(x)"', r'"plot(x, \"b\")"')


@pytest.mark.parametrize("header", ["[cell: markdown]", "[cell 3: markdown]"])
async def test_a_header_adds_a_cell(desk, header):
    *first, added, last = await cells_after(desk, "[cell 3: code]", f"{header}\nOne\nTwo\n[cell 3: code]")
    assert [*first, last] == CELLS and added.pop("id") not in "abc"
    assert added == {"cell_type": "markdown", "metadata": {}, "source": ["One\n", "Two"]}


async def test_a_cell_is_deleted_as_read_shows_it(desk):
    shown = await desk.call("read", path="a.ipynb")
    assert await cells_after(desk, shown[shown.index("[cell 2") : shown.index("[cell 3")], "") == CELLS[::2]


async def test_a_cell_changes_its_type(desk):
    cell = (await cells_after(desk, "[cell 2: code]", "[cell 2: raw]"))[1]
    assert cell == {"cell_type": "raw", "id": "b", "metadata": {"tags": ["slow"]}, "source": CELLS[1]["source"]}


async def test_the_json_may_be_edited_but_not_broken(desk):
    with pytest.raises(ToolError, match="break"):
        await cells_after(desk, '"python3"', "julia")
    with pytest.raises(ToolError, match="edit"):
        await desk.call("write", path="a.ipynb", content=await desk.call("read", path="a.ipynb"))
    assert await cells_after(desk, '"python3"', '"julia"') == CELLS


async def test_a_broken_notebook_is_plain_text(desk):
    desk.file("a.ipynb", "<<<<<<< HEAD\n" + SAVED)
    assert (await desk.call("read", path="a.ipynb")).startswith("<<<<<<< HEAD")
    assert await cells_after(desk, "<<<<<<< HEAD\n", "") == CELLS


async def test_a_cell_of_an_unknown_type_is_not_merged_into_its_neighbour(desk):
    desk.file("a.ipynb", SAVED.replace('"code"', '"sql"'))
    assert [cell["cell_type"] for cell in await cells_after(desk, "done()", "end()")] == ["markdown", "sql", "sql"]
