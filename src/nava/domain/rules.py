"""A run's settings, as answers about one agent and a path or a host.

A path is relative to the workspace, or absolute if it is outside. A folder has a trailing slash.
"""

import posixpath
from collections.abc import Callable, Iterable, Sequence

from nava.domain import hosts
from nava.domain.files import ROOT, within
from nava.domain.globs import matcher, reaches_into
from nava.domain.labels import INTERNAL, PUBLIC, Label, Level, rank
from nava.domain.mcp import SUITE_PREFIX
from nava.domain.model_settings import ModelSettings
from nava.domain.policy import Access, LabelRule, Limits, Rule, Scope, names_tool
from nava.domain.roles import Role
from nava.domain.settings import Settings

PathTest = Callable[[str], bool]


class Rules:
    def __init__(
        self,
        settings: Settings,
        role: str,
        root: str,
        terms: Role | None = None,
        *,
        model: ModelSettings | None = None,
        parent: "Rules | None" = None,
        asked: Limits | None = None,
    ) -> None:
        """`terms` is the role as it was recorded. The settings can only narrow it from there."""
        self.settings = settings
        self.role_name = role
        named = settings.roles.get(role) or Role()
        self.role = terms or named
        above = parent.scope if parent else Scope(settings.ceiling)
        self.scope: Scope = above.narrowed(self.role, named, asked or named)
        levels = [self.role.clearance, named.clearance, (model or settings.model).clearance]
        self.clearance: Level = min([*levels, *([parent.clearance] if parent else [])], key=rank)
        self.path_labels = [(r, self._test(r.read)) for r in settings.flow.labels if r.read]
        rates = [each.max_calls_per_minute for each in (self.role, named, settings.budget)]
        self.calls_per_minute = min(filter(None, rates), default=None)
        frozen = not settings.security_switches.enable_code_mutation
        self.read_only = frozen or () in self.scope.lists("write")
        self._root = root
        self._tests = {
            (kind, access): [
                (rule, self._test(getattr(rule, access))) for rule in rules if getattr(rule, access)
            ]
            for kind, rules in settings.policy
            for access in ("read", "write")
        }
        self._restricted = {"read": self._restricts("read"), "write": self._restricts("write")}

    def _test(self, pattern: str) -> PathTest:
        """A leading slash could mean the system's root or the workspace's, so it means both."""
        matches = matcher(pattern)
        if not pattern.startswith("/"):
            return lambda path: not path.startswith("/") and matches(path)
        return lambda path: matches(path) or matches(f"{self._root}/{path}")

    def rule(self, kind: str, access: Access, path: str) -> Rule | None:
        return next((rule for rule, test in self._tests[kind, access] if test(path)), None)

    def denied_within(self, folder: str) -> Rule | None:
        """A deny rule that may cover part of a folder outside the workspace."""
        absolute = (r for r in self.settings.policy.deny if (r.read or r.write).startswith("/"))
        return next((r for r in absolute if reaches_into(r.read or r.write, folder)), None)

    def restricts(self, access: Access) -> bool:
        """If not, no path needs to be asked about."""
        return self._restricted[access]

    def _restricts(self, access: Access) -> bool:
        frozen = access == "write" and self.read_only
        ruled = self._tests["deny", access] or self._tests["ask", access]
        labelled = self.path_labels or self.clearance == "public"
        return bool(ruled or frozen or labelled or self.scope.lists(access))

    def refusal(self, path: str, access: Access) -> str:
        if rule := self.rule("deny", access, path):
            return f"The rule deny {rule} forbids this."
        if access == "write" and not self.settings.security_switches.enable_code_mutation:
            return "The workspace is read-only: security_switches.enable_code_mutation is off."
        if access == "write" and self.read_only:
            return "The workspace is read-only for this agent."
        if not self.scope.has_path(self._root, path, access):
            return f"{path} is beyond what the ceiling and the role let this agent {access}."
        level = self.label_of(path).level
        if access == "read" and rank(level) > rank(self.clearance):
            return f"{path} is {level}, and this agent is cleared for {self.clearance}."
        return ""

    def on_the_way(self, path: str) -> bool:
        """Whether it is outside the agent's scope, but holds something that is inside."""
        has = self.scope.has_path
        return not has(self._root, path, "read") and has(self._root, f"{path}/", "read")

    def readable_tops(self) -> list[str] | None:
        """The paths that make up its scope for reading. None if that has the whole workspace."""
        if self.scope.has_path(self._root, ROOT, "read"):
            return None
        listed = {
            posixpath.join(self._root, top) for tops in self.scope.lists("read") for top in tops
        }
        inside = (posixpath.relpath(top, self._root) for top in listed if within(top, self._root))
        return sorted(top for top in inside if self.scope.has_path(self._root, top, "read"))

    def unreadable(self, path: str) -> bool:
        return bool(self.refusal(path, "read"))

    def unwritable(self, path: str) -> bool:
        return bool(self.refusal(path, "write"))

    def asks_to_read(self, path: str) -> bool:
        return self.rule("ask", "read", path) is not None

    def asks_to_write(self, path: str) -> bool:
        return self.rule("ask", "write", path) is not None

    def closed(self, path: str) -> bool:
        """To a tool that comes upon the path by itself."""
        return self.restricts("read") and (self.unreadable(path) or self.asks_to_read(path))

    def closes_more_than(self, earlier: Settings) -> bool:
        """If so, what a run wrote down under those settings may quote a file that is closed now."""
        then, now = earlier.policy, self.settings.policy
        labels = (rule for rule, _ in self.path_labels if rule not in earlier.flow.labels)
        return (
            any(rule.read and rule not in then.deny for rule in now.deny)
            or any(rule.read and rule not in (*then.deny, *then.ask) for rule in now.ask)
            or any(rank(rule.level) > rank(INTERNAL.level) for rule in labels)
        )

    def hidden_outside(self) -> list[str]:
        """The absolute paths that rules deny by name, in case a sandbox would show them."""
        patterns = (rule.read.removesuffix("/**") for rule, _ in self._tests["deny", "read"])
        return [path for path in patterns if path.startswith("/") and "*" not in path]

    def sensitive(self, path: str) -> bool:
        """Whether its snapshots are to be encrypted."""
        return self.restricts("read") and (
            self.closed(path) or rank(self.label_of(path).level) > rank("internal")
        )

    def label_of(self, path: str) -> Label:
        found = [rule for rule, test in self.path_labels if test(path)]
        return joined(found, path) if found else INTERNAL

    def label_of_tool(self, tool: str) -> Label:
        return joined((r for r in self.settings.flow.labels if names_tool(r.tool, tool)), tool)

    def clearance_of(self, host: str) -> Level:
        cleared = self.settings.flow.hosts
        levels = [cleared[pattern] for pattern in cleared if hosts.covered(host, [pattern])]
        # A host that is asked for may be a pattern itself, and so include others.
        included = (
            cleared[name] for name in cleared if "*" in host and hosts.covered(name, [host])
        )
        return min([*(levels or [INTERNAL.level]), *included], key=rank)

    def allows_host(self, host: str) -> bool:
        return hosts.covered(host, (rule.host for rule in self.settings.policy.allow if rule.host))

    def suite_closed(self, name: str) -> str:
        """Why this agent may not use the suite's tools, if it may not."""
        if (suite := self.settings.suite(name)) is None:
            return ""
        key = name.replace(SUITE_PREFIX, "mcp_servers.") if ":" in name else f"suites.{name}"
        if not suite.enabled:
            return f"{key} is off"
        if suite.assigned_roles is not None and self.role_name not in suite.assigned_roles:
            return f"{key} is only for: {', '.join(suite.assigned_roles) or 'no role'}"
        return ""

    def switched_off(self, switches: Sequence[str]) -> str | None:
        state = self.settings.security_switches
        return next((switch for switch in switches if not getattr(state, switch)), None)


def joined(rules: Iterable[LabelRule], source: str) -> Label:
    label = PUBLIC
    for rule in rules:
        label = label.joined(Label(rule.level, "" if rule.trusted else source))
    return label
