/* What a runtime promises on any device: its errors, its memory, and when data moves. */
#include "devices/tensors/rig.h"
#include "support/faults.h"

#include <dlpack/dlpack.h>

#define RANDOM(...) random_tensor(RAMET_F32, RAMET_LIST(__VA_ARGS__), -1, 1)

static double total_of(ramet_exec *exec, ramet_tensor *x) {
    return ramet_item(exec, ramet_sum(exec, x, RAMET_ALL_AXES, false));
}

/* ---- Errors ---- */

static ramet_tensor *indices_with(ramet_exec *exec, ramet_dtype dtype, int64_t count, int64_t first, int64_t second) {
    int64_t items[2000] = {0};
    items[count / 2] = first, items[count - 1] = second;
    return ramet_from_data(exec, dtype, &count, 1, items);
}

static ramet_tensor *overwritten_gradient(ramet_exec *exec, ramet_tensor *x) {
    ramet_tensor *leaf = ramet_track(exec, x), *loss = ramet_sum(exec, ramet_square(exec, leaf), RAMET_ALL_AXES, false);
    ramet_negative_into(exec, x, x);
    return ramet_grad(exec, loss, leaf);
}

enum { MISTAKES = 15 };

static ramet_tensor *mistake(ramet_exec *exec, int64_t which, ramet_tensor *x) {
    switch (which) {
    case 0: return ramet_add(exec, x, ramet_matrix_transpose(exec, x));
    case 1: return ramet_matmul(exec, x, x);
    case 2: return ramet_bitwise_and(exec, x, x);
    case 3: return ramet_exp(exec, NULL);
    case 4: return ramet_max(exec, ramet_slice(exec, x, 0, 0, 0, 1), RAMET_ALL_AXES, false);
    case 5:
        return ramet_add_into(exec, ramet_broadcast_to(exec, ramet_scalar(exec, RAMET_F32, 0), x->shape, x->rank), x,
                              x);
    case 6: return ramet_take(exec, x, indices_with(exec, RAMET_I64, 4, -3, 7), 0);
    case 7: return ramet_take(exec, x, indices_with(exec, RAMET_I64, 2000, 2, 9), 0);
    case 8: return ramet_take(exec, x, indices_with(exec, RAMET_I64, 2000, 0, -3), 0);
    case 9: return ramet_take(exec, x, indices_with(exec, RAMET_U64, 2000, -1, 0), 0);
    case 10: return ramet_take(exec, ramet_slice(exec, x, 1, 0, 0, 1), ramet_scalar(exec, RAMET_I8, 2), 0);
    case 11:
        return ramet_scatter_add(exec, x, ramet_full(exec, RAMET_I32, RAMET_LIST(1, 1), 3),
                                 ramet_scalar(exec, RAMET_F32, 1), 1);
    case 12: return ramet_dynamic_slice(exec, x, ramet_scalar(exec, RAMET_I64, 2), 2, 1);
    case 13: return ramet_einsum(exec, "ii", &x, 1);
    default: return overwritten_gradient(exec, x);
    }
}

/* The first failure is kept, and later ops do nothing. */
static void make_mistake(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = mistake(exec, t->params[0], x[0]);
    size_t launches = guard.launches;
    CHECK(!y[0] && !ramet_exp(exec, x[0]) && !ramet_reshape(exec, x[0], RAMET_LIST(7)), "mistake %d",
          (int)t->params[0]);
    assert_int_equal(guard.launches, launches);
}

TEST(errors_are_those_of_the_cpu) {
    for (int64_t which = 0; which < MISTAKES; which++)
        check(&(trial){"a mistake", make_mistake, {RANDOM(2, 3)}, .may_fail = true, .params = &which});
}

TEST(an_exec_keeps_its_rules) {
    ramet_tensor *x = ramet_retain(ramet_full(gpu, RAMET_F32, RAMET_LIST(5), 2));
    CHECK_FAILS(ramet_exec_enter(gpu, &err), RAMET_ERR_BUSY, "in use");
    CHECK_REFUSED(ramet_add(gpu, x, RANDOM(5)), RAMET_ERR_FOREIGN, "another runtime");
    CHECK_FAILS((ramet_exp(cpu, x), ramet_exec_collect(cpu, &err)), RAMET_ERR_FOREIGN, "another runtime");
    CHECK_OK(ramet_exec_leave(gpu, &err));
    CHECK_REFUSED(ramet_exp(gpu, x), RAMET_ERR_ENDED, "ended");
    CHECK_OK(ramet_exec_enter(gpu, &err));
    assert_true(total_of(gpu, x) == 10);
    ramet_release(x);
}

