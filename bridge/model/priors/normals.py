"""Multivariate normal priors, and Zellner's g."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bridge.arrays import Floats
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, columns_of, constant, data
from bridge.graph.ops import LOG_ROOT_2PI, log, square
from bridge.graph.triangular import triangular_factor
from bridge.model.covariances import Factor
from bridge.model.domains import POSITIVE, Domain
from bridge.model.matrices import Rows, diagonal
from bridge.model.priors import Joint, Linear, Moments, Prior, axis_for, summed, values_of
from bridge.model.priors.request import JOINT_PRIORS, Request


def _repeats(request: Request, size: int) -> int:
    """The subjects fill `size` columns, one after another, and each row is one draw."""
    count, rest = divmod(len(request.subjects), size)
    if rest or not count:
        hint = ". To keep a base level, write ibn.g" * any(p.among for p in request.subjects)
        raise request.fail(
            f"the dimension is {size}, but there are {len(request.subjects)} parameters{hint}"
        )
    return count


def _residuals(request: Request, means: Sequence[Node]) -> tuple[list[Node], Axis | None]:
    count = _repeats(request, len(means))
    axis, subjects = axis_for(count), request.subjects
    columns = (subjects[j * count :][:count] for j in range(len(means)))
    own = [values_of(request.parameters, column, axis) for column in columns]
    return [x - mean for x, mean in zip(own, means, strict=True)], axis


def _drawing(count: int, size: int, covariance: Callable[..., Floats]) -> Joint:
    """The arguments are the means, then whatever gives the covariance."""

    def draw(rng: np.random.Generator, _: int, *given: float) -> Floats:
        noise = np.linalg.cholesky(covariance(*given[size:])) @ rng.standard_normal((size, count))
        return np.asarray((noise + np.array(given[:size])[:, None]).ravel())

    return Joint(draw)


def with_root(request: Request, means: list[Node], root: Floats, variance: Node) -> Prior:
    """The precision is root' root over the variance, so a large matrix costs one product."""
    size, parameters = len(means), request.parameters
    count, log_root = _repeats(request, size), float(np.linalg.slogdet(root)[1])
    if count == 1:
        across, down = Axis("prior", size), Axis("whitened", size)
        known = all(mean.is_known for mean in means)
        centre = data([x.value for x in means], across) if known else None
        residual = values_of(parameters, request.subjects, across)
        residual -= centre or structure.assemble(dict(enumerate(means)), across)
        whitened = structure.matvec(nodes.matrix(root.T, down, across), residual)
        squares = structure.total(square(whitened), down)
    else:
        residuals, axis = _residuals(request, means)
        rows = (
            sum(x * r for x, r in zip(row, residuals, strict=True) if x) for row in root.tolist()
        )
        squares = summed(sum(map(square, rows), constant(0)), axis)
    constants = count * (log_root - size * LOG_ROOT_2PI)
    log_density = constants - 0.5 * count * size * log(variance) - squares * (0.5 / variance)
    linear, inverse = None, np.linalg.inv(root)
    if count == 1 and centre:
        positions = [parameters.positions[parameter] for parameter in request.subjects]
        linear = Linear(positions, root, root @ centre.value, variance)
    joint = _drawing(count, size, lambda variance: variance * inverse @ inverse.T)
    if count > 1:
        cells = [[variance * x for x in row] for row in (inverse @ inverse.T).tolist()]
        joint = joint._replace(moments=Moments(means, cells))
    return request.prior(log_density, [*means, variance], joint, linear=linear)


def _normal(request: Request, means: list[Node], cells: Rows, variance: Node) -> Prior:
    size = len(means)
    if all(cell.is_known for row in cells for cell in row):
        lower = np.linalg.cholesky(np.array([[cell.value for cell in row] for row in cells]))
        return with_root(request, means, np.linalg.inv(lower), variance)
    cells = [[cell if cell.equals(0) else cell * variance for cell in row] for row in cells]
    residuals, axis = _residuals(request, means)
    joint = _drawing(_repeats(request, size), size, lambda *own: np.reshape(own, (size, size)))
    return request.prior(
        summed(Factor.of(cells).log_normal_density(residuals), axis),
        [*means, *(cell for row in cells for cell in row)],
        joint._replace(moments=Moments(means, cells)),
    )


