"""A model as a differentiable function."""

from ctypes import c_char_p, c_void_p

from .._handles import Handle, Resource
from .._values import PathLike, c_path, c_string
from ._declare import TENSOR, function, op
from ._library import plain
from ._tensor import Tensor

__all__ = ["Network"]

_open = function("ramet_network_open", c_void_p, c_char_p)
_close = plain("ramet_network_close", None, c_void_p)
_track = op("ramet_network_track", c_void_p, c_char_p)
_logits = op("ramet_network_logits", c_void_p, TENSOR)


class Network(Resource):
    """A model's graph, with its weights as float32 tensors. `model` is a path, or a name in the Hugging Face cache."""

    def __init__(self, model: PathLike) -> None:
        self._held = Handle(c_void_p(_open(c_path(model))), _close)

    def track(self, name: str) -> Tensor:
        """Makes a weight of the checkpoint a tracked leaf, and gives it. Writing into it changes the network."""
        return _track(self._handle, c_string("name", name))

    def __call__(self, tokens: Tensor) -> Tensor:
        """The logits that follow each of a vector of token ids."""
        return _logits(self._handle, tokens)
