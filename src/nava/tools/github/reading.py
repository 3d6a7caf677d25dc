"""What GitHub's answers become for a model."""

import re
from collections.abc import Iterator
from typing import Any

from nava.domain.errors import ToolError
from nava.domain.words import counted
from nava.tools.github.api import Api
from nava.tools.web.asking import flat, indented, understanding

PER_PAGE = 20
MAX_RESULTS = 1000  # That GitHub gives of any search.

_KINDS = {"issues": "is:issue", "pulls": "is:pull-request"}
# A comment with no end hides the rest only if it starts a line.
_CODE_OR_COMMENT = re.compile(
    r"(?ms)(^(```|~~~).*?(?:^\2|\Z)|`[^`\n]+`)|^ {0,3}<!--.*?(?:-->|\Z)|<!--(?:(?!<!--).)*?-->"
)


def search(api: Api, query: str, kind: str, page: int) -> str:
    path = "/search/issues" if kind in _KINDS else "/search/repositories"
    asked = f"{query} {_KINDS.get(kind, '')}".strip()
    answer = api.get(path, q=asked, per_page=PER_PAGE, page=page)
    with understanding("GitHub"):
        total, items = answer["total_count"], answer["items"]
        start = (page - 1) * PER_PAGE
        end = start + len(items)
        parts = [f"Results {start + 1} to {end} of {total:,}." if items else "Nothing was found."]
        parts += map(_issue if kind in _KINDS else _repository, items)
        if answer["incomplete_results"]:
            parts.append("GitHub ran out of time, so there may be others.")
        if items and end < min(total, MAX_RESULTS):
            parts.append(f"For more, ask for page {page + 1}.")
        return "\n\n".join(parts)


def _repository(item: Any) -> str:
    facts = [
        counted(item["stargazers_count"], "star"),
        item.get("language"),
        (item.get("license") or {}).get("spdx_id"),
        item.get("pushed_at") and f"pushed {item['pushed_at'][:10]}",
        item.get("archived") and "archived",
    ]
    head = f"{item['full_name']} ({', '.join(filter(None, facts))})"
    return f"{head}\n{item['html_url']}\n  {flat(item.get('description'))}".rstrip()


def _issue(item: Any) -> str:
    state = "merged" if (item.get("pull_request") or {}).get("merged_at") else item["state"]
    labels = [f"label {flat(label['name'])}" for label in item.get("labels", ())]
    draft = ["draft"] if item.get("draft") else []
    facts = [state, *draft, f"by {_who(item)}", *labels]
    return f"#{item['number']} {flat(item['title'])} ({', '.join(facts)})\n{item['html_url']}"


def read(api: Api, repo: str, number: int) -> str:
    with understanding("GitHub"):
        issue = api.get(f"/repos/{repo}/issues/{number}")
        parts = [_issue(issue), _words(issue)]
        lists = [f"/repos/{repo}/issues/{number}/comments"] if issue["comments"] else []
        if not issue.get("pull_request"):
            return "\n\n".join(filter(None, [*parts, *_discussion(api, lists)]))
        path = f"/repos/{repo}/pulls/{number}"
        pull = api.get(path)
        parts.insert(
            1,
            f"From {pull['head']['label']} into {pull['base']['label']}. "
            f"Head commit: {pull['head']['sha']}\n"
            f"{counted(pull['changed_files'], 'file')}, +{pull['additions']} -{pull['deletions']}",
        )
        lists.append(f"{path}/reviews")
        if pull["review_comments"]:
            lists.append(f"{path}/comments")
        parts += _discussion(api, lists)
        files, _ = api.every(f"{path}/files")
        if api.get(path)["head"]["sha"] != pull["head"]["sha"]:
            raise ToolError("The pull request changed while it was read. Read it again.")
        parts += map(_file, files)
        if (unlisted := pull["changed_files"] - len(files)) > 0:
            parts.append(f"[GitHub leaves out {counted(unlisted, 'more file')}.]")
        return "\n\n".join(filter(None, parts))


def _discussion(api: Api, paths: list[str]) -> Iterator[str]:
    said = []
    for path in paths:
        items, more = api.every(path)
        said += [item for item in items if item.get("body") or item.get("state") != "COMMENTED"]
        if more:
            yield f"[Only the first {len(items):,} of {path} were read.]"
    for item in sorted(said, key=_when):
        what = f"Review ({item['state'].lower()})" if "state" in item else "Comment"
        if "path" in item:
            line = item.get("line") or item.get("original_line")
            outdated = " (outdated)" * bool(line and not item.get("line"))
            what += f" on {flat(item['path'])}" + f":{line}" * bool(line) + outdated
        yield f"{what} by {_who(item)}\n{_words(item)}".rstrip()


def _file(item: Any) -> str:
    was = f" from {flat(item['previous_filename'])}" if "previous_filename" in item else ""
    change = f"{item['status']}{was}, +{item['additions']} -{item['deletions']}"
    patch = item.get("patch") or "[GitHub gives no diff: it is binary, too large or the same.]"
    return f"File {flat(item['filename'])} ({change})\n{patch}"


def _when(item: Any) -> str:
    return str(item.get("submitted_at") or item.get("created_at") or "")


def _who(item: Any) -> str:
    login = (item.get("user") or {}).get("login", "a deleted user")
    return f"{login} on {_when(item)[:10]}" if _when(item) else str(login)


def _words(item: Any) -> str:
    """Less HTML comments, which people on the site do not see."""
    return indented(_CODE_OR_COMMENT.sub(lambda found: found[1] or "", item.get("body") or ""))
