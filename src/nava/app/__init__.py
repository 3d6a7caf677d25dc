"""The `Nava` facade: every operation that a way in can offer, and the one place of wiring."""

from nava.app.auditing import Auditing
from nava.app.governing import Governing
from nava.app.setting_up import SettingUp
from nava.app.travelling import Travelling


class Nava(Governing, SettingUp, Travelling, Auditing):
    """Use one from one thread at a time. Any number can share a home."""
