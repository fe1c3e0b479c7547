"""Cases for the limits of the tensor API. A broadcast view makes a tensor of any size cheap."""

import math
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p, sizeof

import ramet.tensor as rt
from limits import cases_of
from ramet._values import call
from ramet.tensor._declare import LIST, TENSORS, op
from ramet.tensor._exec import current_exec
from ramet.tensor._library import plain

case = cases_of("Tensors")


def trying(function):
    """On a runtime of its own, since the threads of an older one do not follow into the child."""

    def attempt():
        with rt.Runtime(threads=1).exec():
            function()

    return attempt


def ones(*shape):
    return rt.broadcast_to(rt.asarray(1.0), shape)


@cases_of("Engine")("Threads", far=2**32 - 1, at=False)
def threads_of_a_runtime(size, folder):
    return lambda: rt.Runtime(threads=size)


@case("Elements of a tensor", far=2**120, says="overflows")
def size_of_a_tensor(size, folder):
    side = math.gcd(size, 2**60)
    return trying(lambda: ones(side, size // side))


Rule = CFUNCTYPE(c_int, c_void_p)


class Definition(Structure):
    """ramet_op_definition, which the Python package has no use for."""

    _fields_ = (
        *[("struct_size", c_uint32), ("dtypes", c_uint32), ("name", c_char_p)],
        *[("inputs", c_uint32), ("devices", c_uint32), ("shape", Rule), ("kernel", Rule)],
        *[("derivative", c_void_p), ("user", c_void_p)],
    )


@case("Results of an op", far=1000)
def results(size, folder):
    declare = plain("ramet_call_result", c_int, c_void_p, c_int, c_void_p, c_size_t)
    register = plain("ramet_op_register", c_int, c_void_p, c_void_p, POINTER(c_void_p), c_void_p)
    shape = Rule(lambda use: max(declare(use, 0, None, 0) for _ in range(size)))
    definition, handle = Definition(sizeof(Definition), 2**32 - 1, b"many", 1, 1, shape, Rule(lambda _: 0)), c_void_p()

    def apply():
        call(register, current_exec().runtime._handle, byref(definition), byref(handle))
        op("ramet_apply", c_void_p, TENSORS, LIST, c_void_p)(handle, [ones()], [], None)

    return trying(apply)


@case("Operands", far=50_000)
def operands(size, folder):
    return trying(lambda: rt.einsum(",".join("i" * size), *[ones(2)] * size))


@case("Axes longer", far=10_000)
def axes(size, folder):
    return trying(lambda: rt.einsum(ones(*[0] * size), list(range(size)), []))


@case("A side", far=2**50, at=False)
def side(size, folder):
    return trying(lambda: rt.linalg.qr(ones(size, 1)))


def square(elements):
    return ones(*[math.isqrt(elements - 1) + 1] * 2)


@case("Elements of such", far=2**50, at=False)
def elements(size, folder):
    return trying(lambda: rt.linalg.inv(square(size)))


@case("Elements for `eigh`", far=2**50, at=False)
def eigh_elements(size, folder):
    return trying(lambda: rt.linalg.eigh(square(size)))


@case("Elements for the SVD", far=2**50, at=False)
def svd_elements(size, folder):
    return trying(lambda: rt.linalg.svd(square(size)))


@case("Right sides", far=2**25, at=False)
def right_sides(size, folder):
    return trying(lambda: rt.linalg.lstsq(ones(1, 1), ones(1, size)))
