"""Which stored content a run needs."""

from nava.domain.files import Entry
from nava.domain.ports import ContentStore
from nava.projections.run import RunState
from nava.projections.trees import read_listing


def outputs(state: RunState) -> set[str]:
    """These are part of the record, and are never freed."""
    names = {step.receipt.full_output for step in state.steps if step.receipt}
    return (names | state.job_outputs) - {""}


def snapshots(state: RunState, store: ContentStore, known: set[str]) -> set[str]:
    """Less the `known` names. A known folder is not entered."""
    edits = state.history.edits[state.history.freed :]
    changes = [change for edit in edits for change in edit.changes]
    changes += state.history.set_aside
    found = {_file(entry) for change in changes for entry in (change.before, change.after)}
    folders, listings = [edit.tree for edit in edits if edit.tree], set()
    for listing in folders:
        if f"{listing}/" not in known and listing not in listings:
            listings.add(listing)
            for _, entry in read_listing(listing, store):
                if entry.kind == "folder":
                    folders.append(entry.content)
                found.add(_file(entry))
    # A file can hold the same bytes as a listing, so a folder that was entered has its own mark.
    return (found | listings | {f"{listing}/" for listing in listings}) - known - {""}


def _file(entry: Entry | None) -> str:
    return entry.content if entry and entry.kind == "file" else ""
