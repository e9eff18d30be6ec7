"""What prediction needs of random effects: whose they are, and how to draw those of new groups."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.graph.nodes import OPS, Node
from bridge.model.build import Model
from bridge.model.design import distinct_rows
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.effects import key_text
from bridge.model.parameters import EffectSet, Parameter
from bridge.model.variables import ROW, Variables, label_of
from bridge.report.names import set_name
from bridge.syntax.varlist import Atom

Described = dict[str, Any]


def _tree(node: Node, names: list[str]) -> Any:
    """A number, a parameter's name, or an op and its inputs."""
    if node.is_known and not node.axis:
        return float(node.value)
    if node.op == "element":
        return names[node.detail]
    return [node.op, *(_tree(child, names) for child in node.inputs)]


def _value(tree: Any, draws: dict[str, Floats]) -> Any:
    if isinstance(tree, list) and tree[0] in OPS:
        return OPS[tree[0]].value(*(_value(own, draws) for own in tree[1:]))
    if isinstance(tree, list) or (isinstance(tree, str) and tree not in draws):
        raise BridgeError("New groups need the draws of the parameters in their effects' prior.")
    return draws[tree] if isinstance(tree, str) else float(tree)


def _law(model: Model, effects: EffectSet) -> Described | None:
    """Nothing, unless one plain prior covers the whole set."""
    sets, names, place = model.parameters.effects.values(), model.names, model.parameters.positions
    prior = next(own for own in model.priors if place[effects.members[0]] in own.positions)
    if not set(effects.members) <= set(prior.subjects) or prior.suffix:
        return None
    if prior.distribution and prior.is_known_proper and prior.written.name in DISTRIBUTIONS:
        return {"name": prior.written.name, "arguments": [_tree(x, names) for x in prior.arguments]}
    if prior.moments is None:
        return None
    step = len(prior.subjects) // len(prior.moments.means)
    parts = [prior.subjects[start:][:step] for start in range(0, len(prior.subjects), step)]
    together = [own for part in parts for own in sets if own.members == part]
    if len(together) < len(parts) or any(
        not np.array_equal(x.codes, effects.codes) for x in together
    ):
        return None
    return {
        "sets": [own.label for own in together],
        "means": [_tree(x, names) for x in prior.moments.means],
        "covariance": [[_tree(x, names) for x in row] for row in prior.moments.covariance],
    }


def described(model: Model) -> list[Described]:
    parameters, found = model.parameters, []
    for own in parameters.effects.values():
        first = own.members[0]
        others = parameters.in_equation(first.equation)
        found.append(
            {
                "label": own.label,
                "groups": list(map(label_of, own.groups)),
                "count": len(own.members),
                "bases": [str(p) for p in others if p.among == first.among and not p.is_sampled],
                "uses": [
                    [
                        form,
                        [[label_of(x), x.levels[0] if x.levels else None] for x in use.slopes],
                        str(use.loading) if isinstance(use.loading, Parameter) else use.loading,
                    ]
                    for form, uses in parameters.uses.items()
                    for use in uses
                    if use.effects is own
                ],
                "law": _law(model, own),
            }
        )
    return found


def _name(effects: Described, key: Sequence[float]) -> str:
    if effects["label"].endswith("]"):
        # Row 7 of other data is not the fit's row 7, so an observation's effect is always new.
        return f"{effects['label']}:{'new' * (ROW in effects['groups'])}{key_text(key)}"
    levels = iter(key)
    return re.sub(r"(?<=[:#])i(?=[A-Z\d]*\.)", lambda _: key_text([next(levels)]), effects["label"])


