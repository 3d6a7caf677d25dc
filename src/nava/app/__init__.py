"""The `Nava` facade: every operation that a way in can offer, and the one place of wiring."""

from nava.app.auditing import Auditing
from nava.app.running import Running
from nava.app.travelling import Travelling


class Nava(Running, Travelling, Auditing):
    """Use one from one thread at a time. Any number can share a home."""
