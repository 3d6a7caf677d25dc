"""The entry point: the list of commands, and how every failure ends."""

import gc
import os
import sys
from contextlib import suppress

INTERRUPTED = 130
BROKEN_PIPE = 141
YOUNG_OBJECTS = 20_000  # A run's state and a tree's index are many objects that all stay.
QUICK = ("chat", "watch", "completion", "help")


def main() -> None:
    gc.disable()  # Imports make many objects and no garbage.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # It would open every package for some.
    try:
        code = _dispatch()
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = BROKEN_PIPE
    gc.freeze()  # Nor is there any point in collecting on the way out.
    sys.exit(code)


def _dispatch() -> int:
    if sys.argv[1:2] == ["hook"]:
        from nava.serve.hook import client

        if len(sys.argv) == 3 and sys.argv[2] in client.AGENTS:
            return client.main(sys.argv[2])
    if sys.argv[1:] in (["kill"], ["kill", "--json"]):
        from nava.app import throw_kill_switch

        with suppress(OSError):  # The command tries again, and reports it.
            throw_kill_switch()

    import click

    # Commands need it, so it loads while gc is off. The workbench paints first.
    if sys.argv[1:] and sys.argv[1] not in QUICK and not sys.argv[1].startswith("-"):
        import nava.app.facade  # noqa: F401
    from nava.cli.commands import nava as commands
    from nava.domain.interrupt import Interrupted

    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()
    sys.stdout, sys.stderr = (s or open(os.devnull, "w") for s in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return commands.main(prog_name="nava", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, Interrupted):
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        from nava.cli.terminal import warn
        from nava.domain.errors import NavaError, UsageError

        if not isinstance(error, NavaError | OSError):
            raise
        warn(f"Error: {error}")
        return 2 if isinstance(error, UsageError) else 1
