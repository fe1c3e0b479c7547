"""LoRA adapters."""

from ctypes import byref, c_void_p

from ._abi import lib
from ._handles import Handle, Resource
from ._model import Model
from ._values import PathLike, c_path, call


class Adapter(Resource):
    """A PEFT adapter's folder, fitted to a model, for any number of its sessions as `adapter=`."""

    def __init__(self, model: Model, path: PathLike) -> None:
        pointer = c_void_p()
        call(lib.ramet_adapter_open, model._handle, c_path(path), byref(pointer))
        self._held = Handle(pointer, lib.ramet_adapter_close)
