"""The options of bayesmh that say how to sample."""

import math
import re
from dataclasses import dataclass, fields, replace

from bridge import limits
from bridge.errors import BridgeError, listed, suggestion
from bridge.syntax import scan
from bridge.syntax.model import Formula
from bridge.syntax.options import Options, whole_number
from bridge.syntax.references import NAME, Reference, parse_references
from bridge.syntax.reporting import (
    MULTILEVEL_OPTIONS,
    RATIOS,
    REPORTING_OPTIONS,
    Reporting,
    Saving,
    parse_replay,
    parse_saving,
)

METHODS = ("auto", "conjugate", "independence", "nuts", "mixture", "rwmh")
RANDOM_WALK_OPTIONS = ["block", "SCale", "COVariance", "ADAPTation"]
SUPERVISION_OPTIONS = ["until", "checkpoint", "scheduler", "dots", "nodots"]
"""They say how long and where to run, and change no draw."""
OPTIONS = [
    *("MCMCSize", "BURNin", "THINning", "rseed", "seed", "nchains", "method", "search"),
    *("INITial", "init#", "initall", "INITRANDom", "NOMLEINITial", "over", "extend", "trust"),
    *RANDOM_WALK_OPTIONS,
    *SUPERVISION_OPTIONS,
]
LARGEST_SEED = 2**53
_OF_A_START = "init|nomleinitial|search|gibbs"
_USUAL_RHAT, _USUAL_ESS = 1.01, 400.0

Assignment = tuple[tuple[Reference, ...], Formula]


@dataclass(frozen=True)
class Adaptation:
    every: int = 100
    maxiter: int | None = None
    miniter: int = 5
    alpha: float = 0.75
    beta: float = 0.8
    gamma: float = 0.0
    tarate: float | None = None
    tolerance: float = 0.01


@dataclass(frozen=True)
class BlockStatement:
    """How the random walk updates some parameters. With no subjects, it holds the defaults."""

    subjects: tuple[Reference, ...] = ()
    split: bool = False
    scale: float | None = None
    covariance: str | None = None
    adaptation: Adaptation = Adaptation()
    gibbs: bool = False
    reffects: bool = False


@dataclass(frozen=True)
class Initials:
    by_chain: dict[int, list[Assignment]]
    """Chains count from 1. Those under 0 apply to every chain, and yield to a chain's own."""
    random: bool
    from_mode: bool
    tries: int


@dataclass(frozen=True)
class Until:
    rhat: float = math.inf
    ess: float = 0.0
    seconds: float = math.inf
    size: int | None = None


@dataclass(frozen=True)
class Supervision:
    dots: tuple[int, int] | None = None
    """Iterations to a dot, and to a printed count."""
    until: Until | None = None
    checkpoint: Saving | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Extension:
    """More draws for the active fit."""

    draws: int
    supervision: Supervision
    reporting: Reporting | None
    """With none, it is shown as it was at first."""
    trusts: bool


@dataclass(frozen=True)
class Simulation:
    draws: int
    burnin: int
    thinning: int
    chains: int
    seed: int | None
    method: str
    initials: Initials
    blocks: tuple[BlockStatement, ...]
    block_defaults: BlockStatement
    random_walk_options: tuple[str, ...]
    supervision: Supervision
    tuning: str
    """The options, as written, that say where the chains start and how they adapt."""
    modelling: str
    """Likewise, those that say what the model is."""
    over: str | None
    block_size: int | None = None
    """Under the prefix: the most coefficients of an equation in a block, or 0 for no blocks."""
    gibbs: bool = False

    def __post_init__(self) -> None:
        remedy = " Lower mcmcsize(), and use thinning() for a longer run."
        limits.refuse_past(limits.KEPT_DRAWS, self.chains * self.draws, "draws to keep", remedy)
        limits.refuse_past(limits.ITERATIONS, self.iterations, "iterations", " Lower thinning().")

    @property
    def most_draws(self) -> float:
        until = self.supervision.until
        return max(self.draws, until.size or math.inf) if until else self.draws

    @property
    def iterations(self) -> int:
        return self.burnin + (self.draws - 1) * self.thinning + 1


