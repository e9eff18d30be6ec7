"""The Stata wrapper and the R package: in here once installed, and at the top of a checkout."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    here = Path(__file__).resolve().parent
    return here / name if (here / name).is_dir() else here.parents[1] / name
