"""Make lost draws again from their command and seed, for a host that holds only their summary."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from bridge.chains.chains import Chains
from bridge.commands import analyses, by_group
from bridge.commands.estimation import Estimation
from bridge.commands.refit import parse_estimation, source_of
from bridge.commands.state import State
from bridge.commands.supervision import supervisor_for
from bridge.errors import BridgeError
from bridge.evaluators.host import Host
from bridge.model.editions import edition_of
from bridge.sampling.attempt import INTERRUPTED
from bridge.syntax import scan
from bridge.syntax.options import each_option
from bridge.syntax.simulation import Supervision
from bridge.threads import numerical_work

_DATA_NEEDED = "The data that they were fitted to are needed, in the same order."


@dataclass(frozen=True)
class Origin:
    """What the draws depended on, beside their command and their data."""

    seed: int
    size: int
    """Of each chain, after any extend() or until()."""
    edition: int
    data_hash: str | None
    constants: dict[str, Any]
    """The host's scalars and matrices that the command read, as they were."""
    by_callback: bool
    stopped: str | None

    @classmethod
    def of(cls, chains: Chains, scalars: Mapping[str, float]) -> "Origin | None":
        """Draws that were imported have no seed, and so no origin."""
        about, macros = chains.metadata, chains.metadata.get("macros", {})
        if not math.isfinite(seed := scalars.get("seed", math.nan)):
            return None
        return cls(
            seed=int(seed),
            size=chains.draws.shape[1],
            edition=edition_of(about),
            data_hash=about.get("data_sha256"),
            constants=(about.get("recipe") or {}).get("constants", {}),
            by_callback=macros.get("route") == "callback",
            stopped=macros.get("stopped"),
        )

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Origin | None":
        try:
            return cls(**json.loads(text))
        except (ValueError, TypeError):
            return None


def _prepare_fit(
    state: State, command: str, origin: Origin, cleanup: ExitStack
) -> Callable[[], Chains]:
    """The run is one of the final length, which saves nothing and goes to no cluster."""
    estimation = Estimation(
        state, parse_estimation(command), cleanup, None, None, origin.constants, origin.edition
    )
    if origin.data_hash not in (None, estimation.model.data_hash()):
        raise BridgeError("Those in memory differ.")
    settings = estimation.command.simulation
    # The targets of until() add no draws now, but are still part of the verdict.
    until = settings.supervision.until if origin.stopped not in (None, INTERRUPTED) else None
    supervision = Supervision(until=until and replace(until, seconds=math.inf, size=origin.size))
    settings = replace(settings, draws=origin.size, seed=origin.seed, supervision=supervision)
    estimation.command = replace(estimation.command, simulation=settings)

    def sample() -> Chains:
        if (routes := estimation.routes) and origin.by_callback:
            routes.keep_calling_back(": so it was at first")
        elif routes and routes.model.callback:
            raise BridgeError(f"Their evaluator was translated, and now is not: {routes.obstacle}.")
        fit = by_group.fit if settings.over else Estimation.fit
        estimates, _ = fit(estimation, supervisor_for(state, supervision, None, cleanup))
        if estimates.macros.get("stopped") == INTERRUPTED:
            raise KeyboardInterrupt
        return estimates.chains

    return sample


def _run_analysis(state: State, command: str, origin: Origin) -> Chains:
    name, text = scan.first_word(command)
    main, rest = scan.partition(text, ",")
    options = [
        option if value is None else f"{option}({value})"
        for option, value in each_option(rest or "", name)
        if not scan.spelt(option, ["SAVing", "rseed", "seed"])
    ]
    analyses.COMMANDS[name](state, f"{main}, {' '.join(options)} rseed({origin.seed})")
    return state.draws()


def remake_draws(hosts: Sequence[Host], command: str, origin: Origin, fingerprint: str) -> Chains:
    """Return the very draws that have this fingerprint, or say in an error what that needs.

    Each of `hosts` has its own way to choose the rows. The first that has the data is used.
    """
    is_analysis = scan.first_word(command)[0] in ("bayesbart", "bayesfactor")
    if not is_analysis and (source := source_of(parse_estimation(command))):
        raise BridgeError(f"Their command would run the code in {source}, so run it yourself.")
    causes = []
    for host in hosts:
        with numerical_work(), ExitStack() as cleanup:
            try:
                if is_analysis:
                    # These record no hash of their data, so only the draws can tell.
                    chains = _run_analysis(State(host=host), command, origin)
                    if chains.fingerprint == fingerprint:
                        return chains
                    raise BridgeError("Those in memory give other draws.")
                sample = _prepare_fit(State(host=host), command, origin, cleanup)
            except BridgeError as error:
                causes.append(str(error))
                continue
            if (chains := sample()).fingerprint == fingerprint:
                return chains
        raise BridgeError(
            "Their command now gives other draws. It needs the same data, evaluator, version of "
            "mcmcbridge and kind of computer as at first."
        )
    raise BridgeError(f"{_DATA_NEEDED} {causes[0]}")
