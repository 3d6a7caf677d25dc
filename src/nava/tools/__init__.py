"""The built-in tools. To add one, write its class and name it here."""

from nava.domain.tool import Tool
from nava.tools.containers import ContainerCreate, ContainerDestroy, ContainerRun
from nava.tools.edit import FileEdit
from nava.tools.read import FileRead
from nava.tools.search import FileList, FileSearch
from nava.tools.shell import Shell, ShellJob
from nava.tools.web import WebFetch
from nava.tools.write import FileWrite

NEED_DOCKER: tuple[type[Tool], ...] = (ContainerCreate, ContainerRun, ContainerDestroy)
BUILT_IN: tuple[type[Tool], ...] = (
    FileRead,
    FileWrite,
    FileEdit,
    FileList,
    FileSearch,
    Shell,
    ShellJob,
    WebFetch,
    *NEED_DOCKER,
)
