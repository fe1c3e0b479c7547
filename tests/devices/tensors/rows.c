/* Every row of the op table, in every type: it agrees with the CPU, or is refused by name. */
#include "devices/tensors/rig.h"
#include "tensor/families/elementwise.h"

#define AS_ENTRY(id) id,
static bool is_among(rmt_op op, const rmt_op *list) {
    while (*list && *list != op) list++;
    return *list;
}
static bool is_dense(rmt_op op) {
    return is_among(op, (const rmt_op[]){RMT_LINALG_OPS(AS_ENTRY) RMT_FFT_OPS(AS_ENTRY) NULL});
}
static bool is_map(rmt_op op) { return op->kernel == rmt_run_elementwise; }

/* ---- Samples ---- */

static void make_start(ramet_exec *exec, ramet_tensor **inputs) { inputs[0] = ramet_scalar(exec, inputs[0]->dtype, 2); }

/* A row has a sample of its own only if it has a derivative. Those without inputs have a test below. */
static rmt_op_sample sample_of(rmt_op op) {
    static const int64_t no[] = {false, false}, yes[] = {true}, stretch[] = {3, 7};
    if (op == RMT_OP_LU || op == RMT_OP_QR) /* No device pivots columns. */
        return (rmt_op_sample){op->sample.shapes, no, .param_count = op->sample.param_count};
    if (op->sample.shapes) return op->sample;
    if (is_map(op)) return (rmt_op_sample){.shapes = op->least_inputs == 1 ? "2x3" : "2x3 3"};
    if (op == RMT_OP_DETACH || op == RMT_OP_LU_FACTOR) return (rmt_op_sample){.shapes = "2x3x3"};
    if (op == RMT_OP_ARGMAX) return (rmt_op_sample){"2x3x5", yes, .param_count = 1};
    if (op == RMT_OP_ARGMIN || op == RMT_OP_ARGSORT) return (rmt_op_sample){"2x3x5", no, .param_count = 1};
    CHECK(op == RMT_OP_READ_STRETCH || op == RMT_OP_WRITTEN_STRETCH, "%s has no sample", op->name);
    return (rmt_op_sample){".", stretch, 2, .prepare = make_start};
}

static void apply_and_observe(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    apply_row(exec, t, x, y);
    if (t->op->sample.observe && exec->status == RAMET_OK) t->op->sample.observe(exec, y);
}

static bound bound_of(rmt_op op, ramet_dtype dtype) {
    enum { MOST_TERMS = 4, MOST_STEPS = 4 }; /* In any sample. */
    if (is_map(op)) return bound_of_map(op, dtype);
    if (is_dense(op)) return bound_of_formula(MOST_STEPS);
    if (op == RMT_OP_PROD) return bound_of_product(MOST_TERMS);
    if (op == RMT_OP_RECURRENCE) return bound_of_sum(4 * MOST_TERMS); /* Its terms are products. */
    return op == RMT_OP_SUM || op == RMT_OP_MATMUL || op == RMT_OP_SCATTER_ADD ? bound_of_sum(MOST_TERMS) : EXACT;
}

/* The inputs have not been prepared. */
static trial trial_of(rmt_op op, ramet_dtype dtype) {
    static const int64_t to_f32[] = {RAMET_F32};
    rmt_op_sample sample = sample_of(op);
    trial t = {op->name,
               apply_and_observe,
               .bound = bound_of(op, dtype),
               .op = op,
               .params = op == RMT_OP_CAST ? to_f32 : sample.params,
               .param_count = sample.param_count};
    bool has_range = sample.low != sample.high;
    size_t count = 0;
    for (char *text = (char *)sample.shapes; *text; text += *text == ' ') {
        int64_t shape[8];
        size_t rank = 0;
        for (text += *text == '.'; *text && *text != ' '; text += *text == 'x') shape[rank++] = strtol(text, &text, 10);
        t.inputs[count++] = random_tensor(dtype, shape, rank, has_range ? sample.low : -1, has_range ? sample.high : 1);
    }
    return t;
}

