"""The rules, as the mounts and masks that hold a command to them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nava.domain.effects import Effects, Place
from nava.domain.files import ROOT, is_a, native, under
from nava.domain.labels import INTERNAL, Label, rank
from nava.domain.rules import joined
from nava.domain.sandbox import Confinement
from nava.domain.secrets import is_secret_file
from nava.gateway.case import spellings

if TYPE_CHECKING:
    from nava.gateway.kernel import Kernel

CLOSED_HISTORY = (
    "[The repository holds files that are closed to you, so only plain git commands see it: "
    "status, add, commit (with no paths), switch, diff, log and the like, with no other program "
    'beside them. For more, name ".git" in `paths`.]'
)


class Grants:
    """What a person agreed to by approving a call's paths."""

    def __init__(self, kernel: "Kernel", places: list[Place]) -> None:
        self.rules = rules = kernel.agent.rules
        self.paths = [place.path for place in places]
        # Agreeing to a folder does not open the guarded paths in it, unless the question said so.
        self._obeyed = [place.path for place in places if place.zone == "runs_later"]
        self._guarded = [
            place.path
            for place in places
            if place.zone == "runs_later"
            or any(
                rules.asks_to_read(path) or rules.asks_to_write(path)
                for path in spellings(place, folder=True)
            )
        ]

    def unrestorable(self, path: str) -> bool:
        return under(path, self.paths)

    def obeyed(self, path: str) -> bool:
        """An ask rule does not count here: its question does not say that anything runs later."""
        return under(path, self._obeyed)

    def guarded(self, path: str) -> bool:
        path = path.rstrip("/")
        return under(path, self._guarded)


def confine(
    kernel: "Kernel", effects: Effects, places: Mapping[str, Place], grants: Grants
) -> Confinement:
    workspace, rules = kernel.workspace, kernel.agent.rules
    hidden = [path for path in workspace.channels() if not grants.unrestorable(path)]
    read_only = [path for path in workspace.unrestorable() if not grants.unrestorable(path)]
    read_only += [path for path in workspace.own_code() if not grants.obeyed(path)]
    if rules.restricts("read"):
        hidden += _found(kernel, rules.unreadable) + rules.hidden_outside()
        hidden += [path for path in _found(kernel, rules.asks_to_read) if not grants.guarded(path)]
    if rules.read_only:
        read_only.append(ROOT)
    elif rules.restricts("write"):
        read_only += _found(kernel, rules.unwritable)
        read_only += [p for p in _found(kernel, rules.asks_to_write) if not grants.guarded(p)]
    for rule, test in rules.path_labels:
        hosts = (*effects.hosts, *kernel.state.job_hosts())
        if any(rank(rule.level) > rank(rules.clearance_of(host)) for host in hosts):
            hidden += _found(kernel, test) + workspace.histories(test)
    hidden += closed_histories(kernel, effects, grants)
    unmasked = {place.path for place in places.values() if place.holds_secrets}
    stand_ins = {}
    for path in _found(kernel, names_secret_file):
        if path in unmasked or under(path, hidden):
            continue
        if is_a("uncovered", workspace.entry(path)):
            hidden.append(path)
        elif (masked := kernel.stand_in(path)) is not None:
            stand_ins[path] = masked
    only = rules.readable_tops() if kernel.state.started.guest else None
    return Confinement(hidden, read_only, grants.paths, stand_ins, effects.hosts, only=only)


def closed_histories(kernel: "Kernel", effects: Effects, grants: Grants) -> list[str]:
    """Git folders with a closed file in them, unless the command's output can be screened."""
    rules = kernel.agent.rules
    if not rules.restricts("read") or not (found := kernel.workspace.histories(rules.closed)):
        return []
    from nava.domain.shell.history import names_what_it_shows

    screened = not effects.server and names_what_it_shows(effects.command)
    return [] if screened else [folder for folder in found if not grants.guarded(folder)]


def label_in_reach(kernel: "Kernel", confinement: Confinement) -> Label:
    """Nobody knows what a command read, so it carries the label of all that it could have."""
    label = INTERNAL
    for rule, test in kernel.agent.rules.path_labels:
        for path in _found(kernel, test):
            if not under(path, confinement.hidden):
                label = label.joined(joined([rule], path))
                break
    return label


def names_secret_file(path: str) -> bool:
    return not path.endswith("/") and is_secret_file(path)


def _found(kernel: "Kernel", matches: Callable[[str], bool]) -> list[str]:
    """With the target of each link that matches, since a mount cannot cover a link."""
    workspace = kernel.workspace
    found = workspace.find(matches)
    links = (native(path) for path in found if is_a("link", workspace.entry(path)))
    targets = (workspace.locate(link, writing=False) for link in links)
    return found + [target.path for target in targets if target.zone == "workspace"]
