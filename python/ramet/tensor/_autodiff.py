"""Derivatives: `backward` on tracked tensors, and `grad`, `vjp` and `jvp` on functions, as in torch.func."""

from collections.abc import Callable, Sequence
from ctypes import c_bool, c_int, c_void_p
from typing import Any

from .._errors import Error, Status
from ._creation import ones_like
from ._declare import OUTS, TENSOR, TENSORS, function, op, op_with_results, tensor_array
from ._exec import current_exec
from ._tensor import Tensor

__all__ = ["backward", "detach", "grad", "jvp", "track", "vjp"]

gradient = op("ramet_gradient", TENSOR)
_track = op("ramet_track", TENSOR)
_detach = op("ramet_detach", TENSOR)
_backward = function("ramet_backward", c_int, TENSOR)
_has_other_leaves = function("ramet_has_other_leaves", c_bool, TENSOR, TENSORS)
_vjp = op_with_results("ramet_vjp", c_void_p, TENSORS, TENSORS, OUTS)
_jvp = op_with_results("ramet_jvp", c_void_p, TENSORS, TENSORS, OUTS)


def track(x: Tensor, /) -> Tensor:
    """A view to differentiate with respect to. It is a leaf, unless `x` is tracked already."""
    return _track(x)


def detach(x: Tensor, /) -> Tensor:
    """A view that is not tracked."""
    return _detach(x)


def backward(loss: Tensor, /) -> None:
    """Adds the gradient of a real number to every leaf under it."""
    _backward(loss)


def _several(values: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(values) if isinstance(values, Sequence) else (values,)


def _paired(name: str, values: Sequence[Tensor], directions: Tensor | Sequence[Tensor]) -> tuple[Any, Any]:
    if len(_several(directions)) != len(values):
        raise Error(Status.ARGUMENT, f"{name}: {len(_several(directions))} directions for {len(values)} tensors")
    return tensor_array(values), _several(directions)


class _Recorded:
    """A call of a function, on the tape."""

    def __init__(self, f: Callable[..., Any], primals: Sequence[Tensor]) -> None:
        with current_exec().recording(True):
            self.inputs = [track(x) for x in primals]
            result = f(*self.inputs)
        self.outputs, self.gave_one = _several(result), isinstance(result, Tensor)

    def hand_out(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """A tape that leads only to our own leaves is cut, or a loop of updates would keep every step's.
        A trace would keep the cut too, though its program may run on tracked inputs."""
        exec = current_exec()
        return tuple(
            x if exec.records and (exec.traces or _has_other_leaves(x, self.inputs)) else detach(x) for x in tensors
        )

    def like_result(self, tensors: Sequence[Tensor]) -> Any:
        return self.hand_out(tensors)[0] if self.gave_one else self.hand_out(tensors)

    def pull_back(self, cotangents: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
        return self.hand_out(_vjp(*_paired("vjp", self.outputs, cotangents), self.inputs, len(self.inputs)))


def vjp(f: Callable[..., Any], /, *primals: Tensor) -> tuple[Any, Callable[..., tuple[Tensor, ...]]]:
    """Gives `f(*primals)`, a tensor or several, and a function from its cotangents to a gradient for each primal."""
    call = _Recorded(f, primals)
    return call.like_result(call.outputs), call.pull_back


def jvp(f: Callable[..., Any], primals: Sequence[Tensor], tangents: Sequence[Tensor], /) -> tuple[Any, Any]:
    """Gives `f(*primals)`, and its derivative along `tangents`."""
    call = _Recorded(f, _several(primals))
    pushed = _jvp(*_paired("jvp", call.inputs, tangents), call.outputs, len(call.outputs))
    return call.like_result(call.outputs), call.like_result(pushed)


def grad(f: Callable[..., Tensor], /, argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Turns a function that gives a real number into one that gives its gradient, or one for each of `argnums`."""
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)

    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        def of_chosen(*tracked: Tensor) -> Tensor:
            replaced = list(arguments)
            for place, x in zip(chosen, tracked, strict=True):
                replaced[place] = x
            return f(*replaced, **keywords)

        call = _Recorded(of_chosen, [arguments[place] for place in chosen])
        loss = call.outputs[0]
        if not call.gave_one or loss.size != 1 or loss.dtype.numpy.kind != "f":
            raise Error(Status.SHAPE, f"grad: the loss is {loss.dtype} {list(loss.shape)}, not one float")
        gradients = call.pull_back(ones_like(loss))
        return gradients[0] if isinstance(argnums, int) else gradients

    return differentiated