def parse_simulation(options: Options) -> Simulation:
    options.refuse_together("rseed", "seed")
    options.refuse_together("initrandom", "nomleinitial")
    if stray := [name for name in ("extend", "trust") if name in options]:
        raise BridgeError(
            f"Option {stray[0]} continues the active fit, and takes no model: bayesmh, extend(#)."
        )
    method = (options.text("method") or "auto").lower()
    if method not in METHODS:
        hint = suggestion(method, METHODS) or f" The methods are {listed(METHODS)}."
        raise BridgeError(f"method({method}) is not known.{hint}")
    chains = options.integer("nchains", 1, limits.CHAINS) or 1
    burnin = options.integer("burnin", 0)
    defaults = _block_settings(options, BlockStatement())
    options.refuse_together("noblocking", "blocksize")
    tuning = [*map(str.lower, RANDOM_WALK_OPTIONS), "blocksize", "noblocking"]
    return Simulation(
        draws=options.integer("mcmcsize", 1) or 10_000,
        burnin=2500 if burnin is None else burnin,
        thinning=options.integer("thinning", 1) or 1,
        chains=chains,
        seed=options.integer("seed" if "seed" in options else "rseed", 0, LARGEST_SEED),
        method=method,
        initials=_initials(options, chains),
        blocks=tuple(_block(text, defaults) for text in options.texts("block")),
        block_defaults=defaults,
        random_walk_options=tuple(name for name in tuning if name in options),
        supervision=parse_supervision(options),
        tuning=options.written(lambda name: name in tuning or re.match(_OF_A_START, name)),
        modelling=options.written(lambda name: name not in tuning and _is_of_the_model(name)),
        over=options.text("over"),
        block_size=0 if options.flag("noblocking") else options.integer("blocksize", 1),
        gibbs=options.flag("gibbs"),
    )


def _is_of_the_model(name: str) -> bool:
    others = [*OPTIONS, *REPORTING_OPTIONS, *MULTILEVEL_OPTIONS, *RATIOS, "exclude"]
    return not (re.match(_OF_A_START, name) or scan.spelt(name, others))


def parse_supervision(options: Options) -> Supervision:
    options.refuse_together("dots", "nodots")
    options.flag("nodots")
    address, checkpoint = options.text("scheduler"), options.text("checkpoint")
    return Supervision(
        _dots(options),
        _until(options),
        None if checkpoint is None else parse_saving(checkpoint, "checkpoint"),
        address and scan.unquote(address),
    )


def _until(options: Options) -> Until | None:
    if "until" not in options:
        return None
    text = None if options.is_bare("until") else options.text("until")
    given = Options(text, "until()", ["rhat", "ess", "maxtime", "maxsize"])
    rhat, ess = given.number("rhat", 1, math.inf), given.number("ess", 0, math.inf)
    if rhat is None and ess is None:
        rhat, ess = _USUAL_RHAT, _USUAL_ESS
    seconds = given.number("maxtime", 0, math.inf)
    return Until(rhat or math.inf, ess or 0, seconds or math.inf, given.integer("maxsize", 1))


def parse_afterwards(options: Options, example: str) -> Extension | Reporting:
    """With no model, a command shows the active fit again, or continues it."""
    if "extend" not in options and "until" not in options:
        return parse_replay(options, example)
    own = ["extend", "trust", *SUPERVISION_OPTIONS]
    shown = Options(None, "", [])
    shown.absorb(options, [name for name in options if name not in own])
    reporting = parse_replay(shown, f"{example}. A fit is continued with the options that it had")
    return Extension(
        options.integer("extend", 1) or 0,
        parse_supervision(options),
        reporting if list(shown) else None,
        options.flag("trust"),
    )


