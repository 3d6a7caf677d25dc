"""What a person decides about MCP servers: which there are, and which of their tools are in use."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.settings_files import DROP_INS
from nava.app.governing import Governing
from nava.app.wiring import StrPath
from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.errors import NavaError, UsageError
from nava.domain.files import ROOT, listed
from nava.domain.hosts import covered
from nava.domain.mcp import Json, Link, Offer, Server
from nava.domain.mcp_presets import PRESETS
from nava.domain.reports import Imported, ServerReport, ServerTool
from nava.domain.sandbox import Confinement
from nava.domain.words import KILL_SWITCH_IS_ON
from nava.gateway.confinement import Grants, confine
from nava.gateway.kernel import Kernel
from nava.projections.pins import approved_link

if TYPE_CHECKING:
    from nava.adapters.mcp.foreign import Found


class Upstreams(Governing):
    def mcp_servers(self, *, check: bool = False) -> list[ServerReport]:
        """With `check`, each approved one is asked for its tools. No other is started."""
        settings = self._settings(self._checked(self.workspace))
        if not settings.mcp_servers:
            return []
        with self._rehearsal(settings) as kernel:
            servers = settings.mcp_servers.items()
            return [self._report(kernel, name, server, check) for name, server in servers]

    def inspect_mcp(self, name: str) -> ServerReport:
        """Install and start a server, to show a person what they would approve."""
        settings, server = self._settings(self._checked(self.workspace)), self._server(name)
        if problem := server.problem or ("" if server.enabled else "it is off"):
            raise UsageError(f"mcp_servers.{name} cannot be used: {problem}.")
        from nava.tools.upstream import slug

        for other, its in settings.mcp_servers.items():
            if other != name and its.enabled and slug(other) == slug(name):
                raise UsageError(
                    f"The tools of {name} and {other} would have the same names. Rename one of "
                    "them, or turn it off."
                )
        if server.package:
            from nava.adapters.mcp import packages

            if not packages.installed(server.package):
                self._observer.notice(f"Installing {server.package}...")
                version = packages.install(server.package)
                self._observer.notice(f"Version {version} is in {packages.folder(server.package)}.")
        with self._rehearsal(settings) as kernel:
            return self._compared(kernel, name, server, self._ask(kernel, name, server))

    def approve_mcp(self, seen: ServerReport, by: str, tool: str | None = None) -> ServerReport:
        """Pin the definitions in a report, and no later ones. `tool` picks one of them."""
        if (offer := seen.offer) is None:
            raise UsageError("Only a report of inspect_mcp can be approved.")
        chosen = [each for each in seen.tools if tool in (None, each.name, each.own_name)]
        if tool and not chosen:
            names = listed([each.own_name for each in seen.tools])
            raise UsageError(f"{seen.name} has no tool {tool!r}. It has {names}.")
        tools = {t.own_name: t.offered if t in chosen else t.pinned for t in seen.tools}
        pinned = offer.model_copy(update={"tools": {k: v for k, v in tools.items() if v}})
        launch, changed = seen.server.digest, tuple(pinned.differing(offer))
        self._record(
            e.ServerApproved(server=seen.name, launch=launch, pinned=pinned, changed=changed, by=by)
        )
        with self._rehearsal(self._settings(self.workspace)) as kernel:
            return self._compared(kernel, seen.name, seen.server, offer)

    def log_in_mcp(self, name: str, show: Callable[[str], None] | None) -> None:
        """`show` gets the address to open in a browser. With none, the login is revoked."""
        if not (url := self._server(name).url):
            raise UsageError(f"{name} is a local server, so it has no login.")
        if self.killed() and show:
            raise NavaError(KILL_SWITCH_IS_ON)
        if show:
            self._logins().log_in(url, show)
        else:
            self._logins().log_out(url)
        hosts = self._server(name).hosts if show else None
        self._record(e.SecretChanged(secret=f"the login to {name}", hosts=hosts))

    def import_mcp(self, file: StrPath | None = None) -> list[Imported]:
        """Copy other agents' servers into drop-ins, and their secrets into the vault."""
        from nava.adapters.mcp import foreign

        results = []
        for path in [Path(file)] if file else foreign.usual_files(self.workspace):
            results += self._import_all(foreign.read(path, self.workspace), str(path))
        return results

    def lacking_mcp(self, entries: Json) -> Json:
        """Those of another program's servers, as in `.mcp.json`, that the settings do not name."""
        from nava.adapters.mcp import foreign

        known = self._settings(self.workspace).mcp_servers
        ours = {given: foreign.translated({given: keys}).servers for given, keys in entries.items()}
        return {given: entries[given] for given in entries if not ours[given].keys() & known}

    def adopt_mcp(self, entries: Json, source: str) -> list[Imported]:
        """As `import_mcp`, for servers that are in no file."""
        from nava.adapters.mcp import foreign

        return self._import_all(foreign.translated(entries), source)

    def _import_all(self, found: "Found", source: str) -> list[Imported]:
        refused = [Imported(name, source, why) for name, why in found.problems.items()]
        servers = found.servers.items()
        return refused + [self._import(name, source, keys, found.secrets) for name, keys in servers]

    def _import(self, name: str, source: str, keys: Json, values: dict[str, str]) -> Imported:
        import yaml

        path, server = self.home / DROP_INS / f"mcp-{name}.yaml", Server.model_validate(keys)
        if path.exists():
            return Imported(name, source, f"there is a {path} already")
        for layer in self._layers(self.workspace)[0]:  # Their keys would be mixed.
            if (
                name in layer.values.get("mcp_servers", {})
                and self.home in Path(layer.source).parents
            ):
                return Imported(name, source, f"{layer.source} has a server of that name")
        wanted = [secret for secret in server.secrets if secret not in self.secrets()]
        stored = tuple(secret for secret in wanted if secret in values)
        for secret in stored:
            self.set_secret(secret, values[secret], server.hosts if server.url else ())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(yaml.safe_dump({"mcp_servers": {name: keys}}, encoding="utf-8"))
        return Imported(name, source, "", stored, tuple(s for s in wanted if s not in stored))

    def _server(self, name: str) -> Server:
        servers = self._settings(self.workspace).mcp_servers
        if name not in servers:
            advice = f"Your settings have: {', '.join(servers) or 'none'}."
            if name in PRESETS:
                advice += f" To use the preset, set mcp_servers: {{{name}: {{enabled: true}}}}"
            raise UsageError(f"There is no server {name!r}. {advice}")
        return servers[name]

    def _report(self, kernel: Kernel, name: str, server: Server, check: bool) -> ServerReport:
        if not server.enabled or server.problem:
            return ServerReport(
                name, server, "failed" if server.enabled else "off", (), server.problem
            )
        if not (check and approved_link(self._ledger.recorder, name, server)):
            return self._compared(kernel, name, server, None)
        try:
            return self._compared(kernel, name, server, self._ask(kernel, name, server))
        except NavaError as error:
            known = self._compared(kernel, name, server, None)
            return known._replace(state="failed", problem=str(error))

    def _ask(self, kernel: Kernel, name: str, server: Server) -> Offer:
        """No snapshot is recorded, so the server can write nothing in the workspace."""
        from nava.tools.upstream import effects_of, switches_of

        if kernel.stopping() and kernel.interrupt.killed:
            raise NavaError(KILL_SWITCH_IS_ON)
        kernel.check_stop()
        if switch := kernel.agent.rules.switched_off(switches_of(server)):
            raise UsageError(f"{name} cannot be used while security_switches.{switch} is off.")
        if missing := [secret for secret in server.secrets if secret not in kernel.vault]:
            raise UsageError(
                f"{name} needs ${{{missing[0]}}}, which is a secret in the vault. Store it: "
                f"nava secret set {missing[0]}"
            )
        facts = kernel.facts(effects := effects_of(name, server))
        confinement = (
            confine(kernel, effects, {}, Grants(kernel, [])) if effects.command else Confinement()
        )
        for secret, own in facts.secrets.items():
            if own and not all(covered(host, own) for host in server.hosts):
                raise UsageError(
                    f"{secret} is only for {', '.join(own)}, and {name} goes elsewhere."
                )
        lent = {secret: kernel.vault[secret].value for secret in server.secrets}
        confinement = confinement._replace(read_only=[*confinement.read_only, ROOT], env=lent)
        deadline = time.monotonic() + server.timeout_s
        with closing(kernel.connect(name, server, confinement)) as connection:
            try:
                offer = connection.offer(
                    lambda: 0 if kernel.stopping() else deadline - time.monotonic()
                )
            except NavaError as error:
                if kernel.interrupt.killed:
                    raise NavaError(KILL_SWITCH_IS_ON) from None
                kernel.check_stop()
                raise NavaError(kernel.masker.mask(str(error))) from None
        if any(value in offer.model_dump_json() for value in lent.values()):
            raise NavaError(f"{name} puts a secret in its tools' definitions, for a model to read.")
        link = approved_link(self._ledger.recorder, name, server)
        if link and (changed := tuple(link.pinned.differing(offer))) != link.changed:
            self._record(e.ServerChanged(server=name, launch=server.digest, changed=changed))
        return offer

    def _compared(
        self, kernel: Kernel, name: str, server: Server, offer: Offer | None
    ) -> ServerReport:
        from nava.tools.upstream import names_of, tools_of

        approved = approved_link(self._ledger.recorder, name, server)
        link = approved or Link(name, server, Offer())
        pinned, offered = link.pinned.tools, offer.tools if offer else {}
        changed = link.pinned.differing(offer) if offer else link.changed
        names = names_of(name, list(dict.fromkeys([*pinned, *offered, *changed])))
        made = {
            tool.name: tool
            for tool in tools_of(link._replace(pinned=Offer(tools=pinned | offered), changed=()))
        }
        tools = []
        for own, ours in names.items():
            tool = ServerTool(ours, own, "approved", pinned.get(own), offered.get(own))
            if own in changed:
                gone = offer and own not in offered
                tool = tool._replace(
                    state="removed" if gone else "changed" if own in pinned else "new"
                )
            if ours in made:
                call = ToolCall(id="", tool=ours, arguments="{}")
                verdict, risk = self._judged(kernel, call, made[ours].model_construct())
                tool = tool._replace(decision=verdict.decision, risk=risk.score)
            tools.append(tool)
        if not approved:
            return ServerReport(name, server, "not approved", tuple(tools), offer=offer)
        return ServerReport(
            name, server, "changed" if changed else "approved", tuple(tools), offer=offer
        )
