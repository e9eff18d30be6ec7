"""A model as R has laid it out, as a dataset and the words of a command."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.formats.dataset import Column, TimeSettings, legal_name
from bridge.formats.r_objects import RVector, plain
from bridge.formats.rds import from_r_frame
from bridge.model.products import TermColumn
from bridge.model.sample import TrimmedDataset
from bridge.syntax import scan

_INTERCEPT = "(Intercept)"
_RESERVED = {"if", "in", "_cons", "_n", "_N", "_pi", "_all"}


class Spellings:
    """R's names for the parameters, beside the engine's."""

    def __init__(self) -> None:
        self.shown: dict[str, str] = {}
        """From the engine's name to R's, in R's order."""
        self.labels: dict[str, str] = {}
        self._meanings: dict[str, list[str]] = {}
        self._shared: dict[str, str] = {}
        """Names that a scalar parameter has in common with a coefficient, and that coefficient."""

    def add(self, engine: str, shown: str, *other_spellings: str) -> None:
        self.shown[engine] = shown
        self.labels[engine if ":" in engine else f":{engine}"] = next(iter(other_spellings), shown)
        for spelling in dict.fromkeys([shown, *other_spellings]):
            self._meanings.setdefault(spelling, []).append(engine)

    def add_scalars(self, names: list[str]) -> None:
        if len(set(names)) < len(names):
            raise BridgeError("Two parameters have the same name.")
        for name in names:
            if coefficients := self._meanings.pop(name, None):
                self._shared[name] = coefficients[0]
            self.add(unused(legal_name(name), self.shown), name)

    def declare(self, texts: list[str]) -> None:
        """In a likelihood or prior `{k}` is a parameter of its own, even beside a regressor k."""
        names = dict.fromkeys(re.findall(r"\{\s*([^\W\d][\w.]*)\s*[=}]", " ".join(texts)))
        scalars = {shown for engine, shown in self.shown.items() if ":" not in engine}
        self.add_scalars(
            [x for x in names if x not in scalars and ("." in x or x in self._meanings)]
        )

    def key(self, text: str) -> str:
        """As `subjects`, for a name that might be a coefficient's."""
        if coefficient := self._shared.get(text):
            raise BridgeError(
                f'{text} names two parameters. Write "{{{text}}}" or "{{{coefficient}}}".'
            )
        return self.subjects(text)

    def subjects(self, text: str) -> str:
        """A list of parameters in either spelling, with or without braces, in the engine's."""
        bare = text.strip().removeprefix("{").removesuffix("}").strip()
        if bare in self._meanings:
            return " ".join(f"{{{name}}}" for name in self._meanings[bare])
        return self.inside(text if "{" in text else f"{{{text}}}")

    def spec(self, text: str) -> str:
        """A parameter by R's name for it, or anything else that postestimation takes."""
        return self.subjects(text) if text in self._meanings else self.inside(text)

    def inside(self, text: str) -> str:
        """Any text, with what stands in braces respelt."""

        def respelt(match: re.Match[str]) -> str:
            if match[1].strip() in self._meanings:
                return self.subjects(match[1])
            equation, colon, rest = match[1].partition(":")
            prefix, words = (equation.strip() + colon, rest) if colon else ("", match[1])
            found = [self._meanings.get(prefix + word) for word in words.split()]
            named = [key for key, label in self.labels.items() if label == equation.strip()]
            if colon and not words.strip() and (keys := [x for x in named if x.endswith(":")]):
                return f"{{{keys[0]}}}"
            if not words.strip() and legal_name(equation.strip()) != equation.strip():
                return f"{{{legal_name(equation.strip())}:}}"
            if not any(found):
                return match[0]
            pairs = zip(found, words.split(), strict=True)
            return " ".join(f"{{{x}}}" for names, word in pairs for x in names or [prefix + word])

        return re.sub(r"\{([^{}]*)\}", respelt, text)


def unused(name: str, taken: Container[str]) -> str:
    name = name[:30]
    while name in taken or name in _RESERVED:
        name += "_"
    return name


