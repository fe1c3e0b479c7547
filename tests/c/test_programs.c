/* Compiled programs: what the passes save, and what they must leave alone. */
#include "program/traced.h"
#include "support/faults.h"
#include "support/tensors.h"

static ramet_tensor *number(double value) { return ramet_scalar(exec, RAMET_F64, value); }
static ramet_tensor *total(ramet_tensor *x) { return ramet_sum(exec, x, RAMET_ALL_AXES, false); }

static ramet_tensor *run(const ramet_program *program, ramet_tensor *x) {
    ramet_tensor *y = NULL;
    ramet_program_run(exec, program, &x, 1, &y, 1);
    return y;
}

static size_t count_of(const rmt_schedule *schedule, rmt_op op) {
    size_t count = 0;
    for (size_t n = 0; n < schedule->count; n++) count += schedule->instructions[n].node->op == op;
    return count;
}

/* Traces an expression of `x`. Its scope ends first, so that what it makes belongs to the program alone. */
#define COMPILE(program, example, ...)                                                                                 \
    do {                                                                                                               \
        ramet_tensor *x = (example);                                                                                   \
        (program) = NULL;                                                                                              \
        if (ramet_trace_begin(exec, &x, 1) != RAMET_OK) break;                                                         \
        size_t scope = ramet_scope_begin(exec);                                                                        \
        x = ramet_scope_end(exec, scope, __VA_ARGS__);                                                                 \
        (program) = ramet_trace_end(exec, &x, 1);                                                                      \
    } while (0)

/* Each round makes a value on the left, which an order taken from the graph's edges would make for all rounds first. */
static ramet_tensor *rounds(ramet_tensor *x, size_t count, bool elementwise) {
    ramet_tensor *y = x;
    for (size_t i = 0; i < count; i++) {
        ramet_tensor *left = ramet_add(exec, x, number((double)i / 1000));
        if (!elementwise) left = ramet_copy(exec, left), y = ramet_copy(exec, y);
        y = ramet_multiply(exec, left, y);
    }
    return y;
}

static size_t peak_of_rounds(size_t count, bool elementwise) {
    ramet_tensor *input = ramet_full(exec, RAMET_F64, RAMET_LIST(1000), 0.75);
    ramet_program *program;
    COMPILE(program, input, rounds(x, count, elementwise));
    size_t peak, before = ramet_runtime_memory(runtime, &peak);
    ramet_tensor *y = run(program, input);
    ramet_runtime_memory(runtime, &peak);
    assert_true(test_distance(y, rounds(input, count, elementwise)) == 0);
    ramet_program_free(program);
    return peak - before;
}

TEST(the_peak_memory_of_a_chain_does_not_grow_with_its_length) {
    for (int elementwise = 0; elementwise < 2; elementwise++)
        assert_int_equal(peak_of_rounds(400, elementwise), peak_of_rounds(40, elementwise));
    assert_in_range(peak_of_rounds(5, true), 8000, 2 * 8000 - 1); /* The result alone. */
}

static ramet_tensor *joined(ramet_tensor *x, ramet_tensor *last) {
    return ramet_concat(exec, RMT_TENSORS(x, x, x, x, last), 0);
}

TEST(twins_are_shared_but_not_ops_that_differ_in_a_parameter_or_a_late_input) {
    ramet_program *program;
    COMPILE(program, VALUES(0, 0),
            ramet_add(exec,
                      ramet_add(exec, joined(x, ramet_slice(exec, x, 0, 0, 1, 1)),
                                joined(x, ramet_slice(exec, x, 0, 1, 2, 1))),
                      joined(x, ramet_slice(exec, x, 0, 0, 1, 1))));
    CHECK_VALUES(run(program, VALUES(1, 10)), 3, 30, 3, 30, 3, 30, 3, 30, 12);
    assert_int_equal(count_of(&program->plain, RMT_OP_CONCATENATE), 2);
    ramet_program_free(program);
}

