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


def _find_onnxruntime() -> Path | None:
    """The library of an installed `onnxruntime`, unless the user has named another."""
    if os.environ.get("RAMET_ORT_LIBRARY") or not (spec := find_spec("onnxruntime")):
        return None
    folders = spec.submodule_search_locations or ()
    return next((file for folder in folders for file in Path(folder).glob("capi/libonnxruntime.so*")), None)


def load_onnxruntime() -> None:
    """Once it is in this process, Ramet finds it by name."""
    if library := _find_onnxruntime():
        try:
            CDLL(str(library))
        except OSError as error:
            raise Error(Status.BACKEND, f"cannot load ONNX Runtime: {error}") from None


def program_environment() -> dict[str, str]:
    """The program has none of this process's libraries, so it is told where ONNX Runtime is."""
    library = _find_onnxruntime()
    return {**os.environ, "RAMET_ORT_LIBRARY": str(library)} if library else dict(os.environ)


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
