"""A page as one HTML file: inline style and SVG, no script, and nothing fetched."""

from collections.abc import Sequence
from html import escape

from trajstore_replay.present.page import Bar, Curve, Page, Table

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2128; --soft: #59636e; --line: #d8dee4; --paper: #fff; --track: #eef1f4;
  --bar: #7fb0e0; --worse: #eda57c; --warn: #fff5d6 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --soft: #9ba7b4; --line: #343c46; --paper: #11151b;
  --track: #1e252e; --bar: #35689c; --worse: #a2552a; --warn: #3a2f10 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .4rem }
p { margin: .4rem 0; overflow-wrap: anywhere } h1 + p { font-size: 1.25rem; font-weight: 600 }
.warning { background: var(--warn); padding: .4rem .7rem; border-radius: 4px }
.note, th { color: var(--soft); font-size: .87rem }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap }
.name { text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 26rem }
svg { vertical-align: middle; overflow: visible } svg text { fill: var(--soft); font-size: 12px; font-weight: 400 }
.track { fill: var(--track) } .bar { fill: var(--bar) } .worse { fill: var(--worse) }
.range { stroke: var(--ink); stroke-width: 1.5; fill: none } .grid { stroke: var(--line) } .zero { stroke: var(--soft) }
.plot { max-width: 100%; margin: .5rem 1rem .5rem 0 } .key { margin-right: 1.2rem }
"""
PAGE_END = "</body>\n</html>\n"
_COLOURS = ("#2f7ed8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8b6bd9", "#888")
_BAR_WIDTH = 220
_LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT = 36, 28, 340, 180


def page_start(title: str, style: str = "") -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>trajstore: {escape(title)}</title>
<style>{_STYLE}{style}</style>
</head>
<body>"""


def as_html(page: Page) -> str:
    parts = [
        page_start(page.title),
        f"<h1>{escape(page.title)}</h1>",
        *(f"<p>{escape(sentence)}</p>" for sentence in page.lead),
        *(f'<p class="warning"><b>Warning:</b> {escape(warning)}</p>' for warning in page.warnings),
        *map(_section, page.tables),
        PAGE_END,
    ]
    return "\n".join(parts)


def _section(table: Table) -> str:
    bars = any(row.bar for row in table.rows)

    def line(tag: str, cells: Sequence[str], drawing: str) -> str:
        openings = [f'<{tag} class="name">'] * table.names + [f"<{tag}>"] * (len(cells) - table.names)
        texts = "".join(f"{opening}{escape(cell)}</{tag}>" for opening, cell in zip(openings, cells, strict=True))
        return f"<tr>{texts}{f'<{tag}>{drawing}</{tag}>' * bars}</tr>"

    parts = [
        f"<h2>{escape(table.title)}</h2>",
        _plots(table.curves) if table.curves else "",
        f'<div class="scroll"><table>\n<thead>{line("th", table.columns, _scale(table.signed))}</thead>\n<tbody>',
        *(line("td", row.cells, _bar(row.bar, table.signed) if row.bar else "") for row in table.rows),
        "</tbody>\n</table></div>",
        f'<p class="note">{escape(table.note)}</p>' if table.note else "",
    ]
    return "\n".join(filter(None, parts))


def _scale(signed: bool) -> str:
    marks = zip(("-100", "0", "+100") if signed else ("0", "50", "100%"), ("start", "middle", "end"), strict=True)
    texts = (
        f'<text x="{number * _BAR_WIDTH // 2}" y="12" text-anchor="{anchor}">{mark}</text>'
        for number, (mark, anchor) in enumerate(marks)
    )
    return f'<svg width="{_BAR_WIDTH}" height="16" aria-hidden="true">{"".join(texts)}</svg>'


def _bar(bar: Bar, signed: bool) -> str:
    def x(value: float) -> float:
        return round(((value + 1) / 2 if signed else value) * _BAR_WIDTH, 1)

    start, end = sorted((x(0), x(bar.value)))
    shapes = f'<rect class="track" width="{_BAR_WIDTH}" height="16"/>'
    shapes += f'<rect class="{"worse" if bar.value < 0 else "bar"}" x="{start}" width="{end - start:.1f}" height="16"/>'
    if signed:
        shapes += f'<path class="zero" d="M{x(0)} -3v22"/>'
    if bar.interval:
        low, high = map(x, bar.interval)
        shapes += f'<path class="range" d="M{low} 4v8m0 -4H{high}m0 -4v8"/>'
    return f'<svg width="{_BAR_WIDTH}" height="16" aria-hidden="true">{shapes}</svg>'


def _plots(curves: Sequence[Curve]) -> str:
    """More runs than colours would make a tangle, so the rest are left to the table."""
    coloured = list(zip(curves, _COLOURS, strict=False))
    keys = [
        f'<span class="key"><b style="color:{colour}">●</b> {escape(curve.name)}</span>' for curve, colour in coloured
    ]
    keys += [f"({len(curves) - len(coloured)} more runs are in the table)"] * (len(curves) > len(coloured))
    plots = _plot("pass@k: at least one of k passes", coloured, 1) + _plot("pass^k: all k pass", coloured, 2)
    return f'<div>{plots}</div>\n<p class="note">{" ".join(keys)}</p>'


def _plot(title: str, coloured: Sequence[tuple[Curve, str]], field: int) -> str:
    ks = sorted({point[0] for curve, _ in coloured for point in curve.points})
    x = {k: _LEFT + number * _PLOT_WIDTH // (len(ks) - 1) for number, k in enumerate(ks)}

    def y(value: float) -> float:
        return round(_TOP + (1 - value) * _PLOT_HEIGHT, 1)

    shapes = [f'<text x="{_LEFT}" y="14">{title}</text>']
    for level in (0, 0.25, 0.5, 0.75, 1):
        shapes.append(f'<path class="grid" d="M{_LEFT} {y(level)}h{_PLOT_WIDTH}"/>')
        shapes.append(f'<text x="{_LEFT - 8}" y="{y(level) + 4}" text-anchor="end">{level:g}</text>')
    shapes += [f'<text x="{x[k]}" y="{y(0) + 18}" text-anchor="middle">{k}</text>' for k in ks]
    for curve, colour in coloured:
        places = [(x[point[0]], y(point[field])) for point in curve.points]
        path = " ".join(f"{across},{down}" for across, down in places)
        shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        shapes += [f'<circle cx="{across}" cy="{down}" r="3.5" fill="{colour}"/>' for across, down in places]
    width, height = _LEFT + _PLOT_WIDTH + 16, _TOP + _PLOT_HEIGHT + 24
    frame = f'class="plot" width="{width}" viewBox="0 0 {width} {height}" role="img" aria-label="{title}"'
    return f"<svg {frame}>{''.join(shapes)}</svg>"
