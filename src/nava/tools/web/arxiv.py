"""arXiv's API, which answers in Atom."""

import re
import threading
import time
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, ParseError, fromstring

from nava.domain.errors import ToolError
from nava.domain.files import listed
from nava.domain.tool import ToolContext
from nava.domain.web import Page, Request
from nava.tools.web import ArxivSearch
from nava.tools.web.asking import flat, patiently, pause
from nava.tools.web.saving import download

PER_PAGE = 10
MAX_AUTHORS = 12
INTERVAL_S = 3.0  # What arXiv asks for between requests.

_FIELD = re.compile(r"\b(ti|au|abs|co|jr|cat|rn|id|all|submittedDate):")
_OPERATORS = {"AND": "AND", "OR": "OR", "ANDNOT": "ANDNOT", "NOT": "ANDNOT"}
_EXTRAS = {"journal_ref": "Journal", "doi": "DOI", "comment": "Comment"}


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next = 0.0

    def wait_s(self) -> float:
        with self._lock:
            now = time.monotonic()
            turn = max(self._next, now)
            self._next = turn + INTERVAL_S
        return turn - now


_turns = Turns()  # Of all the agents in this process.


def _get(context: ToolContext, request: Request) -> Page:
    pause(context, _turns.wait_s())
    return patiently(context, "arXiv", request)


def pdf(context: ToolContext, base: str, paper: str) -> bytes:
    data = download(lambda request: _get(context, request), f"{base}/pdf/{paper}")
    if not data.startswith(b"%PDF-"):
        raise ToolError(f"arXiv has no PDF of {paper} now. It may be withdrawn, or being made.")
    return data


def search(context: ToolContext, base: str, call: ArxivSearch) -> str:
    start = (call.page - 1) * PER_PAGE
    asked = {
        "search_query": _query(call.query or ""),
        "id_list": ",".join(call.ids),
        "start": start,
        "max_results": PER_PAGE,
        "sortBy": "submittedDate" if call.newest_first else "relevance",
        "sortOrder": "descending",
    }
    given = urlencode({name: value for name, value in asked.items() if value != ""})
    page = _get(context, Request(f"{base}/api/query?{given}", "bytes"))
    try:
        feed = fromstring(page.body)
        total = int(_text(feed, "totalResults"))
    except (ParseError, ValueError):
        raise ToolError(f"arXiv answered with status {page.status}, and no results.") from None
    entries = [entry for entry in feed.findall("{*}entry") if _text(entry, "title")]
    if entries and "/api/errors" in _text(entries[0], "id"):
        raise ToolError(f"arXiv refused it: {_text(entries[0], 'summary')}")
    if page.status != 200 or (start < total and not (entries or call.ids)):
        raise ToolError(f"arXiv answered with status {page.status} and an empty page. Try again.")
    end = start + len(entries)
    known = {_unversioned(_id(entry)) for entry in entries}
    missing = [each for each in call.ids if _unversioned(each) not in known]
    parts = [f"Papers {start + 1} to {end} of {total:,}." if entries else "Nothing was found."]
    parts += map(_described, entries)
    if missing:
        parts.append(f"Not found: {', '.join(missing)}.")
    if end < total and not call.ids:
        parts.append(f"For more, ask for page {call.page + 1}.")
    return "\n\n".join(parts)


def _query(text: str) -> str:
    """Plain words must all occur, as in any search box."""
    if _FIELD.search(text):
        return text
    parts: list[str] = []
    for word in re.findall(r'"[^"]+"|[()]|[^\s"():,?]+', text):
        begins = word != ")" and word not in _OPERATORS
        if begins and parts and parts[-1] not in ("(", *_OPERATORS):
            parts.append("AND")
        parts.append(word if word in "()" else _OPERATORS.get(word, f"all:{word}"))
    return " ".join(parts)


def _described(entry: Element) -> str:
    authors = [_text(author, "name") for author in entry.findall("{*}author")]
    first, last = _text(entry, "published")[:10], _text(entry, "updated")[:10]
    subjects = ", ".join(flat(each.get("term")) for each in entry.findall("{*}category"))
    return "\n".join(
        [
            f"{_id(entry)}: {_text(entry, 'title')}",
            f"https://arxiv.org/abs/{_id(entry)}",
            f"  By {listed(authors, MAX_AUTHORS)}",
            f"  Submitted {first}" + f", revised {last}" * (last != first) + f"; {subjects}",
            *(
                f"  {label}: {said}"
                for tag, label in _EXTRAS.items()
                if (said := _text(entry, tag))
            ),
            f"  {_text(entry, 'summary')}",
        ]
    )


def _text(element: Element, tag: str) -> str:
    return flat(element.findtext(f"{{*}}{tag}"))


def _id(entry: Element) -> str:
    return _text(entry, "id").partition("/abs/")[2]


def _unversioned(paper: str) -> str:
    return re.sub(r"v\d+$|\.[a-z]{2}(?=/)", "", paper.lower())
