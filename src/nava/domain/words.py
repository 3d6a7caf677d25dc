"""Phrases that more than one layer says to a person."""

import re

KILL_SWITCH_IS_ON = "The kill switch is on. To turn it off: nava kill --clear"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def shortened(text: str, most: int) -> str:
    """To the end of a word, since no mask would know half of a key. A vast word is dropped."""
    if len(text) <= most:
        return text
    rest = re.split("[^!-~]", text[most : most + 4000], maxsplit=1)[0]
    if len(rest) < 4000:
        return text[:most] + rest
    return text[:most].rstrip("".join(map(chr, range(33, 127))))


def fence_for(text: str) -> str:
    """Markdown's marks for a block of code, longer than any that could end it early."""
    return "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 0.1 else 4}f}"
