"""Einsum against NumPy (values and orders) and PyTorch (gradients)."""

import itertools
import math

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
from tensors import ANY_TYPE, array, assert_close, assert_gradients_match, assert_matches


def random_equation(rng, most_operands=5, empty=0.1):
    """With repeated labels, ellipses, lengths of 1 that broadcast, and an output half of the time."""
    lengths = {label: int(rng.integers(1, 5)) for label in "abcdEF"}
    if rng.random() < empty:
        lengths["a"] = 0
    batch = rng.integers(1, 4, 2).tolist()
    terms, shapes = [], []
    for _ in range(rng.integers(1, most_operands + 1)):
        own = {label: 1 if rng.random() < 0.1 else n for label, n in lengths.items()}
        labels = rng.choice(list(lengths), rng.integers(5)).tolist()
        shape = [own[label] for label in labels]
        if rng.random() < 0.25:
            at = rng.integers(len(labels) + 1)
            labels.insert(at, "...")
            shape[at:at] = [1 if rng.random() < 0.2 else n for n in batch[rng.integers(3) :]]
        terms.append(labels)
        shapes.append(tuple(shape))
    text = ",".join(map("".join, terms))
    if rng.random() < 0.5:
        output = [label for label in sorted(set().union(*terms)) if label == "..." or rng.random() < 0.5]
        text += "->" + "".join(rng.permutation(output))
    return text, shapes


def bound(einsum, text, **options):
    return lambda *operands: einsum(text, *operands, **options)


@pytest.mark.parametrize("dtype", [dtype for dtype in ANY_TYPE if dtype != "float16"])
def test_values_agree_with_numpy(dtype):
    rng = np.random.default_rng(ANY_TYPE.index(dtype))
    for _ in range(300 if dtype == "float64" else 30):
        text, shapes = random_equation(rng)
        arrays = [array(rng, shape, dtype, -1, 1) for shape in shapes]
        assert_matches(bound(rt.einsum, text), bound(np.einsum, text), *arrays)


def test_halves_are_rounded_once_and_types_are_promoted_together():
    rng = np.random.default_rng(0)
    arrays = [array(rng, (6, 6), "float16") for _ in range(4)]
    want = np.einsum("ab,bc,cd,de", *arrays, dtype="float64").astype("float16")
    assert_close(rt.einsum("ab,bc,cd,de", *arrays), want, 1e-3)
    small = np.full(2, 100, "int8")
    assert_close(rt.einsum("i,i,i", small, small, np.ones(2), order=[(0, 1), (2, 3)]), np.float64(20000))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_large_contractions_agree_whatever_the_strides(dtype):
    rng = np.random.default_rng(1)
    lengths = {"a": 3, "b": 4, "i": 25, "j": 27, "k": 9}
    texts = ["ij,j", "j,ji", "ij,ij", "aij,aij->a", "aij,aj->ai", "iab,bak", "aib,kba", "iaj,ka", "aij,jka->kai"]
    texts += ["abik,cb", "cd,acdij", "caidj,cdb", "abik,b"]
    lengths |= {"c": 2, "d": 5}
    for text in texts * 6:
        arrays = [array(rng, [lengths[c] for c in term], dtype, -1, 1) for term in text.split("->")[0].split(",")]
        assert_matches(bound(rt.einsum, text), bound(np.einsum, text), *arrays, tolerance=1e-4)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients_agree_with_pytorch(dtype):
    import torch

    rng = np.random.default_rng(2)
    for _ in range(60):
        text, shapes = random_equation(rng, empty=0)
        arrays = [array(rng, shape, dtype, -1, 1) for shape in shapes]
        assert_gradients_match(bound(rt.einsum, text), bound(torch.einsum, text), *arrays)


def test_summed_axes_in_the_middle_of_a_large_operand_have_gradients():
    import torch

    rng = np.random.default_rng(6)
    for text in ["abcd,ecb", "ecb,abcd", "bacd,ecb->dae", "abdc,ecb", "dbac,ecb"]:
        shapes = [[{"d": 40, "e": 5}.get(c, 3) for c in term] for term in text.split("->")[0].split(",")]
        assert_gradients_match(bound(rt.einsum, text), bound(torch.einsum, text), *map(rng.random, shapes))


def test_integer_labels_and_any_letters_mean_the_same():
    rng = np.random.default_rng(3)
    a, b = array(rng, (5, 2, 3)), array(rng, (3, 4))
    want = np.einsum("...ij,jk->k...i", a, b)
    assert_close(rt.einsum(a, [..., 2**62, 0], b, [0, 7], [7, ..., 2**62]), want)
    assert_close(rt.einsum(a, [..., 9, 0], b, [0, 7]), np.einsum(a, [..., 9, 0], b, [0, 7]))
    assert_close(rt.einsum(" ...αβ,\tβ字\u00a0-> 字...α\n", a, b), want)
    assert_close(rt.einsum(np.float64(2), []), np.float64(2))


def all_orders(terms, made):
    if len(terms) == 1:
        yield []
    for pair in itertools.combinations(terms, 2):
        for rest in all_orders([term for term in terms if term not in pair] + [made], made + 1):
            yield [pair, *rest]


