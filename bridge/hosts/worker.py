"""The process that serves a host: one command for each folder that it is given."""

import _thread
import os
import queue
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from bridge.errors import BridgeError, Code
from bridge.hosts import stata
from bridge.hosts.protocol import Channel, ProtocolError

_TICK = 0.25
_SILENT_SECONDS, _SILENT_SECONDS_IN_A_CALLBACK = 60, 3600
_SECONDS_TO_WIND_DOWN = 3
_FAULT_IN_THE_ENGINE = 499


class _Watch:
    """Ends the process when the host has gone or has given up, whatever the process is doing."""

    def __init__(self, by_pulse: bool) -> None:
        self.channel: Channel | None = None
        self.host_has_gone = threading.Event()
        self._by_pulse, self._silence = by_pulse, 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while not self.host_has_gone.wait(_TICK):
            channel = self.channel
            if channel and self._is_abandoned(channel) and channel is self.channel:
                break
        channel = self.channel
        _thread.interrupt_main()
        time.sleep(_SECONDS_TO_WIND_DOWN)
        if channel:
            shutil.rmtree(channel.folder, ignore_errors=True)
        os._exit(1)

    def _is_abandoned(self, channel: Channel) -> bool:
        """Silence is counted in ticks, so a computer that slept does not seem to have gone."""
        if not channel.request_file.exists():
            return True
        if self._by_pulse:
            pulse = channel.folder / "pulse"
            self._silence = self._silence + _TICK if pulse.exists() else 0.0
            with suppress(OSError):
                pulse.touch()
        allowed = _SILENT_SECONDS_IN_A_CALLBACK if channel.awaits_reply else _SILENT_SECONDS
        return self._silence > allowed


def serve(folder: Path | None) -> None:
    """Serve one folder, or each that a line of standard input names, until that is closed."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watch, folders = _Watch(by_pulse=folder is not None), queue.SimpleQueue[Path]()

    def listen() -> None:
        # Unbuffered, since the interpreter could not shut down while a buffer's lock is held.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                folders.put(Path(line.decode().rstrip("\r\n")))
        watch.host_has_gone.set()

    try:
        if folder:
            _serve_one(folder.absolute(), watch)
            return
        threading.Thread(target=listen, daemon=True).start()
        while True:
            with suppress(queue.Empty):
                _serve_one(folders.get(timeout=_TICK), watch)
    except (KeyboardInterrupt, FileNotFoundError):
        if watch.channel:
            shutil.rmtree(watch.channel.folder, ignore_errors=True)


def _serve_one(folder: Path, watch: _Watch) -> None:
    folder.chmod(0o700)
    watch.channel = channel = Channel(folder)
    code, message = 0, ""
    try:
        request = channel.request()
        if request.get("version") != (own := version("mcmcbridge")):
            raise ProtocolError(
                f"The wrapper is version {request.get('version')}, and the engine is {own}."
            )
        stata.run_command(channel, request)
    except BridgeError as error:
        code, message = error.code or Code.INVALID, str(error)
    except ProtocolError as error:
        code = _FAULT_IN_THE_ENGINE
        message = f'{error} Run "mcmcbridge install stata" again, then restart Stata.'
    except MemoryError:
        code, message = Code.OUT_OF_MEMORY, "Out of memory. Lower mcmcsize() or nchains()."
    except Exception:
        code, message = _FAULT_IN_THE_ENGINE, f"A fault in mcmcbridge:\n{traceback.format_exc()}"
    finally:
        # On Windows a folder that is some process's working folder cannot be removed.
        os.chdir(folder.parent)
    if not channel.request_file.exists():
        raise KeyboardInterrupt
    stata.show(channel, "error", message)
    watch.channel = None
    channel.send("done", [("code", int(code))])