def _general(request: Request, means: list[Node]) -> Prior:
    return _normal(request, means, request.covariance("the covariance", len(means)), constant(1))


def _scaled(request: Request, means: list[Node]) -> Prior:
    cells = request.covariance("the matrix", len(means))
    return _normal(request, means, cells, request.number("the variance", POSITIVE))


def _identity(request: Request, means: list[Node]) -> Prior:
    return with_root(request, means, np.eye(len(means)), request.number("the variance", POSITIVE))


def _independent(request: Request, means: list[Node]) -> Prior:
    variances = request.vector("the variances", len(means), 0, POSITIVE)
    return _normal(request, means, diagonal(variances), constant(1))


def _exchangeable(request: Request, means: list[Node]) -> Prior:
    """The matrix has two eigenvalues: one along the mean of a draw, and one across it."""
    size, variance = len(means), request.number("the variance", POSITIVE)
    least = -1 / (size - 1) if size > 1 else -math.inf
    inside = Domain(f"between {least:.4g} and 1", lambda x: (x > least) & (x < 1))
    rho = request.number("the correlation", inside)
    cells = [[constant(1) if i == j else rho for j in range(size)] for i in range(size)]
    if rho.is_known:
        return _normal(request, means, cells, variance)
    along, across = variance * (1 + (size - 1) * rho), variance * (1 - rho)
    residuals, axis = _residuals(request, means)
    mean = sum(residuals, constant(0)) / size
    spread = sum((square(x - mean) for x in residuals), constant(0)) * (1 / across)
    spread += square(mean) * (size / along) + log(along) + (size - 1) * log(across)
    joint = _drawing(_repeats(request, size), size, lambda v, r: v * (r + (1 - r) * np.eye(size)))
    moments = Moments(means, [[cell * variance for cell in row] for row in cells]) if axis else None
    return request.prior(
        summed(spread * -0.5 - size * LOG_ROOT_2PI, axis),
        [*means, variance, rho],
        joint._replace(moments=moments),
    )


def _with_mean(
    build: Callable[[Request, list[Node]], Prior], later: int, is_centred: bool, request: Request
) -> list[Prior]:
    size = request.size()
    _repeats(request, size)
    means = [constant(0)] * size if is_centred else request.vector("the mean", size, later)
    return [build(request, means)]


def _zellner(is_centred: bool, request: Request) -> list[Prior]:
    """Zellner (1986): the covariance is g times the variance times the inverse of X'X."""
    size, g, subjects = request.size(), request.number("g", POSITIVE), request.subjects
    means = [constant(0)] * size if is_centred else request.vector("the mean", size, 1)
    variance, parameters = request.number("the variance", POSITIVE), request.parameters
    equation = subjects[0].equation
    if _repeats(request, size) > 1 or not all(
        p.coefficient and not p.among and p.equation == equation for p in subjects
    ):
        raise request.fail(f"the parameters must be {size} coefficients of one equation")
    matrix, weight = parameters.forms[equation].matrix, request.declared.sample.weight
    assert matrix is not None
    own = parameters.form_positions(equation)
    columns = [columns_of(matrix)[own.index(parameters.positions[p])] for p in subjects]
    root = triangular_factor(columns, np.sqrt(weight.value) if weight else None)
    if len(root) < size:
        raise request.fail("X'X has no inverse: there are more coefficients than rows")
    return [with_root(request, means, root, g * variance)]


for _is_centred, _zero in ((False, ""), (True, "0")):
    JOINT_PRIORS[f"zellnersg{_zero}"] = partial(_zellner, _is_centred)
    for _spellings, _build, _later in (
        (("mvnormal0", "mvn0") if _is_centred else ("MVNormal",), _general, 1),
        ((f"MVN{_zero}SCaled",), _scaled, 2),
        ((f"MVN{_zero}IDentity",), _identity, 1),
        ((f"MVN{_zero}INDependent",), _independent, 1),
        ((f"MVN{_zero}EXCHangeable",), _exchangeable, 2),
    ):
        JOINT_PRIORS |= dict.fromkeys(_spellings, partial(_with_mean, _build, _later, _is_centred))
