"""What is installed: our version, and the optional libraries with the command that adds them."""

import re
import sys
from functools import cache
from importlib.util import find_spec


@cache
def version() -> str:
    from importlib import metadata

    return metadata.version("mcmcbridge")


def requirements(extra: str) -> list[str]:
    from importlib import metadata

    declared = (line.partition(";") for line in metadata.requires("mcmcbridge") or [])
    return [own.strip() for own, _, when in declared if re.search(f"extra == .{extra}.$", when)]


def install_command(extra: str) -> str:
    """The pip on the PATH may be another Python's, and would look for mcmcbridge on PyPI."""
    python = (
        sys.executable if re.fullmatch(r"[\w./\\:-]+", sys.executable) else f'"{sys.executable}"'
    )
    # An environment that uv made has no pip.
    installer = (
        f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    )
    return " ".join([installer, *(f'"{own}"' for own in requirements(extra))])
