"""What a shell command would run. This serves rules and prompts; the sandbox is the boundary."""

from nava.domain.shell.patterns import check_pattern
from nava.domain.shell.script import Script, parse

__all__ = ["Script", "check_pattern", "parse"]
