"""The command tree. A command's return value is the exit code."""

import click

from nava import __version__
from nava.cli.audit import audit
from nava.cli.demo import demo
from nava.cli.history import diff, rebuild, replay, runs, show
from nava.cli.run import fork, resume, run
from nava.cli.undo import gc, redo, undo


@click.group(
    commands=[run, resume, fork, runs, show, diff, undo, redo, replay, gc, audit, rebuild, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="nava %(version)s")
def nava() -> None:
    """An agent you can leave alone with your files. To see it work: nava demo

    RUN is a run's id, a unique prefix of one, or `latest`.
    """
