"""The No-U-Turn sampler's transitions, compiled by numba and cached on disk.

Hoffman and Gelman (2014), with the multinomial sampling and the U-turn criterion of Betancourt
(2017). Momenta live in the frame, where the metric is the identity. A *state* is one array: the
three log densities, the gradient in the frame, and the point. The frame has no columns for
discrete parameters, which take a Gibbs step after each transition. `metric.Frame` has its parts.

With random effects the state also holds, before the point, its offset in the frame from the centre
of the posterior. A step then follows the standard normal exactly, and is only corrected for the
rest (Shahbaba, Lan, Johnson and Neal 2014), so it need not shrink as the groups grow many.
"""

import math
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from bridge.arrays import Floats, Ints
from bridge.jit import compiled

DEEPEST = 10
_LONGEST_TURN = 1.1
"""In radians. Three such steps make just over half an orbit."""
_DIVERGENT_ENERGY = 1000.0
_WHOLE_WINDOW, _WINDOW, _LONGEST_STRIDE = 128, 48, 1000.0
Parts = tuple[Floats, Ints, Ints, Floats]
_compiled = partial(compiled, error_model="numpy", fastmath={"reassoc", "contract"})


def _call_kernel_typing(
    context: Any, function: Any, arrays: Any, work: Any, point: Any, out: Any
) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, addresses: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 5)
        callee = builder.inttoptr(addresses[0], kind.as_pointer())
        builder.call(callee, [*addresses[1:], ir.IntType(64)(1)])
        return context.get_dummy_value()

    return numba.void(*[numba.int64] * 5), generate


_call_kernel: Any = intrinsic(_call_kernel_typing)


@_compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_compiled
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@_compiled
def _width(frame: Parts) -> int:
    return int(frame[0].shape[1] - len(frame[2]) + 1 + len(frame[3]))


@_compiled
def _advance(frame: Parts, momentum: Floats, step: float, point: Floats) -> None:
    """Add a multiple of the frame times the momentum to the point."""
    dense, places, ends, scales = frame
    core, sets = ends[0], len(ends) - 1
    width = dense.shape[1] - sets
    head, rest = np.empty(width + sets), momentum[width:]
    _copy(momentum[:width], head)
    for k in range(sets):
        head[width + k] = rest[ends[k] - core : ends[k + 1] - core].sum() / math.sqrt(
            ends[k + 1] - ends[k]
        )
    for i in range(core):
        point[places[i]] += step * _dot(dense[i], head)
    for k in range(sets):
        shift = (_dot(dense[core + k], head) - head[width + k]) / math.sqrt(ends[k + 1] - ends[k])
        for i in range(ends[k], ends[k + 1]):
            point[places[i]] += step * scales[i - core] * (rest[i - core] + shift)


@_compiled
def into_frame(frame: Parts, gradient: Floats, slope: Floats) -> None:
    """Put the transposed frame times the gradient in `slope`."""
    dense, places, ends, scales = frame
    core, sets = ends[0], len(ends) - 1
    width = dense.shape[1] - sets
    head, sums, rest = np.zeros(width + sets), np.zeros(sets), slope[width:]
    for k in range(sets):
        for i in range(ends[k], ends[k + 1]):
            rest[i - core] = scales[i - core] * gradient[places[i]]
        sums[k] = rest[ends[k] - core : ends[k + 1] - core].sum() / math.sqrt(ends[k + 1] - ends[k])
    for i in range(core + sets):
        own = gradient[places[i]] if i < core else sums[i - core]
        for j in range(width + sets):
            head[j] += dense[i, j] * own
    _copy(head[:width], slope)
    for k in range(sets):
        shift = (head[width + k] - sums[k]) / math.sqrt(ends[k + 1] - ends[k])
        for i in range(ends[k] - core, ends[k + 1] - core):
            rest[i] += shift


