"""The web: pages, files, a crawl, search and arXiv."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nava.domain import accounts, hosts
from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.secrets import has_mask
from nava.domain.tool import ConfiguredTool, Output, SystemText, Tool, ToolContext
from nava.domain.untrusted import visible
from nava.domain.web import Request

EXTERNAL: tuple[str, ...] = ("enable_external_integrations",)
SAVING = (*EXTERNAL, "enable_code_mutation")


def _is_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("expected an address that starts with https:// or http://")
    hosts.destination(url)
    return url


def _fit_to_send(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if has_mask(text):
        raise ValueError("it holds a mask, which is not the secret and must not be sent as one")
    if visible(text) != text:
        raise ValueError("it holds control or invisible characters, which a person would not see")
    return text


def _one_line(text: str) -> str:
    if len(text.splitlines()) > 1 or not text.strip():
        raise ValueError("expected one line of text")
    return text.strip()


def _paper(text: str) -> str:
    found = re.fullmatch(
        r"(?:arxiv:|(?:https?://)?[\w.]*arxiv\.org/(?:abs|pdf|html)/)?"
        r"((?:\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v\d+)?)(?:\.pdf|/)?",
        text.strip(),
        re.IGNORECASE | re.ASCII,
    )
    if not found:
        raise ValueError("expected an arXiv id, such as 1706.03762 or hep-ex/0307015v1")
    return found[1]


Url = Annotated[str, Field(max_length=4000), AfterValidator(_is_address)]
Outgoing = Annotated[str, Field(max_length=65_000), AfterValidator(_fit_to_send)]
Line = Annotated[
    str, Field(max_length=400), AfterValidator(_fit_to_send), AfterValidator(_one_line)
]
Paper = Annotated[str, Field(max_length=100), AfterValidator(_paper)]


def at_service(url: str, *, named: bool, secret: str | None = None, **more: object) -> Effects:
    """Of a call to an address that the agent has no say in. `named`: the settings give it."""
    reach = {"hosts": [hosts.destination(url)], "secrets": [secret] if secret else []}
    return Effects.model_validate(reach | more | {"chosen_by": "user" if named else "tool"})


class WebFetch(Tool):
    """Get a web page as Markdown, or a text file as it is."""

    name = "web_fetch"
    suite = "web"
    switches = EXTERNAL

    url: Url
    form: Literal["main", "whole", "source", "headers"] = Field(
        "main", description="whole keeps menus; source is HTML."
    )
    secret: str = Field("", max_length=128, description="A secret to send as a bearer token.")

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        accounts.check_safe(self.url, self.secret)
        return self

    def effects(self) -> Effects:
        secrets = (self.secret,) if self.secret else ()
        return Effects(hosts=(hosts.destination(self.url),), secrets=secrets, url=self.url)

    def run(self, context: ToolContext) -> Output:
        token = {"authorization": f"Bearer {context.leased[self.secret]}"} if self.secret else {}
        page = context.fetch(Request(self.url, self.form, token))
        if self.form == "headers":
            shown = {**page.headers}
            if "set-cookie" in shown:  # It may be a session.
                shown["set-cookie"] = "[left out]"
            lines = (f"{name}: {value}" for name, value in shown.items())
            return Output("\n".join([f"Status {page.status} from {page.url}", *lines]))
        if page.redirect:
            return Output(f"It redirects to {page.redirect} on another host. Fetch that if needed.")
        failed = page.status >= 400
        text = page.text or "[The page has no text. It may need JavaScript, and so a browser.]"
        return Output(f"[Status {page.status}]\n{page.text}" if failed else text, failed=failed)


class WebDownload(Tool):
    """Save a file from the web as a new file in the workspace."""

    name = "web_download"
    suite = "web"
    switches = SAVING

    url: Url
    path: SystemText

    def effects(self) -> Effects:
        return Effects(hosts=(hosts.destination(self.url),), url=self.url, writes=(self.path,))

    def run(self, context: ToolContext) -> Output:
        from nava.tools.web.saving import download, save

        return save(context, self.path, lambda: download(context.fetch, self.url))


class WebCrawl(Tool):
    """Read a page and those that it links to on the same host, starting with its own folder."""

    name = "web_crawl"
    suite = "web"
    switches = EXTERNAL

    url: Url
    max_pages: int = Field(10, ge=1, le=100)
    max_depth: int = Field(2, ge=0, le=10)
    timeout_s: float = Field(60, gt=0, le=300)

    def effects(self) -> Effects:
        return Effects(hosts=(hosts.destination(self.url),), url=self.url)

    def run(self, context: ToolContext) -> Output:
        from nava.tools.web.crawl import Crawl

        return Crawl(context, self.url, self.timeout_s).run(self.max_pages, self.max_depth)


class WebSearch(ConfiguredTool):
    """Search the web, or the news."""

    name = "web_search"
    suite = "web"
    switches = EXTERNAL

    query: Line
    news: bool = False
    within: Literal["day", "week", "month", "year"] | None = None
    page: int = Field(1, ge=1, le=10)

    def _base(self) -> str | None:
        chosen = self._settings.search
        usual = accounts.BRAVE if chosen.provider == "brave" else ""
        return chosen.provider and (chosen.url or usual)

    def effects(self) -> Effects:
        base = self._base()
        return at_service(base, named=True, secret=self._settings.search.key) if base else Effects()

    def run(self, context: ToolContext) -> Output:
        from nava.tools.web import search

        if not (base := self._base()):
            raise ToolError(
                "Search is not set up. The user can put `search: {provider: brave}` in nava.yaml "
                "and run `nava secret set BRAVE_API_KEY`, or use `{provider: searxng, url: URL}`."
            )
        ask = search.brave if self._settings.search.provider == "brave" else search.searxng
        return Output(ask(context, base, self))


class _Arxiv(ConfiguredTool):
    suite = "web"

    def _base(self) -> str:
        return self._settings.arxiv.url or accounts.ARXIV

    def effects(self) -> Effects:
        return at_service(self._base(), named=bool(self._settings.arxiv.url))


class ArxivSearch(_Arxiv):
    """Find papers on arXiv, or look some up by id. Gives their abstracts."""

    name = "arxiv_search"
    switches = EXTERNAL

    query: Line | None = Field(
        None, description='Words, or arXiv syntax: ti:"neural nets" AND (au:hinton OR cat:cs.LG)'
    )
    ids: tuple[Paper, ...] = Field((), max_length=10)
    newest_first: bool = False
    page: int = Field(1, ge=1, le=100)

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.query or self.ids):
            raise ValueError("give a query or ids")
        return self

    def run(self, context: ToolContext) -> Output:
        from nava.tools.web import arxiv

        return Output(arxiv.search(context, self._base(), self))


class ArxivDownload(_Arxiv):
    """Save a paper's PDF as a new file in the workspace, for document_read."""

    name = "arxiv_download"
    switches = SAVING

    id: Paper
    path: SystemText

    def effects(self) -> Effects:
        return super().effects().model_copy(update={"writes": (self.path,)})

    def run(self, context: ToolContext) -> Output:
        from nava.tools.web import arxiv
        from nava.tools.web.saving import save

        return save(context, self.path, lambda: arxiv.pdf(context, self._base(), self.id))
