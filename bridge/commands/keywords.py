"""Write the keyword arguments of Python and R as a command."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.model.matrices import as_literal
from bridge.syntax import prefix, scan
from bridge.syntax.bayesmh import OPTIONS
from bridge.syntax.options import Options

_REPEATED = ("prior", "block", "define", "xbdefine", "show", "noshow", "exclude")
_OF_AN_EVALUATOR = ("parameters", "lower", "upper", "negate", "callback", "source", "extravars")


def _by_element(values: Mapping[str, Any], like: Any = None) -> dict[str, Any]:
    """Name a vector's elements beta1, beta2 and so on. A number fills a vector of `like`."""
    shapes = like if isinstance(like, Mapping) else {}
    elements: dict[str, Any] = {}
    for name, value in values.items():
        if np.ndim(value) == 0 and np.ndim(shapes.get(name, 0)) == 1:
            value = [value] * len(shapes[name])
        if np.ndim(value) == 1:
            elements |= {f"{name}{number}": item for number, item in enumerate(value, 1)}
        else:
            elements[name] = value
    return elements


def as_command(model: str, keywords: Mapping[str, Any]) -> str:
    """An evaluator's suboptions are keywords too, and `init` names its parameters."""
    keywords = dict(keywords)
    given = {name: keywords.pop(name, None) for name in ("init", *_OF_AN_EVALUATOR)}
    start: Any = {} if (init := given.pop("init")) is None else init
    if hasattr(start, "items"):
        start = _by_element(dict(start.items()))
    elif np.ndim(start) == 1 and not model:
        start = {f"theta{place}": value for place, value in enumerate(start, 1)}
    if not isinstance(start, Mapping):
        raise BridgeError("init needs a name for each value.")
    if isinstance(named := given["parameters"], Mapping):
        start, given["parameters"] = {**named, **start}, list(named)
    kind = next((k for k in ("evaluator", "llevaluator") if keywords.get(k) is not None), None)
    if kind:
        own = given["parameters"] or ([] if model else list(start))
        given["parameters"] = own if isinstance(own, str) else " ".join(map(_braced, own))
        given["source"] = given["source"] and quoted(os.fspath(given["source"]))
        for side in ("lower", "upper"):
            limits = given[side] or {}
            given[side] = (
                {k: v for k, v in _by_element(limits, init).items() if np.isfinite(v)}
                if isinstance(limits, Mapping)
                else limits
            )
        if suboptions := as_options({name: value or None for name, value in given.items()}):
            written = keywords[kind]
            keywords[kind] = (
                f"{written}{'' if len(scan.split(written, ',')) > 1 else ','} {suboptions}"
            )
    elif stray := [name for name, value in given.items() if value]:
        raise BridgeError(f"{stray[0]}= needs an evaluator.")
    if start and keywords.setdefault("initall", start) is not start:
        raise BridgeError("init and initall cannot be combined.")
    check_names({k: v for k, v in keywords.items() if v is False or v is None}, "bayesmh", OPTIONS)
    model = scan.tidy(model)
    return f"bayesmh {model}{'' if len(scan.split(model, ',')) > 1 else ','} {as_options(keywords)}"


def as_prefixed(command: str, keywords: Mapping[str, Any]) -> str:
    """The keywords are options of the prefix. Those of the command stand in its own text."""
    unset = {name: value for name, value in keywords.items() if value is False or value is None}
    check_names(unset, "bayes", prefix.OPTIONS)
    return f"bayes, {as_options(keywords)}: {scan.tidy(command)}"


Specs = str | Sequence[str] | Mapping[str, str] | None


def as_specs(specs: Specs) -> str:
    """Parameters and expressions. A mapping labels them, unless the label is empty."""
    items = [specs] if isinstance(specs, str) else specs or []
    pairs = items.items() if isinstance(items, Mapping) else [("", item) for item in items]
    return " ".join(as_spec(label, text) for label, text in pairs)


