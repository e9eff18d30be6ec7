"""A prior, attached to its parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, ordered
from bridge.graph.sums import sum_rows
from bridge.model.constraints import Constraint
from bridge.model.distributions import NORMAL, Distribution
from bridge.model.parameters import Parameter, Parameters, braced
from bridge.syntax.model import Density

_MOST_LANDMARKS = 24


class Moments(NamedTuple):
    """Of a normal prior, whose subjects fill a column for each mean, one after another."""

    means: Sequence[Node]
    covariance: Sequence[Sequence[Node]]


class Joint(NamedTuple):
    """What a multivariate prior has in place of a distribution."""

    draw: Callable[..., Any] | None
    """It takes a generator, a count that it ignores, and the arguments. Absent if improper."""
    constraint: Constraint | None = None
    dummies: Floats | None = None
    """Rows of regressors and outcomes that a conjugate prior is worth."""
    moments: Moments | None = None


class Linear(NamedTuple):
    """root times the parameters at `positions` is normal about `centre`, with one variance."""

    positions: list[int]
    root: Floats
    centre: Floats
    variance: Node


@dataclass(frozen=True)
class Prior:
    written: Density
    """With the distribution's name in full."""
    subjects: list[Parameter]
    positions: list[int]
    distribution: Distribution | None
    """Absent for density(), logdensity() and multivariate priors."""
    arguments: list[Node]
    """Numbers, or vectors with an entry for each subject."""
    log_density: Node
    joint: Joint | None = None
    linear: Linear | None = None
    suffix: str = ""
    """Shown after the distribution."""
    origin: str = ""
    """How it came about, if the user did not write it."""
    is_data_scaled: bool = False
    each: Sequence[str] = ()
    """What it is for each subject, where that differs."""
    informative_part: Node | None = None
    """Of a default prior: its log density less that of the flat prior that it stands in for."""

    def __str__(self) -> str:
        return f"prior({braced(self.subjects)}, {self.written}{self.suffix})"

    @property
    def shown(self) -> dict[Parameter, str]:
        texts = self.each or [str(self.written)] * len(self.subjects)
        return {p: text + self.suffix for p, text in zip(self.subjects, texts, strict=True)}

    @property
    def is_generic(self) -> bool:
        return not (self.distribution or self.joint)

    @property
    def hyperparameters(self) -> set[int]:
        """The other parameters that enter it."""
        return positions_read(self.arguments).difference(self.positions)

    @property
    def is_fixed(self) -> bool:
        return not self.hyperparameters

    @property
    def is_log_concave(self) -> bool:
        if self.linear:
            return self.linear.variance.is_known
        return bool(self.distribution and self.distribution.log_concave and self.is_fixed)

    @property
    def landmarks(self) -> list[float]:
        """Where a density() may have a spike too narrow for any grid: at the numbers in it."""
        if not self.is_generic or len(self.positions) > 1:
            return []
        numbers = {float(n.value) for n in ordered(self.arguments) if n.is_known and not n.axis}
        finite = sorted({0.0, *filter(math.isfinite, numbers)})[:_MOST_LANDMARKS]
        return sorted({*finite, *(-number for number in finite)})

    @property
    def draw(self) -> Callable[..., Any] | None:
        source = self.distribution or self.joint
        return source.draw if source else None

    @property
    def is_known_proper(self) -> bool:
        return self.draw is not None

    @property
    def moments(self) -> Moments | None:
        """For a t, Laplace or Cauchy, those of a normal that resembles it."""
        if self.distribution and self.distribution.squared_scale:
            variance = self.distribution.squared_scale(*self.arguments)
            return None if variance.axis else Moments(self.arguments[:1], [[variance]])
        return self.joint.moments if self.joint else None

    def as_linear(self) -> Linear | None:
        if self.linear or self.distribution is not NORMAL:
            return self.linear
        mean, variance = self.arguments
        if not mean.is_known or (variance.axis and not variance.is_known):
            return None
        root = np.eye(len(self.positions)) / np.sqrt(variance.value if variance.axis else 1.0)
        left = nodes.constant(1) if variance.axis else variance
        return Linear(self.positions, root, np.diag(root) * mean.value, left)


def positions_read(values: Sequence[Node]) -> set[int]:
    """The parameters that some nodes depend on."""
    found: set[int] = set()
    for node in ordered(values):
        if node.inputs and node.inputs[0].op == "point":
            found.update([node.detail] if node.op == "element" else node.inputs[1].value.tolist())
    return found


def values_of(parameters: Parameters, subjects: Sequence[Parameter], axis: Axis | None) -> Node:
    """Along an axis, or with none the one subject."""
    if axis is None:
        return parameters.scalar(subjects[0])
    places = nodes.index([parameters.positions[parameter] for parameter in subjects], axis)
    return structure.gather(parameters.point, places)


def axis_for(count: int) -> Axis | None:
    return Axis("prior", count) if count > 1 else None


def summed(value: Node, axis: Axis | None) -> Node:
    return sum_rows(value, axis) if axis else value


def independent(
    written: Density,
    subjects: list[Parameter],
    distribution: Distribution,
    arguments: list[Node],
    parameters: Parameters,
    **more: Any,
) -> Prior:
    """A univariate distribution for each subject."""
    axis = next((x.axis for x in arguments if x.axis), None) or axis_for(len(subjects))
    total = summed(
        distribution.log_density(values_of(parameters, subjects, axis), *arguments), axis
    )
    positions = [parameters.positions[parameter] for parameter in subjects]
    return Prior(written, subjects, positions, distribution, arguments, total, **more)
