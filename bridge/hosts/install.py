"""Install the Stata wrapper or the R package, with a note of where the engine is."""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from bridge import extras
from bridge.errors import BridgeError
from bridge.evaluators.r.session import rscript
from bridge.formats import files
from bridge.formats.reading import system_errors
from bridge.shipped import shipped_folder

# These are on the ado-path of every release: PERSONAL on Linux, and OLDPLACE elsewhere.
_USUAL_FOLDERS = {"win32": "C:/ado", "darwin": "~/ado"}
_EXTRAS = {
    "bart": "bayesbart",
    "dask": "chains on a Dask cluster",
    "netcdf": "netCDF files",
    "r": "R evaluators through rpy2, in place of Rscript (install R first)",
}
_R_INSTALL = """
given <- commandArgs(TRUE)
library <- if (length(given) > 1) given[2] else .libPaths()[1]
if (length(given) < 2 && file.access(library, 2) != 0) library <- Sys.getenv("R_LIBS_USER")
dir.create(library, recursive = TRUE, showWarnings = FALSE)
log <- system2(
  file.path(R.home("bin"), "R"), c("CMD INSTALL -l", shQuote(c(path.expand(library), given[1])))
)
if (log != 0) quit(status = 1)
cat(normalizePath(library))
"""


def _engine() -> Path:
    for file in metadata.files("mcmcbridge") or []:
        if file.name in ("mcmcbridge", "mcmcbridge.exe"):
            return Path(str(file.locate())).resolve()
    raise BridgeError("The mcmcbridge command is not installed. Install the package with pip.")


def doctor() -> str:
    """Where the engine is, and which of its extras are installed."""
    lines = [
        f"mcmcbridge {extras.version()} at {_engine()}",
        f"Python {platform.python_version()} at {sys.executable}",
    ]
    try:
        lines.append(f"R at {rscript()}")
    except BridgeError as error:
        lines.append(str(error))
    for extra, use in _EXTRAS.items():
        packages = [re.split(r"[^\w.-]", own)[0] for own in extras.requirements(extra)]
        try:
            found = ", ".join(f"{name} {metadata.version(name)}" for name in packages)
        except metadata.PackageNotFoundError:
            found = f"not installed. To add it:\n  {extras.install_command(extra)}"
        lines.append(f"Extra {extra}, for {use}: {found}")
    return "\n".join(lines)


def install_stata(folder: Path | None) -> str:
    folder = (folder or Path(_USUAL_FOLDERS.get(sys.platform, "~/ado/personal"))).expanduser()
    source, engine = shipped_folder("stata_ado"), _engine()
    listing = (source / "bridge.pkg").read_text("utf-8").splitlines()
    names = [line[2:] for line in listing if line[:2].lower() == "f "]
    contents = {name: (source / name).read_bytes() for name in names}
    contents["bridge_engine.txt"] = f"{engine}\n".encode()
    with system_errors("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
        command = folder / "bridge.ado"
        if command.exists() and b"mcmcbridge" not in command.read_bytes():
            raise BridgeError(f"{command} is another program. Move it, or choose another --dir.")
    for name, content in contents.items():
        with files.atomic_write(folder / name, replace=True) as file:
            file.write(content)
    return (
        f"Installed bridge in {folder}, to run {engine}.\n"
        "In Stata, type: discard\n"
        "and then:       bridge selftest\n"
        "If Stata does not find it, type sysdir there and give the PERSONAL folder to --dir."
    )


def install_r(library: Path | None) -> str:
    engine = _engine()
    with tempfile.TemporaryDirectory() as scratch:
        source, script = Path(scratch, "mcmcbridge"), Path(scratch, "install.R")
        shutil.copytree(shipped_folder("r_pkg"), source)
        (source / "inst").mkdir(exist_ok=True)
        (source / "inst" / "engine.txt").write_text(f"{engine}\n", "utf-8")
        script.write_text(_R_INSTALL, "utf-8")
        command: list[str | Path] = [
            rscript(),
            script,
            source,
            *([library.expanduser()] if library else []),
        ]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    if done.returncode:
        raise BridgeError(f"R could not install the package:\n{done.stderr.strip()}")
    place = done.stdout.splitlines()[-1]
    return f"Installed the R package in {place}, to run {engine}.\nIn R, type: library(mcmcbridge)"
