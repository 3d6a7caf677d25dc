"""NAVA: an agent you can leave alone with your files."""

__version__ = "0.1.0"
