"""The trees of every draw, as plain arrays that predict without stochtree and fit in a file."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Floats, Ints
from bridge.jit import compiled

Bins = NDArray[np.uint8]
"""[column, row]: how many of a column's cut points lie below the row's value."""
LEAF, DEEPEST = -1, 10
_ROWS_AT_ONCE = 1024
_TYPES = {"columns": "<i2", "cuts": "u1", "leaves": "<f4", "node_counts": "<i4"}


def _add_leaves(
    columns: Any, cuts: Any, leaves: Any, node_counts: Any, bins: Any, sums: Any
) -> None:
    """A stack holds which rows reach each node still to come, so no loop over rows branches."""
    count = bins.shape[1]
    reach = np.empty((DEEPEST + 1, count), np.uint8)
    node = leaf = split = 0
    for draw in range(len(node_counts)):
        total, top = sums[draw], -1
        for _ in range(node_counts[draw]):
            if top < 0:
                top = 0
                reach[0] = 1
            here = reach[top]
            if columns[node] == LEAF:
                value = leaves[leaf]
                for row in range(count):
                    total[row] += value * np.float32(here[row])
                leaf, top = leaf + 1, top - 1
            else:
                values, cut, left = bins[columns[node]], cuts[split], reach[top + 1]
                for row in range(count):
                    left[row] = here[row] & (values[row] <= cut)
                for row in range(count):
                    here[row] ^= left[row]
                split, top = split + 1, top + 1
            node += 1


_compiled_add_leaves = compiled(_add_leaves)


@dataclass(frozen=True)
class Forests:
    """One forest for each draw. Nodes come in preorder, the left branch first."""

    columns: NDArray[np.int16]
    """That each node splits on, or LEAF."""
    cuts: NDArray[np.uint8]
    """For each split, the last bin that goes left."""
    leaves: NDArray[np.float32]
    node_counts: NDArray[np.int32]
    """Of each draw."""

    @classmethod
    def of(cls, **arrays: Any) -> "Forests":
        return cls(**{name: np.array(arrays[name], kind) for name, kind in _TYPES.items()})

    @classmethod
    def decoded(cls, texts: dict[str, str], column_count: int, draws: int) -> "Forests":
        """The kernel checks no index, so whatever could lead it astray raises ValueError here."""
        found = cls.of(
            **{k: np.frombuffer(base64.b64decode(texts[k]), kind) for k, kind in _TYPES.items()}
        )
        is_leaf = found.columns == LEAF
        waiting = np.cumsum(np.append(0, np.where(is_leaf, -1, 1)))
        if (
            (len(found.leaves), len(found.cuts)) != (is_leaf.sum(), (~is_leaf).sum())
            or (len(found.node_counts), found.node_counts.sum()) != (draws, len(is_leaf))
            or (found.node_counts < 0).any()
            or ((found.columns < LEAF) | (found.columns >= column_count)).any()
            or (waiting - np.minimum.accumulate(waiting)).max() > DEEPEST
        ):
            raise ValueError
        return found

    def encoded(self) -> dict[str, str]:
        return {name: base64.b64encode(getattr(self, name).tobytes()).decode() for name in _TYPES}

    def at(self, bins: Bins) -> NDArray[np.float32]:
        """[draw, row]: the sum of the trees."""
        parts = []
        for start in range(0, bins.shape[1], _ROWS_AT_ONCE):
            own = np.ascontiguousarray(bins[:, start : start + _ROWS_AT_ONCE])
            parts.append(np.zeros((len(self.node_counts), own.shape[1]), np.float32))
            given = self.columns, self.cuts, self.leaves, self.node_counts
            _compiled_add_leaves(*given, own, parts[-1])
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def split_counts(self, owners: Ints) -> Floats:
        """[draw, variable], given the variable that owns each column."""
        shape = len(self.node_counts), int(owners.max()) + 1
        draws, is_split = np.repeat(np.arange(shape[0]), self.node_counts), self.columns != LEAF
        cells = draws[is_split] * shape[1] + owners[self.columns[is_split]]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