class LaidOut(NamedTuple):
    """One formula."""

    label: str
    outcome: str
    has_response: bool
    columns: list[tuple[str, str, str]]
    """The engine's name for each, R's, and that of its term."""

    @property
    def regressors(self) -> list[str]:
        return [name for name, *_ in self.columns if name != "_cons"]

    @property
    def constant(self) -> bool:
        return len(self.regressors) < len(self.columns)

    def written(self, more: Sequence[str]) -> str:
        terms = " ".join([self.outcome, *self.regressors, *more])
        return terms + ", noconstant" * (not self.constant)


class Level(NamedTuple):
    """One term such as (1 + x | g)."""

    groups: list[str]
    slopes: LaidOut
    is_correlated: bool

    def __str__(self) -> str:
        covariance = "unstructured" if self.is_correlated else "independent"
        own = f"{' '.join(self.slopes.regressors)}, covariance({covariance})"
        return (
            f" || _all>{'>'.join(self.groups)}: {own}{' noconstant' * (not self.slopes.constant)}"
        )

    def latent(self, stub: str) -> tuple[list[str], dict[str, str]]:
        """Its terms for bayesmh, and their priors, under the names that the prefix gives them."""
        slopes = [""] * self.slopes.constant + [f"c.{x}#" for x in self.slopes.regressors]
        names = [f"{stub}{j}" for j, _ in enumerate(slopes, not self.slopes.constant)]
        terms = [
            f"{x}{name}[{'>'.join(self.groups)}]" for x, name in zip(slopes, names, strict=True)
        ]
        if self.is_correlated and names[1:]:
            return terms, {f"{{{' '.join(names)}}}": f"mvnormal0({len(names)},{{{stub}:Sigma,m}})"}
        return terms, {f"{{{name}}}": f"normal(0,{{{name}:sigma2}})" for name in names}