TEST(a_fault_of_the_device_is_the_status_of_the_op) {
    ramet_tensor *x = ramet_transfer(gpu, RANDOM(3, 4)), *turned = ramet_matrix_transpose(gpu, x);
    guard.most_launches = guard.launches + 1; /* So only the copy into the view fails. */
    CHECK_REFUSED(assert_null(ramet_exp_into(gpu, turned, turned)), RAMET_ERR_DEVICE, "copy: ");
    CHECK_REFUSED(assert_null(ramet_exp(gpu, x)), RAMET_ERR_DEVICE, "exp: guard: the device was lost");
    CHECK_REFUSED(ramet_read(gpu, turned, (float[12]){0}, sizeof(float[12])), RAMET_ERR_DEVICE, "lost");
    CHECK_FAILS((ramet_transfer(cpu, turned), ramet_exec_collect(cpu, &err)), RAMET_ERR_DEVICE, "transfer: ");
    guard.most_launches = SIZE_MAX;
}

/* ---- When data moves ---- */

static void copy_back(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    (void)t;
    y[0] = x[0], y[1] = ramet_transfer(exec, x[0]);
    if (!x[0]->size) return;
    ramet_tensor *last =
        ramet_slice(exec, ramet_reshape(exec, ramet_real(exec, x[0]), RAMET_LIST(-1)), 0, -1, INT64_MAX, 1);
    double item = ramet_item(exec, last);
    y[2] = ramet_from_data(exec, RAMET_U8, RAMET_LIST(sizeof item), &item);
}

TEST(transfers_keep_every_bit) {
    for (ramet_dtype dtype = 0; dtype < RAMET_DTYPE_COUNT; dtype++)
        if (holds(dtype))
            check_in_every_layout(
                (trial){"transfer", copy_back, {random_tensor(dtype, RAMET_LIST(3, 7), -9, 9)}, .bound = EXACT});
}

TEST(memory_is_not_shared_and_no_gradient_crosses) {
    float value = 1;
    const char *name = rmt_device_kind_name(gpu->device->kind);
    ramet_tensor *x = ramet_scalar(gpu, RAMET_F32, 1), *tracked = ramet_track(cpu, RANDOM(2));
    DLManagedTensor *lent = ramet_to_dlpack(cpu, RANDOM(2));
    assert_null(ramet_tensor_data(x));
    CHECK_REFUSED(ramet_borrow(gpu, RAMET_F32, NULL, 0, NULL, &value, NULL, NULL), RAMET_ERR_UNSUPPORTED, name);
    CHECK_REFUSED(ramet_to_dlpack(gpu, x), RAMET_ERR_UNSUPPORTED, name);
    CHECK_REFUSED(ramet_from_dlpack(gpu, lent), RAMET_ERR_UNSUPPORTED, name);
    lent->deleter(lent);
    CHECK_REFUSED(ramet_transfer(gpu, tracked), RAMET_ERR_UNSUPPORTED, "no gradient");
    ramet_no_grad_begin(gpu);
    assert_false(ramet_tensor_is_tracked(ramet_transfer(gpu, tracked)));
}

/* The inputs are a batch and two matrices of weights. */
static void train(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    (void)t;
    size_t downloaded = guard.downloaded_bytes;
    ramet_tensor *weights[] = {ramet_track(exec, x[1]), ramet_track(exec, x[2])};
    ramet_tensor *hidden =
        ramet_gelu(exec, ramet_layer_norm(exec, ramet_matmul(exec, x[0], weights[0]), RAMET_LIST(-1), 1e-5));
    ramet_tensor *scores = ramet_log_softmax(exec, ramet_einsum(exec, "bi,io", RMT_TENSORS(hidden, weights[1])), -1);
    ramet_backward(exec, y[0] = ramet_mean(exec, ramet_diagonal(exec, scores, 0), RAMET_ALL_AXES, false));
    y[1] = ramet_gradient(exec, weights[0]), y[2] = ramet_gradient(exec, weights[1]);
    assert_int_equal(guard.downloaded_bytes, downloaded);
}

static void compile_and_run(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    ramet_tensor *stand_ins[] = {ramet_zeros(exec, RAMET_F32, x[0]->shape, 2), x[1], x[2]}, *outputs[3] = {0};
    ramet_trace_begin(exec, stand_ins, 2);
    stand_ins[0] = ramet_add(exec, stand_ins[0],
                             ramet_sin(exec, ramet_arange(exec, RAMET_F32, x[0]->shape[1]))); /* It is folded. */
    train(exec, t, stand_ins, outputs);
    ramet_program *program = ramet_trace_end(exec, outputs, 3);
    ramet_program_run(exec, program, x, 2, y, 3);
    ramet_program_free(program);
}

