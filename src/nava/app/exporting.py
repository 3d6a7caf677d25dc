"""A run as evidence for someone else."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Literal

from nava.app.auditing import Auditing
from nava.app.opening import PERSON
from nava.app.travelling import adjuster
from nava.app.wiring import StrPath
from nava.domain import git
from nava.domain.errors import NavaError, UsageError
from nava.domain.events import Record, SnapshotsFreed
from nava.domain.files import Change, within
from nava.domain.progress import tracked
from nava.domain.reports import BundleCheck, Fault, Replay, Verification
from nava.domain.secrets import Masker, is_secret_file, mask_file
from nava.domain.settings import WitnessKey
from nava.ledger import bundle
from nava.ledger.cosignature import cosigned_at
from nava.ledger.note import Verifier, encode64
from nava.projections import references
from nava.projections.run import RunState, fold
from nava.replay.exports.evidence import Evidence
from nava.replay.lines import read_up_to
from nava.replay.replay import replay

Format = Literal["bundle", "html", "atif", "otlp"]

MAX_ATTACHED_BYTES = 64 * 1024 * 1024


class Exporting(Auditing):
    def export(
        self, run: str, to: StrPath, format: Format = "bundle", *, content: bool = True
    ) -> str:
        """The file appears whole or not at all, readable by its owner alone. Gives the run's id."""
        if not content and format != "bundle":
            raise UsageError("Only a bundle can leave its content out.")
        self._close_dead_runs()
        run, target = self.resolve(run), Path(to)
        if any(within(target.resolve().as_posix(), path) for path in self._protected):
            raise UsageError(f"{target} is among keys or NAVA's own data. Choose another place.")
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise UsageError(f"Cannot write {target}: expected a file in a folder that exists.")
        self._require_whole()
        try:
            descriptor, partial = tempfile.mkstemp(dir=target.parent, prefix=".nava-export-")
        except OSError as error:
            raise UsageError(f"Cannot write {target}: {error.strerror}.") from error
        try:
            with self._reading_content(), open(descriptor, "wb") as file:
                if format == "bundle":
                    self._write_bundle(run, file, with_content=content)
                else:
                    renderer = import_module(f"nava.replay.exports.{format}")
                    file.write(renderer.render(self._evidence(run)))
            os.replace(partial, target)
        finally:
            Path(partial).unlink(missing_ok=True)
        return run

    def _patches(self, state: RunState) -> list[tuple[Change, bytes]] | None:
        if state.history.freed:
            self._observer.notice("`nava gc` has freed this run's files, so it has no diff.")
            return None
        return list(tracked(self.diff(state), "Comparing files", self._observer.progress))

    def _evidence(self, run: str) -> Evidence:
        state = fold(records := list(self._ledger.records(run)))
        return Evidence(
            records, state, self._patches(state), self.checkpoint(), self.verifier_key()
        )

    def _write_bundle(self, run: str, file: BinaryIO, *, with_content: bool) -> None:
        ledger = self._ledger
        self._presence.ask_idle(run)
        with self._presence.claim(run) as idle, closing(bundle.Writer(file)) as writer:
            if not idle:
                raise NavaError(f"Run {run} is in use by a live process. Export it afterwards.")
            state = fold(ledger.records(run))
            if with_content:
                if (patches := self._patches(state)) is not None:
                    writer.attach("changes.patch", b"".join(patch for _, patch in patches))
                for name, data in self._disclosable(state, self._masker_of(state)):
                    writer.attach(f"content/{name}", data)
            [seal] = ledger.append(
                run, PERSON, [writer.seal(with_content=with_content)], settle=True
            )
            entries = [e for e in ledger.entries(run) if e[0]["position"] <= seal.position]
            proof = self._proof(seal.position, seal.position + 1)
            writer.finish(entries, proof, ledger.verifier, with_content=with_content)

    def _disclosable(self, state: RunState, masker: Masker) -> Iterator[tuple[str, bytes]]:
        """Long outputs, and each version of a file that the run changed, less secret ones."""
        content, changes = self._ledger.content, () if state.history.freed else state.own_changes()
        paths = dict.fromkeys(references.outputs(state), "")
        for path, *entries in changes:
            if not git.repository_of(path):  # Its packed objects could hold anything.
                paths |= {each.content: path for each in entries if each and each.kind == "file"}
        for name, path in tracked(sorted(paths.items()), "Packing files", self._observer.progress):
            if content.is_secret(name) or is_secret_file(path):
                continue
            data = read_up_to(content, name, MAX_ATTACHED_BYTES)
            if data is not None and b"\0" not in data and mask_file(masker, data, path)[0] == data:
                yield name, data

    # These need no ledger, and make none.

    def verify_bundle(
        self, path: StrPath, key: str | None = None, witnesses: Sequence[str] = ()
    ) -> BundleCheck:
        """`key` is the signer's verifier key. Without it, anyone could have made the bundle."""
        try:
            for witness in witnesses:
                WitnessKey.parse(witness)
        except ValueError as error:
            raise UsageError(f"--witness: {error}.") from error
        try:
            opened = _open(path, key)
            for witness in witnesses:
                cosigned_at(opened.note, witness)
        except (bundle.Broken, ValueError) as error:
            fault = Fault(getattr(error, "position", None), str(error))
            return BundleCheck(Verification(0, "", (fault,)))
        seal, root = opened.records[-1], encode64(opened.checkpoint.root)
        verified = Verification(len(opened.records), root, ())
        kinds = {getattr(each.event, "was", each.event.kind[0]) for each in opened.records}
        lacks = "" if opened.with_content else "Its content was left out."
        lacks = lacks or "Its files had been freed, so it has no diff." * (
            SnapshotsFreed.kind[0] in kinds
        )
        return BundleCheck(
            verified, seal.run, seal.time, str(opened.key), opened.with_content, lacks
        )

    def replay_bundle(self, path: StrPath, config: StrPath | None = None) -> Replay:
        return replay(_records_in(path), self._tools, adjuster(config))


def _open(path: StrPath, key: str | None) -> bundle.Opened:
    try:
        pinned = None if key is None else Verifier.parse(key.removeprefix("\ufeff"))
    except ValueError as error:
        raise UsageError(f"--key: {error}.") from error
    return bundle.open_bundle(Path(path), pinned)


def _records_in(path: StrPath) -> list[Record]:
    try:
        opened = _open(path, None)
    except bundle.Broken as error:
        raise NavaError(f"{path} fails verification: {error}.") from error
    if not opened.with_content:
        raise UsageError(f"{path} was exported with no content, so it cannot be replayed.")
    return opened.records
