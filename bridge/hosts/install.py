"""Copy the Stata wrapper to a folder where Stata looks, with a note of where the engine is."""

import sys
from importlib import metadata
from pathlib import Path

from bridge.errors import BridgeError
from bridge.formats import files

_HERE = Path(__file__).resolve().parent
# These are on the ado-path of every release: PERSONAL on Linux, and OLDPLACE elsewhere.
_USUAL_FOLDERS = {"win32": "C:/ado", "darwin": "~/ado"}


def _wrapper_folder() -> Path:
    """Inside an installed package, or at the top of a checkout."""
    return next(p for p in (_HERE / "stata_ado", _HERE.parents[1] / "stata_ado") if p.is_dir())


def _engine() -> Path:
    for file in metadata.files("mcmcbridge") or []:
        if file.name in ("mcmcbridge", "mcmcbridge.exe"):
            return Path(str(file.locate())).resolve()
    raise BridgeError("The mcmcbridge command is not installed. Install the package with pip.")


def install_stata(folder: Path | None) -> str:
    folder = (folder or Path(_USUAL_FOLDERS.get(sys.platform, "~/ado/personal"))).expanduser()
    source, engine = _wrapper_folder(), _engine()
    listing = (source / "bridge.pkg").read_text("utf-8").splitlines()
    names = [line[2:] for line in listing if line[:2].lower() == "f "]
    contents = {name: (source / name).read_bytes() for name in names}
    contents["bridge_engine.txt"] = f"{engine}\n".encode()
    with files.system_errors("write", folder):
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
