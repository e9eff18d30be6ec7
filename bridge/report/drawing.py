"""Draw graphs with matplotlib."""

from __future__ import annotations

import base64
import html
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

from bridge.errors import BridgeError
from bridge.report.graph import Page, Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_DOTS_AN_INCH = 130


@cache
def _import_matplotlib() -> ModuleType:
    """Jupyter names a backend for every child process, which ours may lack and does not need."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        import matplotlib.style
    except UnicodeDecodeError:
        raise BridgeError(
            "matplotlib cannot read your matplotlibrc or one of your styles. Save it as UTF-8."
        ) from None
    finally:
        if backend:
            os.environ["MPLBACKEND"] = backend
    if backend:
        # The user's own plots, later in this process, still get it.
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend
    return matplotlib


@contextmanager
def _default_settings() -> Iterator[None]:
    """Of the user's settings only the typefaces hold, since labels may need their letters."""
    matplotlib = _import_matplotlib()
    typefaces = dict(matplotlib.rcParams.find_all(r"^font\.(family|serif|sans-serif|monospace)$"))
    with matplotlib.style.context(["default", typefaces]):
        yield


def _plain(text: str) -> str:
    """Between dollar signs, matplotlib would read mathematics."""
    return text.replace("$", r"\$")


def _draw(axes: Axes, panel: Panel) -> None:
    for layer in panel.layers:
        if layer.kind == "area":
            axes.fill_between(layer.x, layer.y, color=layer.colour, alpha=0.55, linewidth=0.6)
            axes.set_ylim(bottom=0, auto=None)
        elif layer.kind == "points":
            axes.plot(layer.x, layer.y, ".", color=layer.colour, ms=7 * layer.size, mew=0)
        else:
            style, width = "--" if layer.dashed else "-", 1.3 * layer.size
            axes.plot(layer.x, layer.y, style, color=layer.colour, lw=width, solid_capstyle="butt")
    axes.set_title(_plain(panel.title), fontsize=10)
    axes.set_xlabel(_plain(panel.across), fontsize=9)
    axes.set_ylabel(_plain(panel.up), fontsize=9)
    axes.locator_params(nbins=8 if panel.ticks else 5)
    if panel.ticks:
        axes.set_yticks(list(panel.ticks), list(map(_plain, panel.ticks.values())))
        axes.set_ylim(min(panel.ticks) - 0.6, max(panel.ticks) + 0.6)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_visible(bool(panel.layers))


@_default_settings()
def figure(page: Page) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    width = max(7.0, 2.0 * page.columns, min(10.5, 4.2 * page.columns))
    height = max(3.8, page.rows * min(2.6, width / page.columns), len(page.panels[0].ticks) / 4.5)
    drawn = Figure((width, height + 0.4), layout="constrained")
    for place, panel in enumerate(page.panels, 1):
        _draw(drawn.add_subplot(page.rows, page.columns, place), panel)
    drawn.suptitle(_plain(page.title), fontsize=12)
    if keys := page.legend:
        lines = [Line2D([], [], color=x.colour, ls="--" if x.dashed else "-") for x in keys]
        labels = [_plain(layer.label) for layer in keys]
        drawn.legend(lines, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return drawn


@_default_settings()
def write(pages: Sequence[Page], file: BinaryIO, kind: str, pixels: int | None = None) -> None:
    """Only a PDF holds more than one page."""
    if kind != "pdf":
        (drawn,) = map(figure, pages)
        dots = pixels / drawn.get_figwidth() if pixels else _DOTS_AN_INCH
        drawn.savefig(file, format=kind, dpi=dots)
        return
    from matplotlib.backends.backend_pdf import PdfPages

    with PdfPages(file) as document:
        for page in pages:
            figure(page).savefig(document, format="pdf")


def image_tag(page: Page) -> str:
    write([page], content := io.BytesIO(), "png")
    source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img alt="{html.escape(page.title)}" style="max-width: 100%" src="{source}">'
