import importlib.util
import json
import os
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nava.app import Nava
from nava.ledger import bundle
from tests.rig import edit, read, write

EXAMPLE = Path(__file__).parents[2] / "examples/verify_bundle.py"
KEY = "sk-" + "ant-api03-" + "".join(random.Random(1).choices("abcdefXYZ0123456789", k=90))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def exported(rig):
    rig.put(
        {".env": f"API_KEY={KEY}\nMODE=old\n", "code.py": f"KEY = '{KEY}'\nold\n", "a": "old\n"}
    )
    rig.put({"untouched": "of no step"})
    rig.run(write("other", "of another run"))
    run = rig.run(read(".env"), *(edit(name, "old", "new") for name in (".env", "code.py", "a"))).id
    rig.run(write("other", "of the run after"))
    return rig.base / "run.zip", rig.json("audit", "export", run, "-o", rig.base / "run.zip")["key"]


def test_a_stranger_checks_and_replays_it_with_no_ledger(rig, exported, monkeypatch):
    path, key = exported
    monkeypatch.setenv("NAVA_HOME", str(rig.base / "stranger"))
    result = rig.json("audit", "verify", "--bundle", path, "--key", key)
    assert (result["ok"], result["signer_checked"]) == (True, True)
    assert "signer is unchecked" in rig.cli("audit", "verify", "--bundle", path).stdout
    assert rig.json("replay", "--bundle", path)["steps"] == 4 == rig.json("replay", path)["steps"]
    assert not (rig.base / "stranger").exists()
    other = rig.json("audit", "key")["key"]
    assert "not by" in rig.cli("audit", "verify", "--bundle", path, "--key", other, code=1).stdout
    rig.cli("audit", "verify", "--bundle", path, "--key", "", code=2)
    assert b"is whole" in subprocess.check_output([sys.executable, EXAMPLE, path, key])


def test_it_discloses_no_secret_and_nothing_of_other_runs(rig, exported):
    files = members(exported[0])
    for private in (KEY, "another run", "the run after", "no step"):
        assert private.encode() not in b"".join(files.values())
    assert b"+MODE=new" in files["changes.patch"]
    assert sorted(data for name, data in files.items() if "content/" in name) == [
        b"new\n",
        b"old\n",
    ]
    assert rig.json("audit", "verify")["ok"] and rig.json("replay")["identical"]


def test_with_no_content_it_still_verifies(rig, exported):
    path, key = exported
    rig.cli("audit", "export", "latest", "-o", path, "--no-content")
    assert b"the run after" not in b"".join(members(path).values())
    assert rig.json("audit", "verify", "--bundle", path, "--key", key)["content"] is False
    assert subprocess.run([sys.executable, EXAMPLE, path, key]).returncode == 0
    assert "no content" in rig.cli("replay", "--bundle", path, code=2).stderr


