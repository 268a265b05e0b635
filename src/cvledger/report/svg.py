"""Charts as inline SVG.

Places are percentages, so a chart fills any width while its text and markers keep their size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

from cvledger.core.chart import NEUTRAL, Chart, Series, spaced
from cvledger.core.console import number
from cvledger.report.axes import Axis, axis_for, short
from cvledger.report.summary import shortened

_HEIGHT, _ROW, _LETTER = 210, 44, 7.4  # in pixels
_BESIDE = 10  # A row's name of more letters goes above the row.
_MOST_MARKERS = 40
_MOST_LETTERS = 30  # along an axis. Beyond them, a narrow chart shows every other tick's label.


@dataclass(frozen=True)
class Drawing:
    svg: Markup
    margin: int  # on its left, in pixels
    upright: str  # the axes' labels
    across: str
    legend: list[tuple[str, Markup]]


def draw(chart: Chart) -> Drawing:
    frame = _Frame.of(chart)
    marks = [mark for series in chart.series for mark in _marks(frame, series)]
    size = {"width": "100%", "height": _ROW * len(frame.rows) or _HEIGHT, "class": "plot"}
    svg = _tag("svg", *_grid(frame), *marks, role="img", aria_label=chart.title, **size)
    legend = [(s.name, _key(s)) for s in chart.series if s.name and chart.legend]
    if frame.rows:
        longest = max(map(len, frame.rows)) if frame.beside else 0
        margin = round(_LETTER * 1.15 * longest) + 14
        return Drawing(svg, margin, chart.x_label, chart.y_label, legend)
    margin = round(_LETTER * max(map(len, frame.y.ticks.values()), default=0)) + 10
    return Drawing(svg, margin, chart.y_label, chart.x_label + " (log scale)" * frame.x.log, legend)


@dataclass(frozen=True)
class _Frame:
    chart: Chart
    x: Axis
    y: Axis
    rows: dict[str, int]

    @classmethod
    def of(cls, chart: Chart) -> "_Frame":
        xs = [x for series in chart.series for x in series.x]
        ys = [float(y) for s in chart.series for part in (s.y, s.low, s.high) for y in part]
        ys += [] if chart.baseline is None else [chart.baseline]
        ys += chart.y_room
        ys += [0.0] * any(series.kind == "bars" for series in chart.series)
        y = axis_for(ys, exact=chart.y_range)
        if any(isinstance(x, str) for x in xs):
            rows = {name: row for row, name in enumerate(dict.fromkeys(map(str, xs)))}
            return cls(chart, Axis(-0.5, len(rows) - 0.5, {}), y, rows)
        return cls(chart, axis_for(xs, log=chart.log_x, exact=chart.x_range), y, {})

    @property
    def beside(self) -> bool:
        return all(len(name) <= _BESIDE for name in self.rows)

    def at(self, x: Any, y: float, shift: float = 0.0) -> tuple[float, float]:
        """Return the place of a point. One that lies beyond the range stays on its edge."""
        along = min(100.0, max(0.0, self.y.place(y)))
        if self.rows:
            row = self.rows[str(x)] + (shift if self.beside else 0.2 + shift / 2)
            return along, self.x.place(row)
        return self.x.place(x), 100 - along

    def lane(self, series: Series) -> tuple[float, float]:
        """Return the offset and the width that keep bars or intervals in one row apart."""
        apart = [s for s in self.chart.series if s.kind == "bars" or len(s.low)]
        names = [str(x) for s in apart for x in s.x]
        place = next((n for n, s in enumerate(apart) if s is series), None)
        if place is None or len(set(names)) == len(names):
            return 0.0, 0.5
        width = 0.6 / len(apart)
        return (place - (len(apart) - 1) / 2) * width, width


def _tag(name: str, *children: str, **attributes: Any) -> Markup:
    """Write an element. Children that are not markup are escaped, and a float is a percentage."""
    written = "".join(
        f' {key.replace("_", "-")}="{f"{v:.2f}%" if isinstance(v, float) else escape(v)}"'
        for key, v in attributes.items()
    )
    return Markup(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")


def _line(start: tuple[Any, Any], end: tuple[Any, Any], css_class: str) -> Markup:
    return _tag("line", x1=start[0], y1=start[1], x2=end[0], y2=end[1], **{"class": css_class})


def _text(text: str, x: Any, y: Any, css_class: str, *, dx: int = 0, dy: int = 0) -> Markup:
    return _tag("text", text, x=x, y=y, dx=dx, dy=dy, **{"class": css_class})


def _hover(tip: str, *marks: Markup) -> Markup:
    return _tag("g", _tag("title", shortened(tip, 300)), *marks)


def _grid(frame: _Frame) -> Iterator[Markup]:
    across = frame.y if frame.rows else frame.x
    crowded = sum(len(label) + 1 for label in across.ticks.values()) > _MOST_LETTERS
    for n, (tick, label) in enumerate(across.ticks.items()):
        x = across.place(tick)
        yield _line((x, 0), (x, 100.0), "grid")
        yield _text(label, x, 100.0, "middle spare" if crowded and n % 2 else "middle", dy=17)
    for tick, label in {} if frame.rows else frame.y.ticks.items():
        y = 100 - frame.y.place(tick)
        yield _line((0, y), (100.0, y), "grid")
        yield _text(label, 0, y, "end", dx=-7, dy=4)
    for name, row in frame.rows.items():
        y, value = frame.x.place(row), frame.chart.values.get(name)
        if not frame.beside:
            yield _hover(name, _text(shortened(name, 42), 0, y, "name", dy=-6))
            continue
        yield _text(name, 0, y, "name end", dx=-10, dy=-3 if value else 4)
        if value:
            yield _text(value, 0, y, "end", dx=-10, dy=12)
    yield _line((0, 100.0), (100.0, 100.0), "axis")
    if (baseline := frame.chart.baseline) is not None:
        x = frame.y.place(baseline)
        yield _hover(f"Baseline: {number(baseline)}", _line((x, 0), (x, 100.0), "grey dashed"))


def _marks(frame: _Frame, series: Series) -> Iterator[Markup]:
    if series.kind == "rules":
        marks = _rules(frame, series)
    elif series.kind == "bars":
        marks = _bars(frame, series)
    else:
        marks = _points(frame, series)
    yield _tag("g", *marks, **{"class": f"{series.style} {series.kind}"})


def _rules(frame: _Frame, series: Series) -> Iterator[Markup]:
    """Grey rules are ticks along the bottom. Others cross the chart, under a marker."""
    for value, tip in zip(series.x, series.tips, strict=True):
        x = frame.x.place(value)
        if series.style == NEUTRAL:
            ends = (x, 95.0), (x, 100.0)
            yield _hover(tip, _line(*ends, "tick"), _line(*ends, "reach"))
        else:
            yield _hover(tip, _line((x, 0), (x, 100.0), "dashed"), _marker(series.style, x, 0))


def _bars(frame: _Frame, series: Series) -> Iterator[Markup]:
    shift, width = frame.lane(series)
    for n, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
        if frame.rows:
            corners = frame.at(x, 0, shift - width / 2), frame.at(x, y, shift + width / 2)
        else:  # A histogram, whose bins are of one width.
            half = 0.46 * (series.x[1] - series.x[0])
            corners = frame.at(x - half, 0), frame.at(x + half, y)
        (left, right), (top, bottom) = (sorted(pair) for pair in zip(*corners, strict=True))
        bar = _tag("rect", x=left, y=top, width=right - left, height=bottom - top)
        yield _hover(_tip(frame, series, n), bar, *_whisker(frame, series, n, shift))


def _points(frame: _Frame, series: Series) -> Iterator[Markup]:
    shift, kind = frame.lane(series)[0], series.kind
    places = [frame.at(x, y, shift) for x, y in zip(series.x, series.y, strict=True)]
    marked = kind == "points" or (kind == "lines" and len(places) <= _MOST_MARKERS)
    if kind not in ("points", "cloud"):
        yield _path(places, kind)
    if kind == "guide":
        return
    for n in range(len(places)) if marked or kind == "cloud" else spaced(len(places), 80):
        x, y = places[n]
        if marked:
            mark = _marker(series.style, x, y)
        else:
            mark = _tag("circle", cx=x, cy=y, r=3 if kind == "cloud" else 5)
        yield _hover(_tip(frame, series, n), *_whisker(frame, series, n, shift), mark)


def _path(places: list[tuple[float, float]], kind: str) -> Markup:
    move = {"steps": "H{0:.2f}V{1:.2f}", "drops": "V{1:.2f}H{0:.2f}"}.get(kind, "L{0:.2f} {1:.2f}")
    moves = ((move if n else "M{0:.2f} {1:.2f}").format(*place) for n, place in enumerate(places))
    path = _tag("path", d="".join(moves), **{"class": "trace"})
    return _tag("svg", path, viewBox="0 0 100 100", preserveAspectRatio="none")


def _marker(style: str, x: float, y: float) -> Markup:
    return _tag("use", href=f"#{style}", x=x, y=y)


def _whisker(frame: _Frame, series: Series, n: int, shift: float) -> list[Markup]:
    if not len(series.low):
        return []
    ends = (frame.at(series.x[n], end[n], shift) for end in (series.low, series.high))
    return [_line(next(ends), next(ends), "whisker")]


def _tip(frame: _Frame, series: Series, n: int) -> str:
    if series.tips:
        return series.tips[n]
    chart, x = frame.chart, series.x[n]
    value = number(series.y[n])
    if len(series.low):
        value += f" ({number(series.low[n])} to {number(series.high[n])})"
    where = str(x) if frame.rows else f"{chart.x_label}: {short(x)}"
    return "\n".join(filter(None, [series.name, where, f"{chart.y_label}: {value}"]))


def _key(series: Series) -> Markup:
    parts = []
    if series.kind == "rules" and series.style == NEUTRAL:
        parts.append(_line((11, 2), (11, 12), "tick"))
    elif series.kind == "bars":
        parts.append(_tag("rect", x=4, y=2, width=14, height=10))
    elif series.kind == "cloud":
        parts.append(_tag("circle", cx=11, cy=7, r=3))
    elif series.kind not in ("points", "rules"):
        parts.append(_line((0, 7), (22, 7), "trace"))
    if not parts or series.kind == "lines":
        parts.append(_marker(series.style, 50.0, 50.0))
    return _tag("svg", *parts, width=22, height=14, **{"class": f"{series.style} {series.kind}"})