class Layout:
    """From the model matrices of R's formulas."""

    def __init__(self, model: dict[str, Any], spellings: Spellings) -> None:
        others = from_r_frame(model["variables"])
        self._columns, self._rows = dict(others.columns), others.row_count
        self._shown: dict[str, str] = {}
        """R's name for each column that it made, by the engine's."""
        equations = [equation.members() for equation in model["equations"].values]
        self.suboptions = {
            key: self._added(key, model[key].values)
            for key in ("weights", "offset")
            if model.get(key)
        }
        self.trials = self._added("trials", model["trials"].values) if model.get("trials") else None
        self._spellings, self._groups = spellings, dict[str, str]()
        responses = from_r_frame(model["responses"]).columns if model.get("responses") else {}
        self.responses = [self._kept(name, column) for name, column in responses.items()]
        """Those of the first formula, if they are not one number."""
        self.equations = list(map(self._equation, equations))
        self.levels: list[Level] = []
        for own in (x.members() for x in (model["random"].values if model.get("random") else [])):
            groups = [
                self._group(name, x) for name, x in from_r_frame(own["groups"]).columns.items()
            ]
            slopes = self.equations.pop(len(equations) - len(model["random"].values))
            self.levels.append(Level(groups, slopes, plain(own["is_correlated"])))
        origin = model["rows"].values.astype(np.int64), plain(model["all_rows"])
        time = TimeSettings(self._added("_row", origin[0] * 1.0)) if self.responses else None
        if written := plain(model.get("response_name")):
            internal = [name for name in self.responses if name in ("_t", "_t0", "_d")]
            self._shown |= dict.fromkeys([self.equations[0].outcome, *internal], written)
        self._offset = plain(model.get("offset_name"))
        counts, dropped = model.get("missing"), int(plain(model.get("dropped")) or 0)
        names, sizes = (counts.strings("names"), counts.values) if counts else ((), ())
        missing = {name: int(size) for name, size in zip(names, sizes, strict=True)}
        self.data = TrimmedDataset(
            self._columns, self._rows, time, origin=origin, dropped=dropped, missing=missing
        )

    def in_terms_of_r(self, message: str) -> str:
        """Give a message R's names for the variables, and the numbers of the user's own rows."""

        def respell(match: re.Match[str]) -> str:
            if match[1] and self.data.origin and 0 < int(match[1]) <= self._rows:
                return f"observation {self.data.origin[0][int(match[1]) - 1]}"
            return self._shown.get(match[0], match[0])

        if self._offset:
            offset = f"Variable {self.suboptions['offset']} "
            if message.startswith(offset):
                return f"{self._offset} {self.in_terms_of_r(message.removeprefix(offset))}"
        return re.sub(r'\{[^{}]*\}|"[^"]*"|observation (\d+)\b|\w+', respell, message)

    def named_model(self, options: dict[str, Any]) -> str:
        """For bayesmh. The coefficients get R's names, and random effects their priors."""
        is_one, latent = len(self.equations) == 1, list[str]()
        for number, level in enumerate(self.levels, 1):
            terms, priors = level.latent("U" * number)
            if not isinstance(given := options.get("prior") or {}, dict):
                raise BridgeError("With random effects, name the parameters of each prior.")
            latent, options["prior"] = latent + terms, priors | given
        for equation in self.equations:
            self.name(equation, equation.outcome, not is_one)
        texts = [own.written(latent * (j == 0)) for j, own in enumerate(self.equations)]
        return " ".join(text if is_one else f"({text})" for text in texts)

    def name(self, equation: LaidOut, own: str, is_prefixed: bool, label: str = "") -> None:
        label = label or (equation.label if own == equation.outcome else self._shown.get(own, own))
        if label != own and is_prefixed:
            self._spellings.labels[f"{own}:"] = label
        for name, column, term in equation.columns:
            full = [f"{y}:{x}" for y in (label, own) for x in (column, term, f"i.{term}")]
            self._spellings.add(
                f"{own}:{name}", full[0] if is_prefixed else column, column, term, *full
            )

    def _kept(self, name: str, column: Column) -> str:
        self._columns[name := unused(name, self._columns)] = column
        self._shown[name] = column.r_name or name
        return name

    def _group(self, name: str, column: Column) -> str:
        if name not in self._groups:
            self._groups[name] = (
                self._kept(name, column) if column.is_text else self._added(name, column.values)
            )
        return self._groups[name]

    def _added(self, shown: str, values: Floats) -> str:
        name = legal_name(shown)
        known = self._columns.get(name)
        if (
            known is None
            or known.is_text
            or self._shown.get(name, known.r_name).strip("`") != shown.strip("`")
            or not np.array_equal(known.values, values, equal_nan=True)
        ):
            name = unused(name, self._columns)
            self._columns[name], self._shown[name] = Column(values), shown
        return name

    def _equation(self, equation: dict[str, Any]) -> LaidOut:
        label: str = plain(equation["outcome"])
        matrix: RVector = equation["matrix"]
        outcome = self._added(label, equation["response"].values)
        if words := equation.get("labels"):
            labels = dict(enumerate(words.values, 1))
            self._columns[outcome] = replace(self._columns[outcome], labels=labels)
        columns = zip(
            equation["columns"].values,
            equation["terms"].values,
            matrix.values.reshape(matrix.dim[::-1]),
            strict=True,
        )
        named = [
            ("_cons" if column == _INTERCEPT else self._added(column, values), column, term)
            for column, term, values in columns
        ]
        for name, _, term in named:
            if name != "_cons":
                inputs = tuple(re.split(r"(?<!:):(?!:)(?![^()]*\))", term))
                fields: dict[str, Any] = vars(self._columns[name]) | {"inputs": inputs}
                self._columns[name] = TermColumn(**fields)
        return LaidOut(label, outcome, plain(equation["has_response"]), named)

    def likelihood(self, written: str) -> str:
        """With the formula's offset, weights and numbers of trials put in."""
        name, suboptions = scan.partition(written, ",")
        if self.trials and scan.spelt(name, ["BINOMial", "logit", "LOGIStic"]):
            name = f"binomial({self.trials})"
        elif self.trials:
            raise BridgeError('A response of successes and failures needs likelihood = "binomial".')
        elif name == "binomial":
            name = "logit"
        added = " ".join(f"{option}({variable})" for option, variable in self.suboptions.items())
        return f"{name}, {suboptions or ''} {added}" if suboptions or added else name
