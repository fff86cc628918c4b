import io
import zipfile

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from my_agent.models.errors import ToolError
from tests.support.file_tools import FileTools


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


def pdf(*texts, password=None):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(content)
        page.compress_content_streams()
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(file)
    return file.getvalue()


def docx(body):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')
    return file.getvalue()


def paragraph(text):
    return f"<p><r><t>{text}</t></r></p>"


@pytest.mark.parametrize("password", [None, ""])
async def test_a_pdf_is_read_page_by_page(desk, password):
    desk.file("a.pdf", pdf("Thirty days.", "", password=password))
    assert "[Page 1 of 2]\nThirty days.\n[Page 2 of 2]\n[No text" in await desk.call("read", path="a.pdf")
    desk.file("a.pdf", pdf("Ten days."))
    assert "Ten days." in await desk.call("read", path="a.pdf", offset=2)


async def test_a_word_file_keeps_its_tables_and_long_paragraphs(desk):
    table = f"<tbl><tr><tc>{paragraph('北区')}</tc><tc>{paragraph(12)}</tc></tr></tbl>"
    desk.file("a.docx", docx(paragraph("word " * 900 + "end") + table))
    shown = await desk.call("read", path="a.docx")
    assert shown.count("word") == 900 and "end" in shown
    assert any("北区" in line and "12" in line for line in shown.split("\n"))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf("x", password="p"), "password"),
        ("a.pdf", b"%PDF-1.4", "damaged"),
        ("a.docx", b"PK", "damaged"),
    ],
    ids=["locked", "cut", "no zip"],
)
async def test_a_file_that_cannot_be_read_says_why_and_is_not_written_over(desk, capsys, name, data, cause):
    path = desk.file(name, data)
    with pytest.raises(ToolError, match=cause):
        await desk.call("read", path=name)
    with pytest.raises(ToolError, match="destroy"):
        await desk.call("write", path=name, content="text")
    assert path.read_bytes() == data and capsys.readouterr().err == ""
