/* Shapes that cross a kernel's tiles and the library's cuts. Each family runs as the device is, and again with its
 * reach lowered to a few pages, so that everything has to be cut. */
#include "devices/tensors/rig.h"

enum { SHORT_REACH = 4096 };

static size_t own_reach;

static int enter_with_short_reach(void **state) {
    own_reach = gpu->device->most_reach_bytes;
    gpu->device->most_reach_bytes = SHORT_REACH;
    return enter_both(state);
}
static int leave_with_own_reach(void **state) {
    gpu->device->most_reach_bytes = own_reach;
    return leave_both(state);
}

/* The first runs in every layout; the others in one each, in turn. */
static const ramet_dtype types[] = {RAMET_F32, RAMET_F16, RAMET_I8, RAMET_U64, RAMET_C64, RAMET_F64};
/* NOLINTBEGIN(bugprone-macro-parentheses): `dtype` is a name that it declares. */
#define FOR_TYPES(dtype, set)                                                                                          \
    for (const ramet_dtype *dtype = types; dtype < types + RMT_COUNT(types); dtype++)                                  \
        if (holds(*dtype) && rmt_dtype_in(*dtype, set))
/* NOLINTEND(bugprone-macro-parentheses) */

static void check_layouts(trial t) {
    static layout turn;
    if (t.inputs[0]->dtype == types[0]) check_in_every_layout(t);
    else t.layout = turn++ % EMPTY, check(&t);
}

#define RANDOM(dtype, ...) random_tensor((dtype), RAMET_LIST(__VA_ARGS__), -1, 1)

/* ---- Maps ---- */

static void rearrange(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    (void)t;
    y[0] = ramet_concat(exec, RMT_TENSORS(x[0], ramet_flip(exec, x[0], RAMET_LIST(0))), 1);
    y[1] = ramet_tril(exec, ramet_pad(exec, x[0], -1, 3, 2), 1);
    y[2] = ramet_copy(exec, x[0]); /* The source overlaps the destination. */
    ramet_copy_into(exec, ramet_slice(exec, y[2], -1, 1, INT64_MAX, 1), ramet_slice(exec, y[2], -1, 0, -1, 1));
}

static void draw(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    (void)t, (void)x;
    ramet_random_key key = {3, 4};
    y[0] = ramet_random_uniform(exec, key, RAMET_F32, RAMET_LIST(1237));
    y[1] = ramet_random_uniform(exec, key, RAMET_BF16, RAMET_LIST(5, 7));
    y[2] = ramet_random_integers(exec, key, -5, 1000, RAMET_LIST(1237));
    y[3] = ramet_arange(exec, RAMET_I32, 1237);
}

TEST(maps_agree) {
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        bound add = bound_of_map(RMT_OP_ADD, *dtype);
        check_layouts(
            (trial){"add", apply_row, {RANDOM(*dtype, 3, 37, 45), RANDOM(*dtype, 37, 1)}, add, .op = RMT_OP_ADD});
        check_layouts((trial){"rearrange", rearrange, {RANDOM(*dtype, 41, 35)}, .bound = EXACT});
        check_layouts((trial){"add",
                              apply_row, /* More axes than a launch has, none of which merge. */
                              {RANDOM(*dtype, 2, 1, 2, 1, 3, 1, 2, 1, 2, 1), RANDOM(*dtype, 2, 1, 2, 1, 2, 1, 2, 1, 2)},
                              add,
                              .op = RMT_OP_ADD});
    }
    check(&(trial){"random", draw, .bound = EXACT});
}

/* ---- Reductions and recurrences ---- */

static void check_reductions(ramet_dtype dtype, const int64_t *shape, const int64_t *kept, size_t rank) {
    ramet_tensor *x = random_tensor(dtype, shape, rank, -1, 1);
    int64_t terms = (int64_t)x->size;
    for (size_t i = 0; i < rank; i++) terms /= kept[i];
    check_layouts((trial){"sum", apply_row, {x}, bound_of_sum(terms), .op = RMT_OP_SUM, kept, rank});
    if (rmt_dtype_in(dtype, RAMET_REALS)) check_layouts((trial){"max", apply_row, {x}, .op = RMT_OP_MAX, kept, rank});
    if (dtype == RAMET_F32) { /* Sums of small whole numbers are exact, so no bound hides a term that is lost. */
        x = ramet_round(cpu, random_tensor(dtype, shape, rank, 1, 9));
        check(&(trial){"whole sum", apply_row, {x}, .op = RMT_OP_SUM, kept, rank});
        x = random_tensor(dtype, shape, rank, 0.99, 1.01);
        check(&(trial){"prod", apply_row, {x}, bound_of_product(terms), .op = RMT_OP_PROD, kept, rank});
    }
}

