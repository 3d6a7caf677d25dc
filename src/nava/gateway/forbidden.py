"""Changes that no mount can keep a command from making, and that must not stay."""

from collections.abc import Callable, Sequence

from nava.domain.files import Change, ancestors, is_a, listed
from nava.domain.settings import matching
from nava.gateway.git_guard import control_changes
from nava.gateway.kernel import Kernel

Granted = Callable[[str], bool]
Finder = Callable[[Sequence[Change]], list[Change]]


def forbidden(kernel: Kernel, granted: Granted) -> Sequence[tuple[Finder, str]]:
    """Ways to find such changes, each with the reason that the model is given."""

    def against_rules(changes: Sequence[Change]) -> list[Change]:
        """A mount guards neither a path that does not exist yet, nor a link."""
        policy = kernel.state.settings.policy
        denied, asked = matching(policy.deny, "write"), matching(policy.ask, "write")
        hidden = matching(policy.deny + policy.ask, "read")
        return [
            change
            for change in changes
            if change.before is None or change.before.kind == "link"
            for path in [change.path + "/" * is_a("folder", change.after)]
            if denied(path)
            or (not granted(path) and (asked(path) or (change.before and hidden(path))))
        ]

    def obeyed_by_git(changes: Sequence[Change]) -> list[Change]:
        controls = control_changes(changes, kernel)
        return [change for change in controls if not granted(change.path)]

    return (
        (against_rules, "a rule in the settings covers them"),
        (
            obeyed_by_git,
            "git would obey them later, outside the sandbox. To ask the user for such a change, "
            "run the command again with these paths in `paths`",
        ),
    )


def take_back(kernel: Kernel, changes: Sequence[Change], because: str) -> tuple[list[Change], str]:
    """Gives the changes that this made, and a note for the model."""
    paths = [change.path for change in changes]
    kernel.workspace.apply([change.reversed() for change in changes])
    note = f"[NAVA took back the changes to {listed(paths)}, because {because}.]"
    return kernel.workspace.look(paths, own=True), note


def out_of_reach(changes: Sequence[Change], closed: set[str], granted: Granted) -> set[Change]:
    """The changes that a command cannot have made, since its sandbox closed those paths."""
    return {
        change
        for change in (changes if closed else ())
        if not granted(change.path)
        and (
            not closed.isdisjoint(ancestors(change.path))
            or (change.path in closed and not is_a("link", change.before))
        )
    }
