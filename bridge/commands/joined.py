"""The fits of over(), as one fit in which every parameter differs from group to group.

The groups' posteriors are independent, so their draws side by side are draws of the whole.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bridge import storage
from bridge.chains.chains import Chains, Record
from bridge.commands.display import Display
from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError
from bridge.formats.draws.stata import variable_names
from bridge.model.editions import edition_of
from bridge.model.observations import Signature
from bridge.report import estimates as layout
from bridge.report.names import split_equation
from bridge.report.result import json_number
from bridge.sampling.attempt import INTERRUPTED

_SUMMED = ("N", "N_dropped", "k", "k_sc", "k_mat", "k_re", "n_eq", "divergences", "evaluations")
_ALSO_SUMMED = ("dic", "lml", "lml_lm")
_ENDINGS = ["fault", "maxtime", "maxsize", "targets"]


class Group(NamedTuple):
    value: int
    label: str
    seed: int


class Whole(NamedTuple):
    variable: str
    seed: int
    group_count: int
    size: int
    observations: Signature | None
    """Both are those of the model without over()."""
    labels: Mapping[str, str]


def tag_of(variable: str, value: int) -> str:
    return f"{variable}{'_' * variable[-1].isdigit()}{value}"


def tagged(name: str, tag: str) -> str:
    """As suest names them, `g1_y:x` and `g1:var`. Latent terms keep their capital: `U_g1[id]`."""
    equation, term = split_equation(name)
    if (equation or term).endswith("]"):
        return name.replace("[", f"_{tag}[", 1)
    return f"{tag}{'_' * bool(equation)}{equation}:{term}"


def _chains(parts: Mapping[str, Chains]) -> Chains:
    """Each group's densities are kept too, so that it can be continued."""
    length = min(own.draws.shape[1] for own in parts.values())
    names = [tagged(name, tag) for tag, own in parts.items() for name in own.names]
    draws = storage.room_for(len(next(iter(parts.values())).draws), length, len(names))
    np.concatenate([own.draws[:, :length] for own in parts.values()], axis=2, out=draws)
    likelihoods = {f"ll_{tag}": own.log_likelihood[:, :length] for tag, own in parts.items()}
    posteriors = {f"lp_{tag}": own.log_posterior[:, :length] for tag, own in parts.items()}
    return Chains(
        names,
        draws,
        np.sum(list(likelihoods.values()), axis=0),
        np.sum(list(posteriors.values()), axis=0),
        [tagged(name, tag) for tag, own in parts.items() for name in own.layout],
        {},
        Record(statistics=likelihoods | posteriors),
    )


def parted(whole: Chains, variable: str, groups: list[Group]) -> dict[Group, Chains | None]:
    saved, found = whole.metadata.get("groups", {}), dict[Group, Chains | None]()
    if not saved:
        raise BridgeError(
            "A fit by groups that was interrupted cannot be continued. With checkpoint(), "
            "its command would carry on."
        )
    if list(saved) != [tag_of(variable, group.value) for group in groups]:
        raise BridgeError(
            f"The fit cannot be continued: it does not hold the groups that {variable} has now."
        )
    place_of, series = {name: j for j, name in enumerate(whole.names)}, whole.record.statistics
    for group, (tag, own) in zip(groups, saved.items(), strict=True):
        draws = storage.columns_of(whole.draws, [place_of[tagged(x, tag)] for x in own["names"]])
        densities = series[f"ll_{tag}"], series[f"lp_{tag}"]
        found[group] = Chains(own["names"], draws, *densities, own["layout"], own["fit"])
    return found


def _said(texts: Mapping[Group, list[str]], variable: str) -> list[str]:
    """What is true of every group is said once."""
    shared = [x for x in next(iter(texts.values())) if all(x in own for own in texts.values())]
    return shared + [
        f"{'Where' if text[0].isupper() else 'where'} {variable} is {group.label}: {text}"
        for group, own in texts.items()
        for text in own
        if text not in shared
    ]


def _listing(fits: Mapping[Group, Chains], variable: str) -> str:
    lines = []
    for group, own in fits.items():
        size, about = own.metadata["scalars"]["N"], [f"{variable} is {group.label}"]
        about += [] if size is None else [f"{size:,.0f} observations"]
        about += [own.metadata["method"], *["not converged"] * bool(own.metadata["problems"])]
        lines.append(f"{tag_of(variable, group.value)}: {'; '.join(about)}")
    return layout.listing("Groups", lines)


