"""Commands that send something which cannot be taken back."""

import re
from collections.abc import Sequence

from nava.domain.shell.options import Argument, flags_of, operands_of, sort, values_of
from nava.domain.shell.patterns import MAYBE, YES, in_any_spelling
from nava.domain.shell.words import UNKNOWN, Command

_CHANGES = "create|merge|close|reopen|comment|review|edit|delete|upload"
_SUBCOMMANDS = {
    "git": "push, send-email, send-pack, lfs push, subtree push, svn dcommit",
    "hg": "push",
    "svn": "commit|ci",
    "npm pnpm yarn bun": "publish|unpublish|deprecate, npm publish",
    "cargo": "publish|yank",
    "poetry uv pdm hatch flit deno jsr vsce lerna changeset gradle gradlew": "publish",
    "twine": "upload",
    "gem": "push|yank",
    "mvn mvnw": "deploy",
    "dotnet": "nuget push",
    "docker podman buildah": "push, image|manifest|compose push",
    "helm": "push|install|upgrade|uninstall",
    "kubectl": "apply|create|delete|replace|patch",
    "terraform tofu pulumi": "apply|destroy|up",
    "fly flyctl vercel netlify wrangler firebase": "deploy",
    "gh glab": f"pr|mr|issue|release|repo|gist {_CHANGES}, workflow run, secret set|delete",
    "aws": "s3 rm|rb, ses send-email, sns publish",
    "hf huggingface-cli": "upload",
}
_MAIL = {"mail", "mailx", "sendmail", "msmtp", "ssmtp", "mutt", "neomutt", "swaks", "s-nail"}
_HAVE_DRY_RUNS = {"git", "npm", "pnpm", "cargo", "poetry", "uv", "rsync"}
_BODY = ("-d", "-F", "-T", "--data", "--form", "--json", "--post-", "--body-")
_DETOURS = {"-x", "-K", "--proxy", "--config", "--resolve", "--connect-to", "--input-file"}
_LOOPBACK = re.compile(
    r"(\w+://)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:\d+)?([/?#].*)?", re.I | re.S
)
_REMOTE = re.compile(rf"[^/:]+:|{UNKNOWN}$")


def _table() -> dict[str, list[tuple[str, ...]]]:
    table: dict[str, list[tuple[str, ...]]] = {}
    for names, entries in _SUBCOMMANDS.items():
        for name in names.split():
            for entry in entries.split(", "):
                found: list[tuple[str, ...]] = [(name,)]
                for choices in entry.split():
                    found = [(*start, each) for start in found for each in choices.split("|")]
                table.setdefault(name, []).extend(found)
    return table


PUBLISHERS = _table()


def published_by(command: Command) -> str:
    """The command's short name, or "" if it is not known to send anything."""
    name, texts = command.name, [word.text for word in command.args]
    if texts[-1:] == ["--help"] and len(texts) <= 3 and not any(t[:1] == "-" for t in texts[:-1]):
        return ""
    if name in _HAVE_DRY_RUNS and _is_dry_run(texts):
        return ""
    for words in PUBLISHERS.get(name, ()):
        # An unfamiliar option may hide the subcommand, but a variable alone does not make one.
        if words[-1] in texts and in_any_spelling(command, (*words, "*")) in (MAYBE, YES):
            return " ".join(words)
    if name in _MAIL:
        return name
    return _sent(name, list(sort(name, command.args)))


def _is_dry_run(texts: list[str]) -> bool:
    if [text for text in texts if "dry-run" in text or text == "--"] != ["--dry-run"]:
        return False
    at = texts.index("--dry-run")
    return texts[at - 1] not in ("-o", "--push-option", "--repo") and "false" not in texts


def _sent(name: str, arguments: Sequence[Argument]) -> str:
    flags, operands = flags_of(arguments), [word.text for word in operands_of(arguments)]
    methods = {method.upper() for method in values_of(arguments, "-X", "--method")}
    writes = bool(methods - {"GET", "HEAD", "OPTIONS"})
    if name in ("curl", "wget"):
        marks = _BODY if name == "curl" else ("--post-", "--body-")
        body = any(flag.startswith(marks) for flag in flags) and not flags & {"-G", "--get"}
        urls = operands + values_of(arguments, "--url")
        local = urls and not flags & _DETOURS and all(map(_LOOPBACK.fullmatch, urls))
        return name if (writes or body) and not local else ""
    if name in ("scp", "rsync"):
        # An operand right after an option may only be its value, so the one before counts too.
        rest = [each for each in arguments if each.kind == "operand"][1:]
        targets = rest[-2:] if rest and rest[-1].option else rest[-1:]
        return name if any(_REMOTE.match(each.word.text) for each in targets) else ""
    if name == "gh" and operands[:1] == ["api"]:
        fields = flags & {"-f", "-F", "--field", "--raw-field", "--input"}
        return "gh api" if writes or (fields and not methods) else ""
    if name in ("aws", "gsutil", "gcloud", "rclone") and {"cp", "mv", "sync", "copy"} & {*operands}:
        return f"{name} upload" if any(":" in each for each in operands[-1:]) else ""
    if name in ("docker", "podman") and "--push" in flags:
        return f"{name} push"
    return name if name in ("sftp", "ftp", "lftp") or (name == "ssh" and operands[1:]) else ""
