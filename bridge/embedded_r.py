"""Start R through rpy2, and serve an evaluator in it. Usage: embedded_r.py SERVICE.R FOLDER

It runs as a process of its own, and imports nothing of the engine: R must start before NumPy has
loaded another build of the libraries that they share. Once R runs, it makes the file `embedded` in
the folder. If it ends before that, the engine uses Rscript.
"""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _start_r() -> Any:
    # In API mode rpy2 is tied to the R that it was built with, which may since have been replaced.
    os.environ["RPY2_CFFI_MODE"] = "ABI" if find_spec("_rinterface_cffi_abi") else "API"
    from rpy2 import rinterface
    from rpy2.rinterface_lib import callbacks, embedded

    callbacks.consolewrite_warnerror = callbacks.consolewrite_print
    embedded.set_initoptions(("mcmcbridge", "--quiet", "--no-save", "--no-init-file"))
    rinterface.initr(interactive=False)
    return rinterface


def main(service: str, folder: str) -> None:
    try:
        rinterface = _start_r()
    except Exception:  # An rpy2 that does not suit this R fails in many ways.
        sys.exit(1)
    Path(folder, "embedded").touch()
    own = rinterface.baseenv["new.env"]()
    rinterface.baseenv["sys.source"](service, own)
    try:
        for kind in sys.stdin:
            own["respond"](folder, kind.strip())
    finally:
        # The engine may have been killed.
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