def members_in(
    effects: Described, variables: Variables, rows: Ints
) -> tuple[list[list[float]], list[str], Ints]:
    """The groups in some rows, their effects' names, and each row's place. A base has no name."""
    atoms = [Atom(ROW) if x == ROW else variables.single(x) for x in effects["groups"]]
    found, codes = distinct_rows([variables.codes(atom)[rows] for atom in atoms])
    bases = {re.sub(r"(?<=\d)b(?=[A-Z\d]*\.)", "", name) for name in effects["bases"]}
    keys = found.tolist()
    names = [_name(effects, key) for key in keys]
    return keys, ["" if name in bases else name for name in names], codes


def require_prior(effects: Described) -> Described:
    """Return the one prior of a set of effects, which stands in for a group that is not known."""
    if effects["law"] is None:
        raise BridgeError(
            f"The effects {effects['label']} have no one prior, so they can be neither left out "
            "nor given to new groups."
        )
    return dict(effects["law"])


def _column(tree: Any, draws: dict[str, Floats], count: int) -> Floats:
    return np.broadcast_to(_value(tree, draws), count)[:, None]


def prior_arguments(law: Described, draws: dict[str, Floats], count: int) -> list[Floats]:
    """Return those of a univariate prior at `count` draws, each as [draw, 1]."""
    return [_column(tree, draws, count) for tree in law["arguments"]]


def normal_moments(
    law: Described, draws: dict[str, Floats], count: int
) -> tuple[list[Floats], Floats]:
    """Return a joint prior's means, each [draw, 1], and its covariance's root [draw, set, term]."""
    rows = [np.hstack([_column(tree, draws, count) for tree in row]) for row in law["covariance"]]
    values, vectors = np.linalg.eigh(np.stack(rows, axis=1))
    means = [_column(tree, draws, count) for tree in law["means"]]
    return means, vectors * np.sqrt(np.maximum(values, 0))[:, None]


def _fresh(
    law: Described, draws: dict[str, Floats], shape: tuple[int, int], rng: np.random.Generator
) -> Iterator[Floats]:
    """[draw, group], for each of the law's sets."""
    if "name" in law:
        draw = DISTRIBUTIONS[law["name"]].draw
        assert draw is not None
        yield draw(rng, shape, *prior_arguments(law, draws, shape[0]))
        return
    means, roots = normal_moments(law, draws, shape[0])
    noise = roots @ rng.standard_normal((shape[0], len(means), shape[1]))
    for j, mean in enumerate(means):
        yield mean + noise[:, j]


def new_groups_in(
    wanted: list[Described], variables: Variables, rows: Ints, names: list[str]
) -> dict[str, list[list[float]]]:
    """Return the groups that the fit never saw, by the label of each set that has any."""
    known, sizes, new = set(names), Counter(map(set_name, names)), {}
    for effects in wanted:
        if sizes[label := effects["label"]] < effects["count"]:
            raise BridgeError(f"The draws of {{{label}}} are needed, but were excluded.")
        groups, members, _ = members_in(effects, variables, rows)
        pairs = zip(groups, members, strict=True)
        if keys := [key for key, name in pairs if name and name not in known]:
            new[label] = keys
    return new


def drawn(
    everything: list[Described],
    new_groups: dict[str, list[list[float]]],
    names: list[str],
    points: Floats,
    rng: np.random.Generator,
) -> tuple[list[str], Floats]:
    """The effects of groups that the fit never saw: at each draw, a draw from their prior."""
    draws, new = dict(zip(names, points.T, strict=True)), dict[str, Floats]()
    by_label = {effects["label"]: effects for effects in everything}
    for label, groups in new_groups.items():
        law = require_prior(by_label[label])
        if not (keys := [key for key in groups if _name(by_label[label], key) not in new]):
            continue
        limits.refuse_past(limits.CELLS // 10, len(keys) * len(points), "draws of new groups")
        labels = law.get("sets", [label])
        for own, values in zip(
            labels, _fresh(law, draws, (len(points), len(keys)), rng), strict=True
        ):
            new |= {_name(by_label[own], key): x for key, x in zip(keys, values.T, strict=True)}
    return list(new), np.array(list(new.values())).T
