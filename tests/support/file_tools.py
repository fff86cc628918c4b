"""A throwaway workspace with the file tools on it."""

from pathlib import Path

from my_agent.models.config import ToolOptions
from my_agent.tools.base import CallContext
from my_agent.tools.edit.tool import EditTool
from my_agent.tools.find import FindTool, LsTool
from my_agent.tools.grep import GrepTool
from my_agent.tools.read import ReadTool
from my_agent.tools.write import WriteTool
from my_agent.workspace.files import Files
from my_agent.workspace.layout import Layout


async def use(tool, **arguments):
    """Call a tool as the pipeline does: its intent first."""
    args = tool.arguments.model_validate(arguments)
    await tool.intent(args)
    return await tool.run(args, CallContext(progress=print, spawn=None))


class FileTools:
    def __init__(self, folder: Path, encodings=None):
        self.outside = folder.resolve()
        self.root = self.outside / "project"
        self.root.mkdir()
        hidden, own = (self.root / ".env", self.root / "keys"), (self.root / "log",)
        self.layout = Layout(self.root, self.root / "log" / "spill", hidden, own)
        self.files = Files(self.layout, encodings or ToolOptions().encodings)
        kinds = (ReadTool, WriteTool, EditTool, GrepTool, FindTool, LsTool)
        self.tools = {kind.name: kind(self.files) for kind in kinds}

    def file(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    async def call(self, tool, **arguments):
        return (await use(self.tools[tool], **arguments)).text

    async def edited(self, content, old, new, **more):
        path = self.file("a", content)
        await self.call("edit", path="a", old_text=old, new_text=new, **more)
        return path.read_bytes().decode() if isinstance(content, str) else path.read_bytes()