TEST(a_training_step_stays_on_the_device_and_compiles) {
    enum { STEPS = 40 }; /* The longest row of ops, there and back. */
    trial t = {"training", train, {RANDOM(6, 10), RANDOM(10, 20), RANDOM(20, 6)}, .bound = bound_of_formula(STEPS)};
    check(&t);
    t.name = "compiled training", t.compute = compile_and_run;
    check(&t);
}

/* Without f64, the transform starts from 24 bits. A radius r then moves by 2^-24 e^(r r / 2) / r, which is under 2e-3
 * for any r from 1e-4 to 4.8, and the angle by 2^-21. */
TEST(normal_numbers_are_the_cpus_to_within_their_bits) {
    ramet_random_key key = {1, 2};
    ramet_tensor *got = ramet_transfer(cpu, ramet_random_normal(gpu, key, RAMET_F32, RAMET_LIST(1000)));
    ramet_tensor *errors =
        ramet_abs(cpu, ramet_subtract(cpu, got, ramet_random_normal(cpu, key, RAMET_F32, RAMET_LIST(1000))));
    assert_true(ramet_item(cpu, ramet_max(cpu, errors, RAMET_ALL_AXES, false)) < 2e-3);
}

static ramet_status same_shape(ramet_call *call) {
    return ramet_call_result(call, call->inputs[0]->dtype, call->inputs[0]->shape, call->inputs[0]->rank);
}
static ramet_status cube(ramet_call *call) {
    ramet_multiply_into(call->exec, call->results[0], call->inputs[0], ramet_square(call->exec, call->inputs[0]));
    return RAMET_OK;
}

TEST(an_extension_runs_only_where_it_says) {
    ramet_op_definition definition = {sizeof definition, RAMET_FLOATS, "on_cpu", 1,   1 << RAMET_DEVICE_CPU,
                                      same_shape,        cube,         NULL,     NULL};
    const ramet_op *on_cpu = NULL, *here = NULL;
    CHECK_OK(ramet_op_register(gpu->runtime, &definition, &on_cpu, &err));
    definition.name = "here", definition.devices = 1U << gpu->device->kind;
    CHECK_OK(ramet_op_register(gpu->runtime, &definition, &here, &err));
    assert_true(ramet_op_supported(gpu->runtime, "here", RAMET_F32) &&
                !ramet_op_supported(gpu->runtime, "on_cpu", RAMET_F32));
    check_refusal(&(trial){"on_cpu", apply_row, {RANDOM(2)}, .op = on_cpu}, "on_cpu", RAMET_F32);
    assert_true(total_of(gpu, ramet_apply(gpu, here, RMT_TENSORS(ramet_arange(gpu, RAMET_F32, 4)), NULL, 0, NULL)) ==
                36);
}

/* ---- Memory ---- */

/* Nothing waits until the end, while a few buffers are uploaded to, read and given back again and again. */
static double sum_through_reused_buffers(ramet_exec *exec, int rounds, int32_t offset) {
    enum { LENGTH = 500 };
    ramet_tensor *total = ramet_zeros(exec, RAMET_I32, RAMET_LIST(LENGTH));
    for (int32_t round = 0, values[LENGTH]; round < rounds; round++) {
        size_t scope = ramet_scope_begin(exec);
        for (size_t i = 0; i < LENGTH; i++) values[i] = round + offset;
        ramet_tensor *x = ramet_from_data(exec, RAMET_I32, RAMET_LIST(LENGTH), values);
        ramet_add_into(exec, total, total, ramet_add(exec, x, x));
        ramet_scope_end(exec, scope, NULL);
    }
    return total_of(exec, total) / LENGTH;
}

TEST(a_buffer_is_reused_without_harm_to_queued_work) {
    size_t allocations = guard.allocations;
    assert_true(sum_through_reused_buffers(gpu, 200, 1) == 200 * 201);
    assert_in_range(guard.allocations - allocations, 0, 8);
}

typedef struct {
    pthread_t thread;
    int32_t offset;
    double total;
} worker;

static void *work(void *context) {
    worker *w = context;
    ramet_exec *exec = NULL;
    if (ramet_exec_create(gpu->runtime, &exec, NULL) == RAMET_OK && ramet_exec_enter(exec, NULL) == RAMET_OK)
        for (int i = 0; i < 5; i++) w->total += sum_through_reused_buffers(exec, 10, w->offset);
    ramet_exec_free(exec);
    return NULL;
}

