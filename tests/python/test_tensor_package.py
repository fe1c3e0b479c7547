"""What ramet.tensor adds to the ops: derivatives of functions, execs and threads, errors, and shared memory."""

import copy
import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
import tensors
import torch
from tensors import array, assert_close


@pytest.fixture
def runtime():
    runtime = rt.Runtime(threads=1)
    with runtime.exec():
        yield runtime


def network(m, x, w):
    return m.tanh(x @ w) * m.exp(x[:, 1:3]), m.sum(w * w)


def loss(m, x, w):
    y, penalty = network(m, x, w)
    return m.sum(m.abs(y) ** 3) + m.real(penalty)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_grad_vjp_and_jvp_compose_as_in_torch(dtype):
    rng = np.random.default_rng(1)
    arrays = [array(rng, shape, dtype, -0.5, 0.5) for shape in [(3, 4), (4, 2)] * 2]

    def derivatives(m, func, x, w, dx, dw):
        gradient = func.grad(lambda x, w: loss(m, x, w), argnums=(0, 1))
        third = func.grad(lambda w: m.sum(m.abs(func.jvp(lambda v: gradient(x, v)[1], (w,), (dw,))[1])))
        return [
            *gradient(x, w),
            *func.jvp(lambda x, w: network(m, x, w), (x, w), (dx, dw))[1],
            *func.jvp(gradient, (x, w), (dx, dw))[1],
            *func.vjp(gradient, x, w)[1]((dx, dw)),
            third(w),
        ]

    want = derivatives(torch, torch.func, *(torch.tensor(a.copy()) for a in arrays))
    assert_close(derivatives(rt, rt, *map(rt.asarray, arrays)), [x.resolve_conj().numpy() for x in want], 1e-9)


def test_an_inner_derivative_keeps_the_variables_that_it_closes_over():
    one, three = rt.asarray(1.0), rt.asarray(3.0)
    assert rt.grad(lambda x: x * rt.grad(lambda y: x + y)(one))(three).item() == 1
    assert rt.grad(lambda x: rt.grad(lambda y: x * x * y)(x))(three).item() == 6
    w = rt.track(three)
    rt.grad(lambda x: (w * x) ** 2)(one).backward()
    assert w.gradient.item() == 12


def test_a_loop_of_updates_keeps_no_tape(runtime):
    w, held = rt.ones(100), []
    for _ in range(5):
        w = w - 0.1 * rt.grad(lambda v: rt.sum(v * v))(w)
        held.append(runtime.memory)
    assert not w.is_tracked
    assert len(set(held)) == 1


def test_gradients_add_up_on_leaves_until_cleared():
    w = rt.track(rt.asarray([1.0, 2.0]))
    for _ in range(2):
        rt.sum(w * w).backward()
    assert w.gradient.tolist() == [4, 8]
    with rt.no_grad():
        w -= 0.25 * w.gradient
    w.clear_gradient()
    assert (w.tolist(), w.gradient.tolist(), w.is_tracked) == ([0, 0], [0, 0], True)


def test_no_grad_nests_and_is_the_threads_own():
    w = rt.track(rt.ones(()))
    with rt.no_grad(), ThreadPoolExecutor(1) as other:
        with rt.no_grad():
            assert not (w * w).is_tracked
        assert not (w * w).is_tracked
        assert other.submit(lambda: (w * w).is_tracked).result()
        slope = rt.grad(lambda x: 3 * x * w)(w)
        assert (slope.item(), slope.is_tracked) == (3, False)
    with pytest.raises(ZeroDivisionError):
        rt.no_grad()(lambda: 1 / 0)()
    assert (w * w).is_tracked


def test_backward_refuses_a_value_that_was_overwritten():
    w, x = rt.track(rt.ones(3)), rt.ones(3)
    total = rt.sum(w * x)
    x[1] = 5
    with pytest.raises(ramet.Error) as caught:
        total.backward()
    assert caught.value.status == "stale"


