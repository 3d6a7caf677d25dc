"""Gets each contender's Python ready: installed, and compiled to bytecode."""

import compileall
import importlib.util
import shutil
import subprocess
import sys
import venv
from functools import cache
from pathlib import Path

from workload import RunFailed

PEERS = Path(__file__).resolve().parent / "peers"
ENVIRONMENTS = PEERS.with_name(".peers")


def peer_python(name: str) -> Path:
    """The peer's own interpreter. Its environment is built anew when its pins change."""
    pins, environment = PEERS / f"{name}.txt", ENVIRONMENTS / name
    python, installed = environment / "bin/python", environment / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {name} in {environment}", file=sys.stderr)
        venv.create(environment, clear=True, symlinks=True, with_pip=True)
        install = [str(python), "-m", "pip", "install", "--compile", "--no-deps", "-r", str(pins)]
        pip = subprocess.run(install, capture_output=True, text=True, check=False)
        if pip.returncode:
            raise RunFailed(f"pip could not install {pins}:\n{pip.stderr[-2000:]}")
        shutil.copy(pins, installed)
    return python


@cache
def nava_program() -> Path:
    """The `nava` command installed beside this interpreter."""
    program, package = Path(sys.executable).with_name("nava"), importlib.util.find_spec("nava")
    if not program.exists() or not package:
        raise RunFailed(f"{program} is missing; install the project with `pip install -e .`")
    # pip compiles what it copies, which leaves out an editable install's source.
    for folder in package.submodule_search_locations or []:
        compileall.compile_dir(folder, quiet=2)
    return program
