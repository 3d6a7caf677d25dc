"""Names for a shell to offer, each with a few words. Nothing is created, tidied or recorded."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from nava.adapters.home import nava_home
from nava.adapters.settings_files import Choices, chosen_layers, home_settings, standing_layers
from nava.domain.built_in_roles import role_named, role_names
from nava.domain.events import RunStarted
from nava.domain.files import portable
from nava.domain.layers import Layer, merged
from nava.ledger.reader import Reader
from nava.ledger.recorder import FILE_NAME, open_recorder
from nava.projections.approvals import open_questions
from nava.projections.pins import trusted_digest

MOST_RUNS = 20


@contextmanager
def _ledger() -> Iterator[Reader | None]:
    url = home_settings(home := nava_home()).ledger.url
    if not (url or (home / FILE_NAME).exists()):
        yield None
        return
    with closing(open_recorder(home, url)) as recorder:
        yield Reader(recorder, home)


def runs(prefix: str) -> dict[str, str]:
    """The latest that fit, with their objectives."""
    with _ledger() as ledger:
        if not ledger or not (known := ledger.runs_by_last_event()):
            return {}
        found = {"latest": ""}
        for run in islice((run for run in known if run.startswith(prefix.lower())), MOST_RUNS):
            first = next(ledger.records(run)).event
            found[run] = first.objective if isinstance(first, RunStarted) else ""
        return found


def questions() -> dict[str, str]:
    with _ledger() as ledger:
        rows = open_questions(ledger.recorder) if ledger else []
    return {question: f"step {step} of run {run}" for question, run, step in rows}


def roles(workspace: str, config: str | None) -> dict[str, str]:
    own = merged(_layers(workspace, config)).roles
    return {name: role_named(name, own).description for name in role_names(own)}


def profiles(workspace: str, config: str | None) -> dict[str, str]:
    layers = _layers(workspace, config)
    return {name: "" for layer in layers for name in layer.values.get("profiles", {})}


def _layers(workspace: str, config: str | None) -> list[Layer]:
    root, choices = Path(workspace).resolve(), Choices(Path(config) if config else None, None, {})
    here = portable(root.as_posix())

    def trusted() -> list[str]:
        with _ledger() as ledger:
            return trusted_digest(ledger.recorder, here).split() if ledger else []

    standing = standing_layers(nava_home(), root, choices, trusted, lambda _: None)
    return standing + chosen_layers(standing, choices)
