"""What a command gets of this machine: its environment, and the user's toolchains."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from nava.adapters.workspace.zones import git_text
from nava.domain.files import within

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap")

_PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
_TOOLCHAIN_VARIABLES = """
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR CARGO_HOME RUSTUP_HOME GOROOT JAVA_HOME
""".split()
_PASSED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|SYSTEMROOT|GOPATH|PYENV_VERSION|PYTHONPATH|"
    r"CC|CXX|LD_LIBRARY_PATH|PKG_CONFIG_PATH|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|"
    + "|".join(_TOOLCHAIN_VARIABLES)
)
UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    # Python trusts a cached module if its source kept its size and second, as a quick edit may.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}
_CERTIFICATE_VARIABLES = """
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    PIP_CERT CARGO_HTTP_CAINFO
""".split()
_IN_HOME = """
    .pyenv .rbenv .nvm .volta .bun .deno .asdf .rustup .cargo .ghcup .opam .sdkman .dotnet
    .tool-versions .m2/repository .gradle/caches .gradle/wrapper go/bin go/pkg/mod .local/lib
    .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/mise
    .local/share/fnm .local/share/pnpm .local/share/virtualenvs .cache/pypoetry/virtualenvs
""".split()


def environment(root: Path, also: Sequence[str], seen_as: Path | None = None) -> dict[str, str]:
    """Only variables that are known to be harmless, and those that the user listed."""
    env = {k: v for k, v in os.environ.items() if _PASSED.fullmatch(k) or k in also}
    path = env.get("PATH", os.defpath)
    for own in ("venv", ".venv"):
        if (root / own / "pyvenv.cfg").is_file():
            path = f"{(seen_as or root) / own / 'bin'}{os.pathsep}{path}"
    return UNATTENDED | env | {"PATH": path}


def scratch_variables(tmp: str) -> dict[str, str]:
    """Keep what programs would write to the home folder in the scratch folder."""
    return {
        "TMPDIR": tmp,
        "XDG_CACHE_HOME": f"{tmp}/.cache",
        "npm_config_cache": f"{tmp}/.cache/npm",
        "npm_config_update_notifier": "false",
        "GIT_CONFIG_GLOBAL": f"{tmp}/.gitconfig",
    }


def certificate_variables() -> dict[str, str]:
    """Those that name the authorities which the user trusts."""
    return {name: os.environ[name] for name in _CERTIFICATE_VARIABLES if os.environ.get(name)}


def certificates() -> list[str]:
    """Where those authorities are, beyond /etc and /usr."""
    named = os.pathsep.join(certificate_variables().values()).split(os.pathsep)
    return _spellings([*named, "/var/lib/ca-certificates"])


def readable(root: Path, also: Sequence[str]) -> list[str]:
    """What every sandbox lets a command read beside the workspace, by each of its names."""
    home = os.path.realpath(Path.home())
    found = (*toolchains(root), *main_repository(root))
    wanted = [str(path) for path in found if not within(home, os.path.realpath(path))]
    return _spellings([*wanted, *SYSTEM, *map(os.path.expanduser, also)])


def _spellings(paths: Iterable[str]) -> list[str]:
    return [
        spelling
        for path in map(os.path.normpath, paths)
        if os.path.isabs(path) and os.path.exists(path) and not within("/tmp", path)
        for spelling in (path, os.path.realpath(path))
    ]


def shell() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


def python(program: str) -> list[str]:
    """Runs outside the sandbox, so it loads nothing from a virtual environment or the workspace."""
    return [_PYTHON, "-I", "-S", "-c", program]


def find_program(name: str, root: Path) -> str | None:
    """On PATH, but never in the workspace, where an agent could have put it."""
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    outside = [folder for folder in folders if not Path(folder).resolve().is_relative_to(root)]
    return shutil.which(name, path=os.pathsep.join(outside))


def toolchains(root: Path) -> Iterator[Path]:
    """Folders that hold the user's compilers, interpreters and installed packages."""
    home = Path.home()
    yield from (home / folder for folder in _IN_HOME)
    yield from (Path(os.environ[name]) for name in _TOOLCHAIN_VARIABLES if os.environ.get(name))
    for folder in map(Path, os.get_exec_path()):
        yield folder
        prefix = folder.parent
        installed = os.path.isdir(prefix / "lib") and not os.path.exists(prefix / ".git")
        if installed and folder.name == "bin" and prefix != home / ".local":
            yield prefix
        yield from _base_python(folder)
    for own in (".venv", "venv"):
        yield from _base_python(root / own / "bin")


def _base_python(folder: Path) -> Iterator[Path]:
    """The installation behind a virtual environment, by each name that leads to it."""
    with suppress(OSError):
        link = folder / "python"
        for python in (link.parent / link.readlink(), link.resolve()):
            # The link may be an agent's work, so it must not be able to name just any folder.
            if any(python.parent.parent.glob("lib/python3*/os.py")):
                yield python.parent.parent


def main_repository(root: Path) -> Iterator[Path]:
    """If the workspace is a git worktree, the repository that says so too."""
    with suppress(OSError, ValueError):
        own = root / git_text(root / ".git").removeprefix("gitdir:").strip()
        if (own / git_text(own / "gitdir").strip()).resolve() == root / ".git":
            yield own.resolve().parent.parent


def sockets() -> Iterator[str]:
    """A read-only mount does not stop a connection, so each of these has to be hidden."""
    with suppress(OSError):
        for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines():
            if (path := line.split(None, 7)[-1]).startswith("/"):
                yield path
