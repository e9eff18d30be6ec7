"""Refuse to pool files whose own records say that they are not of one posterior."""

import re
from collections.abc import Callable
from operator import eq
from pathlib import PureWindowsPath

from bridge.errors import BridgeError
from bridge.formats.draws.format import Provenance, Reading, Sheet

_MADE_UP_NAME = re.compile(r"standata-\w+\.\w+$|tmp\w{8}[/\\]+\w{8}\.json$")
"""CmdStanR and CmdStanPy write the data to a file with a new random name for each run."""


def _provenance_of(sheet: Sheet) -> Provenance:
    if not (fit := sheet.description.fit):
        return sheet.provenance()
    shown, trees = fit.get("shown", {}), fit.get("bart", {}).get("macros", {})
    variables = " ".join(trees.get(role, "") for role in ("depvar", "covariates")).strip()
    return Provenance(
        model_text=shown.get("model_summary", variables), data_hash=fit.get("data_sha256", "")
    )


def _is_same_file(first: str, second: str) -> bool:
    """A relative path agrees with any that ends in it. Windows' rules read either kind of slash."""
    ends = (PureWindowsPath(path).parts[::-1] for path in (first, second))
    return all(one == other for one, other in zip(*ends, strict=False) if ".." not in (one, other))


_COMPARISONS: dict[str, tuple[Callable[[str, str], bool], str]] = {
    "model_name": (eq, "they are of the models {} and {}"),
    "model_text": (eq, "their likelihoods or priors differ"),
    "data_file": (_is_same_file, "they were fitted to the data in {} and {}"),
    "data_hash": (eq, "they were fitted to different data"),
}


def check_one_posterior(sheets: list[Sheet], reading: Reading) -> None:
    """Compare each sheet with the first that records the same thing."""
    if len(sheets) < 2:
        return
    records = [(sheet.origin, _provenance_of(sheet)._asdict()) for sheet in sheets]
    for key, (agree, difference) in _COMPARISONS.items():
        known = [(origin, record[key]) for origin, record in records if record[key]]
        if key == "data_file":
            named = [(origin, path) for origin, path in known if not _MADE_UP_NAME.search(path)]
            if len(named) < len(known) and len({path for _, path in known}) > 1:
                reading.notes.append(
                    "The chains were run from different temporary files of data, so whether "
                    "their data were the same cannot be checked."
                )
            known = named
        for origin, value in known[1:]:
            if not agree(known[0][1], value):
                raise BridgeError(
                    f"{known[0][0]} and {origin} are not chains of one posterior: "
                    f"{difference.format(known[0][1], value)}. Read them separately."
                )