static trial prepared_trial_of(rmt_op op, ramet_dtype dtype) {
    trial t = trial_of(op, dtype);
    rmt_op_sample sample = sample_of(op);
    if (sample.prepare && t.inputs[0]) sample.prepare(cpu, t.inputs);
    return t;
}

/* The type that stops the device from running the trial, or RAMET_DTYPE_COUNT. */
static ramet_dtype missing_type(const trial *t, ramet_dtype dtype) {
    if (!rmt_row_takes(gpu->device, t->op, dtype)) return dtype;
    ramet_tensor *y[RAMET_MAX_RESULTS] = {0};
    apply_row(cpu, t, (ramet_tensor **)t->inputs, y);
    for (size_t i = 0; i < RAMET_MAX_RESULTS; i++)
        if (y[i] && !holds(y[i]->dtype)) return y[i]->dtype;
    return RAMET_DTYPE_COUNT;
}

static bool is_claimed(rmt_op op, ramet_dtype dtype) {
    if (!holds(dtype) || !rmt_dtype_in(dtype, op->dtypes)) return false;
    trial t = prepared_trial_of(op, dtype);
    return missing_type(&t, dtype) == RAMET_DTYPE_COUNT;
}

static bool runs_on_inputs(rmt_op op) { return op->shape && op->most_inputs && op != RMT_OP_CHAIN; }

/* Calls `visit` for each such row, with each type that it takes on the CPU and that the device can hold. */
static void for_each_use(void (*visit)(rmt_op op, ramet_dtype dtype)) {
    for (size_t i = 0; i < RMT_OP_COUNT; i++)
        for (ramet_dtype dtype = 0; runs_on_inputs(rmt_ops[i]) && dtype < RAMET_DTYPE_COUNT; dtype++) {
            reseed(dtype);
            if (holds(dtype) && rmt_dtype_in(dtype, rmt_ops[i]->dtypes)) visit(rmt_ops[i], dtype);
            ramet_scope_end(cpu, 0, NULL);
        }
}

/* ---- Values ---- */

static void check_layouts(rmt_op op, ramet_dtype dtype) {
    trial t = prepared_trial_of(op, dtype);
    ramet_dtype missing = missing_type(&t, dtype);
    if (missing != RAMET_DTYPE_COUNT) {
        check_refusal(&t, op->name, missing);
        return;
    }
    /* A row of linear algebra or an FFT trusts its public function, so only a batch may be repeated or empty. */
    bool has_free_axis = !is_dense(op) || (t.inputs[0]->rank > 2 && !t.inputs[1]);
    for (t.layout = 0; t.layout < (has_free_axis ? LAYOUT_COUNT : BROADCAST); t.layout++) check(&t);
}

TEST(every_row_agrees_in_every_layout_or_is_refused) { for_each_use(check_layouts); }

/* Otherwise a device could pass by claiming nothing. */
TEST(a_device_claims_what_the_manual_says) {
    bool is_whole = gpu->device->kind == RAMET_DEVICE_CUDA;
    for (ramet_dtype dtype = 0; dtype < RAMET_DTYPE_COUNT; dtype++) {
        CHECK(holds(dtype) == (is_whole || !rmt_dtype_in(dtype, RAMET_COMPLEXES | RAMET_TYPE(RAMET_F64))), "%s",
              rmt_dtype_name(dtype));
        for (size_t i = 0; holds(dtype) && i < RMT_OP_COUNT; i++) {
            rmt_op op = rmt_ops[i];
            bool takes_starts = op == RMT_OP_READ_STRETCH || op == RMT_OP_WRITTEN_STRETCH;
            if (!runs_on_inputs(op) || is_dense(op) || (takes_starts && rmt_dtype_size(dtype) < 8)) continue;
            if (op == RMT_OP_MAKE_COMPLEX && !is_whole) continue;
            CHECK(rmt_row_takes(gpu->device, op, dtype) == rmt_dtype_in(dtype, op->dtypes), "%s of %s", op->name,
                  rmt_dtype_name(dtype));
        }
    }
}

