"""Standard error, shown in the host's own console."""

import io
from collections.abc import Callable

from bridge.hosts.protocol import Channel


class HostConsole(io.TextIOBase):
    def __init__(self, channel: Channel, escaped: Callable[[str], str] = str) -> None:
        self._channel, self._escaped, self._waiting = channel, escaped, ""

    def write(self, text: str) -> int:
        self._waiting += text
        if text.endswith("\n"):
            self.flush()
        return len(text)

    def flush(self) -> None:
        if self._waiting:
            *lines, rest = map(self._escaped, self._waiting.split("\n"))
            self._waiting = ""
            self._channel.send("show", [*(("line", line) for line in lines), ("piece", rest)])
