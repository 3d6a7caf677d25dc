"""The table of limits says what the code does, and what is past one is refused."""

import os
import re
from importlib import import_module
from pathlib import Path

import pytest

from nava.domain.errors import UsageError
from nava.gateway import kernel
from nava.serve.hook.actions import action_of
from nava.serve.hook.protocol import CLAUDE, Event
from tests.rig import call, outcomes, outputs, read, sandboxed, shell, write

PAGE = Path(__file__).parents[1] / "docs/limits.md"
UNITS = {"": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}

# For each row, where its figures come from, in order: a module, and names in it.
SOURCES = {
    "A message": "domain.conversation MAX_MESSAGE_CHARS",
    "A settings file": "adapters.settings_files MAX_BYTES",
    "Any YAML": "adapters.yaml_file MAX_DEPTH MAX_NODES",
    "A path pattern": "domain.globs MAX_CHARS MAX_ALTERNATIVES",
    "`.gitignore`": "tools.walk MAX_IGNORE_BYTES",
    "`.env`": "adapters.models.keys MAX_DOTENV_BYTES",
    "`.mcp.json`, or another agent's list of servers": "adapters.mcp.foreign MAX_BYTES",
    "`AGENTS.md`": "adapters.project_notes MAX_BYTES",
    "A role's file": "adapters.role_files MAX_BYTES",
    "A skill": "adapters.skill_files MAX_PATHS MAX_MB MAX_SKILL_BYTES",
    "A model's script": "adapters.models.script MAX_BYTES",
    "An eval": "app.evaluating MAX_BYTES",
    "A secret": "adapters.vault MAX_VALUE_BYTES",
    "An agent's settings, for `nava hook install`": (
        "serve.hook.install MAX_BYTES; serve.hook.jsonc MAX_DEPTH"
    ),
    "A run, by default": (
        "domain.settings Budget.max_steps Budget.max_tokens Budget.max_cost_usd Budget.max_seconds"
    ),
    "Children": "domain.settings Budget.max_agents MAX_DEPTH",
    "Calls a minute": "",
    "Calls at once": "gateway.pipeline MAX_THREADS; app.guest MAX_AT_ONCE",
    "A child's task, and a message on the bus": (
        "tools.team MAX_TASK_CHARS; tools.bus MAX_MESSAGE_CHARS"
    ),
    "A model's reply": (
        "adapters.models.wire MAX_REPLY_CHARS MAX_CALLS; adapters.models.endpoint MAX_BODY_BYTES "
        "MAX_STREAM_BYTES"
    ),
    "A model's server": (
        "adapters.models.endpoint CONNECT_S SILENCE_S; agents.decider MAX_ATTEMPTS; "
        "adapters.models.refusals MAX_RETRY_AFTER_S"
    ),
    "A call's output": "gateway.admission MAX_OUTPUT_CHARS",
    "A secret's lease": "gateway.admission LEASE_S",
    "A path in a call": "domain.files MAX_PATH_CHARS MAX_PATH_LEVELS",
    "A file to read or edit": "tools.text MAX_FILE_BYTES",
    "An image": "tools.images MAX_SIDE MAX_BYTES",
    "`file_list`": "tools.search MAX_LISTED",
    "`file_search`": "tools.search MAX_MATCHES SEARCH_S",
    "Its pattern's counts, multiplied": "tools.search MAX_REPEATS",
    "A command": "tools.shell MAX_COMMAND_BYTES Shell.timeout_s",
    "Scripts within a command": "domain.shell.reader MAX_DEPTH",
    "A command's output": "adapters.sandbox.output KEPT_BYTES",
    "A command's network": "adapters.sandbox.proxy MAX_CONNECTIONS MAX_CONTACTS",
    "Background jobs": "gateway.jobs MAX_JOBS",
    "A secret file's values": (
        "domain.secrets.masker MAX_LEARNED_PER_FILE; domain.secrets.file_names "
        "MAX_SECRET_FILE_BYTES"
    ),
    "A secret file's masked copy": "gateway.kernel MAX_STAND_IN_BYTES",
    "Snapshots, by default": "domain.settings Snapshots.max_file_mb Snapshots.max_store_mb",
    "A file that undo merges": "replay.lines MAX_TEXT_BYTES",
    "Its lines, times those that changed": "replay.lines MAX_WORK",
    "A file that undo removes": "adapters.workspace.local MAX_KEPT_MB",
    "A source file to parse": "tools.code.files MAX_SOURCE_BYTES",
    "A replacement across files": "tools.code.replace MAX_FILES MAX_HELD_BYTES",
    "A call on data or documents": "adapters.workers MAX_S; domain.workers MEMORY_GB",
    "A file that it writes": "tools.heavy MAX_WRITTEN_MB",
    "CSV or JSON": (
        "tools.data.files MAX_TEXT_MB; tools.data.layout MAX_COLUMNS; tools.data.scratch "
        "MAX_LINE_BYTES; tools.data.files MAX_JSON_VALUE_MB"
    ),
    "A workbook": (
        "tools.data.workbooks MAX_MB; tools.heavy MAX_UNPACKED_MB MAX_ZIP_MEMBERS; "
        "tools.data.workbooks MAX_CELLS"
    ),
    "A SQLite file": "tools.data.databases MAX_MB",
    "A document to read": "tools.documents.reading MAX_MB MAX_CHARS",
    "A document to make": (
        "tools.documents MAX_FILES; tools.documents.pictures MAX_MB; tools.documents.blocks "
        "MAX_DEPTH; tools.documents.paging MAX_SLIDES"
    ),
    "A report to check": "tools.review MAX_REPORT_CHARS; tools.review.grounding MAX_CLAIMS",
    "A web page": (
        "domain.web Request.max_mb Request.timeout_s; adapters.web.exchange MAX_REDIRECTS; "
        "adapters.web.markdown MAX_CPU_S MAX_MEMORY_BYTES"
    ),
    "A download": "tools.web.saving MAX_MB DOWNLOAD_S",
    "A crawl": "tools.web WebCrawl.max_pages WebCrawl.max_depth; tools.web.crawl MAX_CHARS",
    "Requests to arXiv": "tools.web.arxiv INTERVAL_S",
    "A reply from GitHub": "tools.github.api MAX_MB",
    "Mail": "adapters.mail.imap MAX_MB; tools.mail.desk MAX_ATTACHED_MB",
    "The browser": "adapters.browser.profile MAX_TABS; adapters.browser.tree MAX_FRAMES",
    "A document to index": "app.documents MAX_BYTES",
    "A folder to index": "app.documents MAX_FILES",
    "Notes and proposals": (
        "gateway.remembering MAX_KEPT_PER_RUN; domain.memory MAX_NOTE_CHARS MAX_FACT_CHARS"
    ),
    "A scratchpad": "gateway.remembering MAX_PAD_KEYS MAX_PAD_CHARS",
    "A run's tables": (
        "projections.tables MAX_BYTES MAX_VALUE_BYTES; gateway.remembering SQL_S; "
        "projections.tables MAX_CHANGED_ROWS MAX_CHANGE_BYTES"
    ),
    "A patch from reflection": "app.patch_checks MAX_FILES",
    "An MCP server": (
        "adapters.mcp.connection START_S MAX_MESSAGE_BYTES; adapters.mcp.session MAX_TOOLS "
        "MAX_OFFER_BYTES"
    ),
    "A pattern in its schema": "tools.upstream PATTERN_S",
    "`nava serve`": (
        "serve.mcp.server MAX_MESSAGE_BYTES; serve.mcp.attending MAX_REQUESTS; serve.mcp.clients "
        "MAX_CLIENTS; serve.mcp.network MAX_CONNECTIONS"
    ),
    "A token": "domain.tokens MAX_CHARS; cli.tokens LONGEST_DAYS",
    "A hook's event": "serve.hook.client MAX_EVENT_MB DEADLINE_S",
    "A bundle": "ledger.bundle MAX_MEMBERS MAX_BYTES",
    "An outage of a shared ledger's server": "ledger.postgres.line MAX_WAIT_S",
    "A schedule": "app.queue_desk MAX_CRON_CHARS",
    "Witnesses": "domain.settings MAX_WITNESSES; adapters.witness TIMEOUT_S MAX_REPLY_BYTES",
}