TEST(rows_without_a_kernel_and_types_that_are_not_held_are_refused) {
    const char *name = rmt_device_kind_name(gpu->device->kind);
    for (size_t i = 0; i < RMT_OP_COUNT; i++)
        if (!rmt_ops[i]->shape)
            CHECK_REFUSED(ramet_apply(gpu, rmt_ops[i], NULL, 0, NULL, 0, NULL), RAMET_ERR_UNSUPPORTED, name);
    assert_false(rmt_row_takes(gpu->device, RMT_OP_CHAIN, RAMET_F32));
    for (ramet_dtype dtype = 0; dtype < RAMET_DTYPE_COUNT; dtype++) {
        if (holds(dtype)) continue;
        ramet_tensor *x = ramet_scalar(cpu, dtype, 1);
        check_refusal(&(trial){"transfer", apply_row, {x}, .op = RMT_OP_DETACH}, "transfer", dtype);
        check_refusal(&(trial){"full", apply_row, .op = RMT_OP_FULL, RAMET_LIST(dtype, 0, 3)}, "full", dtype);
        check_refusal(
            &(trial){"cast", apply_row, {ramet_scalar(cpu, RAMET_F32, 1)}, .op = RMT_OP_CAST, RAMET_LIST(dtype)},
            "cast", dtype);
        CHECK_REFUSED(ramet_from_data(gpu, dtype, NULL, 0, x->data), RAMET_ERR_UNSUPPORTED, rmt_dtype_name(dtype));
        assert_false(ramet_op_supported(gpu->runtime, "add", dtype));
    }
}

static void check_awkward_values(rmt_op op, ramet_dtype dtype) {
    if (!is_map(op) || op == RMT_OP_WHERE || !is_claimed(op, dtype)) return;
    ramet_tensor *parts[] = {awkward_values(dtype),
                             random_tensor(dtype, RAMET_LIST(op->least_inputs == 1 ? 300 : 12), -4, 4)};
    ramet_tensor *x = ramet_concat(cpu, parts, 2, 0);
    check(&(trial){op->name,
                   apply_row,
                   {x, op->least_inputs == 1 ? NULL : ramet_expand_dims(cpu, x, 1)},
                   bound_of_map(op, dtype),
                   .op = op});
}

TEST(every_map_agrees_at_awkward_values) { for_each_use(check_awkward_values); }

TEST(every_cast_is_exact) {
    for (ramet_dtype from = 0; from < RAMET_DTYPE_COUNT; from++)
        for (ramet_dtype to = 0; holds(from) && to < RAMET_DTYPE_COUNT; to++) {
            ramet_tensor *parts[] = {awkward_values(from), random_tensor(from, RAMET_LIST(50), -300, 300)};
            if (holds(to))
                check(&(trial){rmt_dtype_name(to),
                               apply_row,
                               {ramet_concat(cpu, parts, 2, 0)},
                               .op = RMT_OP_CAST,
                               RAMET_LIST(to)});
        }
}

TEST(rows_that_make_tensors_are_exact) {
    size_t count = 0;
    for (size_t i = 0; i < RMT_OP_COUNT; i++) count += rmt_ops[i]->shape && !rmt_ops[i]->most_inputs;
    assert_int_equal(count, 3);
    for (int64_t length = 0; length < 2000; length = 9 * length + 1) {
        check(&(trial){"arange", apply_row, .op = RMT_OP_ARANGE, RAMET_LIST(length)});
        check(&(trial){"random_bits", apply_row, .op = RMT_OP_RANDOM_BITS, RAMET_LIST(-12345, 7, length)});
        for (ramet_dtype dtype = 0; dtype < RAMET_DTYPE_COUNT; dtype++)
            if (holds(dtype))
                check(&(trial){"full", apply_row, .op = RMT_OP_FULL,
                               RAMET_LIST(dtype, rmt_double_param(-3.3), 3, length)});
    }
}

/* ---- Destinations ---- */