def as_spec(label: str, text: str) -> str:
    item = rf"\({scan.HIDDEN}*\)|\{{{scan.HIDDEN}*\}}|[\w:.#*]+(?:\[{scan.HIDDEN}*\])?(?![^ ])"
    is_list = re.fullmatch(rf"(?:(?:{item})(?: |$))*", scan.outline(text := scan.tidy(text)))
    if not label:
        return text if is_list else f"({text})"
    return f"({label}: {_braced(text) if re.fullmatch(r'[A-Za-z_][^ ({]*', text) else text})"


def as_limits(lower: float | None, upper: float | None, inclusive: bool) -> dict[str, str]:
    """The options of bayestest interval."""
    given = {"lower": lower, "upper": upper}
    return {name: f"{x}{', inclusive' * inclusive}" for name, x in given.items() if x is not None}


def _braced(name: object) -> str:
    text = str(name)
    return text if text.startswith("{") else f"{{{text}}}"


def as_options(keywords: Mapping[str, Any], saves_by_option: bool = True) -> str:
    keywords = dict(keywords)
    replace = keywords.pop("replace", False)
    if isinstance(keywords.get("saving"), bool):
        raise BridgeError('saving= needs a file name, such as saving="fit".')
    if keywords.get("saving") is not None:
        keywords["saving"] = _saving(keywords["saving"], replace)
    elif replace and saves_by_option:
        raise BridgeError("replace=True needs saving=.")
    else:
        keywords["replace"] = replace
    if isinstance(checkpoint := keywords.get("checkpoint"), str | os.PathLike):
        keywords["checkpoint"] = _saving(checkpoint, False)
    if keywords.get("title") is not None:
        keywords["title"] = quoted(str(keywords["title"]))
    return " ".join(piece for name, value in keywords.items() for piece in _option(name, value))


def check_names(keywords: Mapping[str, Any], owner: str, spellings: Sequence[str]) -> None:
    """A keyword that is False or None writes no option, but must still be one."""
    Options(" ".join(name for name in keywords if name != "replace"), owner, spellings)


def _option(name: str, value: Any) -> list[str]:
    if value is None or isinstance(value, bool | np.bool_):
        return [name] if value else []
    if callable(value):
        raise BridgeError(f"{name}= needs text, not a Python function.")
    if name == "at" and isinstance(value, Mapping):
        lists = {key: np.atleast_1d(item).tolist() for key, item in value.items()}
        words = {
            k: [quoted(x) if isinstance(x, str) else str(x + 0) for x in v]
            for k, v in lists.items()
        }
        value = " ".join(f"{key}=({' '.join(items)})" for key, items in words.items())
    is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    if is_list and len(value) and all(isinstance(item, Real) for item in value):
        value = " ".join(map(str, value))
    if name in _REPEATED and isinstance(value, Mapping):
        mark = ":" if name.endswith("define") else ","
        return [_with_argument(name, f"{key}{mark} {item}") for key, item in value.items()]
    if name in _REPEATED and isinstance(value, list | tuple):
        return [piece for item in value for piece in _option(name, item)]
    if isinstance(value, Mapping):
        if name.startswith("init") or name in ("lower", "upper"):
            value = " ".join(f"{_braced(key)} {_written(item)}" for key, item in value.items())
        else:
            value = as_options(value)
    return [_with_argument(name, _written(value))]


def _written(value: Any) -> str:
    return as_literal(np.asarray(value, float)) if np.ndim(value) == 2 else str(value)


def _with_argument(name: str, argument: str) -> str:
    scan.tidy(argument)  # Brackets must close within the argument that opens them.
    return f"{name}({argument})"


def quoted(text: str) -> str:
    if "\"'" in text:
        raise BridgeError(f"{text} cannot be used: it has a \" followed by a '.")
    return f'`"{text}"\'' if '"' in text else f'"{text}"'


def _saving(target: str | os.PathLike[str], replace: bool) -> str:
    name = os.fspath(target)
    if isinstance(target, str) and name.replace(" ", "").endswith(",replace"):
        name, replace = scan.unquote(name.rpartition(",")[0].strip()), True
    return quoted(name) + (", replace" if replace else "")