TEST(reductions_agree) {
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        check_reductions(*dtype, (const int64_t[]){9001}, RAMET_LIST(1));
        check_reductions(*dtype, (const int64_t[]){7, 301}, RAMET_LIST(7, 1));
        check_reductions(*dtype, (const int64_t[]){35, 70}, RAMET_LIST(1, 70));
        check_reductions(*dtype, (const int64_t[]){5, 3, 1, 11, 2, 7}, RAMET_LIST(1, 3, 1, 1, 2, 1));
    }
}

static void accumulate(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = ramet_cumulative_sum(exec, x[0], t->params[0]);
}

TEST(recurrences_agree) {
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        ramet_tensor *factors = rmt_dtype_in(*dtype, RAMET_FLOATS)
                                    ? random_tensor(*dtype, RAMET_LIST(3, 1100), 0.9, 1)
                                    : random_tensor(*dtype, RAMET_LIST(3, 1100), -0.7, 0.7);
        check_layouts((trial){"recurrence",
                              apply_row,
                              {factors, RANDOM(*dtype, 3, 1100)},
                              bound_of_sum(2 * 1100),
                              .op = RMT_OP_RECURRENCE});
        check_layouts((trial){
            "cumulative_sum", accumulate, {RANDOM(*dtype, 37, 40)}, bound_of_sum(37), .params = (const int64_t[]){0}});
    }
}

/* ---- Orderings ---- */

static void order(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = ramet_argmax(exec, x[0], t->params[0], false), y[1] = ramet_argmin(exec, x[0], t->params[0], true);
    y[2] = ramet_max(exec, x[0], t->params, 1, false), y[3] = ramet_min(exec, x[0], t->params, 1, false);
    if (x[0]->shape[t->params[0]] > SHORT_REACH / 16 && gpu->device->most_reach_bytes == SHORT_REACH) return;
    y[4] = ramet_argsort(exec, x[0], t->params[0], false), y[5] = ramet_argsort(exec, x[0], t->params[0], true);
}

/* Lanes are full of ties, and some have NaNs. */
TEST(orderings_agree) {
    FOR_TYPES(dtype, RAMET_REALS) {
        ramet_tensor *values = awkward_values(*dtype), *numbers = ramet_slice(cpu, values, 0, 0, -1, 1);
        ramet_tensor *x = ramet_take(cpu, values, random_indices(RAMET_LIST(19, 23), values->shape[0]), 0);
        for (int64_t axis = 0; axis < 2; axis++) check_layouts((trial){"order", order, {x}, .params = &axis});
        x = ramet_take(cpu, numbers, random_indices(RAMET_LIST(2, 1300), numbers->shape[0]), 0);
        check(&(trial){"order", order, {x}, .params = (const int64_t[]){1}});
        check(&(trial){"order", order, {RANDOM(*dtype, 2500)}, .layout = REVERSED, .params = (const int64_t[]){0}});
    }
    if (gpu->device->most_reach_bytes == SHORT_REACH)
        CHECK_REFUSED(ramet_argsort(gpu, ramet_zeros(gpu, RAMET_F32, RAMET_LIST(300)), 0, false), RAMET_ERR_LIMIT,
                      "sorts at most 256");
}

/* ---- Products ---- */

static void check_product(ramet_tensor *a, ramet_tensor *b) {
    check_layouts((trial){"matmul", apply_row, {a, b}, bound_of_sum(a->shape[a->rank - 1] + 2), .op = RMT_OP_MATMUL});
}

TEST(products_agree) {
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        check_product(RANDOM(*dtype, 67, 35), RANDOM(*dtype, 35, 33));
        check_product(RANDOM(*dtype, 1, 700), RANDOM(*dtype, 700, 3));
        check_product(RANDOM(*dtype, 70, 19), RANDOM(*dtype, 19, 1));
        check_product(RANDOM(*dtype, 9, 1), RANDOM(*dtype, 1, 9));
        check_product(RANDOM(*dtype, 2, 1, 2, 5, 4), RANDOM(*dtype, 3, 1, 4, 6));
        check_product(RANDOM(*dtype, 3, 0), RANDOM(*dtype, 0, 2));
    }
}

static void sum_products(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = ramet_einsum(exec, t->text, x, count_of(x));
    if (!y[0] || !rmt_dtype_in(y[0]->dtype, RAMET_FLOATS)) return;
    x[0] = ramet_track(exec, x[0]);
    ramet_tensor *loss = ramet_sum(exec, ramet_einsum(exec, t->text, x, count_of(x)), RAMET_ALL_AXES, false);
    y[1] = ramet_grad(exec, loss, x[0]);
}

