"""The built-in tools. To add one, write its class and name it here."""

from nava.domain.tool import Tool
from nava.tools.edit import FileEdit
from nava.tools.read import FileRead
from nava.tools.search import FileList, FileSearch
from nava.tools.shell import Shell, ShellJob
from nava.tools.write import FileWrite

BUILT_IN: dict[str, type[Tool]] = {
    tool.name: tool
    for tool in (FileRead, FileWrite, FileEdit, FileList, FileSearch, Shell, ShellJob)
}
