"""Design matrices: factor variables and interactions become columns, by Stata's rules."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, listed
from bridge.graph import nodes
from bridge.graph.nodes import Axis, Node, columns_of
from bridge.graph.sums import row_patterns
from bridge.graph.triangular import triangular_factor
from bridge.model import editions
from bridge.model.expressions import Scope
from bridge.model.products import centre_products
from bridge.model.variables import is_number, label_of
from bridge.syntax.varlist import Atom, Term, parse_base

# A column is collinear when the earlier ones leave less than this share of its spread, or than
# the second share of its size, which is all that rounding leaves of a constant column.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE = 1e-6, 1e-12

TermKey = tuple[tuple[str, bool], ...]


def term_key(term: Sequence[Atom]) -> TermKey:
    """The same for all spellings of a term: its variables, and which are factors."""
    return tuple(sorted((label_of(atom), atom.kind == "i") for atom in term))


def latent_name(term: Term) -> str:
    """U, for a term such as c.x#U[g]."""
    return next((atom.latent for atom in term if atom.latent[:1].isupper()), "")


def distinct_rows(columns: Sequence[Floats]) -> tuple[Floats, Ints]:
    """The combinations of values, ascending, and each row's; -1 where a value is missing."""
    known = np.flatnonzero(np.isfinite(columns).all(axis=0))
    own = row_patterns([column[known] for column in columns], len(known), len(known))
    assert own is not None
    first = np.unique(own, return_index=True)[1]
    found = np.full(len(columns[0]), -1)
    found[known] = own
    return np.column_stack([column[known[first]] for column in columns]), found


class Part(NamedTuple):
    """One variable of a coefficient: a level of a factor, or a continuous variable."""

    atom: Atom
    level: int | None = None
    is_base: bool = False


@dataclass(frozen=True)
class Coefficient:
    """With no parts it is the constant. `status` is "sampled", "base" or "omitted"."""

    parts: tuple[Part, ...]
    status: str = "sampled"

    @property
    def name(self) -> str:
        pieces = []
        for atom, level, is_base in self.parts:
            kind = ("c" if len(self.parts) > 1 else "") if level is None else str(level)
            mark = (
                "o"
                if self.status == "omitted"
                else "b"
                if self.status == "base" and is_base
                else ""
            )
            pieces.append(f"{kind}{mark}{atom.shift}.{atom.name}".lstrip("."))
        return "#".join(pieces) or "_cons"

    @property
    def is_random(self) -> bool:
        return any(part.atom.latent for part in self.parts)

    def belongs_to(self, term: Term) -> bool:
        if term_key(term) != term_key([part.atom for part in self.parts]):
            return False
        level_of = {label_of(p.atom): p.level for p in self.parts if p.level is not None}
        return all(level_of[label_of(atom)] in atom.levels for atom in term if atom.levels)


@dataclass(frozen=True)
class Design:
    coefficients: list[Coefficient]
    matrix: Node | None
    """The columns of the sampled coefficients, if there are any."""
    notes: list[str]
    empty: Sequence[str] = ()
    """The omitted coefficients whose columns are zero."""
    has_full_rank: bool = True
    redundant: Sequence[int] = ()
    """The columns that are combinations of others, unless there are more columns than rows."""
    groups: Ints | None = None
    """Those that have a constant each already, for the rows that it was made for."""


ProperPriors = Callable[[list[Coefficient]], dict[Coefficient, bool]]
"""For each of a design's coefficients that has a prior, it says whether that is proper."""


class _Factor(NamedTuple):
    codes: Floats
    levels: list[int]
    base: int | None


def spread_over(design: Design, scope: Scope, whole: Scope) -> Design:
    """On more rows than it was made for, with zeros in the others."""
    if scope is whole or design.matrix is None:
        return design
    values = np.zeros((design.matrix.detail.size, whole.axis.size))
    values[:, np.searchsorted(whole.rows, scope.rows)] = columns_of(design.matrix)
    return replace(design, matrix=nodes.matrix(values, whole.axis, design.matrix.detail))


def within_groups(columns: Floats, groups: Ints) -> Floats:
    """Subtract each group's mean from columns[column, row]."""
    means = np.array([np.bincount(groups, column) for column in columns]) / np.bincount(groups)
    left = columns - means[:, groups]
    return np.where(np.abs(left) > _SIZE_TOLERANCE * np.abs(columns), left, 0.0)


