"""The top page of the help, and every command's examples. Neither needs a command's module."""

import click

# A command that is not named here is listed last, under "More".
SECTIONS = {
    "Start": {
        "demo": "See a run, an undo and a replay, with no model or key",
        "init": "Write your settings",
        "doctor": "Check the settings, the ledger and the sandboxes",
        "completion": "Have your shell complete commands and ids",
    },
    "Work": {
        "chat": "Open the workbench, as `nava` alone does",
        "run": "Give the agent a task in this folder",
        "resume": "Carry on after an interrupt, a crash or a pause",
        "fork": "Go on from an earlier step, in a copy",
        "watch": "Follow a run that another process is driving",
    },
    "Look back, and take back": {
        "runs": "List runs",
        "show": "Show a run's steps",
        "diff": "Print a run's changes, as a patch",
        "undo": "Take back a run's changes to files",
        "redo": "Take back the last undo",
    },
    "Decide": {
        "approvals": "List the calls that wait for you",
        "approve": "Let one run",
        "deny": "Refuse one",
        "kill": "Stop every run now",
    },
    "Settings": {
        "config": "See what is in force, and where it came from",
        "policy": "See what the rules allow, and why",
        "tools": "List the tools",
        "roles": "List the roles and teams",
        "trust": "Apply all of this workspace's nava.yaml",
        "secret": "Keep secrets that the model never sees",
    },
    "Memory": {
        "memory": "Search and tend what NAVA remembers of this project",
        "twin": "See and correct what it believes about you",
        "projects": "List, name and switch projects",
        "skills": "List, approve and draft skills",
        "reflect": "Have an agent propose what to learn from a run",
        "patch": "Review and merge what it proposed",
    },
    "Other programs": {
        "mcp": "Use the tools of MCP servers",
        "serve": "Offer the tools to an MCP client, under your rules",
        "token": "Let a client use that over the network",
        "hook": "Give another agent your rules, a record and undo",
        "acp": "Be the agent in an editor",
    },
    "Several machines": {
        "ledger": "Share the ledger, on PostgreSQL",
        "worker": "Take the runs that `run --queue` submits",
        "apply": "Bring a queued run's changes into this folder",
        "cancel": "Stop a queued run, or end a schedule",
        "schedules": "List the schedules",
    },
    "Evidence and upkeep": {
        "replay": "Check that a run's decisions come out the same",
        "audit": "Verify, read and export the signed ledger",
        "eval": "Keep runs as regression tests",
        "gc": "Free the oldest snapshots",
        "rebuild": "Rebuild the listings and memory from the ledger",
    },
}

FIRST_STEPS = """\
nava demo  # see it work
nava run "fix the failing test"
nava diff  # what did it change?
nava undo  # take that back"""

# Each line is shown by the command that it uses, and by that command's group.
EXAMPLES = """\
nava demo
nava init  # asks a few questions
nava init --model ollama:qwen3 --team  # asks none, and adds a team to edit
nava doctor
nava completion bash > ~/.nava.bash  # source it in .bashrc
nava completion zsh > ~/.nava.zsh  # source it in .zshrc, after compinit
nava completion fish > ~/.nava.fish  # source it in config.fish
nava run "fix the failing test"
nava run "now add a test" --continue latest  # the same conversation
nava run "review this branch" --role reviewer
nava run "port these modules" --plan  # agents that work at once
nava run "tidy up" --on-ask deny --json  # for a script
nava run "update the packages" --queue  # for a worker
nava run "triage new issues" --schedule "0 9 * * MON-FRI"
nava chat --continue latest
nava watch  # the latest run
nava resume  # the latest run
nava resume 3f2a --config more.yaml  # with a larger budget, say
nava fork latest --at 3 --into ../other "try another way"
nava runs -n 5
nava show  # the latest run
nava show 3f2a --json
nava diff
nava diff 3f2a > change.patch
nava undo --dry-run  # only say what would change
nava undo
nava undo 3f2a --to 3  # keep that run's first three steps
nava redo
nava redo 3f2a --to 5  # bring back the steps up to the fifth
nava approvals
nava approve 9c1e
nava approve 9c1e --always  # and calls like it, in that workspace
nava deny 9c1e
nava kill
nava kill --clear
nava config show --profile cheap
nava policy show
nava policy explain shell '{"command": "git push"}'
nava policy revoke 5d07  # an id from `nava policy show`
nava tools --role reviewer
nava roles
nava trust
nava trust --revoke
nava secret set GITHUB_TOKEN --host api.github.com
nava secret list
nava secret remove GITHUB_TOKEN
nava mcp list
nava mcp approve git --dry-run  # only show its tools
nava mcp approve git
nava mcp import .mcp.json
nava mcp login tracker
nava acp --profile cheap  # as the command in an editor's settings
nava replay
nava replay 3f2a --config strict.yaml  # what would these rules have done?
nava replay --execute  # run its tools again, in a copy
nava audit verify
nava audit verify --bundle run.zip --key KEY  # anywhere, offline
nava audit export latest -o run.zip
nava audit export latest -o run.html --format html
nava audit log --run latest
nava audit invariants
nava audit checkpoint > checkpoint.txt
nava audit key
nava audit rotate-key
nava audit prove 12
nava audit erase --run 3f2a
nava audit accept-restore
nava memory add docs/
nava memory note "Deploys go out on Tuesdays"
nava memory search why did we drop redis
nava memory links Postgres
nava memory list
nava memory forget docs/old.md
nava memory tables latest "select * from findings"
nava twin
nava twin set units metric
nava twin reject editor
nava projects list
nava projects name shop
nava projects switch shop  # in a second clone
nava skills list
nava skills approve release-notes --dry-run  # only show it
nava skills approve release-notes
nava skills revoke release-notes
nava skills promote latest release-notes
nava reflect latest
nava patch list
nava patch show 3f2a
nava patch merge 3f2a
nava patch reject 3f2a
nava eval save latest fixes-the-bug
nava eval check
nava ledger move postgresql://nava@db.example.org/nava
nava ledger admit KEY build-1
nava ledger writers
nava ledger revoke build-1
nava worker --max-runs 20
nava apply 3f2a --dry-run
nava apply 3f2a
nava cancel 3f2a
nava schedules
nava gc --keep-mb 500 --dry-run
nava rebuild"""


def top_epilog() -> str:
    more = "`nava COMMAND --help` has each command's options and examples."
    return f"{_block(FIRST_STEPS.splitlines())}\n\n{more}"


def with_examples(command: click.Command, path: str) -> click.Command:
    if lines := [line for line in EXAMPLES.splitlines() if f"{line} ".startswith(f"{path} ")]:
        command.epilog = _block(lines)
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        inner.short_help = inner.get_short_help_str(200)  # Wrapped, where click would cut it.
        with_examples(inner, f"{path} {name}")
    return command


def _block(lines: list[str]) -> str:
    parts = [line.partition("  # ") for line in lines]
    width = max((len(words) for words, _, note in parts if note), default=0)
    aligned = (f"{words:<{width}}{mark}{note}".rstrip() for words, mark, note in parts)
    return "\n  ".join(["\b\nExamples:", *aligned])  # After \b, click leaves lines as they are.