def value_of(module, name):
    """A constant, a tool's bound on an argument, or a field's default."""
    holder, _, field = name.partition(".")
    found = getattr(import_module(f"nava.{module}"), holder)
    if hasattr(found, "spec"):
        return found.spec().parameters["properties"][field]["maximum"]
    if hasattr(found, "_field_defaults"):
        found = found._field_defaults[field]
    elif field:
        found = getattr(found(), field)
    return found * UNITS.get(name.upper().rpartition("_")[2], 1)


def test_the_table_has_the_codes_own_figures():
    stated = {
        what.partition(" ([")[0]: [
            int(figure.replace(",", "")) * UNITS[unit]
            for figure, unit in re.findall(r"(\d+(?:,\d+)*) ?([KMG]B|)", limit)
        ]
        for what, limit in re.findall(r"(?m)^\| ([^*|]+) \| ([^|]+) \|", PAGE.read_text())[1:]
    }
    assert stated == {
        what: [
            value_of(module, name)
            for module, *names in map(str.split, filter(None, sources.split(";")))
            for name in names
        ]
        for what, sources in SOURCES.items()
    }


def test_a_vast_path_or_pattern_is_refused(rig):
    calls = (
        read("a/" * 10**5),
        write("a/" * 300 + "b", "1"),
        call("file_search", pattern="a", glob="*a" * 501),
    )
    said = outputs(rig.run(list(calls)))
    assert all("4,096 characters or 256 levels" in each for each in said[:2]) and rig.tree() == {}
    assert "over 1,000 characters" in said[2]


