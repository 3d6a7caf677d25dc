"""A result as a chart: the first column is across, and each other one is a series."""

import textwrap
import warnings
from datetime import date
from io import BytesIO
from math import nan
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import dates, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nava.domain.errors import ToolError
from nava.tools.data.answers import cell, is_number
from nava.tools.data.screening import Plot, Series
from nava.tools.data.session import Session

MAX_POINTS = {"bar": 60, "pie": 12, "line": 100_000, "scatter": 100_000, "histogram": 2_000_000}
# Okabe and Ito's, which people with any kind of colour blindness can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#444444", "#f0e442"]
FONTS = ["DejaVu Sans", "Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS"]


def plotted(kind: str, session: Session) -> Plot:
    result = session.result()
    rows, first = result.limit(MAX_POINTS[kind] + 1).fetchall(), int(kind != "histogram")
    if not 0 < len(rows) <= MAX_POINTS[kind]:
        raise ToolError(
            f"A {kind} chart takes from 1 to {MAX_POINTS[kind]:,} rows.{session.notes()}"
        )
    names, most = result.columns[first:], 1 if kind == "pie" else len(COLOURS)
    if not 0 < len(names) <= most or not all(map(is_number, result.types[first:])):
        found = ", ".join(f"{n} {t}" for n, t in zip(result.columns, result.types, strict=True))
        wanted = "a column of labels, then " * first + f"from 1 to {most} of numbers"
        raise ToolError(f"A {kind} chart takes {wanted}. The result has {found}.{session.notes()}")
    series = {
        name: [nan if row[at] is None else float(row[at]) for row in rows]
        for at, name in enumerate(names, first)
    }
    across = [row[0] for row in rows] if first else []
    known = next((each for each in across if each is not None), "")
    on_a_scale = isinstance(known, date) or hasattr(known, "as_integer_ratio")
    if kind in ("bar", "pie") or not on_a_scale:
        across = [each if isinstance(each, str) else cell(each) for each in across]
    return Plot(result.columns[0], across, series, session.notes())


def chart(kind: str, title: str, unit: str, suffix: str, plot: Plot) -> tuple[bytes, str]:
    across, series, names = plot.across, plot.series, list(plot.series)
    have = {font.name for font in font_manager.fontManager.ttflist}
    style: Any = {
        "text.parse_math": False,  # Or two dollar signs would start a formula.
        "font.family": [font for font in FONTS if font in have],
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e3e3e3",
        "legend.frameon": False,
    }
    out = BytesIO()
    with matplotlib.rc_context(style), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        measure = unit or (names[0] if len(names) == 1 else "")
        if kind == "pie":
            _pie(axes, across, series[names[0]])
        elif kind == "bar":
            _bars(figure, axes, across, series, measure)
        else:
            _plot(axes, kind, across, series)
            labels = (measure, "count") if kind == "histogram" else (plot.title, measure)
            axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.set_title(textwrap.fill(title, 60), loc="left", fontweight="bold", pad=12)
        if len(names) > 1:
            figure.legend(loc="outside lower center", ncols=min(len(names), 4))
        figure.savefig(out, format=suffix[1:], dpi=200)
    boxes = any("missing from font" in str(each.message) for each in warned)
    note = " Some letters are in no font here, and show as boxes." * boxes
    return out.getvalue(), f"a {kind} chart of {len(series[names[0]])} row(s).{note}{plot.notes}"


def _label(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:39]}…"


def _figure(value: float, _: object = None) -> str:
    if value != value:
        return ""
    return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 else f"{value:.3g}"


def _pie(axes: Axes, across: list[Any], values: list[float]) -> None:
    if not (all(value >= 0 for value in values) and any(values)):
        raise ToolError("A pie chart cannot show negative or missing values, or only zeros.")
    labels = [f"{_label(a)} ({v / sum(values):.0%})" for a, v in zip(across, values, strict=True)]
    axes.pie(values, labels=labels, startangle=90, counterclock=False, wedgeprops={"ec": "white"})


def _bars(figure: Figure, axes: Axes, across: list[Any], series: Series, measure: str) -> None:
    labels, width = list(map(_label, across)), 0.8 / len(series)
    lying = len(labels) * (max(map(len, labels)) + 2) > 85  # They would run into each other.
    for at, (name, values) in enumerate(series.items()):
        places = [place - 0.4 + width * (at + 0.5) for place in range(len(labels))]
        bars = (axes.barh if lying else axes.bar)(places, values, width, label=name)
        if len(labels) * len(series) <= (30 if lying else 12):
            axes.bar_label(bars, list(map(_figure, values)), padding=2, fontsize=8)
    named, measured = (axes.yaxis, axes.xaxis) if lying else (axes.xaxis, axes.yaxis)
    named.set_ticks(range(len(labels)), labels)
    measured.set_major_formatter(FuncFormatter(_figure))
    measured.set_label_text(measure)
    measured.grid(True)
    if lying:
        axes.margins(x=0.12, y=0.02)
        axes.invert_yaxis()
        figure.set_figheight(max(4.5, 1.2 + 0.2 * len(labels)))


def _plot(axes: Axes, kind: str, across: list[Any], series: Series) -> None:
    known = next((each for each in across if each is not None), "")
    named = kind != "histogram" and isinstance(known, str)
    places = list(map(_label, across)) if named else across
    for name, values in series.items():
        if kind == "histogram":
            alpha = 1 if len(series) == 1 else 0.6
            axes.hist(values, bins="sturges", label=name, alpha=alpha, edgecolor="white")
        elif kind == "scatter":
            axes.plot(places, values, "o", markersize=4, alpha=0.7, label=name)
        else:
            axes.plot(places, values, marker="o" * (len(values) <= 40), markersize=4, label=name)
    if isinstance(known, date):
        locator = dates.AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif named or isinstance(known, int):
        room = 80 // (max(len(str(each)) for each in places) + 2)
        axes.xaxis.set_major_locator(MaxNLocator(max(room, 2), integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(_figure))
    axes.yaxis.grid(True)
