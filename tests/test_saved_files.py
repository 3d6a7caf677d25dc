"""Files as Windows, web pages and people leave them give the same result, or name the cause."""

import unicodedata

import pytest

from nava.adapters.mcp import foreign
from nava.adapters.settings_files import read_layer
from nava.domain.errors import UsageError
from nava.domain.secrets import Masker, mask_file
from tests.made_up import shaped
from tests.rig import outcomes, outputs, read, sandboxed, shell

PASSWORD = "Zq9Lm2Rt7Yx1Pv3K"
DOTENV = f"DEBUG=1\r\nDB_PASSWORD={PASSWORD}\r\n"


def deny(rule):
    return f"policy:\n  deny:\n    - {rule}\n".encode()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"```yaml\nbudget: {}\n```", ":1: .*code fence"),
        ("budget:\n  max_steps:\xa05\n  max_tokens: 9".encode(), ":2: .*no-break space"),
        ("budget:\n  max_steps:\xa05".encode(), "no-break space"),
        ("budget:\n\xa0\xa0max_steps: 5".encode(), ":2: .*no-break space"),
        ("#\n# B\xfcro".encode("cp1252"), ":2: .*not UTF-8"),
        (deny("shell: git\xa0push *"), ":3: .*odd space"),
        (deny("shell: git push \u2013force"), "long dash"),
        (deny("read: \u201csecrets/**\u201d"), "curly quote"),
        (deny("read: $HOME/.ssh/**"), "write ~"),
        (deny("read: hr/**, pay/**"), "one pattern"),
        (deny("read: '*.{pem, key}'"), "one pattern"),
        (deny("read: '[z-a]'"), "bad character range"),
    ],
)
def test_settings_that_cannot_mean_what_was_meant(tmp_path, saved, message):
    (path := tmp_path / "nava.yaml").write_bytes(saved)
    with pytest.raises(UsageError, match=message):
        read_layer(path)


@pytest.mark.parametrize("name", ["Tom\u2019s \u2013 old/**", "$id.tsx", "Smith, J/**"])
def test_real_names_are_not_taken_for_those(tmp_path, name):
    (path := tmp_path / "nava.yaml").write_bytes(deny(f"read: {name}"))
    assert read_layer(path).values["policy"]["deny"] == ({"read": name},)


def test_a_rule_holds_however_an_accent_is_stored(rig):
    for rule, folder in ("NFC", "NFD"), ("NFD", "NFC"):
        rule, folder = (unicodedata.normalize(form, "B\xfcro") for form in (rule, folder))
        rig.put({f"{folder}/a": "1"})
        state = rig.run(
            read(f"{folder}/a"), settings={"policy": {"deny": [{"read": f"{rule}/**"}]}}
        )
        assert outcomes(state) == ["denied"]


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("added", ["", f"\nTOKEN={PASSWORD[::-1]}", f"\nTOKEN={PASSWORD[::-1]}\n"])
def test_secrets_in_utf_16_are_masked_learned_and_restored(codec, added):
    masker, saved = Masker(b"salt"), f"\ufeff{DOTENV}".encode(codec) + added.encode()
    masked, restore = mask_file(masker, saved, ".env")
    plain = masked.replace(b"\0", b"").decode("latin-1")
    assert "DEBUG=1" in plain and PASSWORD not in plain and PASSWORD[::-1] not in plain
    assert restore(masked) == saved and PASSWORD not in masker.mask(f"a {PASSWORD}")


@sandboxed
def test_a_command_shows_no_secret_from_utf_16(rig):
    key = shaped("key")
    rig.put({".env": DOTENV.encode("utf-16"), "log.txt": f"Using {key}\r\n".encode("utf-16")})
    said = outputs(rig.run(shell("cat .env; rev .env | tr -d '\\0'; cat log.txt")))[0]
    assert "DEBUG=1" in said and "Using NAVA_MASKED" in said
    assert not any(each in said.replace("\0", "") for each in (PASSWORD, PASSWORD[::-1], key))


def test_notes_in_a_code_page_are_not_passed_on_garbled(rig):
    rig.put({"AGENTS.md": "\u041d\u0435 \u0442\u0440\u043e\u0433\u0430\u0439".encode("cp1251")})
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        rig.run()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("{\n\u201cmcpServers\u201d: {}}".encode(), ":2: .*'\u201c' is out of place"),
        ('{"B\xfcro": 1}'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_list_of_servers(tmp_path, saved, message):
    (path := tmp_path / ".mcp.json").write_bytes(saved)
    with pytest.raises(UsageError, match=message):
        foreign.read(path, tmp_path)


def test_a_pasted_checkpoint_raises_no_false_alarm(rig):
    rig.run()
    with rig.nava() as nava:
        note, path = nava.checkpoint(), rig.base / "note"
        for saved in (
            note.replace("\n", "\r\n").encode("utf-16"),
            note.encode().decode("cp437").encode("utf-16"),  # Through a pipe in PowerShell.
            note.encode("cp1252"),
            note.replace("\u2014", "--").replace("\n", " \n    ").encode(),
            f"```\n{note}```\n".encode(),
        ):
            path.write_bytes(saved)
            assert nava.verify(path).ok
        size = note.split("\n")[1]
        path.write_text(note.replace(f"\n{size}\n", f"\n{int(size) - 1}\n"))
        assert "no valid signature" in nava.verify(path).faults[0].reason
