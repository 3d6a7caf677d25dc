"""Risk: a sum of points, each with its reason. High risk asks, and critical risk never runs."""

from collections.abc import Iterator
from itertools import takewhile

from nava.domain import hosts
from nava.domain.effects import unseen_effects
from nava.domain.labels import rank
from nava.domain.reports import CRITICAL, HIGH, Factor, Risk
from nava.domain.secrets import has_key_shape, has_mask
from nava.domain.shell import parse
from nava.gateway.case import Case, Objections

_POWERS = {
    "hide": "hide the paths that are closed to it",
    "guard": "keep guarded paths in the workspace read-only",
    "stand_in": "mask secret files",
    "proxy": "give it the network",
}
# The commands of NAVA's that another agent may run. Any other, a new one too, is the user's.
_ONLY_READING = """help, runs, show, diff, replay, approvals, tools, roles, doctor, completion,
    policy show, policy explain, config show, secret list, token list, mcp list, eval check,
    memory list, memory search, memory links, projects list, audit log, audit verify,
    audit invariants, audit checkpoint, audit key, audit prove, skills list, patch list,
    patch show""".split(",")
_ONLY_READING_ALONE = ("twin", "projects", "skills", "--version")


def risk(case: Case) -> Objections:
    found = factors(case)
    for factor in found:
        if factor.points >= CRITICAL:
            yield "deny", f"{factor.reason} That is a critical risk, which no approval lifts."
    for factor in found:
        if factor.points >= HIGH and not factor.excused:
            yield "ask", factor.reason


def assess(case: Case) -> Risk:
    """However many lesser reasons add up, only a critical one makes a call critical."""
    found = factors(case)
    score = sum(factor.points for factor in found)
    critical = any(factor.points >= CRITICAL for factor in found)
    return Risk(score if critical else min(score, CRITICAL - 1), tuple(found))


def factors(case: Case) -> list[Factor]:
    """Those under HIGH never add up to it, so a confined, covered change is at most medium."""
    finders = (_paths, _command, _sending, _browser, _screen, _credentials)
    return [factor for find in finders for factor in find(case)]


def _paths(case: Case) -> Iterator[Factor]:
    effects = case.effects
    if effects.changes_files and not effects.command:
        yield Factor(10, "It changes files.")
    for given, place in case.facts.places.items():
        name = given if given == place.path else f"{given} (which is {place.path})"
        if place.zone == "protected":
            why = f"{name} holds keys or NAVA's own data, and is closed to every tool."
            yield Factor(CRITICAL, why)
        elif place.zone == "outside" and (given in effects.writes or not effects.foreign):
            why = f"{name} is outside the workspace, so changes there cannot be undone."
            yield Factor(HIGH, why, excused=given in effects.scratch)
        elif place.zone == "uncovered":
            allowed = not effects.command and case.agent.rules.rule("allow", "write", place.path)
            why = f"{name} has no full snapshot, so changes to it cannot be undone."
            yield Factor(HIGH, why, excused=bool(allowed))
        elif place.zone == "runs_later":
            yield Factor(HIGH, f"{name} is run or obeyed later, outside any sandbox.")


def _command(case: Case) -> Iterator[Factor]:
    if not (command := case.effects.command):
        return
    facts, workspace, (home, data) = case.facts, case.state.started.workspace, case.facts.homes
    yield Factor(20, "It runs a command, which can change any file in the workspace.")
    if facts.sandbox is None:  # Another agent has its own ways to confine or ask.
        yield Factor(
            HIGH,
            "There is no sandbox here (see `nava doctor`), so the command can do all that you can. "
            "Only its changes in the workspace can be undone.",
            excused=case.effects.foreign or _allowed_server(case),
        )
        from_home = [f"{start}{data.removeprefix(home)}" for start in ("~", "HOME", "HOME}")]
        if any(name in command for name in (data, *from_home, "NAVA_HOME")):
            yield Factor(CRITICAL, "It names the folder of NAVA's ledger and keys.")
    if case.effects.foreign and (own := _governs_itself(command)):
        yield Factor(CRITICAL, f"Only the user may run `{own}`, in a terminal of their own.")
    for power in facts.lacks:
        yield Factor(HIGH, f"The sandbox here, {facts.sandbox}, cannot {_POWERS[power]}.")
    if workspace != home and parse(command).wipes(home, workspace):
        yield Factor(CRITICAL, "It would wipe the home folder, which no snapshot covers.")
    if published := parse(command).publishes():
        why = f"It runs {published}, which cannot be undone."
        yield Factor(HIGH, why, excused=case.allowed_by_rule)


