"""What content carries, and an agent takes on by reading it."""

from typing import Literal, NamedTuple, get_args

Level = Literal["public", "internal", "confidential", "secret"]

rank = get_args(Level).index


class Label(NamedTuple):
    level: Level = "public"
    untrusted: str = ""  # Where the latest content that nobody vouches for came from.

    def joined(self, other: "Label") -> "Label":
        return Label(max(self.level, other.level, key=rank), other.untrusted or self.untrusted)


PUBLIC = Label()
INTERNAL = Label("internal")