TEST(only_what_nobody_else_can_reach_is_folded) {
    double memory[] = {1, 1};
    ramet_tensor *held = VALUES(1, 1), *under_view = VALUES(1, 1), *weights = ramet_track(exec, VALUES(2, 3));
    size_t outer = ramet_scope_begin(exec);
    ramet_tensor *view = ramet_retain(ramet_detach(exec, under_view)); /* The program will be its only holder. */
    ramet_scope_end(exec, outer, NULL);
    ramet_program *program;
    COMPILE(
        program, VALUES(0, 0),
        ramet_concat(
            exec,
            RMT_TENSORS(ramet_add(exec, x, ramet_sqrt(exec, ramet_multiply(exec, VALUES(1, 4), number(4)))),
                        ramet_negative(exec, held), ramet_negative(exec, rmt_own(exec, view)),
                        ramet_negative(exec, ramet_borrow(exec, RAMET_F64, RAMET_LIST(2), NULL, memory, NULL, NULL)),
                        ramet_square(exec, weights)),
            0));
    assert_int_equal(count_of(&program->plain, RMT_OP_SQRT) + count_of(&program->plain, RMT_OP_FULL), 0);
    ramet_copy_into(exec, held, number(5));
    ramet_copy_into(exec, under_view, number(6));
    memory[1] = 7;
    ramet_tensor *y = run(program, VALUES(10, 20));
    CHECK_VALUES(y, 12, 24, -5, -5, -6, -6, -1, -7, 4, 9);
    CHECK_VALUES(ramet_grad(exec, total(y), weights), 4, 6);
    ramet_program_free(program);
}

TEST(writing_into_an_output_changes_no_other_and_no_later_run) {
    ramet_tensor *x = VALUES(1, 2), *y[3];
    ramet_trace_begin(exec, &x, 1);
    ramet_program *program =
        ramet_trace_end(exec, RMT_TENSORS(ramet_reshape(exec, ramet_negative(exec, x), RAMET_LIST(1, 2)),
                                          ramet_reshape(exec, ramet_negative(exec, x), RAMET_LIST(2, 1)),
                                          ramet_matrix_transpose(exec, ramet_eye(exec, RAMET_F64, 1, 2))));
    for (int i = 0; i < 2; i++) {
        ramet_program_run(exec, program, &x, 1, y, 3);
        ramet_copy_into(exec, y[0], number(9));
        CHECK_VALUES(y[1], -1, -2);
        CHECK_VALUES(y[2], 1, 0);
        ramet_copy_into(exec, y[2], number(9));
    }
    ramet_program_free(program);
}

static ramet_tensor *untracked_square(ramet_tensor *x) {
    ramet_no_grad_begin(exec);
    x = ramet_square(exec, x);
    ramet_no_grad_end(exec);
    return x;
}

TEST(no_grad_holds_in_a_run_where_it_held_in_the_trace) {
    ramet_program *inner, *outer;
    ramet_no_grad_begin(exec); /* Around the trace, it is no part of the program. */
    COMPILE(inner, VALUES(0), ramet_multiply(exec, untracked_square(x), ramet_square(exec, x)));
    ramet_no_grad_end(exec);
    COMPILE(outer, VALUES(0), ramet_negative(exec, run(inner, x)));
    ramet_tensor *at = ramet_track(exec, VALUES(3));
    CHECK_VALUES(ramet_grad(exec, run(inner, at), at), 9 * 6);
    CHECK_VALUES(ramet_grad(exec, run(outer, at), at), -9 * 6);
    assert_int_equal(count_of(&outer->fused, RMT_OP_CHAIN), 1);
    ramet_program_free(inner);
    ramet_program_free(outer);
}

TEST(a_reduction_of_a_scalar_is_no_link_of_a_chain) {
    ramet_program *program;
    COMPILE(program, number(0),
            ramet_negative(exec, ramet_prod(exec, total(ramet_square(exec, x)), RAMET_ALL_AXES, false)));
    CHECK_VALUES(run(program, number(3)), -9);
    assert_int_equal(count_of(&program->fused, RMT_OP_CHAIN), 0);
    ramet_program_free(program);
}

static ramet_status count_shape(ramet_call *call) { return ramet_call_result(call, RAMET_F64, NULL, 0); }
static ramet_status count_kernel(ramet_call *call) {
    ramet_copy_into(call->exec, call->results[0], ramet_scalar(call->exec, RAMET_F64, ++*(double *)call->user));
    return RAMET_OK;
}

TEST(an_extension_runs_each_time_and_inside_the_one_entry) {
    double calls = 0;
    const ramet_op *count = NULL;
    ramet_op_definition definition = {sizeof definition, RAMET_ANY_TYPE, "count", 0,     1,
                                      count_shape,       count_kernel,   NULL,    &calls};
    CHECK_OK(ramet_op_register(runtime, &definition, &count, &err));
    ramet_program *program;
    COMPILE(program, VALUES(0),
            ramet_add(exec, ramet_add(exec, x, ramet_apply(exec, count, NULL, 0, NULL, 0, NULL)),
                      ramet_apply(exec, count, NULL, 0, NULL, 0, NULL)));
    CHECK_VALUES(run(program, VALUES(100)), 100 + 3 + 4);
    assert_int_equal(ramet_runtime_entries(runtime), 1);
    ramet_program_free(program);
}

