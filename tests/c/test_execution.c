/* The rules of execution: what a failure leaves behind, limits, nested scopes, and threads that share a runtime. */
#include "support/faults.h"
#include "support/tensors.h"

#include <math.h>
#include <pthread.h>

static ramet_tensor *total(ramet_exec *on, ramet_tensor *x) { return ramet_sum(on, x, RAMET_ALL_AXES, false); }
static size_t held(void) { return ramet_runtime_memory(runtime, NULL); }

static ramet_status same_shape(ramet_call *call) {
    return ramet_call_result(call, RAMET_F64, call->inputs[0]->shape, call->inputs[0]->rank);
}
static ramet_status give_up(ramet_call *call) {
    ramet_exp_into(call->exec, call->results[0], ramet_square(call->exec, call->inputs[0]));
    return ramet_call_fail(call, RAMET_ERR_NUMERIC, "it gave up");
}
static ramet_status enter_again(ramet_call *call) { return ramet_exec_enter(call->exec, NULL); }
static ramet_status negate(ramet_call *call) {
    return ramet_negative_into(call->exec, call->results[0], call->inputs[0]) ? RAMET_OK : RAMET_ERR_ARGUMENT;
}

/* Registers an op without a derivative, and applies it. */
static ramet_tensor *apply_new(const char *name, ramet_rule *kernel, ramet_tensor *x) {
    ramet_op_definition definition = RAMET_OP_DEFINITION_INIT;
    definition.name = name, definition.shape = same_shape, definition.kernel = kernel;
    const ramet_op *op = NULL;
    CHECK_OK(ramet_op_register(runtime, &definition, &op, &err));
    return ramet_apply(exec, op, &x, 1, NULL, 0, NULL);
}

TEST(a_failed_op_leaves_the_tape_unchanged) {
    ramet_tensor *w = ramet_track(exec, VALUES(1, 2)), *y = ramet_square(exec, w), *three = VALUES(1, 2, 3);
    size_t before = held(), references = y->references;
    CHECK_REFUSED(ramet_add(exec, y, three), RAMET_ERR_SHAPE, "add");
    CHECK_REFUSED(ramet_matmul(exec, y, three), RAMET_ERR_SHAPE, "matmul");
    CHECK_REFUSED(apply_new("hopeless", give_up, y), RAMET_ERR_NUMERIC, "hopeless: it gave up");
    CHECK_REFUSED(apply_new("intruder", enter_again, y), RAMET_ERR_BUSY, "intruder");
    assert_int_equal(held(), before);
    assert_int_equal(y->references, references);
    ramet_backward(exec, total(exec, y));
    CHECK_VALUES(ramet_gradient(exec, w), 2, 4);
}

TEST(a_missing_derivative_changes_no_gradient) {
    ramet_tensor *w = ramet_track(exec, VALUES(1, 2));
    ramet_tensor *loss = total(exec, ramet_add(exec, apply_new("opaque", negate, w), w));
    CHECK_REFUSED(ramet_backward(exec, loss), RAMET_ERR_NO_DERIVATIVE, "opaque");
    CHECK_VALUES(ramet_gradient(exec, w), 0, 0);
}

TEST(backward_adds_to_every_leaf_or_to_none_whichever_allocation_fails) {
    test_disable_pool(runtime);
    ramet_tensor *a = ramet_track(exec, VALUES(1, 2)), *b = ramet_track(exec, VALUES(3, 4));
    ramet_backward(exec, total(exec, a));
    size_t scope = ramet_scope_begin(exec), before = held();
    long n = 0;
    for (;; n++) {
        test_fail_allocation(n);
        ramet_tensor *half = ramet_cast(exec, ramet_multiply(exec, a, b), RAMET_F16);
        ramet_backward(exec, total(exec, ramet_add(exec, half, half)));
        if (!test_allocation_failed()) break;
        CHECK_FAILS(ramet_exec_collect(exec, &err), RAMET_ERR_MEMORY, "memory");
        CHECK_VALUES(ramet_gradient(exec, a), 1, 1);
        CHECK_VALUES(ramet_gradient(exec, b), 0, 0);
        ramet_scope_end(exec, scope, NULL);
        assert_int_equal(held(), before);
    }
    CHECK(n > 40, "only %ld allocations", n);
    CHECK_VALUES(ramet_gradient(exec, a), 7, 9);
    CHECK_VALUES(ramet_gradient(exec, b), 2, 4);
}