TEST(einsums_and_their_gradients_agree) {
    bound most = bound_of_sum(7 * 6 * 5 * 4); /* No result here has more terms. */
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        check_layouts((trial){"attention",
                              sum_products,
                              {RANDOM(*dtype, 2, 9, 3, 8), RANDOM(*dtype, 2, 11, 3, 8)},
                              most,
                              .text = "bqhd,bkhd->bhqk"});
        check_layouts((trial){"ring",
                              sum_products,
                              {RANDOM(*dtype, 4, 5), RANDOM(*dtype, 5, 6), RANDOM(*dtype, 6, 7), RANDOM(*dtype, 7, 4)},
                              most,
                              .text = "ab,bc,cd,da->"});
        check_layouts(
            (trial){"diagonal", sum_products, {RANDOM(*dtype, 5, 5, 3), RANDOM(*dtype, 4)}, most, .text = "iij,k->ki"});
        check_layouts((trial){
            "stack", sum_products, {RANDOM(*dtype, 3, 5, 40), RANDOM(*dtype, 5, 2)}, most, .text = "aib,ij->ajb"});
    }
    check(&(trial){"paths", sum_products, {RANDOM(RAMET_BOOL, 9, 3), RANDOM(RAMET_BOOL, 3, 9)}, .text = "ij,jk"});
}

/* ---- Indexing ---- */

static void index_in_each_way(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    int64_t axis = t->params[0];
    y[0] = ramet_take_along_axis(exec, x[0], x[1], axis);
    y[1] = ramet_scatter(exec, x[0], x[1], x[2], axis);
    y[2] = ramet_dynamic_slice(exec, x[0], ramet_scalar(exec, RAMET_I32, -3), 2, axis);
    y[3] = ramet_dynamic_update(exec, x[0], ramet_scalar(exec, RAMET_U64, 1), y[2], axis);
}

static void check_indexing(ramet_tensor *x, int64_t axis, ramet_tensor *indices, ramet_tensor *updates) {
    check_layouts((trial){"indexing", index_in_each_way, {x, indices, updates}, .params = &axis});
    int64_t most_repeats = indices->shape[axis];
    check_layouts((trial){"scatter_add",
                          apply_row,
                          {x, indices, updates},
                          bound_of_sum(most_repeats + 1),
                          .op = RMT_OP_SCATTER_ADD,
                          &axis,
                          1});
}

/* Most places are named more than once. */
TEST(gathers_and_scatters_agree) {
    FOR_TYPES(dtype, RAMET_NUMBERS) {
        check_indexing(RANDOM(*dtype, 40, 33), 0, random_indices(RAMET_LIST(50, 1), 40), RANDOM(*dtype, 50, 33));
        check_indexing(RANDOM(*dtype, 3, 9, 5), 1, random_indices(RAMET_LIST(3, 20, 5), 9), RANDOM(*dtype, 5));
        check_indexing(RANDOM(*dtype, 1100), 0, random_indices(RAMET_LIST(1500), 1100), RANDOM(*dtype, 1500));
    }
}

/* ---- Past the device's own reach, or on one that has the room, past 2^31 elements ---- */

TEST(a_large_tensor_is_computed_whole) {
    size_t bytes = rmt_min(gpu->device->most_reach_bytes, (size_t)16 << 30) + (1 << 20);
    if (bytes > gpu->device->most_buffer_bytes || (bytes > 512 << 20 && 2 * bytes > gpu->device->free_bytes)) skip();
    int64_t count = (int64_t)(bytes / sizeof count), total = 0, ends[3];
    ramet_tensor *x = ramet_arange(gpu, RAMET_I64, count);
    ramet_read(gpu, ramet_sum(gpu, x, RAMET_ALL_AXES, false), &total, sizeof total);
    ramet_read(gpu,
               ramet_take(gpu, x, ramet_from_data(gpu, RAMET_I64, RAMET_LIST(3), (int64_t[]){1, count / 2, -1}), 0),
               ends, sizeof ends);
    CHECK_OK(ramet_exec_collect(gpu, &err));
    assert_int_equal(total, count / 2 * (count - 1));
    assert_memory_equal(ends, ((int64_t[]){1, count / 2, count - 1}), sizeof ends);
}

#define WHOLE_AND_IN_PIECES(name)                                                                                      \
    DEVICE_TEST(name), { #name "_in_pieces", name, enter_with_short_reach, leave_with_own_reach, NULL }

const struct CMUnitTest shape_tests[] = {
    WHOLE_AND_IN_PIECES(maps_agree),
    WHOLE_AND_IN_PIECES(reductions_agree),
    WHOLE_AND_IN_PIECES(recurrences_agree),
    WHOLE_AND_IN_PIECES(orderings_agree),
    WHOLE_AND_IN_PIECES(products_agree),
    WHOLE_AND_IN_PIECES(gathers_and_scatters_agree),
    DEVICE_TEST(einsums_and_their_gradients_agree),
    DEVICE_TEST(a_large_tensor_is_computed_whole),
    {0},
};
