"""A path's changes, joined wherever nobody else came in between."""

from collections import defaultdict
from collections.abc import Iterable

from nava.domain.files import Change

Spans = dict[str, list[Change]]


def spans(changes: Iterable[Change]) -> Spans:
    found: Spans = defaultdict(list)
    for change in changes:
        series = found[change.path]
        if series and series[-1].after == change.before:
            change = series.pop()._replace(after=change.after)
        if change.before != change.after:
            series.append(change)
    return {path: series for path, series in sorted(found.items()) if series}