def build_design(
    terms: Sequence[Term],
    constant: bool,
    scope: Scope,
    groups: Ints | None,
    keeps_all: bool,
    proper_priors: ProperPriors | None = None,
) -> Design:
    """`groups` have a constant each already. `keeps_all` allows more columns than rows.

    Collinear columns are omitted, except those that `proper_priors` identify.
    Random effects get coefficients, if they are written as factors, but never columns.
    """
    terms = [_without_repeated_factors(term) for term in terms if not latent_name(term)]
    factors = _factors(terms, scope)
    candidates = [*_coefficients(terms, factors), *([Coefficient(())] if constant else [])]
    wanted = [c for c in candidates if c.status == "sampled" and not c.is_random]
    limits.refuse_past(limits.PARAMETERS, len(wanted), "coefficients")
    limits.refuse_past(
        limits.CELLS,
        len(wanted) * scope.axis.size,
        "numbers in the design matrix",
        " Make a factor with many levels a random effect.",
    )
    if not wanted:
        return Design(candidates, None, [])

    def column(coefficient: Coefficient) -> Floats:
        values = np.ones(scope.axis.size)
        for atom, level, _ in coefficient.parts:
            values *= (
                scope.numbers(atom) if level is None else factors[label_of(atom)].codes == level
            )
        return values

    matrix = nodes.matrix(map(column, wanted), scope.axis, Axis("coefficients", len(wanted)))
    columns = columns_of(matrix)
    is_wide = len(wanted) > scope.axis.size > 1
    compared = columns if groups is None else within_groups(columns, groups)
    has_constant = constant and groups is None
    if is_wide and keeps_all and not proper_priors:
        still = np.count_nonzero(columns - columns[:, :1] * constant, axis=1) == 0
        dependent = np.flatnonzero(still[: len(wanted) - constant]).tolist()
    else:
        dependent = dependent_columns(compared, has_constant)
        if dependent and keeps_all and has_constant and scope.variables.edition != editions.FIRST:
            dependent = _truly_dependent(columns, dependent)
    dropped = dependent
    if dependent and proper_priors:
        is_proper = proper_priors(candidates)
        dropped = _unidentified(wanted, is_proper, compared, has_constant, dependent)
        cells = (j for j in dependent if any(part.level is not None for part in wanted[j].parts))
        dropped = sorted({*dropped, *(j for j in cells if not columns[j].any())})
    kept = np.setdiff1d(np.arange(len(wanted)), dropped)
    is_wide = is_wide and (len(kept) > scope.axis.size if proper_priors else keeps_all)
    redundant = [] if is_wide else np.flatnonzero(np.isin(kept, dependent)).tolist()

    empty = [wanted[j] for j in dropped if not columns[j].any()]
    reasons = {
        "omitted: zero in every observation": empty,
        "omitted because of collinearity": [wanted[j] for j in dropped if columns[j].any()],
        "kept despite collinearity, which only the priors resolve": [
            wanted[kept[j]] for j in redundant
        ],
    }
    notes = [f"{listed(c.name for c in named)} {why}." for why, named in reasons.items() if named]
    omitted, axis = {wanted[j] for j in dropped}, Axis("coefficients", len(kept))
    if dropped and kept.size:
        matrix = nodes.matrix((columns[j] for j in kept), scope.axis, axis)
    return Design(
        [replace(c, status="omitted") if c in omitted else c for c in candidates],
        matrix if kept.size else None,
        notes + _text_among_numbers(terms, scope),
        [replace(c, status="omitted").name for c in empty],
        not (is_wide or redundant),
        redundant,
        groups,
    )


def _truly_dependent(columns: Floats, dependent: list[int]) -> list[int]:
    """Over a few calendar years the cube is all but collinear, though only for its origin."""
    centred = np.vstack([centre_products(columns[:-1]), columns[-1]])
    certain = {*dependent_columns(centred, True), *dependent_columns(columns, True, 0)}
    return [j for j in dependent if j in certain]


def _unidentified(
    coefficients: list[Coefficient],
    is_proper: dict[Coefficient, bool],
    columns: Floats,
    has_constant: bool,
    dependent: list[int],
) -> list[int]:
    """Of the dependent columns, return those that must go for the posterior to be proper.

    These have no prior, or an improper one and depend on others whose priors are improper.
    """
    flat = [j for j, c in enumerate(coefficients) if is_proper.get(c) is False]
    has_constant = has_constant and len(coefficients) - 1 in flat
    loose = {flat[j] for j in dependent_columns(columns[flat], has_constant)} if flat else set()
    return [j for j in dependent if j in loose or coefficients[j] not in is_proper]


def coefficients_of(terms: Sequence[Term], scope: Scope) -> list[Coefficient]:
    """Those that the terms have beside a constant, before any is omitted for collinearity."""
    terms = list(map(_without_repeated_factors, terms))
    return _coefficients(terms, _factors(terms, scope))


def _text_among_numbers(terms: Sequence[Term], scope: Scope) -> list[str]:
    notes = []
    for name in dict.fromkeys(atom.name for term in terms for atom in term if atom.kind == "i"):
        column = scope.variables.column(name)
        words = [word for word in column.labels.values() if not is_number(word)]
        if column.is_text and 0 < 2 * len(words) <= len(column.labels):
            notes.append(
                f'{name} holds the text "{words[0]}" among numbers. That is a level, not a missing '
                "value, and all levels are numbered in alphabetical order."
            )
    return notes


def _without_repeated_factors(term: Term) -> Term:
    return tuple(a for i, a in enumerate(term) if a.kind != "i" or a not in term[:i])