TEST(threads_share_a_runtime) {
    worker workers[4] = {{.offset = 1}, {.offset = 100}, {.offset = 10000}, {.offset = -7}};
    for (size_t i = 0; i < RMT_COUNT(workers); i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (size_t i = 0; i < RMT_COUNT(workers); i++) pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < RMT_COUNT(workers); i++)
        CHECK(workers[i].total == 5 * (90 + 20 * workers[i].offset), "thread %zu", i);
}

TEST(a_full_device_gives_up_its_pool_and_then_a_status) {
    enum { KIB = 1024 };
    rmt_buffers_release_vacant(gpu->runtime);
    size_t before = ramet_runtime_memory(gpu->runtime, NULL);
    guard.most_bytes = guard.held_bytes + 100 * KIB;
    ramet_zeros(gpu, RAMET_U8, RAMET_LIST(64 * KIB));
    assert_in_range(ramet_runtime_memory(gpu->runtime, NULL) - before, 64 * KIB, 66 * KIB);
    CHECK_REFUSED(ramet_zeros(gpu, RAMET_U8, RAMET_LIST(48 * KIB)), RAMET_ERR_MEMORY, "49152 bytes");
    ramet_scope_end(gpu, 0, NULL);
    assert_int_equal(ramet_runtime_memory(gpu->runtime, NULL), before);
    assert_true(total_of(gpu, ramet_full(gpu, RAMET_F32, RAMET_LIST(12 * KIB), 1)) == 12 * KIB);
    guard.most_bytes = SIZE_MAX;
    CHECK_REFUSED(ramet_zeros(gpu, RAMET_F32, RAMET_LIST(1 << 20, 1 << 20)), RAMET_ERR_MEMORY,
                  rmt_device_kind_name(gpu->device->kind));
    assert_true(total_of(gpu, ramet_eye(gpu, RAMET_F32, 3, 3)) == 3);
}

static void use_every_family(ramet_tensor *x) {
    ramet_tensor *turned = ramet_matrix_transpose(gpu, ramet_transfer(gpu, x));
    ramet_tensor *places = ramet_argmax(gpu, ramet_cumulative_sum(gpu, turned, 0), 1, true);
    ramet_tensor *moved = ramet_scatter_add(gpu, turned, places, ramet_take_along_axis(gpu, turned, places, 1), 1);
    total_of(gpu, ramet_matmul(gpu, ramet_flip(gpu, moved, RAMET_ALL_AXES), ramet_matrix_transpose(gpu, moved)));
}

TEST(each_failed_allocation_is_reported_and_leaks_nothing) {
    ramet_tensor *x = RANDOM(3, 4);
    size_t vacant = gpu->runtime->vacant_bytes, before = ramet_runtime_memory(gpu->runtime, NULL);
    struct rmt_block *blocks[RMT_SIZE_CLASSES]; /* Without the pool, every block is an allocation. */
    memcpy(blocks, gpu->runtime->vacant, sizeof blocks), memset(gpu->runtime->vacant, 0, sizeof blocks);
    gpu->runtime->vacant_bytes = SIZE_MAX / 2;
    bool failed = true;
    for (long n = 0; failed; n++) {
        rmt_buffers_release_vacant(gpu->runtime);
        test_fail_allocation(n);
        use_every_family(x);
        failed = test_allocation_failed();
        CHECK(ramet_exec_collect(gpu, &err) == (failed ? RAMET_ERR_MEMORY : RAMET_OK), "allocation %ld: %s", n,
              err.message);
        ramet_scope_end(gpu, 0, NULL);
        CHECK(ramet_runtime_memory(gpu->runtime, NULL) == before, "allocation %ld: a leak", n);
    }
    memcpy(gpu->runtime->vacant, blocks, sizeof blocks), gpu->runtime->vacant_bytes = vacant;
}

const struct CMUnitTest rule_tests[] = {
    DEVICE_TEST(errors_are_those_of_the_cpu),
    DEVICE_TEST(an_exec_keeps_its_rules),
    DEVICE_TEST(a_fault_of_the_device_is_the_status_of_the_op),
    DEVICE_TEST(transfers_keep_every_bit),
    DEVICE_TEST(memory_is_not_shared_and_no_gradient_crosses),
    DEVICE_TEST(a_training_step_stays_on_the_device_and_compiles),
    DEVICE_TEST(normal_numbers_are_the_cpus_to_within_their_bits),
    DEVICE_TEST(an_extension_runs_only_where_it_says),
    DEVICE_TEST(a_buffer_is_reused_without_harm_to_queued_work),
    DEVICE_TEST(threads_share_a_runtime),
    DEVICE_TEST(a_full_device_gives_up_its_pool_and_then_a_status),
    DEVICE_TEST(each_failed_allocation_is_reported_and_leaks_nothing),
    {0},
};
