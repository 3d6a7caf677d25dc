import itertools
import shutil
import subprocess
import sys
import time
from base64 import b64decode

import pytest

from nava.adapters import witness as adapter
from nava.adapters.settings_files import read_layer
from nava.app import Nava
from nava.domain.errors import LedgerError, NavaError, UsageError
from nava.domain.events import WorkspaceTrusted
from nava.ledger.cosignature import cosigned_at
from tests.witness_server import TIME, Cosigner, WitnessServer, verifier_key

COSIGNER = Cosigner()
TEXT = b"example.com/behind-the-sofa\n20852163\nCsUYapGGPo4dkMgIAUqom/Xajj7h2fB2MPA3j2jxq2I=\n"
NOTE = TEXT + "\n— example.com/behind-the-sofa Az3grlgt\n".encode()


def grown(rig, events=0, mark=""):
    """The checkpoint after some more events."""
    with Nava(rig.workspace, home=rig.home) as log:
        for _ in range(events):
            log._ledger.append("", "", [WorkspaceTrusted(workspace=mark, digest="")])
        return log.checkpoint().encode()


def cosigned(rig, note, *settings):
    config = rig.yaml({"ledger": {"witnesses": settings}}) if settings else None
    with Nava(rig.workspace, home=rig.home, config=config) as log:
        return log._cosigned(note)


def trusting(rig, server):
    with rig.nava() as nava:
        server.trust(nava.verifier_key())
    return server


@pytest.fixture
def witness(rig):
    with WitnessServer() as server:
        yield trusting(rig, server)


def test_a_growing_ledger_is_cosigned_at_every_size(rig, witness):
    for events in (0, 0, 1, 1, 1, 3, 1, 9, 0):
        note = grown(rig, events)
        signed = cosigned(rig, note, witness.setting)
        assert signed == note + witness.cosigner.line(note.partition(b"\n\n")[0] + b"\n")
        assert cosigned_at(signed, witness.cosigner.key) == TIME
    assert witness.statuses == [200] + [409, 200] * 8
    (rig.base / "kept").write_bytes(signed)
    assert rig.json("audit", "verify", "--checkpoint", rig.base / "kept")["ok"]


def test_a_checkpoint_behind_the_head_is_cosigned_until_a_later_one_has_been(rig, witness):
    first, second, _ = grown(rig, 2), grown(rig, 3), grown(rig, 5)
    for note in (first, second):
        assert cosigned_at(cosigned(rig, note, witness.setting), witness.cosigner.key) == TIME
    with pytest.raises(LedgerError, match=r"6 events, so it cannot .* earlier checkpoint of 3"):
        cosigned(rig, first, witness.setting)


@pytest.mark.parametrize(
    ("events", "status", "message"),
    [
        (1, 422, "cosigned 6 events, and this ledger holds only 4"),
        (3, 422, "different history"),
        (3, 409, "different history"),
        (7, 422, "different history"),
    ],
)
def test_a_ledger_cut_or_rewritten_by_its_keys_holder(rig, witness, events, status, message):
    witness.other_root_status = status
    grown(rig, 2)
    shutil.copytree(rig.home, rig.base / "earlier")
    cosigned(rig, grown(rig, 3), witness.setting)
    shutil.rmtree(rig.home)
    (rig.base / "earlier").rename(rig.home)
    with WitnessServer("stranger") as stranger, pytest.raises(LedgerError, match=message) as caught:
        cosigned(rig, grown(rig, events, "other"), stranger.setting, witness.setting)
    assert "cut, rewritten" in str(caught.value) and "404" in str(caught.value)


def test_each_witness_adds_its_own_line_and_no_other(rig, witness):
    witness.tamper = lambda status, body: (status, Cosigner("other").line(TEXT) + body + body)
    with WitnessServer("second") as second:
        slashed = trusting(rig, second).setting | {"url": second.url + "/"}
        signed = cosigned(rig, note := grown(rig), witness.setting, slashed)
    names = [line.split()[1] for line in signed.removeprefix(note).splitlines()]
    assert names == [b"witness.example/w1", b"second"]
    assert cosigned_at(signed, second.cosigner.key) == TIME


def trickle():
    while True:
        time.sleep(0.02)
        yield b"x"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda _: (200, b""), "not a list of signatures"),
        (lambda _: (200, b"<html>\n"), "malformed"),
        (lambda _: (200, b"\xff\n"), "cannot be used"),
        (lambda _: (200, COSIGNER.line(TEXT)), "does not verify"),
        (lambda _: (200, Cosigner("other").line(TEXT)), "no cosignature by the key"),
        (lambda text: (200, COSIGNER.line(text, 0)), "no real time"),
        (lambda text: (200, b"x\n\n" + COSIGNER.line(text + b"\nx\n")), "not a list"),
        (lambda _: (200, itertools.repeat(bytes(4096))), "more than 131072 bytes"),
        (lambda _: (302, b""), "answered 302"),
        (lambda _: (409, b"many\n"), "answered 409"),
        (lambda _: (422, b""), "answered 422"),
        (lambda _: (500, b"\x1b[2Jdown\n"), r"answered 500 '\\x1b\[2Jdown'"),
    ],
)
def test_a_bad_reply_is_an_error_that_does_not_blame_the_ledger(rig, witness, reply, message):
    note = grown(rig)
    witness.tamper = lambda *_: reply(note.partition(b"\n\n")[0] + b"\n")
    with pytest.raises(NavaError, match=message) as caught:
        cosigned(rig, note, witness.setting)
    assert caught.type is NavaError and witness.url in str(caught.value)


