"""Every operation that a way in can offer."""

from nava.app.evaluating import Evaluating
from nava.app.exporting import Exporting
from nava.app.governing import Governing
from nava.app.setting_up import SettingUp
from nava.app.travelling import Travelling


class Nava(Governing, SettingUp, Evaluating, Travelling, Exporting):
    """Use one from one thread at a time. Any number can share a home."""
