"""The sums of `summarize`, which leaves missing values out.

Most evaluators then return missing if any were left out. For those the count is never needed, and
the plain sum, which a missing value spoils by itself, is exact and far cheaper. So r(N) and r(sum)
are stand-in nodes until the whole program has been read.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from bridge.evaluators.missing import certainly_missing
from bridge.evaluators.stata.arithmetic import OPERATORS, checked
from bridge.evaluators.stata.memory import Value
from bridge.graph import nodes, ops, structure
from bridge.graph.nodes import OPS, Axis, Node, constant, data, ordered
from bridge.graph.sums import sum_rows

_MISSING = constant(np.nan)


class Total:
    def __init__(self, value: Node, chosen: Node, weight: Node, rows: Axis) -> None:
        self._value, self._chosen, self._rows = value, chosen, rows
        possible = ~certainly_missing(value) & (weight.value > 0)
        possible = possible & (chosen.value != 0 if chosen.is_known else True)
        self._possible = data(np.broadcast_to(possible, rows.size), rows)
        self._weight = weight if weight.axis is None else ops.select(self._possible, weight, 0.0)
        self._most = float((self._possible.value * self._weight.value).sum())
        self._count, self._sum = Node("pending", (), None), Node("pending", (), None)

    def returned(self) -> dict[str, Value | None]:
        mean = self._sum / self._count
        variance = self._over_kept(ops.square(self._value - mean), lazily=True) / (self._count - 1)
        figures = {"N": self._count, "sum_w": self._count, "sum": self._sum, "mean": mean}
        return {**figures, "Var": variance, "sd": ops.sqrt(variance), "min": None, "max": None}

    def _over_kept(self, term: Node, lazily: bool = False) -> Node:
        kept = self._chosen & ops.equal(ops.is_missing(checked(self._value)), 0.0)
        term = ops.select(self._possible, ops.select(kept, term, 0.0), 0.0)
        if lazily:
            return structure.total(self._weight * term, self._rows)
        return sum_rows(term, self._rows, self._weight)

    @property
    def by_row(self) -> Node:
        """Zero in the rows that it leaves out."""
        return ops.select(self._possible, ops.select(self._chosen, self._value, 0.0), 0.0)

    def is_read_by(self, outputs: Sequence[Node]) -> bool:
        return bool({self._count, self._sum}.intersection(ordered(outputs)))

    def is_guarded(self, outputs: Sequence[Node]) -> bool:
        """Whether the result is missing as soon as a row is."""
        fewer = ({self._count: constant(max(n, 0))} for n in (self._most - 1, self._most // 2, 0))
        return self._chosen.is_known and all(
            any(certainly_missing(output).all() for output in _folded(outputs, count))
            for count in fewer
        )

    def literally(self, outputs: Sequence[Node]) -> list[Node]:
        count, total = self._over_kept(constant(1)), self._over_kept(self._value)
        return _folded(outputs, {self._count: count, self._sum: total})

    def strictly(self, outputs: Sequence[Node]) -> list[Node]:
        """The outputs where no row is missing, and missing elsewhere."""
        # `if !missing(l)` only spells out what summarize does anyway.
        value = checked(self._value)
        spelt_out = {
            ops.is_missing(value): constant(0),
            OPERATORS["<"](value, _MISSING): constant(1),
        }
        spelt_out[OPERATORS["=="](value, _MISSING)] = constant(0)
        (chosen,) = _folded([self._chosen], spelt_out)
        count, total = (
            sum_rows(
                ops.select(self._possible, ops.select(chosen, term, 0.0), 0.0),
                self._rows,
                self._weight,
            )
            for term in (constant(1), self._value)
        )
        count = constant(float(count.value)) if count.is_known else count
        first, *rest = _folded(outputs, {self._count: count, self._sum: total})
        return [first if first is total else first + 0 * total, *rest]


def _folded(outputs: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """As `substitute`, but what has become known is worked out, branches included."""
    new = dict(replacements)
    for node in ordered(outputs, lambda node: node not in replacements):
        if node in new:
            continue
        inputs = [new[child] for child in node.inputs]
        if all(a is b for a, b in zip(inputs, node.inputs, strict=True)):
            new[node] = node
        elif node.op in OPS:
            value = nodes.apply(node.op, *inputs)
            new[node] = structure.broadcast(value, node.axis) if node.axis else value
        else:
            new[node] = nodes.compound(node.op, inputs, node.axis, node.detail)
    return [new[node] for node in outputs]