def spoil(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    held, lines = files[name], files[name].splitlines(keepends=True)
    at = data.draw(st.integers(0, len(held) - 1))
    one, two = (data.draw(st.integers(0, len(lines) - 1)) for _ in "12")
    swapped = list(lines)
    swapped[one], swapped[two] = lines[two], lines[one]
    without = {key: value for key, value in files.items() if key != name}
    both = {key: files[key].splitlines(True) for key in ("envelopes.jsonl", "payloads.txt")}
    event = at % len(both["payloads.txt"])
    changed = [
        held[:at] + bytes([held[at] ^ 1 << data.draw(st.integers(0, 7))]) + held[at + 1 :],
        held[:at],
        held + b"\n",
        b"".join(swapped),
        b"".join([*lines[:one], b"\n", *lines[one + 1 :]]),
        b"".join([*lines[: one + 1], *lines[one:]]),
    ]
    spoilt = [files | {name: each} for each in changed]
    spoilt += [without, files | {f"content/{'0' * 64}": b"planted"}]
    spoilt.append(files | {k: b"".join(v[:event] + v[event + 1 :]) for k, v in both.items()})
    spoilt.append(files | {k: b"".join(v[:event]) for k, v in both.items()})
    return data.draw(st.sampled_from([each for each in spoilt if each != files]))


@settings(max_examples=600, suppress_health_check=list(HealthCheck))
@given(data=st.data())
@pytest.mark.long
def test_any_change_to_its_evidence_fails_it(rig, exported, data):
    path, key = exported
    spoilt = spoil(files := members(path), data)
    changed = packed(rig.base / "changed.zip", spoilt)
    if "format" in spoilt:
        assert not Nava().verify_bundle(changed, key).verification.ok
    spec = importlib.util.spec_from_file_location("example", EXAMPLE)
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    # The example reads these leniently, so a change that keeps their meaning can pass.
    if all(spoilt.get(name) == files[name] for name in ("seal.tlog-proof", "payloads.txt")):
        with pytest.raises(Exception):  # noqa: B017
            example.verify(changed, key)


@pytest.mark.long
def test_what_is_no_bundle_is_refused_and_nothing_is_written(rig, exported):
    path, files = exported[0], members(exported[0])
    (rig.base / "cut.zip").write_bytes(path.read_bytes()[:-100])
    bomb = bytearray(packed(rig.base / "bomb.zip", {"format": bundle.FORMAT}).read_bytes())
    at = bomb.rindex(b"PK\x01\x02") + 24
    bomb[at : at + 4] = (2**32 - 2).to_bytes(4, "little")
    (rig.base / "bomb.zip").write_bytes(bomb)
    os.mkfifo(rig.base / "pipe")
    cases = (
        (rig.base / "cut.zip", 1, "cut short"),
        (rig.base / "bomb.zip", 2, "unpacks to over"),
        (rig.base / "pipe", 2, "not a file"),
        (packed(rig.base / "foreign.zip", {"a.txt": "1"}), 2, "not a bundle"),
        (packed(rig.base / "escape.zip", files | {"../escaped": "1"}), 1, "no bundle has"),
        (packed(rig.base / "bz.zip", files, zipfile.ZIP_BZIP2), 2, "deflate"),
    )
    before = sorted(rig.base.rglob("*"))
    for bad, code, message in cases:
        done = rig.cli("audit", "verify", "--bundle", bad, code=code)
        assert message in done.stdout + done.stderr
    assert sorted(rig.base.rglob("*")) == before


def test_a_later_export_is_whole_too_and_the_earlier_one_stands(rig):
    rig.run(write("a", "1"))
    rig.cli("audit", "export", "latest", "-o", "../first.zip")
    rig.resume(write("b", "1"), objective="More.")
    rig.cli("audit", "export", "latest", "-o", "../second.zip")
    for name, steps in (("first", 1), ("second", 2)):
        assert rig.json("replay", "--bundle", f"../{name}.zip")["steps"] == steps


@pytest.mark.parametrize("format", ["html", "atif", "otlp"])
def test_the_other_formats_hold_no_secret(rig, exported, format):
    run = json.loads(members(exported[0])["envelopes.jsonl"].splitlines()[0])["run"]
    rig.cli("audit", "export", run, "-o", "../out", "--format", format)
    text = (rig.base / "out").read_text()
    assert "code.py" in text and KEY not in text


def test_what_was_secret_during_the_run_stays_out_after_it_has_changed(rig, monkeypatch):
    values = [f"madeUp{number}x7766554433" for number in range(4)]
    rig.put(
        {".env": f"API_KEY={values[0]}"} | {f"f{n}": f"{v}\nold\n" for n, v in enumerate(values)}
    )
    monkeypatch.setenv("MY_API_KEY", values[1])
    with rig.nava() as nava:
        nava.set_secret("MINE", values[2])
        edits = (edit(f"f{number}", "old", "new") for number in range(4))
        rig.run(*edits, settings={"masking": {"patterns": {"client": values[3]}}})
        nava.remove_secret("MINE")
    monkeypatch.delenv("MY_API_KEY")
    rig.put({".env": ""})
    rig.resume(read("f3"), objective="More.")
    rig.cli("audit", "export", "latest", "-o", "../run.zip")
    shown = b"".join(members(rig.base / "run.zip").values())
    assert b"+new" in shown and b"7766554433" not in shown


def test_it_is_never_written_over_the_ledger_or_a_key(rig):
    rig.run()
    for name in ("keys/signing.key", "ledger.db"):
        rig.cli("audit", "export", "latest", "-o", rig.home / name, code=2)
    assert rig.json("audit", "verify")["ok"]


def test_nothing_can_be_slipped_in_around_what_is_signed(rig, exported):
    path, key = exported
    files = members(path)
    stray = {name: files[name] + b"Approved by all\n" for name in ("checkpoint", "seal.tlog-proof")}
    packed(rig.base / "stray.zip", files | stray)
    (rig.base / "joined.zip").write_bytes(path.read_bytes() * 2)
    for name in ("stray.zip", "joined.zip"):
        assert not Nava().verify_bundle(rig.base / name, key).verification.ok
    assert subprocess.run([sys.executable, EXAMPLE, rig.base / "stray.zip", key]).returncode == 1


def test_a_checkpoint_with_other_line_ends_fails_it(rig):
    with rig.nava(model=rig.script()) as nava:
        nava.export(nava.run("Hi.").run_id, path := rig.base / "run.zip")
        files = members(path)
        note = files["checkpoint"]
        for name in "checkpoint", "seal.tlog-proof":
            files[name] = files[name].replace(note, note.replace(b"\n", b"\r", 2))
        (fault,) = nava.verify_bundle(packed(path, files)).verification.faults
    assert "not written as it was signed" in fault.reason


def test_a_run_whose_files_were_freed_says_so(rig):
    rig.run(write("a", "1"))
    rig.cli("gc", "--keep-mb", 0)
    assert "no diff" in rig.cli("audit", "export", "latest", "-o", "../run.zip").stderr
    assert "no diff" in rig.cli("audit", "verify", "--bundle", "../run.zip").stdout
