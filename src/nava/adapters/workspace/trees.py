"""An index in stored form: as listings that runs share, and as a cache of stamps."""

from pydantic_core import from_json, to_json

from nava.adapters.workspace.capture import UNSETTLED
from nava.adapters.workspace.index import Folders
from nava.domain.files import ROOT, Entry, join
from nava.domain.ports import ContentStore


def store_tree(folders: Folders, store: ContentStore) -> str:
    """Store each folder as `{name: entry}`, where a folder's content names its own listing."""
    listings: dict[str, str] = {}
    for folder in sorted(folders, key=lambda path: (path != ROOT, len(path)), reverse=True):
        listing = {
            name: entry._replace(content=listings[join(folder, name)])
            if entry.kind == "folder"
            else entry
            for name, (entry, _) in sorted(folders[folder].items())
        }
        listings[folder] = store.put(to_json(listing))
    return listings[ROOT]


def save_hints(root: str, folders: Folders, store: ContentStore) -> None:
    files = {
        folder: {
            name: (entry.mode, entry.content, stamp)
            for name, (entry, stamp) in nodes.items()
            if entry.kind == "file" and stamp != UNSETTLED
        }
        for folder, nodes in folders.items()
    }
    store.remember(root, to_json(files))


def load_hints(root: str, store: ContentStore) -> Folders:
    return {
        folder: {name: (Entry("file", n[0], n[1]), n[2]) for name, n in files.items()}
        for folder, files in from_json(store.recall(root) or b"{}", cache_strings=False).items()
    }
