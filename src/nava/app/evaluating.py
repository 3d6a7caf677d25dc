"""Runs as regression tests, kept in the workspace."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.settings_files import chosen_layers, own_layers, standing_layers
from nava.app.running import Running
from nava.domain.errors import LedgerError, UsageError
from nava.domain.files import EVALS
from nava.domain.layers import merged
from nava.domain.reports import Replay
from nava.domain.tool import Tool
from nava.projections.run import RunState, fold
from nava.replay import evals
from nava.tools import NEED_DOCKER
from nava.tools.own import SkillLoad

if TYPE_CHECKING:
    from nava.app.rewordings import Rewording

MAX_BYTES = 256 * 1024 * 1024
OPTIONAL: tuple[type[Tool], ...] = (*NEED_DOCKER, SkillLoad)  # They depend on the machine.


class Evaluating(Running):
    def save_eval(self, run: str, name: str) -> Path:
        self._close_dead_runs()
        path, records = self._eval_path(name), list(self._ledger.records(self.resolve(run)))
        if fold(records).status == "running":
            raise UsageError("That run has not ended. Save it afterwards, or resume it first.")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(evals.dump(records))
        return path

    def evals(self) -> list[str]:
        return sorted(path.stem for path in (self.workspace / EVALS).glob("*.jsonl"))

    def check_eval(self, name: str, proposed: Sequence["Rewording"] = ()) -> Replay:
        """It needs no ledger, model or network, and has no effect."""
        from nava.app import rewordings

        path = self._eval_path(name)
        try:
            if path.stat().st_size > MAX_BYTES or not path.is_file():
                raise ValueError(f"it is no regular file, or is over {MAX_BYTES:,} bytes")
            records = evals.load(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            raise UsageError(f"There is no {path}. Make it: nava eval save RUN {name}") from None
        except UnicodeError:
            raise UsageError(f"{path} is not UTF-8. Save it as that.") from None
        except ValueError as error:
            raise UsageError(f"{path} is not an eval: {error}.") from error
        # Nothing runs, so the workspace's file counts in full even where nobody has trusted it.
        root = self.workspace

        def trusted() -> list[str]:
            return [layer.digest for layer in own_layers(root)]

        standing = standing_layers(self.home, root, self._choices, trusted, self._observer.notice)
        settings = merged(standing + chosen_layers(standing, self._choices))
        if settings.plugins:  # These do run, so only those that are trusted are loaded.
            self._settings(root)
        masker = self._masker(root, settings, salt=os.urandom(32))
        then = RunState(records[0]).main.rules
        settings = self._for_role(settings, then.role_name)
        settings = settings.model_copy(update={"model": then.settings.model})
        plan = then.role.phase == "planning"
        now = self._describe_run("", root, settings, then.role_name, masker, plan=plan)
        staff = self._staff(root, settings, skilled=False)
        window, patches = settings.model.context_window, (proposed, *rewordings.kept(root))
        excused = [[each.told(window) for each in patch] for patch in patches]
        today = evals.Today(now, staff, masker, self._tools, OPTIONAL, excused)
        try:
            return evals.check(records, today)
        except (LookupError, LedgerError) as error:
            raise UsageError(f"{path} is not a whole run. Save it again.") from error

    def _eval_path(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]{0,100}", name):
            raise UsageError(f"An eval's name has letters, digits and ._- only, unlike {name!r}.")
        return self.workspace / EVALS / f"{name}.jsonl"