def _dots(options: Options) -> tuple[int, int] | None:
    if options.is_bare("dots"):
        return 100, 1000
    step, rest = scan.partition(options.text("dots") or "0", ",")
    every = Options(rest, "dots()", ["every"]).integer("every", 1)
    count = whole_number(step, "dots()", 0, limits.ITERATIONS)
    return (count, every or 0) if count else None


def _initials(options: Options, chains: int) -> Initials:
    options.refuse_together("initial", "init1")
    by_chain = {}
    for name in options:
        if match := re.fullmatch(r"init(ial|all|\d{1,9})", name):
            chain = {"ial": 1, "all": 0}.get(match[1], int(match[1]) if match[1].isdigit() else 0)
            if match[1].isdigit() and not 1 <= chain <= chains:
                raise BridgeError(f"{name}() names no chain: there are only nchains({chains}).")
            by_chain[chain] = parse_assignments(" ".join(options.texts(name)), name)
    search = Options(options.text("search"), "search()", ["on", "off", "repeat"])
    search.refuse_together("off", "on", "repeat")
    tries = 0 if search.flag("off") else search.integer("repeat", 1, 10**6) or 500
    return Initials(by_chain, options.flag("initrandom"), not options.flag("nomleinitial"), tries)


def parse_assignments(text: str, option: str) -> list[Assignment]:
    """Read `{a} {b} 0 c rnormal(0, 1)`: each value is for the parameters just before it."""
    # A bare name is a parameter, unless it stands between braces, where it is a scalar's.
    bare = rf"(?!(?<=\}} ){NAME} \{{){NAME}(?::[\w.#]*)?(?![\w:.#\[]|\s*\()"
    assignments: list[Assignment] = []
    pattern = re.compile(
        rf"(?P<subjects>(?:\s*(?:\{{{scan.HIDDEN}*\}}|{bare}))+)\s*=?\s*"
        rf"(?P<value>(?:[^\s{{]|\s+(?=[-+*/^(])|(?<=[-+*/^])\s+)+)"
    )
    shown, place = scan.outline(text), 0
    while place < len(text):
        match = pattern.match(shown, place)
        if match is None:
            raise BridgeError(
                f"{option}({text}) needs parameters, each followed by a value: {option}({{a}} 1)."
            )
        subjects = tuple(parse_references(text[slice(*match.span("subjects"))]))
        assignments.append((subjects, Formula.parse(text[slice(*match.span("value"))])))
        place = match.end()
    return assignments


def _block(text: str, defaults: BlockStatement) -> BlockStatement:
    subjects, rest = scan.partition(text, ",")
    options = Options(rest, "block()", ["gibbs", "split", "REffects", *RANDOM_WALK_OPTIONS[1:]])
    options.refuse_together("gibbs", "reffects", "scale", "covariance", "adaptation")
    return replace(
        _block_settings(options, replace(defaults, covariance=None)),
        subjects=tuple(parse_references(subjects)),
        split=options.flag("split"),
        gibbs=options.flag("gibbs"),
        reffects=options.flag("reffects"),
    )


def _block_settings(options: Options, defaults: BlockStatement) -> BlockStatement:
    given = Options(
        options.text("adaptation"),
        "adaptation()",
        [field.name.replace("tolerance", "TOLerance") for field in fields(Adaptation)],
    )
    values = {
        "every": given.integer("every", 2),
        "maxiter": given.integer("maxiter", 0),
        "miniter": given.integer("miniter", 0),
        "alpha": given.number("alpha", 0, 1, closed=True),
        "beta": given.number("beta", 0, 1, closed=True),
        "gamma": given.number("gamma", 0, 1, closed=True),
        "tarate": given.number("tarate", 0, 1),
        "tolerance": given.number("tolerance", 0, 1),
    }
    changes = {name: value for name, value in values.items() if value is not None}
    return BlockStatement(
        scale=options.number("scale", 0, math.inf) or defaults.scale,
        covariance=options.text("covariance") or defaults.covariance,
        adaptation=replace(defaults.adaptation, **changes),  # type: ignore[arg-type]
    )