def test_no_op_opens_an_exec(runtime):
    x = rt.track(rt.ones((3, 4)))
    loss(rt, x, x.T[:, :2]).backward()
    rt.jvp(rt.grad(rt.sum), [x], [x])
    np.from_dlpack(x)
    assert runtime.entries == 1


def test_a_thread_has_one_exec_for_its_life():
    shared, execs = rt._exec.current_exec().runtime, []
    before = shared.entries

    def work():
        assert sum(rt.arange(4)).item() == 6
        execs.append(weakref.ref(rt._exec.current_exec()))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert (shared.entries, execs[0]()) == (before + 1, None)


def test_tensors_belong_to_their_runtime_and_outlive_it():
    outside = rt.ones(2)
    with rt.Runtime() as runtime, runtime.exec():
        inside = rt.ones(2) + 1
        with pytest.raises(ramet.Error, match="another runtime") as caught:
            outside + inside
    assert caught.value.status == "foreign"
    assert (outside + inside.numpy()).tolist() == [3, 3]
    with pytest.raises(ramet.Error, match="closed"), runtime.exec():
        pass


def test_tensors_are_shared_among_threads_and_collected_on_any(runtime):
    empty = runtime.memory
    made = [rt.track(rt.full(50, float(i))) * 2 for i in range(40)]

    def consume(_):
        with runtime.exec():
            return rt.sum(made.pop()).item()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(consume, range(40))) == [100 * i for i in range(40)]
    assert runtime.memory == empty


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("x + rt.ones(4)", "shape", "add: .*2, 3.*4"),
        ("x @ x", "shape", "matmul: .*2, 3"),
        ("rt.sum(x, 2)", "shape", "sum: .*axis 2"),
        ("rt.sum(x, (1, -1))", "shape", "sum: .*repeat"),
        ("rt.reshape(x, (4, -1))", "shape", "reshape: "),
        ("rt.squeeze(x, 0)", "shape", "squeeze: "),
        ("rt.permute_dims(x, (0, 0))", "shape", "permute_dims: "),
        ("rt.tensordot(x, x, ([0], [0, 1]))", "shape", "do not pair"),
        ("rt.zeros((2**40, 2**40))", "limit", "overflows"),
        ("rt.zeros(2**64 + 1)", "range", "18446744073709551617"),
        ("rt.zeros(-1)", "shape", "negative"),
        ("rt.arange(0, 1, 0)", "argument", "arange"),
        ("x + 10**400", "range", "too large"),
        ("x[2]", "range", "no 2"),
        ("x[0, 0, 0]", "shape", "2, 3"),
        ("x[::0]", "shape", "step"),
        ("bool(x)", "shape", "2, 3"),
        ("x < 1j", "dtype", "less: .*c128"),
        ("x & x", "dtype", "bitwise_and"),
        ("x += 1j", "dtype", "destination"),
        ("rt.asarray([[1], [1, 2]])", "argument", "asarray"),
        ("rt.asarray('text')", "dtype", "asarray"),
        ("rt.track(rt.arange(3))", "dtype", "track: i64"),
        ("rt.track(x)[0] = 1", "unsupported", "no_grad"),
        ("rt.sum(x).backward()", "argument", "no tracked tensor"),
        ("rt.grad(rt.exp)(x)", "shape", "grad: .*2, 3"),
        ("rt.jvp(rt.exp, [x], [x, x])", "argument", "2 directions for 1"),
        ("rt.vjp(rt.exp, x)[1](x.T)", "shape", "vjp: .*3, 2"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing_behind(runtime, statement, status, words):
    x = rt.ones((2, 3))
    held = runtime.memory
    with pytest.raises(ramet.Error, match=words) as caught:
        exec(statement, {"rt": rt, "x": x})
    assert caught.value.status == status
    del caught
    gc.collect(1)
    assert (runtime.memory, rt.sum(x).item()) == (held, 6)


@pytest.mark.parametrize(
    "statement",
    [
        "rt.sum([1])",
        "x[1.5]",
        "x[[0]]",
        "x + 'a'",
        "rt.ones(2, dtype=float)",
        "rt.Tensor(1)",
        "rt.asarray([[x[0], 1]])",
    ],
)
def test_an_argument_of_the_wrong_class_is_a_type_error(statement):
    with pytest.raises(TypeError):
        exec(statement, {"rt": rt, "x": rt.ones(2)})


def test_operators_agree_with_numpys():
    def mixed(x, a):
        x += a
        x[1:] *= x[:-1]
        x @= x
        x **= 2
        return [x, a - x, 2 / x, 2**-x, -abs(+x), a @ x, a < x, x <= 1, (x > 1) & ~(a == x) | (x != 0) ^ True]

    rng = np.random.default_rng(2)
    x, a = array(rng, (3, 3)), array(rng, (3, 3))
    assert_close(mixed(rt.asarray(x), a), mixed(x, a))


def test_copies_and_pickles_have_memory_of_their_own():
    for dtype in rt.DType:
        x = rt.ones((2, 2), dtype=dtype)
        copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x), rt.asarray(x, copy=True), rt.astype(x, dtype)]
        x[...] = False
        assert [(y.dtype, y.tolist()) for y in copies] == [(dtype, [[1, 1], [1, 1]])] * 4


