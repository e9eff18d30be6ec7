"""The process that serves a host: one command for each folder that it is given."""

import _thread
import os
import queue
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from bridge import extras
from bridge.errors import BridgeError, Code
from bridge.hosts.protocol import Channel, ProtocolError

_TICK = 0.25
_SILENT_SECONDS, _SILENT_SECONDS_IN_A_CALLBACK = 60, 3600
_SECONDS_TO_WIND_DOWN = 3
_BREAK, _FAULT_IN_THE_ENGINE = 1, 499
_HOSTS = {"stata": "Stata", "r": "R"}


class _Cancelled(BaseException):
    """The host has given the run up, and wants nothing more of it."""


def _is_there(path: Path) -> bool:
    """On Windows, Path.exists() raises PermissionError for a file that is being erased."""
    return os.path.exists(path)  # noqa: PTH110


class _Watch:
    """Stops a run when its host asks or gives up, and ends the process once the host has gone."""

    def __init__(self, by_pulse: bool) -> None:
        self.channel: Channel | None = None
        self.host_has_gone, self.is_idle = threading.Event(), threading.Event()
        self._stop: tuple[Channel, type[BaseException]] | None = None
        self._by_pulse, self._silence = by_pulse, 0.0
        # A Ctrl-C in the host's terminal reaches us too, but is the host's to act on.
        signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._watch, daemon=True).start()

    def _interrupt(self, *_: object) -> None:
        stop, self._stop = self._stop, None
        if stop and stop[0] is self.channel:
            raise stop[1]

    def _watch(self) -> None:
        while True:
            gone = self.host_has_gone.wait(_TICK)
            if (channel := self.channel) and (gone or self._is_abandoned(channel)):
                self._stop = channel, _Cancelled
                _thread.interrupt_main()
                if (
                    not self.is_idle.wait(_SECONDS_TO_WIND_DOWN)
                    and self.channel is channel
                    and (gone or self._by_pulse)
                ):
                    shutil.rmtree(channel.folder, ignore_errors=True)
                    os._exit(1)
            elif gone:
                return
            elif channel and _is_there(asked := channel.folder / "break"):
                with suppress(OSError):
                    asked.unlink()
                    self._stop = channel, KeyboardInterrupt
                    _thread.interrupt_main()

    def _is_abandoned(self, channel: Channel) -> bool:
        """Silence is counted in ticks, so a computer that slept does not seem to have gone."""
        if not _is_there(channel.request_file):
            return True
        if self._by_pulse:
            pulse = channel.folder / "pulse"
            self._silence = self._silence + _TICK if _is_there(pulse) else 0.0
            with suppress(OSError):
                pulse.touch()
        allowed = _SILENT_SECONDS_IN_A_CALLBACK if channel.awaits_reply else _SILENT_SECONDS
        return self._silence > allowed


def _private_input() -> int:
    """Standard input under another descriptor, with an empty file in its place.

    An evaluator or a child process could otherwise take the host's lines. And on Windows, whatever
    touches a pipe that a thread is reading, as a starting process does, waits for that read.
    """
    requests = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return requests


def serve(folder: Path | None) -> None:
    """Serve one folder, or each that a line of standard input names, until that is closed."""
    watch, folders = _Watch(by_pulse=folder is not None), queue.SimpleQueue[Path | None]()

    def listen(requests: int) -> None:
        # Unbuffered, since the interpreter could not shut down while a buffer's lock is held.
        with open(requests, "rb", buffering=0) as lines:
            for line in lines:
                folders.put(Path(line.decode().rstrip("\r\n")))
        watch.host_has_gone.set()
        folders.put(None)

    if folder is None:
        threading.Thread(target=listen, args=[_private_input()], daemon=True).start()
    for own in [folder.absolute()] if folder else iter(folders.get, None):
        try:
            _serve_one(own, watch)
        except (_Cancelled, KeyboardInterrupt, FileNotFoundError):
            watch.channel = None
            shutil.rmtree(own, ignore_errors=True)
        watch.is_idle.set()


def _serve_one(folder: Path, watch: _Watch) -> None:
    folder.chmod(0o700)
    watch.is_idle.clear()
    watch.channel = channel = Channel(folder)
    code, message, host = 0, "", "stata"
    try:
        request = channel.request()
        host = request["host"] if request.get("host") in _HOSTS else host
        if request.get("version") != (version := extras.version()):
            raise ProtocolError(
                f"The wrapper is version {request.get('version')}, and the engine is {version}."
            )
        import_module(f"bridge.hosts.{host}").run_command(channel, request)
    except KeyboardInterrupt:
        code = _BREAK
    except BridgeError as error:
        code, message = error.code or Code.INVALID, str(error)
    except ProtocolError as error:
        code = _FAULT_IN_THE_ENGINE
        message = f'{error} Run "mcmcbridge install {host}" again, then restart {_HOSTS[host]}.'
    except MemoryError:
        code, message = Code.OUT_OF_MEMORY, "Out of memory. Lower mcmcsize() or nchains()."
    except Exception:
        code, message = _FAULT_IN_THE_ENGINE, f"A fault in mcmcbridge:\n{traceback.format_exc()}"
    finally:
        # On Windows a folder that is some process's working folder cannot be removed.
        os.chdir(folder.parent)
    if not _is_there(channel.request_file):
        raise _Cancelled
    if message:
        import_module(f"bridge.hosts.{host}").show(channel, "error", message)
    watch.channel = None
    channel.send("done", [("code", int(code))])