@_compiled
def _measure(kernel: tuple[int, int, int], frame: Parts, state: Floats, out: Floats) -> None:
    """Bring the rest of the state up to date with its point."""
    start = len(state) - len(frame[1])
    _call_kernel(kernel[0], kernel[1], kernel[2], state[start:].ctypes.data, out.ctypes.data)
    _copy(out[:3], state)
    into_frame(frame, out[3:], state[3 : 3 + _width(frame)])


@_compiled
def _sweep(
    kernel: tuple[int, int, int],
    discrete: Floats,
    point: Floats,
    height: float,
    rng: np.random.Generator,
    out: Floats,
) -> int:
    """Draw each of discrete[parameter; position, least, greatest], and count the evaluations.

    One with many values is drawn within a window that is laid at random about its present value,
    at a stride that is sometimes long. Any value in the window would have laid it as often.
    """
    count = 0
    for row in range(len(discrete)):
        position, first, last, stride = (
            int(discrete[row, 0]),
            discrete[row, 1],
            discrete[row, 2],
            1.0,
        )
        chosen = present = point[position]
        if last - first >= _WHOLE_WINDOW:
            longest = min((last - first) / _WINDOW, _LONGEST_STRIDE)
            stride = np.ceil(longest ** max(0.0, 2 * rng.random() - 1))
            first = present - stride * np.floor(rng.random() * _WINDOW)
            last = first + stride * (_WINDOW - 1)
        total = height
        for place in range(int((last - first) / stride) + 1):
            point[position] = value = first + stride * place
            if value != present and discrete[row, 1] <= value <= discrete[row, 2]:
                _call_kernel(kernel[0], kernel[1], kernel[2], point.ctypes.data, out.ctypes.data)
                own, count = out[0] + out[1] + out[2], count + 1
                if -math.inf < own < math.inf:
                    total = _log_add(total, own)
                    if rng.random() < math.exp(own - total):
                        chosen, height = value, own
        point[position] = chosen
    return count


@_compiled
def _kick(momentum: Floats, slope: Floats, offset: Floats, step: float) -> None:
    for i in range(len(momentum)):
        momentum[i] += step * slope[i]
    for i in range(len(offset)):
        momentum[i] += step * offset[i]


@_compiled
def _leapfrog(
    kernel: tuple[int, int, int],
    frame: Parts,
    state: Floats,
    momentum: Floats,
    step: float,
    out: Floats,
) -> float:
    """Move the state and momentum in place, and return the energy."""
    d = len(momentum)
    slope, offset, point = state[3 : 3 + d], state[3 + d : -len(frame[1])], state[-len(frame[1]) :]
    _kick(momentum, slope, offset, step / 2)
    if len(offset):
        cosine, sine = math.cos(step), math.sin(step)
        for i in range(d):
            out[i] = (cosine - 1) * offset[i] + sine * momentum[i]
            momentum[i] = cosine * momentum[i] - sine * offset[i]
            offset[i] += out[i]
        _advance(frame, out[:d], 1.0, point)
    else:
        _advance(frame, momentum, step, point)
    _measure(kernel, frame, state, out)
    _kick(momentum, slope, offset, step / 2)
    return 0.5 * _dot(momentum, momentum) - float(state[0] + state[1] + state[2])


@_compiled
def _join(earlier: Floats, later: Floats) -> bool:
    """Extend a stretch of trajectory by the next, and say whether the whole turns back.

    A stretch is three rows: its first momentum, its last, and the sum of all. The two overlapping
    checks catch a turn that falls between the stretches.
    """
    checks = np.zeros(6)
    for i in range(earlier.shape[1]):
        whole = earlier[2, i] + later[2, i]
        early, late = earlier[2, i] + later[0, i], later[2, i] + earlier[1, i]
        checks[0] += whole * earlier[0, i]
        checks[1] += whole * later[1, i]
        checks[2] += early * earlier[0, i]
        checks[3] += early * later[0, i]
        checks[4] += late * earlier[1, i]
        checks[5] += late * later[1, i]
        earlier[1, i], earlier[2, i] = later[1, i], whole
    return bool(checks.min() <= 0)


