"""A graph as a dataset and the twoway commands that draw it, so that it is Stata's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bridge.arrays import Floats
from bridge.formats.dta_bytes import write_columns
from bridge.report.graph import Layer, Page, Panel
from bridge.report.smcl import escaped


def _text(words: str) -> str:
    return f'"{escaped(words)}"'


def _plot(layer: Layer, rows: range) -> str:
    colour = '"{} {} {}"'.format(*bytes.fromhex(layer.colour[1:]))
    kind, style = {
        "line": (
            "line",
            f"cmissing(n) lcolor({colour}) lwidth(*{layer.size:g}) "
            f"lpattern({'dash' if layer.dashed else 'solid'})",
        ),
        "area": ("area", f"base(0) color({colour}) fintensity(55)"),
        "points": ("scatter", f"msymbol(o) mcolor({colour}) msize(*{layer.size:g})"),
    }[layer.kind]
    return f"({kind} y x in {rows.start + 1}/{rows.stop}, {style})"


def _twoway(panel: Panel, ranges: Sequence[range], has_legend: bool) -> str:
    keys = [f"{n} {_text(x.label)}" for n, x in enumerate(panel.layers, 1) if x.label]
    legend = f"order({' '.join(keys)}) size(small)" if keys and has_legend else "off"
    ticks = " ".join(f"{place} {_text(name)}" for place, name in panel.ticks.items())
    return (
        f"twoway {' '.join(map(_plot, panel.layers, ranges))}, subtitle({_text(panel.title)}) "
        f"xtitle({_text(panel.across)}) ytitle({_text(panel.up)}) legend({legend}) "
        f"ylabel({ticks}, angle(0))"
    )


def graph_commands(pages: Sequence[Page], name: str, path: Path) -> Iterator[str]:
    """Writes the dataset. Pages after the first are numbered, and the last is left in view."""
    columns: list[list[Floats]] = []
    count = 0
    for number, page in enumerate(pages, 1):
        parts, holes = [], []
        # Stata has no empty range of rows, and a legend counts the plots that are there.
        panels = [replace(p, layers=[own for own in p.layers if len(own.x)]) for p in page.panels]
        keyed = next((p for p in panels[::-1] if any(x.label for x in p.layers)), None)
        for place, panel in enumerate(panels, 1):
            ranges = []
            for layer in panel.layers:
                columns.append([layer.x, layer.y])
                ranges.append(range(count, count := count + len(layer.x)))
            if ranges:
                parts.append(f"_bridge_{place}")
                yield f"{_twoway(panel, ranges, panel is keyed)} name({parts[-1]}, replace) nodraw"
            else:
                holes.append(str(place))
        gaps = f"holes({' '.join(holes)}) " * bool(holes)
        yield (
            f"graph combine {' '.join(parts)}, cols({page.columns}) {gaps}"
            f"title({_text(page.title)}) name({name}{number if number > 1 else ''}, replace)"
        )
        yield f"graph drop {' '.join(parts)}"
    write_columns(path, ["x", "y"], columns)
