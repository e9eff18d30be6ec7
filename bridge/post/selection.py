"""The draws of what a command asks about. No model is needed: names alone find the parameters."""

import fnmatch
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from bridge import limits, storage
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError, Code, listed, suggestion
from bridge.formats.dataset import Dataset
from bridge.graph.nodes import Node, constant, data
from bridge.model.expressions import Scope
from bridge.model.parameters import words_of
from bridge.model.variables import Constants, Variables
from bridge.post.prediction import STATISTICS
from bridge.report.names import set_name, split_equation
from bridge.syntax import scan
from bridge.syntax.expression import Variable, parse_expression, parts
from bridge.syntax.options import number_list
from bridge.syntax.references import LATENT, NAME, Reference, parse_reference
from bridge.syntax.specs import Condition, Derived
from bridge.syntax.varlist import Atom, Term, parse_varlist

_DENSITIES = {"_ll": "_loglikelihood", "_lp": "_logposterior"}
_OTHER_SPELLINGS = {"lp__": "_logposterior"}


def subset(chains: Chains, numbers: Sequence[int], skip: int = 0) -> Chains:
    """Chains by their numbers, from 1, and of each every draw but the `skip` that follow it."""
    count = len(chains.draws)
    for number in numbers:
        if not 1 <= number <= count:
            raise BridgeError(f"There is no chain {number}: the last is {count}.")
    everything = list(numbers) == list(range(1, count + 1))
    chosen = slice(None) if everything else np.array(numbers) - 1
    return replace(
        chains,
        draws=chains.draws[chosen, :: skip + 1],
        log_likelihood=chains.log_likelihood[chosen, :: skip + 1],
        log_posterior=chains.log_posterior[chosen, :: skip + 1],
    )


def without(chains: Chains, names: set[str]) -> Chains:
    if not names:
        return chains
    places = [place for place, name in enumerate(chains.names) if name not in names]
    return replace(
        chains,
        names=[chains.names[place] for place in places],
        layout=[name for name in chains.layout if name not in names],
        draws=storage.columns_of(chains.draws, places),
    )


def _members_of(chains: Chains, labels: Sequence[str]) -> set[str]:
    sets = set(labels)
    return {name for name in chains.layout if set_name(name) in sets} if sets else set()


def effects_in(chains: Chains) -> set[str]:
    """The random effects that are shown only on request."""
    return _members_of(chains, chains.metadata.get("effects", ()))


def all_effects_in(chains: Chains) -> set[str]:
    """With those that are shown: the levels of ordinary factors under hierarchical priors."""
    return _members_of(chains, chains.metadata.get("random", ()))


def without_effects(chains: Chains) -> Chains:
    return without(chains, effects_in(chains))


@lru_cache(maxsize=2 * limits.PARAMETERS)
def _terms(text: str) -> list[Term]:
    try:
        return parse_varlist(text)
    except BridgeError:
        return [(Atom(text),)]


def _is_meant(wanted: Term, own: Term) -> bool:
    """In an interaction a variable is taken for a factor, so there it may mean either."""

    def fits(atom: Atom, part: Atom) -> bool:
        if not (fnmatch.fnmatchcase(part.name, atom.name) and atom.shift == part.shift):
            return False
        if atom.levels:
            return bool(part.levels) and part.levels[0] in atom.levels
        return atom.kind == "i" if part.levels else atom.kind != "i" or len(own) > 1

    orders = itertools.permutations(own) if len(own) == len(wanted) else ()
    return any(all(map(fits, wanted, order)) for order in orders)


def _matching(word: str, terms: dict[str, str]) -> list[str]:
    """The names whose terms a word means, however it spells their operators."""
    if exact := [name for name, term in terms.items() if term == word]:
        return exact
    if whole := [
        x for x, term in terms.items() if word.startswith("i.") and set_name(term) == word
    ]:
        return whole
    own = {name: _terms(term)[0] for name, term in terms.items()}
    for atom in (atom for term in _terms(word) for atom in term if atom.base.isdigit()):
        if not any(x.name == atom.name and x.base == atom.base for t in own.values() for x in t):
            raise BridgeError(f"In the fit, {atom.base} is not the base level of {atom.name}.")
    found = (
        name for wanted in _terms(word) for name, term in own.items() if _is_meant(wanted, term)
    )
    return list(dict.fromkeys(found))