/* The slope of sum(x^2) along (1, 1) at (1, 2), by a compiled jvp on a runtime of its own. */
static ramet_status whole_life(double *slope) {
    ramet_runtime *own = NULL;
    ramet_exec *on = NULL;
    ramet_status status = ramet_runtime_create(NULL, &own, &err);
    if (status == RAMET_OK) test_disable_pool(own), status = ramet_exec_create(own, &on, &err);
    if (status == RAMET_OK && ramet_exec_enter(on, &err) == RAMET_OK) {
        ramet_tensor *given = ramet_from_data(on, RAMET_F64, RAMET_LIST(2), (double[]){1, 2}), *x = given, *y = NULL;
        if (ramet_trace_begin(on, &x, 1) == RAMET_OK) {
            x = ramet_track(on, x);
            ramet_jvp(on, &x, RMT_TENSORS(ramet_full(on, RAMET_F64, RAMET_LIST(2), 1)),
                      RMT_TENSORS(total(on, ramet_square(on, x))), &y);
            ramet_program *program = ramet_trace_end(on, &y, 1);
            ramet_program_run(on, program, &given, 1, &y, 1);
            ramet_program_free(program);
        }
        *slope = ramet_item(on, y);
        status = ramet_exec_leave(on, &err);
    }
    ramet_exec_free(on);
    ramet_runtime_free(own);
    return status;
}

TEST(a_runtime_ends_cleanly_whichever_allocation_fails) {
    for (long n = 0;; n++) {
        double slope = 0;
        test_fail_allocation(n);
        ramet_status status = whole_life(&slope);
        bool failed = test_allocation_failed();
        CHECK(status == RAMET_OK ? slope == 6 : failed && status == RAMET_ERR_MEMORY, "%ld: %s", n, err.message);
        if (!failed) break;
    }
}

TEST(a_size_that_overflows_names_the_op_and_the_shape) {
    const int64_t large = (int64_t)1 << 40;
    ramet_tensor *one = VALUES(1), *row = ramet_broadcast_to(exec, one, RAMET_LIST(1, large));
    ramet_tensor *column = ramet_matrix_transpose(exec, row), *parts[64];
    CHECK_REFUSED(ramet_add(exec, row, column), RAMET_ERR_LIMIT,
                  "add: the size of the shape [1099511627776, 1099511627776]");
    CHECK_REFUSED(ramet_matmul(exec, column, row), RAMET_ERR_LIMIT, "matmul: the size");
    CHECK_REFUSED(ramet_broadcast_to(exec, one, RAMET_LIST(large, large)), RAMET_ERR_LIMIT, "broadcast_to: the size");
    CHECK_REFUSED(ramet_reshape(exec, one, RAMET_LIST(large, large, -1)), RAMET_ERR_LIMIT, "reshape: the size");
    CHECK_REFUSED(ramet_zeros(exec, RAMET_U8, RAMET_LIST(large, 0, large)), RAMET_ERR_LIMIT, "overflows");
    CHECK_REFUSED(ramet_from_data(exec, RAMET_U8, RAMET_LIST(large, large), ""), RAMET_ERR_LIMIT,
                  "from_data: the size");
    CHECK_REFUSED(ramet_borrow(exec, RAMET_U8, RAMET_LIST(large, large), NULL, parts, NULL, NULL), RAMET_ERR_LIMIT,
                  "borrow: the size");
    CHECK_REFUSED(ramet_pad(exec, one, 0, INT64_MAX, 1), RAMET_ERR_SHAPE, "pad: the widths [9223372036854775807, 1]");
    for (size_t i = 0; i < RMT_COUNT(parts); i++) parts[i] = ramet_broadcast_to(exec, one, RAMET_LIST(large << 18));
    CHECK_REFUSED(ramet_concat(exec, parts, 4, 0), RAMET_ERR_LIMIT, "concat: the size");
    CHECK_REFUSED(ramet_concat(exec, parts, 64, 0), RAMET_ERR_SHAPE, "concat");
    CHECK_REFUSED(ramet_exp(exec, parts[0]), RAMET_ERR_MEMORY, "[288230376151711744]");
}

