"""A Python program as the host of an evaluator."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import Program


class Caller(Host):
    def __init__(
        self, function: Callable[..., Any], data: Any, arguments: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self._function, self._arguments = function, arguments
        self._frame = None if isinstance(data, str | os.PathLike) else data

    def evaluator(self, contract: Contract) -> Program:
        from bridge.evaluators.python.program import PythonProgram

        return PythonProgram(contract, self._function, self._frame, self._arguments)
