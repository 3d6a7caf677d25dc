"""The parts that are installed only on request."""

from importlib.util import find_spec

# Each extra of the package, with a module that comes with it.
EXTRAS = {
    "browser": "playwright",
    "cluster": "psycopg",
    "code": "ast_grep_py",
    "data": "duckdb",
    "desktop": "mss",
    "docker": "docker",
    "documents": "typst",
    "embeddings": "fastembed",
    "review": "ruff",
}


def lacking(extra: str) -> str:
    """How to get it, if it is not installed."""
    if not extra or find_spec(EXTRAS[extra]):
        return ""
    return f"This needs the {extra} extra. In NAVA's clone, run: pip install '.[{extra}]'"
