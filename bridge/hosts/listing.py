"""What `return list` and `ereturn list` show in a do-file."""

from collections.abc import Mapping

from bridge.evaluators.stata.macros import number_text
from bridge.report.result import Table


def listing(
    letter: str,
    scalars: Mapping[str, float],
    macros: Mapping[str, str],
    matrices: Mapping[str, Table],
) -> str:
    sections = {
        "scalars": {name: f"=  {number_text(value)}" for name, value in scalars.items()},
        "macros": {name: f': "{text}"' for name, text in macros.items() if text},
        "matrices": {name: f":  {len(x.rows)} x {len(x.columns)}" for name, x in matrices.items()},
    }
    lines = []
    for title, entries in sections.items():
        if entries:
            lines += ["", f"{title}:"]
            lines += [f"{f'{letter}({name})':>22} {text}" for name, text in entries.items()]
    return "\n".join(lines)