class Quantities:
    """Parameters and expressions of them, each as [chain, draw]."""

    def __init__(
        self,
        chains: Chains,
        constants: Constants | None = None,
        effects: Sequence[Reference] | None = None,
    ) -> None:
        """`effects` are those of showreffects: with none named, all."""
        self._chains, self._constants, self._effects = chains, constants, effects
        self._place = {name: place for place, name in enumerate(chains.names)}
        self._own = {"_loglikelihood": chains.log_likelihood, "_logposterior": chains.log_posterior}

    def names(self, reference: Reference) -> list[str]:
        """Base levels and omitted terms are among them."""
        equation, layout = reference.equation.replace(".", "_"), self._chains.layout
        aliases = self._chains.metadata.get("aliases", {})
        equation = aliases.get(reference.equation) or aliases.get(equation, equation)
        if verbatim := self._verbatim(scan.unquote(str(reference)[1:-1])):
            return verbatim
        pairs = {name: split_equation(name) for name in layout}
        members = {name: term for name, (own, term) in pairs.items() if equation in ("", own)}
        found = []
        for word in words_of(reference) if reference.members else ["*"]:
            word = _DENSITIES.get(word, word)
            if not equation and (word in self._own or word in layout):
                matches = [word]
            elif (
                (reference.is_latent or not equation)
                and word[:1].isupper()
                and (latent := self._latent(word))
            ):
                matches = latent
            elif series := re.fullmatch(r"(_ysim|_mu|_resid)(\d*)(?:\[(.*)\])?", word):
                rows = number_list(series[3]) if series[3] else ["*"]
                patterns = (fnmatch.translate(f"{series[1]}{series[2] or 1}_{x}") for x in rows)
                own = [list(filter(re.compile(x).match, layout)) for x in patterns]
                matches = [name for names in own for name in names] * all(own)
            elif word == "_all" or not reference.members:
                hidden = self._unasked if not equation.endswith("]") else ()
                matches = [name for name in members if name not in hidden]
            else:
                matches = (not equation and self._verbatim(word)) or _matching(word, members)
                cell = re.compile(rf"{re.escape(word)}_\d+_\d+")
                matches = matches or [x for x, term in members.items() if cell.fullmatch(term)]
            if not matches:
                asked = str(Reference(equation, word if reference.members else ""))
                hint = suggestion(asked, (f"{{{name}}}" for name in self._chains.names))
                raise BridgeError(f"{asked} is not among the parameters.{hint}", Code.NOT_FOUND)
            found += matches
        return found

    @cached_property
    def _unasked(self) -> set[str]:
        """The random effects that `_all` and `{y:}` leave out."""
        hidden = effects_in(self._chains)
        if self._effects is None or not hidden:
            return hidden
        whole = Quantities(self._chains)
        return hidden.difference(*map(whole.names, self._effects)) if self._effects else set()

    def _latent(self, word: str) -> list[str]:
        """`U` or `U[g]` for all; `U[1/5]` by their order; `U[(2 7).g]` or `UU[1,2/3]` by group."""
        name, _, inside = word.removesuffix("]").partition("[")
        found = [x for x in self._chains.names if x.startswith(f"{name}[") and "]:" in x]
        labels = [x.rpartition(":")[0] for x in found[:1]]
        words = self._chains.metadata.get("shown", {}).get("level_labels", {})
        if not inside.isdigit() and (
            named := [x for x in found if words.get(x) == scan.unquote(inside)]
        ):
            return named
        if not (found and inside) or re.fullmatch(LATENT, word):
            return found if not inside or word.replace(" ", "") in labels else []
        lists = [re.sub(rf"\.{NAME}$", "", x).strip("()") for x in scan.split(inside, ",")]
        if lists == [inside]:
            places = number_list(inside)
            return (
                [found[j - 1] for j in places]
                if 0 < min(places) <= max(places) <= len(found)
                else []
            )
        keys = {"_".join(map(str, x)) for x in itertools.product(*map(number_list, lists))}
        return [own for own in found if own.rpartition(":")[2] in keys]

    def _verbatim(self, text: str) -> list[str]:
        """Other programs' names: one as it stands, or an array's for all of its elements."""
        if text in self._place:
            return [text]
        if (name := _OTHER_SPELLINGS.get(text, text.replace(", ", ","))) in {
            *self._place,
            *self._own,
        }:
            return [name]
        return [name for name in self._place if name.startswith(f"{text}[") and name[-1] == "]"]

    def _draws(self, name: str) -> Floats:
        if name in self._place:
            return self._chains.draws[:, :, self._place[name]]
        if np.isnan(self._own[name]).all():
            raise BridgeError(f"These draws have no {name}.")
        return self._own[name]

    def _statistic(self, name: str, inside: str) -> Floats:
        if name not in STATISTICS:
            raise BridgeError(f"@{name} is not supported. There are {listed(STATISTICS, 20)}.")
        series = re.fullmatch(r"_(?:ysim|mu|resid)(\d*)", inside := inside or "_ysim")
        counts = self._chains.metadata.get("replicates", {}).get("counts", {})
        whole = counts.get(series[1] or "1") if series else None
        is_saved = any(x.startswith(inside) for x in self._place) or not whole
        columns = [self._draws(x) for x in self.names(parse_reference(inside))] if is_saved else []
        if whole and len(columns) != whole:
            raise BridgeError(
                f"The file holds {{{inside}}} for {len(columns):,} of the {whole:,} observations. "
                f"Give @{name}({{{inside}}}) to bayespredict itself."
            )
        values = np.stack(columns, axis=2)
        return STATISTICS[name](values.reshape(-1, len(columns))).reshape(values.shape[:2])

    def value(self, text: str) -> Floats:
        if call := re.fullmatch(r"@(\w+) ?(?:\( ?\{ ?(.*?) ?\} ?\))?", text):
            return self._statistic(call[1], call[2])
        shape, tree = self._chains.log_posterior.shape, parse_expression(text)
        variables = Variables(Dataset({}, shape[0] * shape[1]), self._constants)
        for part in parts(tree):
            is_name = isinstance(part, Variable) and part.name != "_pi"
            if isinstance(part, Variable) and is_name and variables.scalar(part.name) is None:
                raise BridgeError(f"In {text}, put the parameter in braces: {{{part.name}}}.")
        scope = Scope(variables)

        def parameter(reference: Reference) -> Node:
            name, *others = self.names(reference)
            if others:
                raise BridgeError(f"In {text}, {reference} stands for several parameters.")
            if name not in self._place and name not in self._own:
                return constant(0)
            return data(self._draws(name).ravel(), scope.axis)

        scope.parameter = parameter
        values = np.broadcast_to(scope.translate(tree).value, scope.axis.size)
        if lost := int((~np.isfinite(values)).sum()):
            raise BridgeError(f"{text} is missing at {lost:,} of the {values.size:,} draws.")
        return values.reshape(shape)

    def holds(self, condition: Condition) -> Floats:
        x = self.value(condition.expression)
        if not condition.has_limits:
            if not np.isin(x, (0, 1)).all():
                raise BridgeError(
                    f"{condition.expression} needs lower() or upper(), or a comparison such as ==2."
                )
            return x
        above = x >= condition.lower if condition.closed[0] else x > condition.lower
        below = x <= condition.upper if condition.closed[1] else x < condition.upper
        return (above & below).astype(float)

    def chosen(self, specs: Sequence[Reference | Derived]) -> Chains:
        if not specs:
            return without(self._chains, self._unasked)
        columns: dict[str, Floats] = {}
        for spec in specs:
            if isinstance(spec, Reference):
                names = [x for x in self.names(spec) if x in self._place or x in self._own]
                if not names:
                    raise BridgeError(f"{spec} has no draws: it is a base level or omitted.")
                new = {name: self._draws(name) for name in names}
            else:
                new = {spec.label: self.value(spec.expression)}
            columns |= new
            storage.check_room(len(columns) * self._chains.log_posterior.size)
        asked = effects_in(self._chains) - self._unasked if self._effects is not None else ()
        columns |= {name: self._draws(name) for name in self._place if name in asked}
        for spec in specs:
            if isinstance(spec, Derived) and spec.label in {*self._place, *self._own, *_DENSITIES}:
                raise BridgeError(f"The label {spec.label} is the name of a parameter.")
        return self.with_columns(columns)

    def only(self, names: Sequence[str]) -> "Quantities":
        return Quantities(self.with_columns({x: self._draws(x) for x in names}), self._constants)

    def with_columns(self, columns: dict[str, Floats]) -> Chains:
        draws = storage.room_for(len(own := self._chains.log_posterior), own.shape[1], len(columns))
        np.stack(list(columns.values()), axis=2, out=draws)
        return replace(self._chains, names=list(columns), layout=list(columns), draws=draws)
