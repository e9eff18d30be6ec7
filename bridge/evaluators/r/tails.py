"""The logs of incomplete gamma and beta functions, which stay finite where those underflow.

So far out, a few levels of the continued fractions are enough: Abramowitz and Stegun (1964),
6.5.31 for the upper gamma tail and 26.5.8 for the beta, whose limit gives the lower gamma tail.
"""

from collections.abc import Callable

from bridge.graph import ops
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import lgamma, log, select

_UNDERFLOWS, _LEVELS = 1e-290, 4


def _log_or(chance: Node, is_inside: Node, far: Node) -> Node:
    return select((chance < _UNDERFLOWS) & is_inside, far, log(chance))


def _log_fraction(numerator: Callable[[int], Node]) -> Node:
    """The log of 1 + d(1) / (1 + d(2) / (1 + ...))."""
    value = constant(1)
    for level in range(2 * _LEVELS, 0, -1):
        value = 1 + numerator(level) / value
    return log(value)


def log_gamma_below(a: Node, x: Node) -> Node:
    def numerator(k: int) -> Node:
        return x * ((-a - k // 2 if k % 2 else constant(k // 2)) / ((a + (k - 1)) * (a + k)))

    far = a * log(x) - x - lgamma(a + 1) - _log_fraction(numerator)
    return _log_or(ops.gammainc(a, x), x > 0, far)


def log_gamma_above(a: Node, x: Node) -> Node:
    fraction = x - a + (2 * _LEVELS + 1)
    for k in range(_LEVELS, 0, -1):
        fraction = x - a + (2 * k - 1) + k * (a - k) / fraction
    far = a * log(x) - x - lgamma(a) - log(fraction)
    return _log_or(ops.gammaincc(a, x), (x > a + 1) & (x < ops.LARGEST), far)


def _far_beta(a: Node, b: Node, x: Node, log_x: Node) -> Node:
    def numerator(k: int) -> Node:
        m = k // 2
        top = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        return x * (top / ((a + (k - 1)) * (a + k)))

    front = a * log_x + b * ops.log1p(-x) - log(a) - ops.log_beta(a, b)
    return front - _log_fraction(numerator)


def log_beta_below(a: Node, b: Node, x: Node) -> Node:
    return _log_or(ops.betainc(a, b, x), x > 0, _far_beta(a, b, x, log(x)))


def log_t_below(df: Node, t: Node) -> Node:
    log_x = -ops.softplus(2 * log(-t) - log(df))
    far = _far_beta(df / 2, constant(0.5), ops.exp(log_x), log_x) - log(constant(2))
    return _log_or(ops.stdtr(df, t), t > -ops.LARGEST, far)
