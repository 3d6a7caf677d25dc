"""Every operation that a way in can offer."""

from typing import TYPE_CHECKING

from nava.app.conversing import Conversing
from nava.app.evaluating import Evaluating
from nava.app.exporting import Exporting
from nava.app.hosting import Hosting
from nava.app.remembering import Remembering
from nava.app.setting_up import SettingUp
from nava.app.travelling import Travelling
from nava.app.upstreams import Upstreams

if TYPE_CHECKING:
    from nava.app.ledger_desk import LedgerDesk
    from nava.app.patch_desk import PatchDesk
    from nava.app.queue_desk import QueueDesk
    from nava.app.skill_desk import SkillDesk
    from nava.app.wiring import StrPath
    from nava.domain.patches import Reflected
    from nava.domain.reports import Applied


class Nava(
    Conversing, Hosting, Upstreams, Remembering, SettingUp, Evaluating, Travelling, Exporting
):
    """Any number can share a home. Runs can start from any thread; do all else from one."""

    # A run needs none of these, so they are loaded when asked for.

    def skills(self) -> "SkillDesk":
        """To list, approve and draft skills."""
        from nava.app.skill_desk import SkillDesk

        return SkillDesk(self)

    def reflect(self, run: str) -> "Reflected":
        """Have an agent propose a patch to skills, prompts and notes, and check it."""
        from nava.app.reflecting import reflect

        return reflect(self, run)

    def patches(self) -> "PatchDesk":
        """To review, merge and reject what `reflect` has proposed."""
        from nava.app.patch_desk import PatchDesk

        return PatchDesk(self)

    def ledger(self) -> "LedgerDesk":
        """To move the ledger to PostgreSQL, and to admit and revoke its writers."""
        from nava.app.ledger_desk import LedgerDesk

        return LedgerDesk(self)

    def queue(self) -> "QueueDesk":
        """To submit, schedule and cancel runs for workers, or to be one."""
        from nava.app.queue_desk import QueueDesk

        return QueueDesk(self)

    def apply(
        self,
        run: str,
        by: str,
        into: "StrPath | None" = None,
        *,
        dry_run: bool = False,
        force: bool = False,
    ) -> "Applied":
        """Bring a queued run's changes into its folder or another, as a run that can be undone."""
        from nava.app.applying import apply

        return apply(self, run, by, into, dry_run=dry_run, force=force)
