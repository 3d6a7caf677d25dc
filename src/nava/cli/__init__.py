"""The `nava` command."""