def test_a_hook_judges_every_file_that_a_command_names_and_no_vast_path(rig):
    def action(tool, **given):
        fields = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(rig.workspace)}
        return action_of(CLAUDE, Event(tool_name=tool, tool_input=given, **fields), rig.workspace)

    rig.put(files := {f"f{number}": "" for number in range(100)})
    assert len(action("Bash", command=f"cat {' '.join(files)}").effects.reads) == 100
    with pytest.raises(UsageError, match="256 levels"):
        action("Read", file_path="a/" * 300)


def test_a_vast_message_or_setting_starts_no_run(rig):
    with rig.nava(model=rig.script()) as nava:
        for say in nava.run, nava.say:
            with pytest.raises(UsageError, match="Put this in a file"):
                say("a" * 1_000_001)
        assert nava.runs() == []
    with pytest.raises(UsageError, match="context_window: Input should be less"):
        rig.run(settings={"model": {"context_window": 10**400}})


@sandboxed
def test_a_secret_file_that_is_too_large_to_mask_is_not_shown(rig, monkeypatch):
    monkeypatch.setattr(kernel, "MAX_STAND_IN_BYTES", 100)
    rig.put({"a.tfstate": "plain " * 100})
    assert "too large to mask" in rig.output(shell("cat a.tfstate"))


@sandboxed
@pytest.mark.parametrize("name", [".git", ".git/config"])
def test_a_pipe_in_place_of_a_file_of_gits_hangs_nothing(rig, name):
    (rig.workspace / name).parent.mkdir(exist_ok=True)
    os.mkfifo(rig.workspace / name)
    assert outcomes(rig.run(shell("true"))) == ["done"]


@sandboxed
@pytest.mark.long
def test_folders_deeper_than_pythons_stack_are_undone_and_forked(rig):
    state = rig.run(shell("mkdir -p $(printf 'd/%.0s' $(seq 1100))"), call("file_list"))
    assert outcomes(state) == ["done", "done"]
    try:
        with rig.nava() as nava:
            nava.fork(state.id, 1, rig.base / "fork")
        assert not rig.undo(state.id).conflicts and not rig.exists("d")
    finally:
        rig.sh(f"find {rig.base} -maxdepth 5 -name d -prune -exec rm -r {{}} +")
