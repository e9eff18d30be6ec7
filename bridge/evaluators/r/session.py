"""An R process of our own, for where no R session is calling."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bridge.errors import BridgeError
from bridge.formats.r_objects import plain, serialised
from bridge.formats.r_parser import read_objects
from bridge.shipped import shipped_folder
from bridge.threads import pause_after

_STARTER = Path(__file__).resolve().parents[2] / "embedded_r.py"
_SERVICE_FILES = ("binding.R", "dropped_rows.R", "evaluator.R")


def _registered_home() -> str:
    """R's installer for Windows leaves the PATH alone, and names its folder in the registry."""
    if sys.platform == "win32":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                if releases := [winreg.EnumKey(key, j) for j in range(winreg.QueryInfoKey(key)[0])]:
                    newest = max(releases, key=lambda x: [*map(int, re.findall(r"\d+", x))])
                    return str(winreg.QueryValueEx(winreg.OpenKey(key, newest), "InstallPath")[0])
    return ""


def rscript(home: str = "") -> str:
    home = (
        home or os.environ.get("R_HOME") or ("" if shutil.which("Rscript") else _registered_home())
    )
    found = shutil.which("Rscript", path=str(Path(home, "bin")) if home else None)
    if found is None:
        raise BridgeError("R was not found. Install it, and put it on the PATH or set R_HOME.")
    return found


def taken_answer(path: Path) -> Any:
    reply = read_objects(path)
    path.unlink()
    if "mcmcbridge_failure" in reply.strings("class"):
        raise BridgeError(plain(reply))
    return reply


class OwnSession:
    """R runs apart from the engine, so that quit(), a crash or Ctrl-C in it loses nothing."""

    def __init__(self, home: str = "") -> None:
        program, sources = rscript(home), shipped_folder("r_pkg") / "R"
        # On Windows, R is a child of Rscript that may outlive it, and keep a file open.
        self._scratch = tempfile.TemporaryDirectory(
            prefix="mcmcbridge-", ignore_cleanup_errors=True
        )
        self.folder = Path(self._scratch.name)
        service = self.folder / "service.R"
        service.write_bytes(b"".join((sources / name).read_bytes() for name in _SERVICE_FILES))
        code = "e <- new.env(); sys.source(commandArgs(TRUE)[1], e); e$serve(commandArgs(TRUE)[2])"
        embedded = [[sys.executable, "-P", str(_STARTER)]] if find_spec("rpy2") else []
        self._untried = [*embedded, [program, "--no-init-file", "-e", code]]
        self._service, self._home = service, home
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [*self._untried.pop(0), str(self._service), str(self.folder)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=2,
            env=os.environ | ({"R_HOME": self._home} if self._home else {}),
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            start_new_session=os.name == "posix",
        )

    def ask(self, kind: str, value: Any) -> Any:
        assert self._process.stdin is not None
        (self.folder / "question.rds").write_bytes(serialised(value))
        answer, began = self.folder / "answer.rds", time.monotonic()
        try:
            self._process.stdin.write(f"{kind}\n".encode())
            while not answer.exists():
                if self._process.poll() is not None:
                    raise BrokenPipeError
                pause_after(time.monotonic() - began)
        except OSError:
            status = self._process.wait()
            if not self._untried or (self.folder / "embedded").exists():
                raise BridgeError(f"R stopped, with exit status {status}.") from None
            # rpy2 is installed, but cannot start this R.
            self._process.stdin.close()
            self._start()
            return self.ask(kind, value)
        return taken_answer(answer)

    def close(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._scratch.cleanup()