/* The whole of the memory is compared, so that a write beside the destination shows. It lies as params[0] says. */
static void write_into_view(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    ramet_tensor *result = rmt_apply_into(exec, t->op, NULL, x, count_of(x));
    if (!result) return;
    y[0] = ramet_full(exec, result->dtype, RAMET_LIST(2, (int64_t)result->size + 3), 1);
    ramet_tensor *place = t->params[0] == SPACED ? ramet_slice(exec, ramet_reshape(exec, y[0], RAMET_LIST(-1)), 0, 1,
                                                               2 * (int64_t)result->size, 2)
                                                 : ramet_slice(exec, ramet_slice(exec, y[0], 0, 0, 1, 1), 1, 1, -2, 1);
    rmt_apply_into(exec, t->op, ramet_reshape(exec, place, result->shape, result->rank), x, count_of(x));
    if (result->dtype == x[0]->dtype && rmt_has_shape(x[0], result->shape, result->rank))
        y[1] = rmt_apply_into(exec, t->op, x[0], x, count_of(x));
}

static void check_destinations(rmt_op op, ramet_dtype dtype) {
    if ((!is_map(op) && op != RMT_OP_MATMUL) || !is_claimed(op, dtype)) return;
    trial t = prepared_trial_of(op, dtype);
    t.compute = write_into_view;
    t.params = (const int64_t[]){dtype % 3 ? ROW_MAJOR : SPACED};
    check(&t);
}

TEST(every_row_with_a_destination_writes_there_alone) { for_each_use(check_destinations); }

/* ---- Derivatives ---- */

static ramet_tensor *direction_for(ramet_exec *exec, ramet_tensor *x, size_t stream) {
    ramet_tensor *noise = ramet_random_uniform(exec, (ramet_random_key){5, stream}, RAMET_F32, x->shape, x->rank);
    return ramet_add(exec, ramet_detach(exec, x), noise);
}

/* Gives the gradient of each input, and then the tangent of each result. */
static void differentiate(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    ramet_tensor *prepared[MOST_TENSORS] = {0}, *results[MOST_TENSORS] = {0}, *tangents[MOST_TENSORS],
                 *cotangents[MOST_TENSORS];
    size_t inputs = count_of(x), outputs = 0;
    for (size_t i = 0; i < inputs; i++)
        tangents[i] = direction_for(exec, x[i], i), prepared[i] = x[i] = ramet_track(exec, x[i]);
    if (t->op->sample.prepare) t->op->sample.prepare(exec, prepared);
    apply_and_observe(exec, t, prepared, results);
    for (size_t i = 0; i < RAMET_MAX_RESULTS; i++)
        if (results[i] && rmt_dtype_in(results[i]->dtype, RAMET_INEXACT)) results[outputs++] = results[i];
    for (size_t i = 0; i < outputs; i++) cotangents[i] = direction_for(exec, results[i], inputs + i);
    ramet_vjp(exec, results, cotangents, outputs, x, inputs, y);
    ramet_jvp(exec, x, tangents, inputs, results, outputs, y + inputs);
}

static void check_derivatives(rmt_op op, ramet_dtype dtype) {
    enum { MOST_STEPS = 8 }; /* In a row of ops, from the inputs to a gradient. */
    if (!op->derivative || !rmt_dtype_in(dtype, RAMET_INEXACT & ~RMT_HALVES) || !is_claimed(op, dtype)) return;
    trial t = trial_of(op, dtype);
    t.compute = differentiate, t.bound = bound_of_formula(MOST_STEPS), t.layout = TRANSPOSED;
    const int64_t same_type[] = {dtype};
    if (op == RMT_OP_CAST) t.params = same_type;
    check(&t);
}

TEST(every_derivative_agrees_in_both_modes) { for_each_use(check_derivatives); }

const struct CMUnitTest row_tests[] = {
    DEVICE_TEST(a_device_claims_what_the_manual_says),
    DEVICE_TEST(rows_without_a_kernel_and_types_that_are_not_held_are_refused),
    DEVICE_TEST(rows_that_make_tensors_are_exact),
    DEVICE_TEST(every_cast_is_exact),
    DEVICE_TEST(every_row_agrees_in_every_layout_or_is_refused),
    DEVICE_TEST(every_map_agrees_at_awkward_values),
    DEVICE_TEST(every_row_with_a_destination_writes_there_alone),
    DEVICE_TEST(every_derivative_agrees_in_both_modes),
    {0},
};
