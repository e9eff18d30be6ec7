"""A sampler's state as text that holds numbers alone, to the last bit.

The names of the types and of their fields are part of the stored formats.
"""

import base64
import dataclasses
import json
import zlib
from typing import Any, TypeVar

import numpy as np

_Type = TypeVar("_Type", bound=type)
_TYPES: dict[str, type] = {}
_KINDS = {"f": "<f8", "i": "<i8", "u": "<u8"}


def storable(kind: _Type) -> _Type:
    """Mark a dataclass that a state may hold."""
    _TYPES[kind.__name__] = kind
    return kind


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        cells = base64.b64encode(value.astype(_KINDS[value.dtype.kind]).tobytes()).decode()
        return {"type": value.dtype.kind, "shape": value.shape, "cells": cells}
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"type": _TYPES[type(value).__name__].__name__, **fields}


def _typed(fields: dict[str, Any]) -> Any:
    if (kind := fields.pop("type", None)) in _KINDS:
        cells = np.frombuffer(base64.b64decode(fields["cells"]), _KINDS[kind])
        return cells.reshape(fields["shape"]).copy()
    return _TYPES[kind](**fields) if kind else fields


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def as_text(value: Any) -> str:
    text = json.dumps(value, default=_plain, separators=(",", ":"))
    return _checksum(text) + text


def from_text(text: str) -> Any:
    """Raises ValueError if the text is not as it was written."""
    try:
        if text[:8] == _checksum(text[8:]):
            return json.loads(text[8:], object_hook=_typed)
    except (LookupError, TypeError):
        pass
    raise ValueError("the state is damaged")