@pytest.mark.parametrize("dtype", tensors.ANY_TYPE)
def test_dlpack_shares_memory_with_numpy_both_ways(dtype):
    rng = np.random.default_rng(3)
    for _ in range(8):
        a = array(rng, tensors.shape(rng), dtype)
        x = rt.from_dlpack(a)
        back = np.from_dlpack(x)
        assert_close(back, a)
        assert np.shares_memory(a, back) or not a.size
        assert not np.shares_memory(a, np.from_dlpack(x, copy=True))
        x[...] = True
        assert (a == 1).all()


@pytest.mark.parametrize("dtype", rt.DType)
def test_dlpack_shares_memory_with_torch_both_ways(dtype):
    theirs = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype.name)).T[1:]
    ours = rt.from_dlpack(theirs)
    assert (ours.dtype, ours.tolist()) == (dtype, theirs.tolist())
    for back in torch.from_dlpack(ours), torch.from_dlpack(ours.__dlpack__()):
        assert (back.data_ptr(), back.stride(), back.dtype) == (theirs.data_ptr(), theirs.stride(), theirs.dtype)


def test_shared_memory_lasts_as_long_as_its_last_user(runtime):
    a = np.arange(6.0)
    owner, view = weakref.ref(a), rt.from_dlpack(a)[::2]
    del a
    assert view.tolist() == [0, 2, 4]
    del view
    assert owner() is None

    empty = runtime.memory
    lent, unused = np.from_dlpack(rt.arange(6)), rt.arange(6).__dlpack__()
    with pytest.raises((RuntimeError, BufferError), match="dtype"):
        np.from_dlpack(rt.ones(2, dtype=rt.bfloat16))
    assert (lent.tolist(), runtime.memory > empty) == ([0, 1, 2, 3, 4, 5], True)
    del lent, unused
    assert runtime.memory == empty


def test_a_write_sees_overlap_through_another_library():
    x = rt.arange(1000.0)
    x[...] = rt.from_dlpack(np.from_dlpack(x)[::-1])
    assert_close(x, np.arange(1000.0)[::-1])


def test_the_interpreter_exits_quietly_with_tensors_alive(build):
    program = """
import threading, numpy as np, ramet.tensor as rt
kept = [rt.from_dlpack(np.ones(3)), np.from_dlpack(rt.ones(3)), rt.track(rt.ones(3)) * 2]
kept.append(kept)
def spin():
    while True: rt.ones(3) + 1
threading.Thread(target=spin, daemon=True).start()
"""
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
