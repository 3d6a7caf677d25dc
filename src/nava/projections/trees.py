"""A run's files at any moment: its last capture before then, and the edits since."""

from collections.abc import Iterator

from pydantic_core import from_json

from nava.domain.errors import NavaError
from nava.domain.files import ROOT, Entry, Tree, advance, join
from nava.domain.ports import ContentStore
from nava.projections.run import RunState


def tree_at(state: RunState, moment: int, store: ContentStore) -> Tree:
    edits = state.history.edits[:moment]
    start = max((at for at, edit in enumerate(edits) if edit.tree), default=None)
    if start is None:
        raise NavaError(f"Run {state.id} ended before its first snapshot was complete.")
    require_kept(state, start)
    tree = load_tree(edits[start].tree, store)
    for edit in edits[start:]:
        advance(tree, edit.changes)
    tree.pop(ROOT, None)
    return tree


def require_kept(state: RunState, moment: int) -> None:
    if moment < state.history.freed:
        gone = [step.number for step in state.steps if 0 < step.moment <= state.history.freed]
        later = (
            f" Steps after {gone[-1]} still have theirs."
            if 0 < len(gone) < len(state.steps)
            else ""
        )
        raise NavaError(
            f"`nava gc` has freed the snapshots of run {state.id} that this needs." + later
        )


def load_tree(name: str, store: ContentStore) -> Tree:
    tree: Tree = {}
    folders = [(ROOT, name)]
    for folder, listing in folders:
        for child, entry in read_listing(listing, store):
            path = join(folder, child)
            if entry.kind == "folder":
                folders.append((path, entry.content))
                entry = Entry("folder", entry.mode)
            tree[path] = entry
    return tree


def read_listing(name: str, store: ContentStore) -> Iterator[tuple[str, Entry]]:
    """What is directly in a stored folder. A folder's `content` names its own listing."""
    for child, fields in from_json(store.get(name)).items():
        yield child, Entry(*fields)