def _factors(terms: Sequence[Term], scope: Scope) -> dict[str, _Factor]:
    uses: dict[str, list[Atom]] = {}
    for atom in itertools.chain(*terms):
        if atom.kind == "i":
            uses.setdefault(label_of(atom), []).append(atom)
    factors = {}
    for name, atoms in uses.items():
        bases = {atom.base for atom in atoms} - {""}
        if len(bases) > 1:
            raise BridgeError(f"Factor variable {name} is given two different base levels.")
        codes = scope.within(scope.variables.codes(atoms[0]))
        bad = ~((codes >= 0) & (codes < 2**53) & (codes == np.floor(codes)))
        if bad.any():
            raise BridgeError(
                f"Factor variable {name} must hold whole numbers from 0 up, but is "
                f"{codes[bad.argmax()]:g} in observation {scope.rows[bad.argmax()] + 1}. "
                f"If it is continuous, write c.{name}."
            )
        values, counts = np.unique(codes, return_counts=True)
        levels = [int(value) for value in values]
        rule = bases.pop() if bases else scope.variables.column(atoms[0].name).base or "first"
        factors[name] = _Factor(
            codes, levels, _base(parse_base(rule), levels, counts.tolist(), name)
        )
    return factors


def _base(rule: str, levels: list[int], counts: list[int], name: str) -> int | None:
    named = {"none": None, "first": levels[0], "last": levels[-1]}
    named["frequent"] = levels[counts.index(max(counts))]
    named |= {f"#{place}": level for place, level in enumerate(levels, 1)}
    named |= {str(level): level for level in levels}
    if rule not in named:
        known = listed(map(str, levels))
        raise BridgeError(
            f"The base level {rule} of {name} is not in the sample, which has {known}."
        )
    return named[rule]


def _coefficients(terms: Sequence[Term], factors: dict[str, _Factor]) -> list[Coefficient]:
    present = {(), *(term_key(term) for term in terms if not any(atom.levels for atom in term))}
    found, count = dict[tuple[tuple[str, int], ...], Coefficient](), 0
    for term in terms:
        is_random = any(atom.latent for atom in term)
        if not is_random:
            choices = [_parts(atom, factors) for atom in term]
            count += math.prod(map(len, choices))
            remedy = " Is a continuous variable written as a factor? In an interaction it needs c."
            limits.refuse_past(2 * limits.PARAMETERS, count, "levels of factor variables", remedy)
        for parts in _cells_seen(term, factors) if is_random else itertools.product(*choices):
            status = "base" if _is_spanned(parts, present) else "sampled"
            if any(p.atom.omitted or p.level in p.atom.omitted_levels for p in parts):
                status = "omitted"
            key = sorted((label_of(p.atom), -1 if p.level is None else p.level) for p in parts)
            found.setdefault(tuple(key), Coefficient(parts, status))
    return list(found.values())


def _cells_seen(term: Term, factors: dict[str, _Factor]) -> Iterator[tuple[Part, ...]]:
    own = {atom: factors[label_of(atom)] for atom in term if atom.kind == "i"}
    keys = distinct_rows([factor.codes for factor in own.values()])[0]
    limits.refuse_past(limits.EFFECTS, len(keys), "random effects")
    for key in keys.astype(np.int64).tolist():
        parts = {x: Part(x, level, level == own[x].base) for x, level in zip(own, key, strict=True)}
        yield tuple(parts.get(atom) or Part(atom) for atom in term)


def _parts(atom: Atom, factors: dict[str, _Factor]) -> list[Part]:
    if atom.kind != "i":
        return [Part(atom)]
    if atom.levels:
        return [Part(atom, level, atom.base == str(level)) for level in atom.levels]
    factor = factors[label_of(atom)]
    return [Part(atom, level, level == factor.base) for level in factor.levels]


def _is_spanned(parts: tuple[Part, ...], present: set[TermKey]) -> bool:
    """A cell at base levels is left out when the term without those factors is in the model."""
    at_base = [part for part in parts if part.is_base]
    return any(
        term_key([part.atom for part in parts if part not in removed]) in present
        for size in range(1, len(at_base) + 1)
        for removed in itertools.combinations(at_base, size)
    )


def dependent_columns(
    columns: Floats, constant: bool, tolerance: float = _SPREAD_TOLERANCE
) -> list[int]:
    """Of each collinear set the last column goes, and never the constant."""
    order = np.roll(np.arange(len(columns)), int(constant))
    factor = triangular_factor([columns[j] for j in order])
    size = np.linalg.norm(factor, axis=0)
    spread = np.linalg.norm(factor[int(constant) :], axis=0)
    floor = np.maximum(tolerance * spread, _SIZE_TOLERANCE * size)
    if len(factor) == len(columns) and (np.abs(np.diag(factor)) > floor).all():
        return []
    basis = np.empty((len(columns), len(factor)))
    dependent, rank = [], 0
    for j, residual, least in zip(order.tolist(), factor.T, floor, strict=True):
        for _ in range(2):  # Twice is enough to undo the rounding of Gram-Schmidt (Parlett 1980).
            residual = residual - basis[:rank] @ residual @ basis[:rank]
        if (length := np.linalg.norm(residual)) > least:
            basis[rank], rank = residual / length, rank + 1
        else:
            dependent.append(j)
    return dependent