@_compiled
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@_compiled
def _tune(tuning: Floats, acceptance: float) -> None:
    """Dual averaging. `tuning` is [log step, its average, error, count, centre, target]."""
    tuning[3] += 1
    count = tuning[3]
    tuning[2] += (tuning[5] - acceptance - tuning[2]) / (count + 10)
    tuning[0] = tuning[4] - math.sqrt(count) / 0.05 * tuning[2]
    tuning[1] += (tuning[0] - tuning[1]) * count**-0.75


@_compiled
def transitions(
    kernel: tuple[int, int, int],
    plain_kernel: tuple[int, int, int],
    discrete: Floats,
    frame: Parts,
    state: Floats,
    tuning: Floats,
    adapt: bool,
    rng: np.random.Generator,
    states: Floats,
    records: Floats,
) -> None:
    """Fill `states`, and `records` with [acceptance, diverged, steps, energy] for each."""
    d = _width(frame)
    out, ends, momenta = np.empty(3 + len(frame[1])), np.empty((2, len(state))), np.empty((2, d))
    whole, candidate = np.empty((3, d)), np.empty(len(state))
    stretches = np.empty((DEEPEST + 1, 3, d))
    for iteration in range(len(states)):
        step = math.exp(tuning[0] if adapt else tuning[1])
        step = min(step, _LONGEST_TURN) if len(frame[3]) else step
        for i in range(d):
            momenta[0, i] = momenta[1, i] = whole[2, i] = rng.standard_normal()
        _copy(state, ends[0])
        _copy(state, ends[1])
        start_energy = 0.5 * _dot(momenta[0], momenta[0]) - (state[0] + state[1] + state[2])
        log_weight, accepted, steps, diverged, stopped = 0.0, 0.0, 0, False, False
        for depth in range(DEEPEST):
            side = 1 if rng.random() < 0.5 else 0
            _copy(momenta[1 - side], whole[0])
            _copy(momenta[side], whole[1])
            new_log_weight, height = -math.inf, 0
            for leaf in range(1 << depth):
                signed = step if side else -step
                error = (
                    _leapfrog(kernel, frame, ends[side], momenta[side], signed, out) - start_energy
                )
                steps += 1
                if not -math.inf < error < _DIVERGENT_ENERGY:
                    diverged = stopped = True
                    break
                accepted += math.exp(min(0.0, -error))
                new_log_weight = _log_add(new_log_weight, -error)
                if rng.random() < math.exp(-error - new_log_weight):
                    _copy(ends[side], candidate)
                # The stretches form a binary counter: each carry joins two of equal length.
                for row in range(3):
                    _copy(momenta[side], stretches[height, row])
                carries = leaf
                while carries & 1 and not stopped:
                    stopped = _join(stretches[height - 1], stretches[height])
                    height, carries = height - 1, carries >> 1
                height += 1
                if stopped:
                    break
            if stopped:
                break
            if rng.random() < math.exp(new_log_weight - log_weight):
                _copy(candidate, state)
            log_weight = _log_add(log_weight, new_log_weight)
            if _join(whole, stretches[0]):
                break
        if adapt:
            is_longest = len(frame[3]) > 0 and step >= _LONGEST_TURN
            _tune(tuning, min(accepted / steps, tuning[5]) if is_longest else accepted / steps)
        records[iteration, 0], records[iteration, 1] = accepted / steps, diverged
        if len(discrete):
            log_density = state[0] + state[1] + state[2]
            steps += _sweep(plain_kernel, discrete, state[3 + d :], log_density, rng, out)
            _measure(kernel, frame, state, out)
        _copy(state, states[iteration])
        records[iteration, 2], records[iteration, 3] = steps, start_energy
