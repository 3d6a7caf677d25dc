"""The two tools that every peer is given. They take no snapshot, check no path and never fsync."""

from pathlib import Path


def file_read(path: str) -> str:
    """Read a text file."""
    return Path(path).read_text()


def file_write(path: str, content: str) -> str:
    """Write a text file."""
    Path(path).write_text(content)
    return f"Wrote {path}."