TEST(a_bad_axis_names_the_op_that_was_called) {
    CHECK_REFUSED(ramet_mean(exec, VALUES(1), RAMET_LIST(3), false), RAMET_ERR_SHAPE, "mean: there is no axis 3");
    CHECK_REFUSED(ramet_matrix_transpose(exec, VALUES(1)), RAMET_ERR_SHAPE, "matrix_transpose: [1] is not a matrix");
}

TEST(rank_24_is_broadcast_reduced_and_differentiated) {
    int64_t left[24], right[24];
    for (int i = 0; i < 24; i++) left[i] = i % 6 == 0 ? 2 : 1, right[i] = i % 6 == 5 ? 2 : 1;
    ramet_tensor *a = ramet_track(exec, ramet_full(exec, RAMET_F64, left, 24, 3));
    ramet_tensor *b = ramet_reshape(exec, ramet_arange(exec, RAMET_F64, 16), right, 24);
    ramet_tensor *product = ramet_swap_axes(exec, ramet_multiply(exec, a, b), 0, 23);
    ramet_tensor *slope = ramet_grad(exec, total(exec, ramet_sum(exec, product, RAMET_LIST(5, -1), true)), a);
    CHECK(test_distance(slope, ramet_full(exec, RAMET_F64, left, 24, 120)) == 0, "other values");
    assert_true(rmt_has_shape(slope, left, 24));
}

typedef struct {
    size_t held_after;
    double second;
} long_run;

static void *differentiate_a_long_tape_twice(void *context) {
    long_run *run = context;
    ramet_tensor *w = ramet_track(exec, ramet_scalar(exec, RAMET_F64, 1)), *y = w;
    size_t scope = ramet_scope_begin(exec);
    for (int i = 1; i < 20000; i++) y = ramet_scope_end(exec, scope, ramet_multiply(exec, y, w));
    run->second = ramet_item(exec, ramet_grad(exec, ramet_grad(exec, y, w), w));
    ramet_scope_end(exec, 0, NULL);
    run->held_after = held();
    return NULL;
}

