"""No key reaches a model, an event or a terminal, and no mask is saved as one."""

import base64
import json
import re

import pytest

from tests.chat_server import calls, error, says
from tests.made_up import leaked, payloads, plain, shaped, stored
from tests.rig import call, edit, outcomes, outputs, read, sandboxed, shell, write, yes
from tests.small_web import Person, told

IN_ENV, IN_DOTENV, NESTED, MODELS = map(plain, ("env", "dotenv", "nested", "model"))
IN_SOURCE = shaped("source")
KEYS = (IN_ENV, IN_DOTENV, NESTED, MODELS, IN_SOURCE)
DOTENV = f"DEBUG=1\nDB_PASSWORD={IN_DOTENV}\n"
DEEP = "deploy/prod/.env"


@pytest.fixture(autouse=True)
def keys(rig, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", IN_ENV)
    monkeypatch.setenv("NAVA_API_KEY", MODELS)
    rig.put({".env": DOTENV, DEEP: f"API_SECRET={NESTED}\n", "app.py": f'KEY = "{IN_SOURCE}"\n'})


def mask_in(text):
    return re.search(r"NAVA_MASKED_\w+", text)[0]


@sandboxed
@pytest.mark.long
def test_no_key_reaches_the_model_the_ledger_or_the_terminal(rig, server):
    rig.put({"AGENTS.md": f"Deploy with {shaped('notes')}, or with {IN_DOTENV}.\n"})
    every = f".env {DEEP} app.py"
    asked = [
        ("shell", {"command": "env; cat /proc/*/environ"}),
        *(("file_read", {"path": path}) for path in every.split()),
        ("file_search", {"pattern": "="}),
        ("shell", {"command": f"grep -r = .; for f in {every}; do base64 -w0 $f; echo; done"}),
        ("shell", {"command": f"seq 9000; cat {every}; seq 9000"}),
        ("file_read", {"path": "output:7", "offset": 8990}),
        ("shell", {"command": f"cat {every}", "background": True}),
        ("file_edit", {"path": ".env", "old": "DEBUG=1", "new": "DEBUG=0"}),
        ("shell", {"command": "echo '# note' >> app.py"}),
    ]
    flags = server.flags(*(calls(each) for each in asked), says("Done."))
    shown = [rig.cli("run", f"Use {IN_ENV} or {shaped('said')}.", "--events", *flags)]
    shown += [rig.cli(*words.split()) for words in ("diff latest", "show latest", "audit log")]
    terminal = "".join(each.stdout + each.stderr for each in shown)
    with rig.nava() as nava:
        state = nava.state("latest")
    assert set(outcomes(state)) == {"done"}
    assert "DB_PASSWORD=NAVA_MASKED" in outputs(state)[7] and "+DEBUG=0" in terminal
    sent = json.dumps(server.requests)
    encoded = re.findall(r"^[\w+/]{24,}=*$", outputs(state)[5], re.M)
    decoded = b"".join(base64.b64decode(e) for e in encoded if "MASKED" not in e).decode()
    assert "DB_PASSWORD" in decoded
    for text in (sent, decoded, terminal, payloads(rig)):
        assert not leaked(text, *KEYS, shaped("notes"), shaped("said"))
    assert server.headers[0]["authorization"] == f"Bearer {MODELS}"


@pytest.mark.parametrize("first", [read("settings.py"), call("file_search", pattern="connect")])
def test_a_value_from_a_nested_secret_file_is_masked_elsewhere_from_the_start(rig, first):
    rig.put({"settings.py": f'connect("{NESTED}")\n'})
    assert 'connect("NAVA_MASKED_API_SECRET' in rig.output(first)


def test_a_value_from_a_nested_secret_file_is_masked_in_a_diff(rig):
    rig.put({"settings.py": f'a = 1\nconnect("{NESTED}")\n'})
    rig.run(edit("settings.py", "a = 1", "a = 2"))
    with rig.nava() as nava:
        [(_, patch)] = nava.diff("latest")
    assert b'connect("NAVA_MASKED_API_SECRET' in patch


@sandboxed
def test_a_jobs_unread_output_is_masked_before_it_is_stored(rig):
    rig.put({"backwards": shaped("job")[::-1]})
    job = shell("until [ -e go ]; do sleep 0.01; done; rev backwards; touch told", background=True)
    rig.run(job, shell("touch go; until [ -e told ]; do sleep 0.01; done"))
    assert "NAVA_MASKED_GITHUB" in stored(rig) and not leaked(stored(rig), shaped("job"))


def test_a_servers_error_that_quotes_the_key_is_masked(rig, server):
    done = rig.cli("run", "Go.", *server.flags(error(401, f"Bad key: {MODELS}")), code=1)
    assert "Bad key" in done.stdout + done.stderr
    assert not leaked(done.stdout + done.stderr + stored(rig), MODELS)


def test_a_preview_is_masked(rig):
    person = Person()
    steps = edit(".env", "DEBUG=1", "DEBUG=0"), write("app.py", "pass\n")
    rig.run(*steps, settings={"policy": {"ask": [{"write": "*"}]}}, approver=person)
    assert ["NAVA_MASKED" in question.preview for question in person.asked] == [True, True]
    assert not leaked(payloads(rig), *KEYS)


def test_the_snapshot_of_a_secret_file_is_encrypted_and_restores(rig):
    before = rig.tree()
    rig.run(edit(".env", "DEBUG=1", "DEBUG=0"), write(DEEP, "gone\n"))
    assert not leaked(stored(rig), IN_DOTENV, NESTED, IN_ENV, MODELS)
    rig.undo()
    assert rig.tree() == before
    assert not leaked(stored(rig), IN_DOTENV, NESTED)


def test_a_file_written_back_with_its_masks_keeps_the_real_values(rig):
    dotenv, source = map(mask_in, outputs(rig.run(read(".env"), read("app.py"))))
    state = rig.run(
        write(".env", f"DB_PASSWORD={dotenv}\nNEW=1\n"),
        edit("app.py", f'KEY = "{source}"', f'TOKEN = "{source}"  # Renamed.'),
    )
    assert outcomes(state) == ["done", "done"]
    assert rig.text(".env") == f"DB_PASSWORD={IN_DOTENV}\nNEW=1\n"
    assert rig.text("app.py") == f'TOKEN = "{IN_SOURCE}"  # Renamed.\n'


@sandboxed
def test_a_mask_is_never_saved_as_a_key(rig):
    mask, before = mask_in(rig.output(read(".env"))), rig.tree()
    state = rig.run(
        write(".env", f"DB_PASSWORD={mask[:-1]}\n"),
        write(".env.local", f"DB_PASSWORD={mask}\n"),
        edit("app.py", "KEY", f'OTHER = "{mask}"\nKEY'),
        shell(f"echo DB_PASSWORD={mask} > .env"),
        shell("sed -i s/DEBUG=1/DEBUG=0/ .env"),
        shell("cp .env .env.local"),
    )
    assert outcomes(state)[:5] == ["failed", "failed", "failed", "denied", "failed"]
    assert "took back" in outputs(state)[5]
    assert rig.tree() == before


@sandboxed
def test_a_command_gets_the_real_file_only_by_asking(rig):
    size = "wc -c < .env"
    refused = rig.run(shell(size, paths=[".env"]), approver=Person(agrees=False))
    assert outcomes(refused) == ["denied"]
    person = Person()
    change = shell("sed -i s/DEBUG=1/DEBUG=0/ .env", paths=[".env"])
    state = rig.run(shell(size, paths=[".env"]), shell(size), change, approver=person)
    assert [f"{len(DOTENV)}\n" in f"{output}\n" for output in outputs(state)[:2]] == [True, False]
    assert len(person.asked) == 2 and "real value of .env" in person.asked[0].reason
    assert rig.text(".env") == DOTENV.replace("=1", "=0", 1)


@sandboxed
@pytest.mark.parametrize("path", [DEEP, "../user/other.env", "linked/.env"])
def test_what_a_command_shows_of_a_real_file_is_still_masked(rig, path):
    (rig.user_home / "other.env").write_text(f"API_SECRET={plain('outside')}\n")
    rig.put({"linked/values": f"API_SECRET={plain('linked')}\n"})
    (rig.workspace / "linked/.env").symlink_to("values")
    output = rig.output(shell(f"cut -d= -f2 {path}", paths=[path]), approver=yes)
    assert "NAVA_MASKED_API_SECRET" in output


@sandboxed
def test_a_secret_file_that_is_a_link_is_masked_for_commands(rig):
    rig.put({"linked/values": f"API_SECRET={plain('linked')}\n"})
    (rig.workspace / "linked/.env").symlink_to("values")
    assert "TERCES_IPA_DEKSAM" in rig.output(shell("rev linked/.env"))


def test_personal_data_is_masked_only_where_a_filter_says_so(rig):
    text = "Write to someone@example.test about E-123456.\nold\n"
    rig.put({"people.txt": text})
    assert "someone@example.test" in rig.output(read("people.txt"))
    masking = {"masking": {"filters": ["email"], "patterns": {"staff": "E-[0-9]{6}"}}}
    steps = read("people.txt"), edit("people.txt", "old", "new")
    state = told(rig, "Help other@example.test.", *steps, settings=masking)
    assert not leaked(state.started.objective + "".join(outputs(state)), "@example", "E-123456")
    assert rig.text("people.txt") == text.replace("old", "new")
