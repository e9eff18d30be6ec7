"""Stata's expressions on NumPy and SciPy. Missing is NaN, and every step may produce it."""

import math
import re
from functools import lru_cache

import numpy as np
from scipy import special, stats

from standin.errors import StataError, Unknown

_TOKEN = re.compile(
    r"""\s*(`".*?"'(?=[\s),]|$)|"[^"]*"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|L\.\w+|\w+|[<>=!]=|\S)"""
)
_BINDING = {"|": 1, "&": 2, "==": 3, ">=": 4, "<=": 4, "<": 4, ">": 4, "!=": 5}
_BINDING |= {"+": 6, "-": 6, "*": 7, "/": 7, "^": 9}
_BY_NAME = ("r", "e", "c", "scalar")


@lru_cache(maxsize=4096)
def parse(text):
    tokens = [*_TOKEN.findall(text), ""][::-1]
    tree = _expression(tokens, 0)
    if tokens != [""]:
        raise StataError(198, f"invalid '{tokens[-1]}'")
    return tree


def _expression(tokens, least):
    token = tokens.pop()
    if token in ("-", "+", "!"):
        tree = (f"prefix{token}", _expression(tokens, 10 if token == "!" else max(least, 8)))
    elif token == "(":
        (tree,) = _until(tokens, ")")
    elif token[:1] in ('"', "`") and token:
        tree = ("value", token[1:-1] if token[0] == '"' else token[2:-2])
    elif re.match(r"[\d.]", token):
        tree = ("value", math.nan if token == "." else float(token))
    elif not re.match(r"\w", token):
        raise StataError(198, "invalid syntax")
    elif tokens[-1] in ("(", "["):
        opener = tokens.pop()
        inside = _until(tokens, {"(": ")", "[": "]"}[opener])
        tree = ("call" if opener == "(" else "index", token, inside)
        if token in ("r", "e") and tokens[-1] == "[":
            tokens.pop()
            tree = ("call", "el", [tree, *_until(tokens, "]")])
    else:
        tree = ("name", token)
    while _BINDING.get(tokens[-1], 0) > least:
        symbol = tokens.pop()
        tree = (symbol, tree, _expression(tokens, _BINDING[symbol]))
    return tree


def _until(tokens, closer):
    found = []
    while tokens[-1] != closer:
        if found and tokens.pop() != ",":
            raise StataError(132, "too many '(' or '['")
        found.append(_expression(tokens, 0))
    tokens.pop()
    return found


def clean(x):
    if isinstance(x, str):
        return x
    if np.ndim(x) == 0:
        return float(x) if abs(x) < 2.0**1023 else math.nan
    return np.where(np.abs(x) < 2.0**1023, x, np.nan)


def exact(x):
    if x != x:
        return "+1.0000000000000X+3ff"
    mantissa, exponent = abs(x).hex()[2:].split("p")
    return f"{'-' if x < 0 else '+'}{mantissa:0<15}X{int(exponent):+04x}"


def as_text(x):
    if isinstance(x, str):
        return x
    return "." if x != x else re.sub(r"^(-?)0\.", r"\1.", f"{x:.16g}")


def _ordered(x):
    is_text = isinstance(x, str) or getattr(x, "dtype", None) == np.dtype(object)
    return x if is_text else np.where(np.isnan(x), np.inf, x)


def _true(x):
    return np.not_equal(x, 0)


_OPERATORS = {
    "+": lambda a, b: a + b,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda a, b: np.power(a, b) + 0 * a + 0 * b,
    "&": lambda a, b: _true(a) & _true(b),
    "|": lambda a, b: _true(a) | _true(b),
    "==": lambda a, b: _ordered(a) == _ordered(b),
    "!=": lambda a, b: _ordered(a) != _ordered(b),
    "<": lambda a, b: _ordered(a) < _ordered(b),
    ">": lambda a, b: _ordered(a) > _ordered(b),
    "<=": lambda a, b: _ordered(a) <= _ordered(b),
    ">=": lambda a, b: _ordered(a) >= _ordered(b),
    "prefix-": np.negative,
    "prefix+": np.positive,
    "prefix!": lambda a: ~_true(a),
}