def test_a_witness_that_never_settles_or_finishes_is_given_up(rig, witness, monkeypatch):
    sizes = itertools.cycle([b"1\n", b"2\n"])
    witness.tamper = lambda *_: (409, next(sizes))
    with pytest.raises(NavaError, match="keeps giving another size"):
        cosigned(rig, grown(rig, 2), witness.setting)
    monkeypatch.setattr(adapter, "TIMEOUT_S", 0.2)
    witness.tamper = lambda *_: (200, trickle())
    with pytest.raises(NavaError, match="did not answer within"):
        cosigned(rig, grown(rig), witness.setting)


def test_a_witness_that_refuses_the_key_or_is_down(rig):
    note = grown(rig)
    with WitnessServer() as server:
        with pytest.raises(NavaError, match=r"does not know this ledger.*nava audit key"):
            cosigned(rig, note, server.setting)
        server.trust(verifier_key(note.split()[0].decode(), b"\1" + bytes(32)))
        with pytest.raises(NavaError, match="does not trust this ledger's key"):
            cosigned(rig, note, server.setting)
    with pytest.raises(NavaError, match="Cannot reach the witness"):
        cosigned(rig, note, server.setting)


def test_the_environments_proxy_is_used(rig, witness, monkeypatch):
    monkeypatch.setenv("http_proxy", witness.url.removesuffix("/prefix"))
    with WitnessServer() as behind:
        cosigned(rig, grown(rig), behind.setting)
    assert (witness.statuses, behind.statuses) == ([200], [])


def test_the_request_is_the_specifications_example(witness):
    hashes = b"PlRNCrwHpqhGrupue0L7gxbjbMiKA9temvuZZDDpkaw=\n"
    hashes += b"jrJZDmY8Y7SyJE0MWLpLozkIVMSMZcD5kvuKxPC3swk=\n"
    with pytest.raises(NavaError, match="404"):
        adapter.add_checkpoint(witness.url, 20852014, [*map(b64decode, hashes.split())], NOTE)
    assert witness.requests == [b"old 20852014\n" + hashes + b"\n" + NOTE]


def test_with_no_witness_the_note_is_unchanged_and_no_client_is_loaded(rig):
    program = (
        "import sys; from nava.app.witnessing import Witnessing\n"
        "assert Witnessing()._cosigned(b'note') == b'note'\n"
        "assert not {'httpx2', 'nava.adapters.witness'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=rig.workspace, check=True)


def test_a_workspace_can_neither_add_nor_remove_a_witness_until_trusted(rig, witness):
    (rig.home / "nava.yaml").write_text(f"ledger: {{witnesses: [{witness.setting}]}}")
    with WitnessServer("theirs") as theirs:
        for listed in ([], [trusting(rig, theirs).setting]):
            rig.put({"nava.yaml": f"ledger: {{witnesses: {listed}}}"})
            assert cosigned_at(cosigned(rig, grown(rig)), witness.cosigner.key) == TIME
        assert not theirs.requests
        with rig.nava() as nava:
            nava.trust()
        assert cosigned_at(cosigned(rig, grown(rig)), theirs.cosigner.key) == TIME


@pytest.mark.parametrize(
    ("url", "key", "message"),
    [
        ("witness.example", COSIGNER.key, ":3: ledger.witnesses.0.url: expected an address"),
        ("https://a:b@witness.example", COSIGNER.key, ":3: .*no user, password"),
        ("https://witness.example:x", COSIGNER.key, ":3: .*Port"),
        ("https://witness.example", "abc", ":4: ledger.witnesses.0.key: expected the witness's"),
        ("https://witness.example", COSIGNER.key[:-4], ":4: .*does not match"),
        ("https://witness.example", verifier_key("w", b"\6" + bytes(1312)), ":4: .*ML-DSA-44"),
        (
            "https://witness.example",  # The key is the example of c2sp.org/signed-note.
            "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k",
            ":4: .*a log's key",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_setting_names_its_line(rig, url, key, message):
    with pytest.raises(UsageError, match=message):
        read_layer(rig.yaml(f"ledger:\n  witnesses:\n    - url: {url}\n      key: {key}"))


def test_a_cosignature_covers_the_text_and_every_byte_of_its_own_line():
    line = COSIGNER.line(TEXT)
    note = NOTE + line
    assert cosigned_at(note, COSIGNER.key) == TIME
    for at in [*range(len(TEXT) + 1), *range(len(NOTE), len(note))]:
        for bit in range(8):
            with pytest.raises(ValueError):
                cosigned_at(note[:at] + bytes([note[at] ^ 1 << bit]) + note[at + 1 :], COSIGNER.key)


@pytest.mark.parametrize(
    ("note", "message"),
    [
        (NOTE, "no cosignature"),
        (NOTE + COSIGNER.line(TEXT) + COSIGNER.line(b"other\n"), "does not verify"),
        (NOTE + COSIGNER.line(TEXT, 2**63), "no real time"),
        (NOTE + COSIGNER.line(TEXT)[:-13] + b"\n", "does not verify"),
        (NOTE + COSIGNER.line(TEXT) * 100, "more than 100"),
        ((NOTE + COSIGNER.line(TEXT)).replace(b"\n", b"\r\n"), "CRLF"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_a_note_without_a_good_cosignature_says_why(note, message):
    with pytest.raises(ValueError, match=message):
        cosigned_at(note, COSIGNER.key)