TEST(a_long_tape_is_differentiated_twice_and_freed_on_a_small_stack) {
    size_t before = held();
    long_run run;
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    assert_int_equal(pthread_create(&thread, &small, differentiate_a_long_tape_twice, &run), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
    CHECK(run.second == 20000.0 * 19999, "%g", run.second);
    assert_int_equal(run.held_after, before);
}

TEST(no_grad_nests_and_ends_with_the_exec) {
    ramet_tensor *w = ramet_retain(ramet_track(exec, VALUES(1, 2)));
    ramet_no_grad_begin(exec);
    ramet_no_grad_begin(exec);
    ramet_no_grad_end(exec);
    assert_false(ramet_tensor_is_tracked(ramet_matmul(exec, w, w)));
    CHECK_OK(ramet_exec_leave(exec, &err));
    CHECK_OK(ramet_exec_enter(exec, &err));
    assert_true(ramet_tensor_is_tracked(ramet_matmul(exec, w, w)));
    CHECK_REFUSED(ramet_no_grad_end(exec), RAMET_ERR_ARGUMENT, "no such scope");
    ramet_release(w);
}

TEST(a_destination_may_overlap_a_borrowed_view_of_itself) {
    ramet_tensor *x = VALUES(1, 2, 3, 4);
    double *last = (double *)ramet_tensor_data(x) + 3;
    ramet_negative_into(exec, x, ramet_borrow(exec, RAMET_F64, RAMET_LIST(4), (int64_t[]){-1}, last, NULL, NULL));
    CHECK_VALUES(x, -4, -3, -2, -1);
}

TEST(writing_into_a_tensor_takes_no_hold_on_it) {
    ramet_tensor *out = ramet_zeros(exec, RAMET_F64, RAMET_LIST(2, 2)), *narrow = ramet_eye(exec, RAMET_F32, 2, 2);
    size_t scope = ramet_scope_begin(exec);
    assert_ptr_equal(ramet_add_into(exec, out, out, narrow), out);
    assert_ptr_equal(ramet_matmul_into(exec, out, out, narrow), out);
    assert_ptr_equal(ramet_copy_into(exec, out, narrow), out);
    assert_int_equal(ramet_scope_begin(exec), scope);
}

enum { THREADS = 4, ROUNDS = 20, LENGTH = 1 << 17 };

typedef struct {
    pthread_t thread;
    ramet_tensor *shared, *kept;
    int64_t number;
    int wrong;
    ramet_status status;
} worker;

/* Large sums want the runtime's threads, transforms its cache, and everything its blocks. */
static void *work(void *context) {
    worker *me = context;
    ramet_exec *on = NULL;
    me->status = ramet_exec_create(runtime, &on, NULL);
    for (int round = 0; round < ROUNDS && me->status == RAMET_OK; round++) {
        ramet_exec_enter(on, NULL);
        int64_t length = 64 + (me->number + round) % 8;
        ramet_tensor *spectrum = ramet_rfft(on, me->shared, RAMET_LIST(0), &length, RAMET_FFT_FORWARD);
        ramet_tensor *loss = total(on, ramet_multiply(on, total(on, ramet_real(on, spectrum)), me->shared));
        me->wrong += !(fabs(ramet_item(on, loss) - LENGTH) < 1e-6);
        if (round == 0)
            me->kept = ramet_retain(total(on, ramet_grad(on, total(on, ramet_square(on, me->shared)), me->shared)));
        me->status = ramet_exec_leave(on, NULL);
    }
    ramet_exec_free(on);
    return NULL;
}

TEST(threads_with_an_exec_each_share_a_runtime_and_a_tracked_tensor) {
    ramet_tensor *shared = ramet_track(exec, ramet_full(exec, RAMET_F64, RAMET_LIST(LENGTH), 1));
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.shared = shared, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        CHECK(workers[i].status == RAMET_OK && !workers[i].wrong, "thread %d", i);
        CHECK_VALUES(workers[i].kept, 2 * LENGTH);
        ramet_release(workers[i].kept);
    }
    assert_int_equal(ramet_runtime_entries(runtime), 1 + THREADS * ROUNDS);
}

TEST(small_work_stays_on_the_callers_thread) {
    ramet_tensor *small = ramet_zeros(exec, RAMET_F64, RAMET_LIST(1024));
    ramet_fft(exec, ramet_exp(exec, small), RAMET_ALL_AXES, NULL, RAMET_FFT_BACKWARD);
    assert_null(runtime->pool);
    ramet_exp(exec, ramet_broadcast_to(exec, small, RAMET_LIST(1024, 1024)));
    assert_non_null(runtime->pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TENSOR_TEST(a_failed_op_leaves_the_tape_unchanged),
        TENSOR_TEST(a_missing_derivative_changes_no_gradient),
        TENSOR_TEST(backward_adds_to_every_leaf_or_to_none_whichever_allocation_fails),
        TENSOR_TEST(a_runtime_ends_cleanly_whichever_allocation_fails),
        TENSOR_TEST(a_size_that_overflows_names_the_op_and_the_shape),
        TENSOR_TEST(a_bad_axis_names_the_op_that_was_called),
        TENSOR_TEST(rank_24_is_broadcast_reduced_and_differentiated),
        TENSOR_TEST(a_long_tape_is_differentiated_twice_and_freed_on_a_small_stack),
        TENSOR_TEST(no_grad_nests_and_ends_with_the_exec),
        TENSOR_TEST(a_destination_may_overlap_a_borrowed_view_of_itself),
        TENSOR_TEST(writing_into_a_tensor_takes_no_hold_on_it),
        TENSOR_TEST(threads_with_an_exec_each_share_a_runtime_and_a_tracked_tensor),
        TENSOR_TEST(small_work_stays_on_the_callers_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