def _log_normal(x, *rest):
    mean, sd = ((0.0, 1.0), (0.0, *rest), rest)[len(rest)]
    return -np.log(sd) - 0.5 * math.log(2 * math.pi) - 0.5 * np.divide(x - mean, sd) ** 2


def _cond(test, yes, no, missing=None):
    value = np.where(_true(test), yes, no)
    return value if missing is None else np.where(np.isnan(test), missing, value)


FUNCTIONS = {
    "abs": np.abs,
    "exp": np.exp,
    "ln": np.log,
    "log": np.log,
    "sqrt": np.sqrt,
    "int": np.trunc,
    "floor": np.floor,
    "round": lambda x: np.floor(x + 0.5),
    "mod": np.mod,
    "float": lambda x: np.float64(np.float32(x)),
    "min": np.fmin,
    "max": np.fmax,
    "cond": _cond,
    "missing": np.isnan,
    "inlist": lambda x, *values: np.any([_ordered(x) == _ordered(v) for v in values], axis=0),
    "inrange": lambda x, a, b: ~np.isnan(x) & ~np.less(x, a) & ~np.greater(x, b),
    "invlogit": special.expit,
    "cloglog": lambda p: np.log(-np.log1p(-p)),
    "lngamma": special.gammaln,
    "normal": special.ndtr,
    "lnnormal": special.log_ndtr,
    "lnnormalden": _log_normal,
    "normalden": lambda *values: np.exp(_log_normal(*values)),
    "gammaden": lambda a, b, g, x: stats.gamma.pdf(x, a, g, b),
    "igammaden": lambda a, b, x: stats.invgamma.pdf(x, a, scale=b),
    "betaden": lambda a, b, x: stats.beta.pdf(x, a, b),
    "tden": lambda df, x: stats.t.pdf(x, df),
    "ttail": lambda df, x: stats.t.sf(x, df),
    "chi2den": lambda df, x: stats.chi2.pdf(x, df),
    "chi2tail": lambda df, x: stats.chi2.sf(x, df),
    "exponentialden": lambda b, x: stats.expon.pdf(x, scale=b),
    "binomial": lambda n, k, p: stats.binom.cdf(k, n, p),
    "binomialtail": lambda n, k, p: stats.binom.sf(k - 1, n, p),
    "char": lambda code: chr(int(code)),
    "subinstr": lambda text, old, new, count: text.replace(old, new),
}


def evaluate(stata, tree, row=None):
    """For all rows, or with `row` for that one."""
    kind, first, *rest = tree
    if kind == "value":
        return first
    if kind == "name":
        value = stata.named(first)
        return value if row is None or np.ndim(value) == 0 else _at(value, row + 1)
    if kind == "call" and first in _BY_NAME:
        return stata.stored(first, rest[0][0][1], row)
    if kind == "call" and first in ("rowsof", "colsof", "el"):
        name = _matrix_name(rest[0][0])
        if name in ("e(b)", "e(V)") and stata.frame.version < 15:
            raise StataError(509, "matrix operators that return matrices not allowed here")
        values = stata.matrix(name).values
        place = tuple(int(evaluate(stata, x, 0)) - 1 for x in rest[0][1:])
        return float(values[place] if place else values.shape[first == "colsof"])
    operands = [
        evaluate(stata, x, row) for x in (rest[0] if kind in ("call", "index") else tree[1:])
    ]
    if kind == "index" and len(operands) == 2:
        return float(stata.matrix(first).values[int(operands[0]) - 1, int(operands[1]) - 1])
    if kind == "index":
        return _at(stata.data[stata.variable(first)], operands[0])
    if kind == "call" and first == "string":
        if isinstance(operands[0], str) or operands[1] != "%21x":
            raise StataError(109, "type mismatch")
        return exact(operands[0])
    function = _OPERATORS.get(kind) or FUNCTIONS.get(first) or stata.functions.get(first)
    if function is None:
        raise Unknown(f"function {first}")
    try:
        return clean(function(*operands))
    except TypeError as error:
        raise StataError(198, "invalid syntax") from error


def _matrix_name(tree):
    return tree[1] if tree[0] == "name" else f"{tree[1]}({tree[2][0][1]})"


def _at(column, number):
    inside = (number >= 1) & (number <= len(column))
    padded = np.append(column, np.nan)
    return clean(padded[np.where(inside, np.nan_to_num(number) - 1, -1).astype(int)])