def _governs_itself(command: str) -> str:
    """An agent that is told how its call can be approved must not go and approve it."""
    for each in parse(command).commands:
        if each.name == "nava" and not _only_reads(words := [word.text for word in each.args]):
            return " ".join(["nava", *takewhile(str.isalpha, words[:2])])
    return ""


def _only_reads(words: list[str]) -> bool:
    helps = words[-1:] in (["-h"], ["--help"]) and all(word[:1].isalpha() for word in words[:-1])
    alone = " ".join(words).removesuffix(" --json") in _ONLY_READING_ALONE
    return helps or alone or any(each.split() in (words[:1], words[:2]) for each in _ONLY_READING)


def _sending(case: Case) -> Iterator[Factor]:
    effects, agent = case.effects, case.agent
    if effects.irreversible:
        why = f"It {effects.irreversible}, which cannot be undone."
        yield Factor(HIGH, why, excused=case.allowed_by_rule and not effects.always_asks)
    if effects.server or unseen_effects(effects, case.facts):
        for step in case.state.in_doubt:
            if step.call.tool == case.tool and not effects.foreign:
                yield Factor(HIGH, f"Step {step.number} may have done this already.")
    if not effects.hosts:
        return
    where = ", ".join(effects.hosts)
    if effects.command:
        allowed = case.allowed_by_rule or all(map(agent.rules.allows_host, effects.hosts))
        why = f"It can send anything that it reads to {where}, which cannot be undone."
        yield Factor(HIGH, why, excused=allowed)
    elif effects.server:
        why = f"It is carried out at {where}, where NAVA can neither look nor undo."
        yield Factor(HIGH, why, excused=case.allowed_by_rule)
    else:
        yield Factor(20, f"It sends a request to {where}.")
        for host in filter(hosts.is_local, effects.hosts):
            why = f"{host} is on this machine or its private network."
            yield Factor(HIGH, why, excused=case.known(host))
    if agent.label.untrusted:
        yield Factor(10, f"The agent has read untrusted content, from {agent.label.untrusted}.")
    if rank(agent.label.level) > rank("internal"):
        yield Factor(5, f"The agent has read {agent.label.level} content.")


def _browser(case: Case) -> Iterator[Factor]:
    effects = case.effects
    if not (effects.browser and effects.hosts):
        return
    site, *others = effects.hosts
    for host in others:
        yield Factor(HIGH, f"The page can send what it holds to {host}.", case.known(host))
    if effects.browser != "acts" or site in case.facts.served:
        return
    why = f"It acts on a page of {site}, which cannot be undone."
    yield Factor(HIGH, why, excused=case.known(site) or case.allowed_by_rule)
    if effects.reads:
        why = f"It sends {', '.join(effects.reads)} to {site}."
        yield Factor(HIGH, why, excused=case.allowed_by_rule and case.known(site))
    acts = (s for s in reversed(case.state.steps) if s.started and s.effects.browser == "acts")
    last = next((step for step in acts if step.effects.hosts[0] == site), None)
    if last and last.receipt and last.outcome == "unknown":
        yield Factor(HIGH, f"Step {last.number} may have done this already.")


def _screen(case: Case) -> Iterator[Factor]:
    if case.effects.screen:
        agreed = any(step.effects.screen and step.approved for step in case.state.steps)
        why = "It shows the model your screen with nothing masked, now and later in this run."
        yield Factor(HIGH, why, excused=agreed or case.allowed_by_rule)


def _credentials(case: Case) -> Iterator[Factor]:
    effects, files = case.effects, case.secret_files
    if held := ", ".join([*effects.secrets, *files]):
        to_allowed = bool(effects.hosts) and all(map(case.agent.rules.allows_host, effects.hosts))
        own = to_allowed and all(case.facts.secrets.values())  # Each names the hosts it is for.
        # An agent's own command could print it in disguise, so no rule excuses that.
        excused = _allowed_server(case) or (
            (own or effects.chosen_by == "user") and not effects.command
        )
        yield Factor(HIGH, f"It gets the real value of {held}.", excused)
    for host in effects.hosts:
        for name, scope in case.facts.secrets.items():
            if scope and not hosts.covered(host, scope):
                yield Factor(CRITICAL, f"{name} is only for {', '.join(scope)}, and not {host}.")
        secret = held or case.agent.label.level == "secret"
        sent = effects.outgoing
        masked = effects.foreign and has_mask(sent)  # The call itself has the real value.
        if (secret or has_key_shape(sent) or masked) and not case.known(host):
            yield Factor(CRITICAL, f"It could send secrets to {host}, which the user never named.")


def _allowed_server(case: Case) -> bool:
    """A person chose the program and its secrets, where a command is the agent's choice."""
    return bool(case.effects.server) and case.allowed_by_rule
