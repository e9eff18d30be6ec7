"""Work on a `concurrent.futures` executor, whose workers may be other processes or machines."""

import io
import pickle
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from bridge import extras
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, ordered
from bridge.threads import numerical_work

_Thing = TypeVar("_Thing")
_Outcome = TypeVar("_Outcome")
_IDLE_SECONDS, _SECONDS_TO_CONNECT, _TICK = 30.0, 10, 0.1
_held: dict[str, tuple[Any, threading.Timer]] = {}
_holding = threading.Lock()


def _node(earlier: object, *parts: Any) -> Node:
    return Node(*parts)


def dumps(thing: object) -> bytes:
    """Functions go by value, and graphs from their leaves up, so that no depth is too great."""
    import cloudpickle

    seen: set[Node] = set()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Node):
                return super().reducer_override(value)
            new = [x for x in ordered([value], lambda x: x not in seen) if x not in seen]
            seen.update(new)
            return _node, (new[:-1], value.op, value.inputs, value.axis, value.detail, value.value)

    Pickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def _forget(key: str) -> None:
    with _holding:
        _held.pop(key, None)


def _run(
    key: str, version: str, payload: bytes | None, function: Callable[..., Any], *arguments: Any
) -> list[Any]:
    """On a worker. It gives no outcome if it does not hold the thing, and was not sent it."""
    if version != extras.version():
        raise BridgeError(f"A worker has mcmcbridge {extras.version()}, where this is {version}.")
    with _holding:
        if key in _held:
            thing, timer = _held[key]
            timer.cancel()
        elif payload is None:
            return []
        else:
            thing = pickle.loads(payload)
        _held[key] = thing, (timer := threading.Timer(_IDLE_SECONDS, _forget, [key]))
        timer.daemon = True
        timer.start()
    with numerical_work():
        return [function(thing, *arguments)]


class Shipment(Generic[_Thing]):
    """Something large that many tasks need. A worker is sent it only when it lacks it."""

    def __init__(self, executor: Executor, thing: _Thing) -> None:
        self._executor, self._key, self._is_new = executor, secrets.token_hex(16), True
        try:
            self._payload = dumps(thing)
        except (pickle.PickleError, TypeError) as error:
            raise BridgeError(f"The model cannot be sent to another process: {error}.") from None

    def each(
        self, function: Callable[..., _Outcome], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, _Outcome]]:
        """The place of each task and `function(thing, *task)`, as they are done."""
        pending: dict[Future[list[Any]], int] = {}

        def submit(place: int, sends: bool) -> None:
            given = self._key, extras.version(), self._payload if sends else None, function
            pending[self._executor.submit(_run, *given, *tasks[place])] = place

        try:
            with _failures():
                for place in range(len(tasks)):
                    submit(place, self._is_new and not place)
            self._is_new = False
            while pending:
                # Waiting in short spells lets Ctrl-C through on every system.
                for future in wait(pending, _TICK, "FIRST_COMPLETED").done:
                    with _failures():
                        place, outcome = pending.pop(future), future.result()
                        if not outcome:
                            submit(place, True)
                    yield from ((place, own) for own in outcome)
        finally:
            for future in pending:
                future.cancel()

    def map(
        self, function: Callable[..., _Outcome], tasks: Sequence[tuple[Any, ...]]
    ) -> list[_Outcome]:
        found = dict(self.each(function, tasks))
        return [found[place] for place in range(len(tasks))]


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except BridgeError:
        raise
    except Exception as error:
        raise BridgeError(f"The executor failed: {type(error).__name__}: {error}") from error


@contextmanager
def cluster_at(address: str) -> Iterator[tuple[Executor, int]]:
    """The executor of a Dask scheduler, and its number of workers. We only connect to it."""
    try:
        import distributed
    except ImportError:
        raise BridgeError(f"scheduler() needs Dask: {extras.install_command('dask')}") from None
    client: Any
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise BridgeError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False), len(client.nthreads())