def cost_of(order, terms, output, lengths):
    terms, cost = dict(enumerate(map(set, terms))), 0
    for made, (a, b) in enumerate(order, len(terms)):
        both = terms.pop(a) | terms.pop(b)
        cost += math.prod(lengths[label] for label in both)
        terms[made] = both & set(output).union(*terms.values())
    return cost


def test_no_order_of_a_few_operands_is_cheaper_and_each_gives_the_same():
    rng = np.random.default_rng(4)
    for _ in range(25):
        lengths = {label: int(rng.integers(2, 6)) for label in "abcdefg"}
        holders = {label: rng.choice(6, rng.integers(2, 4), replace=False) for label in lengths}
        *terms, output = ("".join(label for label in lengths if i in holders[label]) for i in range(6))
        text, arrays = ",".join(terms) + "->" + output, [array(rng, [lengths[c] for c in term]) for term in terms]
        orders = list(all_orders(range(5), 5))
        order, cost = rt.einsum_order(text, *arrays)
        assert cost == cost_of(order, terms, output, lengths) == min(cost_of(o, terms, output, lengths) for o in orders)
        given = orders[rng.integers(len(orders))]
        assert rt.einsum_order(text, *arrays, order=given) == (given, cost_of(given, terms, output, lengths))
        assert_matches(bound(rt.einsum, text, order=given), bound(np.einsum, text), *arrays, tolerance=1e-9)


def test_a_shuffled_ring_of_hundreds_of_matrices_is_a_trace():
    rng = np.random.default_rng(5)
    matrices = [np.linalg.qr(array(rng, (3, 3)))[0] for _ in range(500)]
    arguments = [each for i in rng.permutation(500) for each in (matrices[i], [i, (i + 1) % 500])]
    assert_close(rt.einsum(*arguments), np.trace(list(itertools.accumulate(matrices, np.matmul))[-1]))
    assert rt.einsum_order(*arguments)[1] == 498 * 27 + 9


def test_the_heuristic_is_no_worse_than_numpys_on_shuffled_lattices():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        sites = [(row, column) for row in range(5) for column in range(5)]
        bonds = [(a, b) for a, b in itertools.combinations(sites, 2) if math.dist(a, b) == 1]
        lengths = rng.integers(4, 9, len(bonds)).tolist()
        terms = [[i for i, bond in enumerate(bonds) if sites[site] in bond] for site in rng.permutation(25)]
        arguments = [each for term in terms for each in (np.ones([lengths[i] for i in term]), term)]
        live, numpys = list(range(25)), []
        for made, places in enumerate(np.einsum_path(*arguments, optimize=("greedy", 2**60))[0][1:], 25):
            numpys.append([live.pop(place) for place in sorted(places, reverse=True)])
            live.append(made)
        assert rt.einsum_order(*arguments)[1] <= cost_of(numpys, terms, [], lengths)


@pytest.mark.parametrize(
    ("text", "shapes", "order", "words"),
    [
        ("ij,jk", [(2, 3), (4, 5)], None, "label 'j' has length 3 in operand 0 and 4 in operand 1"),
        ("ββ", [(1, 3)], None, "label 'β' has the lengths 1 and 3 in operand 0"),
        ("...,...", [(2, 3), (4, 3)], None, 'axis -2 of "..." has length 2 in operand 0 and 4 in operand 1'),
        ("i,ijk", [(2,), (2, 3)], None, "operand 1 is [2, 3], and has 3 labels"),
        ("i...j", [(2,)], None, "operand 0 is [2], and has 2 labels"),
        ("i,j", [(2,)], None, "for 2 operands, not 1"),
        ("", [], None, "operands, not 0"),
        ("," * 4096, [()] * 4097, None, "from 1 to 4096 operands, not 4097"),
        ("i->j", [(2,)], None, "label 'j' is in the output but in no operand"),
        ("i->ii", [(2,)], None, "label 'i' is in the output twice"),
        ("...i->i", [(2, 3)], None, 'no "..." for the 1 axes'),
        ("i,......", [(2,), (2,)], None, 'term 1 has "..." twice'),
        ("i->i->i", [(2,)], None, 'the output has a "->"'),
        ("i->i,", [(2,)], None, 'the output has a ","'),
        ("i..", [(2,)], None, "'.' at byte 1"),
        ("i\ud800", [(2,)], None, "byte 1 of the subscripts is not UTF-8"),
        ("i,i,i", [(2,)] * 3, [(0, 1)], "has 4 numbers, not 2"),
        ("i,i,i", [(2,)] * 3, [(0, 3), (1, 2)], "pair 0 of the order has term 3, which does not exist"),
        ("i,i,i", [(2,)] * 3, [(0, 1), (1, 3)], "pair 1 of the order has term 1, which it takes twice"),
        ("i,i", [(2,)] * 2, [(1, 1)], "term 1, which it takes twice"),
        (",".join(chr(0x4E00 + i) for i in range(70)), [(2,)] * 70, None, "overflows"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_fault_is_named(text, shapes, order, words):
    with pytest.raises(ramet.Error) as caught:
        rt.einsum(text, *map(np.ones, shapes), order=order)
    assert words in str(caught.value)
