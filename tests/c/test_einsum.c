/* What Python cannot see of einsum and the small ops: the heap, scopes and traces. */
#include "support/faults.h"
#include "support/tensors.h"

enum { CHAIN = 40 };

static ramet_tensor *square(void) { return ramet_reshape(exec, VALUES(1, 1, 0, 1), RAMET_LIST(2, 2)); }

/* `x` to the power `count`. */
static ramet_tensor *power(ramet_tensor *x, size_t count) {
    ramet_tensor *operands[CHAIN];
    int64_t labels[3 * CHAIN];
    for (size_t i = 0; i < count; i++) {
        operands[i] = x;
        labels[3 * i] = (int64_t)i, labels[3 * i + 1] = (int64_t)i + 1, labels[3 * i + 2] = RAMET_EINSUM_COMMA;
    }
    ramet_equation equation = {sizeof equation, .labels = labels, .label_count = 3 * count - 1};
    return ramet_einsum_equation(exec, &equation, operands, count);
}

TEST(no_grad_holds_for_many_operands) {
    ramet_tensor *x = ramet_track(exec, square());
    assert_true(ramet_tensor_is_tracked(power(x, CHAIN)));
    ramet_no_grad_begin(exec);
    ramet_tensor *y = power(x, CHAIN);
    ramet_no_grad_end(exec);
    assert_false(ramet_tensor_is_tracked(y));
    CHECK_VALUES(y, 1, CHAIN, 0, 1);
}

TEST(a_trace_of_many_operands_runs_on_other_values_and_strides) {
    ramet_tensor *x = square(), *other = ramet_matrix_transpose(exec, x);
    ramet_trace_begin(exec, &x, 1);
    ramet_tensor *y = power(x, CHAIN);
    ramet_program *program = ramet_trace_end(exec, &y, 1);
    ramet_program_run(exec, program, &other, 1, &y, 1);
    CHECK_VALUES(y, 1, 0, CHAIN, 1);
    ramet_program_free(program);
}

TEST(small_ops_make_no_heap_call_once_warm) {
    ramet_tensor *x = square();
    for (int round = 0; round < 3; round++) {
        if (round == 2) test_fail_allocation(0);
        size_t scope = ramet_scope_begin(exec);
        ramet_tensor *leaf = ramet_track(exec, ramet_add(exec, x, x));
        ramet_tensor *y = ramet_einsum(exec, "ij,jk->ik", RMT_TENSORS(ramet_matmul(exec, leaf, x), power(x, CHAIN)));
        ramet_backward(exec, ramet_sum(exec, y, RAMET_ALL_AXES, false));
        ramet_scope_end(exec, scope, NULL);
    }
    assert_false(test_allocation_failed());
}

/* Planning uses the heap. Among this many keys, some are all but sure to hash alike. */
TEST(plans_in_use_together_all_stay_cached) {
    for (int round = 0; round < 3; round++) {
        if (round == 2) test_fail_allocation(0);
        for (int64_t length = 2; length < 150; length++) {
            size_t scope = ramet_scope_begin(exec);
            ramet_einsum(exec, "i->", RMT_TENSORS(ramet_arange(exec, RAMET_F64, length)));
            ramet_scope_end(exec, scope, NULL);
        }
    }
    assert_false(test_allocation_failed());
}

TEST(intermediates_are_freed_as_it_goes) {
    ramet_tensor *x = ramet_eye(exec, RAMET_I64, 64, 64);
    size_t peak;
    power(x, CHAIN);
    size_t before = ramet_runtime_memory(runtime, &peak);
    power(x, CHAIN);
    ramet_runtime_memory(runtime, &peak);
    assert_in_range(peak - before, 1, 8 * x->size * sizeof(int64_t));
}

TEST(any_allocation_may_fail) {
    for (size_t count = 3; count <= CHAIN; count += CHAIN - 3)
        for (long n = 0;; n++) {
            test_enter(NULL);
            ramet_tensor *x = square();
            test_fail_allocation(n);
            ramet_tensor *y = power(x, count);
            bool failed = test_allocation_failed();
            if (failed) CHECK_REFUSED(y, RAMET_ERR_MEMORY, "memory");
            CHECK_VALUES(failed ? power(x, count) : y, 1, (double)count, 0, 1);
            test_leave(NULL);
            if (!failed) break;
        }
}

TEST(bad_arguments_are_named) {
    ramet_tensor *x = square();
    CHECK_REFUSED(ramet_einsum(exec, NULL, &x, 1), RAMET_ERR_ARGUMENT, "subscripts or labels");
    CHECK_REFUSED(ramet_einsum_equation(exec, NULL, &x, 1), RAMET_ERR_ARGUMENT, "subscripts or labels");
    CHECK_REFUSED(ramet_einsum(exec, "ij,jk", RMT_TENSORS(x, NULL)), RAMET_ERR_ARGUMENT, "tensor 1 is NULL");
    ramet_equation negative = {sizeof negative, .labels = (int64_t[]){0, -4}, .label_count = 2};
    CHECK_REFUSED(ramet_einsum_equation(exec, &negative, &x, 1), RAMET_ERR_ARGUMENT, "label -4 is negative");
}

TEST(a_reshape_is_a_view_where_the_strides_allow) {
    ramet_tensor *x = ramet_reshape(exec, ramet_arange(exec, RAMET_F64, 8), RAMET_LIST(2, 2, 2));
    x = ramet_permute_dims(exec, x, RAMET_LIST(2, 0, 1));
    ramet_tensor *view = ramet_reshape(exec, x, RAMET_LIST(2, 1, 4)), *copy = ramet_reshape(exec, x, RAMET_LIST(4, 2));
    CHECK_VALUES(view, 0, 2, 4, 6, 1, 3, 5, 7);
    CHECK_VALUES(copy, 0, 2, 4, 6, 1, 3, 5, 7);
    assert_ptr_equal(view->data, x->data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TENSOR_TEST(no_grad_holds_for_many_operands),
        TENSOR_TEST(a_trace_of_many_operands_runs_on_other_values_and_strides),
        TENSOR_TEST(small_ops_make_no_heap_call_once_warm),
        TENSOR_TEST(plans_in_use_together_all_stay_cached),
        TENSOR_TEST(intermediates_are_freed_as_it_goes),
        cmocka_unit_test(any_allocation_may_fail),
        TENSOR_TEST(bad_arguments_are_named),
        TENSOR_TEST(a_reshape_is_a_view_where_the_strides_allow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
