"""R of a QR decomposition: a few rows with the cross products of many, and all their digits."""

from collections.abc import Sequence

import numpy as np

from bridge.arrays import Floats, Ints

_ROWS_AT_ONCE, _FEWEST_COLUMNS_TO_SORT = 2048, 40


def _factor(*parts: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))


def _by_level(columns: Sequence[Floats]) -> Ints | None:
    """If most columns are mostly zero: an order in which neighbouring rows fill the same ones."""
    if len(columns) < _FEWEST_COLUMNS_TO_SORT or (count := len(columns[0])) <= _ROWS_AT_ONCE:
        return None
    filled = np.array(list(map(np.count_nonzero, columns)))
    if 8 * np.median(filled) > count:
        return None
    rarest = np.zeros(count, np.int64)
    for j in np.argsort(-filled, kind="stable").tolist():
        rarest[columns[j] != 0] = j
    return np.argsort(rarest, kind="stable")


def triangular_factor(columns: Sequence[Floats], root_weight: Floats | None = None) -> Floats:
    """A block of rows at a time, to spare memory."""
    width, count, order = len(columns), len(columns[0]), _by_level(columns)
    step = max(_ROWS_AT_ONCE, 4 * width)
    parts: list[Floats] = [] if order is None else [np.zeros((min(width, count), width))]
    for start in range(0, count, step):
        if sum(map(len, parts)) >= step:
            parts = [_factor(*parts)]
        rows = slice(start, start + step) if order is None else order[start : start + step]
        block = np.array([column[rows] for column in columns])
        if root_weight is not None:
            block *= root_weight[rows]
        if order is None or 2 * (used := block.any(axis=1)).sum() > width:
            parts.append(block.T)
        elif used.any():
            reduced = _factor(block[used].T)
            parts.append(np.zeros((len(reduced), width)))
            parts[-1][:, used] = reduced
    return _factor(*parts) if parts else np.empty((0, width))
