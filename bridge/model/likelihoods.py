"""What a likelihood is, and their registry. The modules of `families` fill it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError, listed, suggestion
from bridge.graph.nodes import Node, data
from bridge.model.domains import COUNT, REAL, Argument, Domain
from bridge.plugins import with_plugins
from bridge.syntax import scan
from bridge.syntax.options import Options

ZERO_OR_ONE = Domain("0 or 1", lambda y: COUNT.holds(y) & (y <= 1))


@dataclass(frozen=True)
class Likelihood:
    """`log_density` takes the outcomes, their predictors, the arguments, then the family's data.

    `mean` and `simulate` take arrays of the same, without the outcomes and the data that are
    observed with them. `simulate` takes a generator first. A mean that diverges is infinite, and
    one that does not exist is NaN.
    """

    title: str
    log_density: Callable[..., Node]
    outcome: Domain = REAL
    arguments: tuple[Argument, ...] = ()
    mean: Callable[..., Floats] | None = None
    simulate: Callable[..., Floats] | None = None
    probabilities: Callable[..., list[Floats]] | None = None
    """Of each level of a categorical outcome."""
    concave: bool = False
    """Whether the log density is concave in the predictor."""
    binary: bool = False
    trials: int | None = None
    """Which argument the outcome may not exceed."""
    response: Callable[[Node], Node] | None = None
    """What least squares should fit, where the predictor is a location."""
    start: Callable[[Node], Node] | None = None
    """Otherwise the predictor that goes with a mean outcome, where 0 may not be feasible."""
    gaussian: bool = False
    takes_precisions: bool = False
    """Whether weights() divide the first argument, rather than multiply the log density."""
    ordered: bool = False
    """Whether each argument must be above the one before."""
    for_prediction: Callable[..., list[Node]] | None = None
    """What `mean` and `simulate` take instead, where a row's outcome depends on other rows."""
    censors: bool = False
    """Whether the family's data are limits, and an outcome beyond one counts as at it."""
    has_ridge: bool = False
    """Whether the likelihood stays above 0 as the mean and the variance go off together."""
    remark: str = ""
    """What a user must know of its predictions."""
    averaged_predictor: Callable[[Floats, Floats], Floats] | None = None
    """From the mean and variance of a normal predictor, the value that gives the average `mean`.

    Without it, the effects of new groups are integrated out by quadrature.
    """

    @property
    def is_discrete(self) -> bool | None:
        counts = self.outcome in (COUNT, ZERO_OR_ONE)
        return bool(self.binary or counts or self.probabilities) if self.simulate else None


class Datum(NamedTuple):
    """A suboption that takes a number or a variable. With the default `.`, it may be missing."""

    spelling: str
    default: str | None
    domain: Domain = REAL
    is_observed: bool = False
    """Whether it is part of the outcome, as censoring is, and so plays no part in prediction."""
    is_code: bool = False
    """Whether it only tells rows apart, and so may be text."""


class Shape(NamedTuple):
    """What a likelihood's form may depend on."""

    options: Options
    outcomes: int = 1
    levels: Sequence[float] = ()
    chosen: int = 0
    """Which outcome is to be predicted."""


class Rows(NamedTuple):
    """Which rows count. The functions take arrays of the outcome and of the family's data."""

    keeps: Callable[..., Bools]
    fault: str
    """What is wrong with the others."""
    reads_predictor: Callable[..., Bools] | None = None


@dataclass(frozen=True)
class Family:
    spellings: tuple[str, ...]
    make: Callable[[Shape], Likelihood]
    options: tuple[str, ...] = ()
    data: tuple[Datum, ...] = ()
    has_predictor: bool = True
    has_exposure: bool = False
    is_multivariate: bool = False
    is_categorical: bool = False
    is_incomplete: bool = False
    """Whether the outcome may be missing."""
    rows: Rows | None = None
    absorbs: Callable[..., Ints] | None = None
    """From the same arrays, groups that each have a constant already."""
    is_by_group: bool = False
    """Whether the log density has one value for each of those groups, rather than each row."""

    @property
    def name(self) -> str:
        return self.spellings[0].lower()


LIKELIHOODS: dict[str, Family] = {}


def register(
    spellings: str, likelihood: Likelihood | Callable[[Shape], Likelihood], **traits: Any
) -> None:
    """In `spellings`, capitals are the shortest abbreviation. `traits` are fields of Family."""
    make = (lambda _: likelihood) if isinstance(likelihood, Likelihood) else likelihood
    family = Family(tuple(spellings.split()), make, **traits)
    LIKELIHOODS[family.name] = family


def family_named(word: str) -> Family:
    def known() -> Family | None:
        return next((one for one in LIKELIHOODS.values() if scan.spelt(word, one.spellings)), None)

    if family := with_plugins(known):
        return family
    hint = suggestion(word, LIKELIHOODS) or f" The likelihoods are {listed(LIKELIHOODS, 60)}."
    raise BridgeError(f"{word} is not a likelihood.{hint}")


def on_arrays(formula: Callable[..., Node]) -> Callable[..., Floats]:
    """A formula in graph ops, as a function of arrays."""
    return lambda *arrays: formula(*map(data, arrays)).value
