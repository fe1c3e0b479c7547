"""What lies outside the library: the bundled `ramet` program, and ONNX Runtime's wheel."""

import os
import re
import subprocess
from collections.abc import Callable
from ctypes import CDLL
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from ._errors import Error, Status
from ._values import PathLike

PROGRAM = Path(__file__).with_name("ramet")
T = TypeVar("T")


def find_onnxruntime() -> None:
    """Loads the library of an installed `onnxruntime`, unless the user has named another. Ramet finds it by name."""
    if os.environ.get("RAMET_ORT_LIBRARY") or not (spec := find_spec("onnxruntime")):
        return
    for folder in spec.submodule_search_locations or ():
        for library in Path(folder).glob("capi/libonnxruntime.so*"):
            try:
                CDLL(str(library))
            except OSError as error:
                raise Error(Status.BACKEND, f"cannot load ONNX Runtime: {error}") from None


def _download(name: str, command: list[str]) -> None:
    # On a terminal the program draws a progress bar, and its error is there to read.
    errors = None if os.isatty(2) else subprocess.PIPE
    done = subprocess.run([PROGRAM, *command, name], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
    if done.returncode != 0:
        lines = (done.stderr or b"").decode(errors="replace").splitlines()
        raise Error(Status.NOT_FOUND, lines[-1].removeprefix("ramet: ") if lines else f"cannot download {name}")


def open_or_download(model: PathLike, open_model: Callable[[], T], command: list[str]) -> T:
    """Calls `open_model`; if that fails for a name that is not cached, again after `ramet COMMAND NAME`."""
    try:
        return open_model()
    except Error as error:
        is_name = isinstance(model, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+(@.+)?", model)
        if error.status != Status.NOT_FOUND or not is_name or os.path.exists(model):
            raise
    _download(os.fspath(model), command)
    return open_model()
