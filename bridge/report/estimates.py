"""The model summary, header and table of a fit, in Stata's layout."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from bridge.report.names import split_equation
from bridge.report.numbers import general, significant
from bridge.report.result import Table

WIDTH = 78
RULE = "-" * WIDTH
_NARROWEST_STUB = 12
_COLUMNS = {"mean": 10, "sd": 11, "mcse": 10, "median": 11, "lower": 11, "upper": 11}


class Statement(NamedTuple):
    """`subject ~ density`, and the linear form that the subject belongs to, if any."""

    subject: str
    density: str
    form: str = ""


class Style(NamedTuple):
    """How a table shows factor variables."""

    bases: int = 0
    """1 shows the base levels of main effects, and 2 those of interactions too."""
    has_gaps: bool = True
    has_empty_cells: bool = True
    has_labels: bool = True
    label_lines: int = 0
    """The lines that a long label may take. With 0, the table is widened instead."""
    wraps_words: bool = True

    def lines(self, label: str) -> list[str]:
        if not self.label_lines or len(label) <= _NARROWEST_STUB:
            return [label]
        width = _NARROWEST_STUB
        cut = [label[start:][:width] for start in range(0, len(label.rstrip()), width)]
        found = textwrap.wrap(label, width) if self.wraps_words and self.label_lines > 1 else cut
        *shown, last = found[: self.label_lines]
        return [*shown, last[: width - 1] + "~" if len(found) > self.label_lines else last]


def wrapped(text: str, indent: str = "", width: int = WIDTH) -> list[str]:
    return textwrap.wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def paragraphs(label: str, texts: Sequence[str]) -> str:
    indent = " " * (len(label) + 2)
    return "\n".join(line for text in texts for line in wrapped(f"{label}: {text}", indent))


def model_summary(sections: Mapping[str, Sequence[Statement]], notes: Sequence[str] = ()) -> str:
    forms = list(dict.fromkeys(s.form for lines in sections.values() for s in lines if s.form))
    blocks = []
    for title, statements in sections.items():
        if not statements:
            continue
        lines = [f"{title}{'s' if len(statements) > 1 else ''}:"]
        width = max((len(s.subject) for s in statements if len(s.subject) <= 50), default=0)
        for subject, density, form in statements:
            mark = f" ({forms.index(form) + 1})" if form else ""
            *above, last = wrapped(f"  {subject:>{width}} ~ {density}", " " * 6, WIDTH - len(mark))
            lines += [*above, (last.ljust(WIDTH - len(mark)) + mark).rstrip()]
        blocks.append("\n".join(lines))
    footnotes = [
        f"({number}) Parameters are elements of the linear form {form}."
        for number, form in enumerate(forms, 1)
    ]
    return "\n".join(
        [
            "Model summary",
            RULE,
            "\n\n".join(blocks),
            RULE,
            *footnotes,
            *(line for note in notes for line in wrapped(note)),
        ]
    )


def listing(title: str, lines: Sequence[str]) -> str:
    body = [piece for line in lines for piece in wrapped(f"  {line}", " " * 6)]
    return "\n".join([title, RULE, *body, RULE])


def header(title: str, method: str, scalars: Mapping[str, float]) -> str:
    def count(name: str) -> str:
        return f"{scalars[name]:,.0f}"

    def share(name: str) -> str:
        return significant(scalars[name])

    several = scalars["nchains"] > 1
    sizes = [count("mcmciter"), count("burnin"), count("mcmcsize")]
    if several:
        labels = ["    Iterations", "    Burn-in", "    Sample size"]
        right = [("Number of chains", count("nchains")), ("Per MCMC chain:", "")]
    else:
        labels, right = ["MCMC iterations", "Burn-in", "MCMC sample size"], []
    right += [*zip(labels, sizes, strict=True)]
    right += [("Number of obs", count("N"))] * math.isfinite(scalars["N"])
    right.append(("Avg acceptance rate" if several else "Acceptance rate", share("arate")))
    if scalars["k"] == 1:
        right.append(("Avg efficiency" if several else "Efficiency", share("eff_avg")))
    else:
        first = "Avg efficiency: min" if several else "Efficiency:  min"
        right.append((first, share("eff_min")))
        right += [(name.rjust(len(first)), share(f"eff_{name}")) for name in ("avg", "max")]
    if several:
        right.append(("Max R-hat", general(scalars["rhat_max"], 7)))

    margin, label_width = (46, 20) if several else (49, 17)
    left = [*textwrap.wrap(title, margin - 2), *textwrap.wrap(method, margin - 2)]
    left += [""] * (len(right) - len(left) - 1)
    left.append(f"Log marginal-likelihood = {general(scalars['lml'], 10):>10}")
    return "\n".join(
        f"{text:<{margin}}{label:<{label_width}}{f'= {value:>10}' if value else ''}".rstrip()
        for text, (label, value) in zip_longest(left, right, fillvalue=("", ""))
    )


def summary_table(
    table: Table,
    layout: Sequence[str],
    level_labels: Mapping[str, str],
    level: float,
    hpd: bool,
    style: Style = Style(),
    mean: str = "Mean",
) -> str:
    """`layout` lists every parameter in order, with the base levels and omitted terms."""
    shown = {name: table.column(name) for name in _COLUMNS}
    cells = {
        name: "".join(
            " " + general(shown[column][row], 8 if column == "mcse" else 9).rjust(size - 1)
            for column, size in _COLUMNS.items()
        )
        for row, name in enumerate(table.rows)
    }
    rest, interval = sum(_COLUMNS.values()), f"[{level:g}% cred. interval]"
    headings = [
        f"{'HPD' if hpd else 'Equal-tailed':>{rest - (8 if hpd else 4)}}",
        f"{mean[:10]:>10}   Std. dev.     MCSE     Median{interval:>22}",
    ]
    return parameter_table(cells, headings, layout, level_labels if style.has_labels else {}, style)


def parameter_table(
    cells: Mapping[str, str],
    headings: Sequence[str],
    layout: Sequence[str],
    level_labels: Mapping[str, str] | None,
    style: Style = Style(),
) -> str:
    """Rows under their equations and factors, with a rule between equations."""
    body: list[tuple[str, str | None] | None] = []
    equation: str | None = None
    heading = ""
    for name in layout:
        if level_labels is None:
            body += [*[None] * (not body), (name, cells[name])]
            continue
        own_equation, term = split_equation(name)
        own_heading, label = _heading_and_label(term, level_labels)
        label = level_labels.get(f"{own_equation}:{label}", label)
        is_base = name not in cells and not re.search(r"(^|#|\d)o\w*\.", term)
        if is_base and style.bases < 1 + ("#" in term):
            continue
        if own_equation != equation:
            title = level_labels.get(f"{own_equation}:", own_equation)
            body += [None, (title, None)] if own_equation else [None]
        elif own_heading != heading and style.has_gaps:
            body.append(("", ""))
        if own_heading and (own_equation, own_heading) != (equation, heading):
            body.append((own_heading, ""))
        equation, heading = own_equation, own_heading
        *above, label = style.lines(label)
        body += [(line, "") for line in above]
        body.append((label, cells.get(name, "  (base)" if is_base else "  (omitted)")))

    stub = max(_NARROWEST_STUB, *(len(line[0]) for line in body if line))
    rest = max(map(len, [*headings, *cells.values()]))
    lines = ["-" * (stub + 2 + rest), *(f"{'':{stub}} |{heading}" for heading in headings)]
    for line in body:
        if line is None:
            lines.append(f"{'-' * (stub + 1)}+{'-' * rest}")
        elif line[1] is None:
            lines.append(f"{line[0]:<{stub}} |")
        else:
            lines.append(f"{line[0]:>{stub}} |{line[1]}")
    return "\n".join([*lines, lines[0]])


def _heading_and_label(term: str, level_labels: Mapping[str, str]) -> tuple[str, str]:
    """`2.g#c.x` is shown as level 2 under the heading `g#c.x`."""
    variables, levels = [], []
    for part in term.split("#"):
        if factor := re.fullmatch(r"(\d+)[bo]?([A-Z]\w*)?\.(.+)", part):
            number, shift, variable = factor.groups()
            variables.append(f"{shift}.{variable}" if shift else variable)
            levels.append(level_labels.get(f"{number}.{variable}", number))
        else:
            variables.append(re.sub(r"^(c?)o(?=\w*\.)", r"\1", part).lstrip("."))
    if not levels:
        return "", "#".join(variables)
    return "#".join(variables), "#".join(levels) + " "
