"""The parts that are installed only on request, and the command that adds one."""

import os
import re
import shlex
import sys
from importlib.util import find_spec

PACKAGE = "nava-os"

# Each extra of the package, with the modules that come with it.
EXTRAS = {
    "browser": "playwright",
    "cluster": "psycopg temporalio",
    "code": "ast_grep_py",
    "data": "duckdb matplotlib python_calamine xlsxwriter",
    "desktop": "mss",
    "docker": "docker",
    "documents": "typst pypdfium2 docx pptx",
    "embeddings": "fastembed",
    "review": "ruff",
}


def lacking(extra: str) -> str:
    """How to get it, if it is not installed."""
    if not extra or all(map(find_spec, EXTRAS[extra].split())):
        return ""
    return f"This needs the {extra} extra. To add it: {install_command(*_libraries(extra))}"


def install_command(*libraries: str) -> str:
    """For this environment, from any folder.

    It never names NAVA: the wheel or clone may be gone, a git URL may have moved on, and an index
    would have a stranger's package under that name.
    """
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        # Unforced, it refuses all if one is there as another's dependency.
        installer = ["pipx", "inject", "--force", os.path.basename(sys.prefix)]
    elif find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *libraries])


def _libraries(extra: str) -> list[str]:
    from importlib.metadata import requires

    parts = (each.partition(";") for each in requires(PACKAGE) or ())
    wanted = rf"\s*extra == .{extra}."
    return [library.strip() for library, _, marker in parts if re.fullmatch(wanted, marker)]