/* Ops drawn at random, each reading values made lately or at any time before. */
static ramet_tensor *random_graph(uint64_t seed, ramet_tensor *const *inputs, size_t count) {
    ramet_tensor *values[200], *sum = inputs[0];
    memcpy(values, inputs, count * sizeof *inputs);
    for (size_t end = count + 1 + test_below(&seed, 150); count < end; count++) {
        ramet_tensor *a = values[count - 1 - test_below(&seed, 3)], *b = values[test_below(&seed, count)];
        ramet_tensor *choices[] = {
            ramet_add(exec, a, rmt_scale(exec, b, test_real(&seed))),
            ramet_divide(exec, a, ramet_add(exec, ramet_abs(exec, b), rmt_scalar_like(exec, b, 1))),
            ramet_where(exec, ramet_less(exec, ramet_real(exec, a), ramet_real(exec, b)), a, ramet_negative(exec, b)),
            ramet_subtract(exec, a, a), test_below(&seed, 8) ? b : ramet_copy(exec, a)};
        values[count] = choices[test_below(&seed, RMT_COUNT(choices))];
        if (count == end - 1 || !test_below(&seed, 4)) sum = ramet_add(exec, sum, values[count]);
    }
    return sum;
}

TEST(random_graphs_give_the_bits_of_their_ops_one_by_one) {
    const ramet_dtype types[] = {RAMET_F64, RAMET_F32, RAMET_C128, RAMET_F16};
    size_t chains = 0;
    for (uint64_t trial = 0; trial < 24; trial++) {
        uint64_t seed = trial;
        ramet_dtype dtype = types[trial % 4];
        int64_t rows = (int64_t)test_below(&seed, 4), columns = 1 + (int64_t)test_below(&seed, 600);
        ramet_tensor *examples[3], *inputs[3], *y = NULL;
        inputs[0] = ramet_matrix_transpose(exec, test_tensor(&seed, dtype, RAMET_LIST(columns, rows), -1, 1));
        inputs[1] = test_tensor(&seed, dtype, RAMET_LIST(rows, trial % 3 ? columns : 1), -1, 1);
        inputs[2] = ramet_slice(exec, test_tensor(&seed, dtype, &columns, 1, -1, 1), 0, -1, INT64_MIN, -1);
        for (size_t i = 0; i < 3; i++) examples[i] = ramet_zeros(exec, dtype, inputs[i]->shape, inputs[i]->rank);
        ramet_trace_begin(exec, examples, 3);
        ramet_program *program = ramet_trace_end(exec, RMT_TENSORS(random_graph(seed, examples, 3)));
        ramet_program_run(exec, program, inputs, 3, &y, 1);
        CHECK(test_distance(y, random_graph(seed, inputs, 3)) == 0, "trial %d", (int)trial);
        chains += count_of(&program->fused, RMT_OP_CHAIN);
        ramet_program_free(program);
        ramet_scope_end(exec, 0, NULL);
    }
    CHECK(chains > 50, "only %zu chains", chains);
}

TEST(a_program_is_compiled_and_run_whichever_allocation_fails) {
    ramet_program *program;
    size_t before = ramet_runtime_memory(runtime, NULL);
    for (long n = -1;; n++) { /* The first round fills the pool, so that later ones make the same calls. */
        if (n >= 0) test_fail_allocation(n);
        COMPILE(program, VALUES(0, 0), rounds(x, 100, true));
        run(program, VALUES(0.5, 0.25));
        ramet_program_free(program);
        ramet_scope_end(exec, 0, NULL);
        assert_int_equal(ramet_runtime_memory(runtime, NULL), before);
        if (n < 0) continue;
        if (!test_allocation_failed()) break;
        CHECK_FAILS(ramet_exec_collect(exec, &err), RAMET_ERR_MEMORY, "memory");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TENSOR_TEST(the_peak_memory_of_a_chain_does_not_grow_with_its_length),
        TENSOR_TEST(twins_are_shared_but_not_ops_that_differ_in_a_parameter_or_a_late_input),
        TENSOR_TEST(only_what_nobody_else_can_reach_is_folded),
        TENSOR_TEST(writing_into_an_output_changes_no_other_and_no_later_run),
        TENSOR_TEST(no_grad_holds_in_a_run_where_it_held_in_the_trace),
        TENSOR_TEST(a_reduction_of_a_scalar_is_no_link_of_a_chain),
        TENSOR_TEST(an_extension_runs_each_time_and_inside_the_one_entry),
        TENSOR_TEST(random_graphs_give_the_bits_of_their_ops_one_by_one),
        TENSOR_TEST(a_program_is_compiled_and_run_whichever_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
