"""The bayes prefix: `bayes [, options] : command ...`."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from bridge.errors import BridgeError
from bridge.syntax import scan, simulation
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options, decimal_list
from bridge.syntax.references import Reference
from bridge.syntax.reporting import (
    MULTILEVEL_OPTIONS,
    RATIOS,
    REPORTING_OPTIONS,
    Reporting,
)

_MINNESOTAS = ["MINNCONJprior", "MINNIWISHprior", "MINNJEFFprior", "MINNFIXEDCOVprior"]
QREG_OPTIONS = ("sigma", "nosandwich")
"""They may stand before or after the colon."""
OPTIONS = [
    *("prior", "NORMALPRior", "IGAMMAPRior", "IWISHARTPRior", "weakprior", *_MINNESOTAS),
    "statapriors",
    *("gibbs", "blocksize", "NOBLOCKing", "dryrun", "EXCLude", "restubs", "remargl", "NOIsily"),
    *QREG_OPTIONS,
    *MULTILEVEL_OPTIONS,
    *simulation.OPTIONS,
    *REPORTING_OPTIONS,
    *RATIOS,
]


@dataclass(frozen=True)
class Minnesota:
    kind: str = "minnconjprior"
    own: float = 0.1
    cross: float = 0.5
    decay: float = 1.0
    exogenous: float = 100.0
    mean: str | None = None
    df: float | None = None
    scale: str | None = None
    from_system: bool = False


class Component(NamedTuple):
    """A variance, correlation or covariance matrix of some random effects."""

    reference: Reference
    effects: list[str]
    wishart_df: str | None = None
    wishart_scale: str | None = None


@dataclass(frozen=True)
class DefaultPriors:
    """What is None was left to us."""

    sd: float | None = None
    shape: float | None = None
    scale: float | None = None
    wishart_df: str | None = None
    wishart_scale: str | None = None
    is_weak: bool = False
    minnesota: Minnesota | None = None
    probits: tuple[str, ...] = ()
    """The equations that have a probit link."""
    components: tuple[Component, ...] = ()
    are_statas: bool = False
    """Whether they are Stata's exactly, whatever that does to the answer."""

    @property
    def has_igamma(self) -> bool:
        return bool(self.shape or self.scale)


@dataclass(frozen=True)
class Prefixed:
    """The command's own words are read once the data are there."""

    text: str
    options: Options
    command: str
    name: str
    variables: str
    qualifiers: Qualifiers
    own_options: str
    levels: list[str]
    """What follows each ||."""


def parse_prefix(text: str) -> Prefixed | simulation.Extension | Reporting:
    """Parse what follows the word `bayes`. With no command it concerns the active fit."""
    before, command = scan.partition(text, ":")
    stray, rest = scan.partition(before, ",")
    if stray:
        raise BridgeError("Write bayes [, options]: command, as in bayes: regress y x.")
    options = Options(rest, "bayes", OPTIONS)
    if command is None:
        return simulation.parse_afterwards(options, "a command: bayes, ...: regress y x")
    name, words = scan.first_word(command)
    fixed, *levels = scan.split(words, r"\|\|")
    main, own = scan.partition(fixed, ",")
    for place, level in enumerate(levels):
        # Stata takes if, in and weights after any equation.
        terms, more = scan.partition(level, ",")
        if clause := re.search(r"\s(i[fn]\b|\[)", scan.outline(terms)):
            main += terms[clause.start() :]
            levels[place] = f"{terms[: clause.start()]}, {more or ''}"
    variables, qualifiers = split_qualifiers(main)
    return Prefixed(
        f"bayes{' ' * (text[0] not in ',:')}{text}",
        options,
        command,
        name,
        variables,
        qualifiers,
        own or "",
        levels,
    )


def parse_default_priors(options: Options) -> DefaultPriors:
    kinds = [name.lower() for name in _MINNESOTAS]
    for kind in kinds:
        options.refuse_together(
            kind, *(x for x in kinds if x != kind), "normalprior", "weakprior", "iwishartprior"
        )
    options.refuse_together("weakprior", "normalprior")
    options.refuse_together("weakprior", "statapriors")
    words = (options.text("igammaprior") or ". .").replace(",", " ").split()
    if len(words) != 2:
        raise BridgeError("igammaprior() needs a shape and a scale, with . for a default: (2 .).")
    shape, scale = (
        None if x == "." else decimal_list(x, "igammaprior()", 1e-300, 1e300)[0] for x in words
    )
    df, matrix = scan.partition("".join(options.texts("iwishartprior")[:1]), " ")
    given = [kind for kind in kinds if kind in options]
    return DefaultPriors(
        sd=options.number("normalprior", 0, 1e150),
        shape=shape,
        scale=scale,
        wishart_df=df or None,
        wishart_scale=matrix,
        is_weak=options.flag("weakprior"),
        are_statas=options.flag("statapriors"),
        minnesota=_minnesota(given[0], options) if given else None,
    )


def _minnesota(kind: str, options: Options) -> Minnesota:
    spellings = ["SELFTight", "LAGDecay", "EXOGTight", "mean", "arcov", "varcov"]
    spellings += ["CROSSTight"] * (kind != "minnconjprior")
    spellings += ["df", "scale"] * (kind in ("minnconjprior", "minniwishprior"))
    own = Options(
        None if options.is_bare(kind) else options.text(kind), f"{kind}()", spellings, ["phi"]
    )
    own.refuse_together("arcov", "varcov")
    own.flag("arcov")
    decay = own.number("lagdecay", 0, 100, closed=True)
    return Minnesota(
        kind,
        own.number("selftight", 0, math.inf) or Minnesota.own,
        own.number("crosstight", 0, math.inf) or Minnesota.cross,
        Minnesota.decay if decay is None else decay,
        own.number("exogtight", 0, math.inf) or Minnesota.exogenous,
        own.text("mean"),
        own.number("df", 0, math.inf),
        own.text("scale"),
        own.flag("varcov"),
    )