def _scalars(own: list[dict[str, Any]], whole: Whole, length: int) -> dict[str, Any]:
    def column(name: str) -> np.typing.NDArray[np.float64]:
        return np.array([scalars.get(name, 0) for scalars in own], float)

    shortest = next(scalars for scalars in own if scalars["mcmcsize"] == length)
    # A function without an outcome has no N.
    known = (name for name in _SUMMED if any(x.get(name) is not None for x in own))
    found = {name: int(column(name).sum()) for name in known}
    return {
        **shortest,
        **found,
        **{name: json_number(float(column(name).sum())) for name in _ALSO_SUMMED},
        "lml_se": json_number(float(np.linalg.norm(column("lml_se")))),
        "rhat_max": json_number(float(np.fmax.reduce(column("rhat_max")))),
        "arate": float(column("arate").mean()),
        "converged": int(column("converged").all() and len(own) == whole.group_count),
        "seed": whole.seed,
        "N_over": len(own),
    }


def as_one(
    outcomes: Mapping[Group, tuple[Chains, list[str]]], whole: Whole, is_interrupted: bool
) -> tuple[Estimates, list[str]]:
    fits = {group: chains for group, (chains, _) in outcomes.items()}
    parts = {tag_of(whole.variable, group.value): chains for group, chains in fits.items()}
    chains, about = _chains(parts), {tag: own.metadata for tag, own in parts.items()}
    first = next(iter(about.values()))

    def names(pick: Callable[[dict[str, Any]], Any]) -> list[str]:
        return [tagged(name, tag) for tag, own in about.items() for name in pick(own) or ()]

    def by_name(pick: Callable[[dict[str, Any]], Any]) -> dict[str, str]:
        texts = (text for own in about.values() for text in (pick(own) or {}).values())
        return dict(zip(names(pick), texts, strict=True))

    def said(pick: Callable[[dict[str, Any]], list[str]]) -> list[str]:
        return _said({group: pick(own.metadata) for group, own in fits.items()}, whole.variable)

    scalars = _scalars([own["scalars"] for own in about.values()], whole, chains.draws.shape[1])
    methods = {own["method"] for own in about.values()}
    endings = {own["macros"].get("stopped") for own in about.values()}
    macros = first["macros"] | {"over": whole.variable, "method": min(methods)}
    macros |= {"method": "several"} if len(methods) > 1 else {}
    if (
        ending := INTERRUPTED
        if is_interrupted
        else next(filter(endings.__contains__, _ENDINGS), "")
    ):
        macros["stopped"] = ending
    macros["parnames"] = " ".join(names(lambda own: own["macros"]["parnames"].split()))
    variables = dict(zip(chains.layout, variable_names(chains.layout), strict=True))
    macros["postvars"] = " ".join(variables[name] for name in macros["parnames"].split())
    unfinished = [f"it was interrupted after {len(fits)} of the {whole.group_count} groups"]
    display = replace(
        Display(**first["display"]),
        hidden=names(lambda own: own["display"]["hidden"]),
        empty=names(lambda own: own["display"]["empty"]),
        coefficients=names(lambda own: own["display"]["coefficients"]),
        variances={},
    )
    tables = [np.array(own["by_chain"], float) for own in about.values()]
    rates = np.mean([table[:, :1] for table in tables], axis=0)
    observations = whole.observations
    if observations and scalars["N"] != whole.size:
        observations = observations | {"others": [f"{scalars['N']} rows"]}
    chains.metadata.update(
        command=first["command"],
        edition=edition_of(first),
        method=macros["method"],
        problems=said(lambda own: own["problems"]) + unfinished * (len(fits) < whole.group_count),
        scalars=scalars,
        macros=macros,
        by_chain=_for_json(np.hstack([rates, *(table[:, 1:] for table in tables)])),
        shown=first["shown"]
        | {
            "groups": _listing(fits, whole.variable),
            "remarks": said(lambda own: own["shown"]["remarks"]),
            "cautions": said(lambda own: own["shown"].get("cautions", [])),
            "level_labels": by_name(lambda own: own["shown"]["level_labels"] | whole.labels),
        },
        display=vars(display),
        criteria={
            name: _for_json(sum(np.array(own["criteria"][name], float) for own in about.values()))
            for name in first["criteria"]
        },
        random=names(lambda own: own.get("random")),
        effects=names(lambda own: own.get("effects")),
        observations=observations,
        unnormalised=None
        if first["unnormalised"] is None
        else by_name(lambda x: x["unnormalised"]),
        recipe={"constants": (first["recipe"] or {}).get("constants", {})},
        tags=list(parts),
        groups={
            tag: {"names": own.names, "layout": own.layout, "fit": own.metadata}
            for tag, own in parts.items()
            if not is_interrupted
        },
    )
    notes = _said({group: notes for group, (_, notes) in outcomes.items()}, whole.variable)
    return Estimates.of(chains, "The fit"), notes


def _for_json(values: Any) -> Any:
    return list(map(_for_json, values)) if np.ndim(values) else json_number(float(values))
