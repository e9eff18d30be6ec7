"""Write keyword arguments as Stata options."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.options import Options

_REPEATED = ("prior", "block")


def as_options(keywords: Mapping[str, Any]) -> str:
    keywords = dict(keywords)
    replace = keywords.pop("replace", False)
    if isinstance(keywords.get("saving"), bool):
        raise BridgeError('saving= needs a file name, such as saving="fit".')
    if keywords.get("saving") is not None:
        keywords["saving"] = _saving(keywords["saving"], replace)
    elif replace:
        raise BridgeError("replace=True needs saving=.")
    if keywords.get("title") is not None:
        keywords["title"] = _quoted(str(keywords["title"]))
    return " ".join(piece for name, value in keywords.items() for piece in _option(name, value))


def check_names(keywords: Mapping[str, Any], owner: str, spellings: Sequence[str]) -> None:
    """A keyword that is False or None writes no option, but must still be one."""
    Options(" ".join(name for name in keywords if name != "replace"), owner, spellings)


def _option(name: str, value: Any) -> list[str]:
    if value is None or isinstance(value, bool | np.bool_):
        return [name] if value else []
    if callable(value):
        raise BridgeError(f"{name}= needs text, not a Python function.")
    if name in _REPEATED and isinstance(value, Mapping):
        return [
            _with_argument(name, f"{subjects}, {density}") for subjects, density in value.items()
        ]
    if name in _REPEATED and isinstance(value, list | tuple):
        return [piece for item in value for piece in _option(name, item)]
    if isinstance(value, Mapping):
        if name.startswith("init"):
            value = " ".join(f"{{{str(key).strip('{}')}}} {item}" for key, item in value.items())
        else:
            value = as_options(value)
    elif np.ndim(value) == 2:
        value = (
            "(" + "\\".join(",".join(map(repr, row)) for row in np.asarray(value).tolist()) + ")"
        )
    return [_with_argument(name, str(value))]


def _with_argument(name: str, argument: str) -> str:
    scan.tidy(argument)  # Brackets must close within the argument that opens them.
    return f"{name}({argument})"


def _quoted(text: str) -> str:
    if "\"'" in text:
        raise BridgeError(f"{text} cannot be used: it has a \" followed by a '.")
    return f'`"{text}"\'' if '"' in text else f'"{text}"'


def _saving(target: str | os.PathLike[str], replace: bool) -> str:
    name = os.fspath(target)
    if isinstance(target, str) and name.replace(" ", "").endswith(",replace"):
        name, replace = scan.unquote(name.rpartition(",")[0].strip()), True
    return _quoted(name) + (", replace" if replace else "")
