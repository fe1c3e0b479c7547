#include "support/faults.h"
#include "support/tensors.h"

static ramet_tensor *total(ramet_tensor *x) { return ramet_sum(exec, x, RAMET_ALL_AXES, false); }
static ramet_tensor *counting(int64_t rows, int64_t columns) {
    return ramet_reshape(exec, ramet_arange(exec, RAMET_F64, rows * columns), RAMET_LIST(rows, columns));
}

TEST(misuse_has_a_typed_status) {
    ramet_runtime *other_runtime = NULL;
    ramet_exec *other = NULL;
    CHECK_FAILS(ramet_exec_enter(exec, &err), RAMET_ERR_BUSY, "in use");
    CHECK_OK(ramet_runtime_create(NULL, &other_runtime, &err));
    CHECK_OK(ramet_exec_create(other_runtime, &other, &err));
    assert_null(ramet_scalar(other, RAMET_F32, 1));
    CHECK_FAILS(ramet_exec_collect(other, &err), RAMET_ERR_ENDED, "ended");
    CHECK_OK(ramet_exec_enter(other, &err));
    CHECK_REFUSED(ramet_exp(exec, ramet_scalar(other, RAMET_F32, 1)), RAMET_ERR_FOREIGN, "exp");
    ramet_exec_free(other);
    ramet_runtime_free(other_runtime);
    CHECK_REFUSED(ramet_exp(exec, ramet_add(exec, counting(2, 3), VALUES(1, 2))), RAMET_ERR_SHAPE,
                  "add: the shapes [2, 3] and [2]");
    CHECK_REFUSED(ramet_sum(exec, VALUES(1), RAMET_LIST(1), false), RAMET_ERR_SHAPE, "sum: there is no axis 1");
    CHECK_REFUSED(ramet_max(exec, counting(0, 2), RAMET_LIST(0), false), RAMET_ERR_SHAPE, "[0, 2]");
    CHECK_REFUSED(ramet_zeros(exec, RAMET_F32, RAMET_LIST(INT64_MAX, 4)), RAMET_ERR_LIMIT, "overflows");
    CHECK_REFUSED(ramet_floor(exec, ramet_scalar(exec, RAMET_C64, 1)), RAMET_ERR_DTYPE, "c64");
}

TEST(views_and_reductions_give_known_values) {
    ramet_tensor *x = counting(2, 3);
    CHECK_VALUES(ramet_matrix_transpose(exec, x), 0, 3, 1, 4, 2, 5);
    CHECK_VALUES(ramet_slice(exec, x, -1, INT64_MAX, INT64_MIN, -2), 2, 0, 5, 3);
    CHECK_VALUES(ramet_concat(exec, (ramet_tensor *[]){x, ramet_eye(exec, RAMET_I8, 2, 1)}, 2, 1), 0, 1, 2, 1, 3, 4, 5,
                 0);
    CHECK_VALUES(ramet_pad(exec, ramet_diagonal(exec, x, 1), 0, 1, 2), 0, 1, 5, 0, 0);
    CHECK_VALUES(ramet_tril(exec, x, 0), 0, 0, 0, 3, 4, 0);
    CHECK_VALUES(ramet_triu(exec, x, 1), 0, 1, 2, 0, 0, 5);
    CHECK_VALUES(ramet_mean(exec, x, RAMET_LIST(0), false), 1.5, 2.5, 3.5);
    CHECK_VALUES(ramet_prod(exec, x, RAMET_LIST(1), true), 0, 60);
    CHECK_VALUES(ramet_min(exec, x, RAMET_LIST(1), true), 0, 3);
    CHECK_VALUES(ramet_sum(exec, counting(0, 2), RAMET_LIST(0), false), 0, 0);
    CHECK_VALUES(ramet_matmul(exec, VALUES(1, 2), x), 6, 9, 12);
    CHECK_VALUES(ramet_contract(exec, x, ramet_matrix_transpose(exec, x), (int64_t[]){0, 1}, (int64_t[]){1, 0}, 1, 1),
                 5, 50);
}

TEST(types_convert_and_promote) {
    for (ramet_dtype dtype = 0; dtype < RAMET_BOOL; dtype++) {
        ramet_tensor *x = ramet_cast(exec, counting(2, 2), dtype);
        assert_int_equal(ramet_tensor_dtype(ramet_add(exec, x, x)), dtype);
        CHECK_VALUES(ramet_add(exec, ramet_matmul(exec, x, x), x), 2, 4, 8, 14);
    }
    CHECK_VALUES(ramet_square(exec, ramet_scalar(exec, RAMET_I8, 12)), -112);
    CHECK_VALUES(ramet_scalar(exec, RAMET_F16, 1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10);
    assert_int_equal(ramet_promote(RAMET_U8, RAMET_I8), RAMET_I16);
    assert_int_equal(ramet_promote(RAMET_U32, RAMET_I64), RAMET_I64);
    assert_int_equal(ramet_promote(RAMET_F64, RAMET_C64), RAMET_C128);
}

TEST(rank_24_is_shared_among_threads) {
    int64_t shape[24], reversed[24];
    for (int i = 0; i < 24; i++) shape[i] = i < 18 ? 2 : 1, reversed[i] = 23 - i;
    ramet_tensor *x = ramet_reshape(exec, ramet_arange(exec, RAMET_F64, 1 << 18), shape, 24);
    ramet_tensor *back =
        ramet_permute_dims(exec, ramet_copy(exec, ramet_permute_dims(exec, x, reversed, 24)), reversed, 24);
    CHECK(test_distance(back, x) == 0, "two reversals");
    CHECK_VALUES(total(ramet_sum(exec, back, RAMET_LIST(0, 5), false)), 0x1p17 * (0x1p18 - 1));
}

TEST(blas_agrees_with_a_sum_of_products_for_any_strides) {
    uint64_t seed = 1;
    for (int i = 0; i < 64; i++) {
        ramet_dtype dtype = (ramet_dtype[]){RAMET_F32, RAMET_F64, RAMET_C64, RAMET_C128}[i % 4];
        ramet_tensor *sides[2];
        for (int side = 0; side < 2; side++) {
            ramet_tensor *x = test_tensor(&seed, dtype, RAMET_LIST(2, 30, 30), -1, 1);
            if (test_below(&seed, 2)) x = ramet_matrix_transpose(exec, x);
            sides[side] = ramet_slice(exec, x, 1 + side, 0, 30, (int64_t[]){1, 2, 30}[test_below(&seed, 3)]);
        }
        ramet_tensor *terms =
            ramet_multiply(exec, ramet_expand_dims(exec, sides[0], 3), ramet_expand_dims(exec, sides[1], 1));
        CHECK(test_distance(ramet_matmul(exec, sides[0], sides[1]), ramet_sum(exec, terms, RAMET_LIST(2), false)) <
                  1e-2,
              "trial %d", i);
    }
}

TEST(memory_is_shared_and_writes_may_overlap) {
    double data[] = {1, 2, 3, 4};
    ramet_tensor *x = ramet_borrow(exec, RAMET_F64, RAMET_LIST(4), NULL, data, NULL, NULL);
    ramet_tensor *reversed = ramet_from_dlpack(exec, ramet_to_dlpack(exec, ramet_slice(exec, x, 0, -1, INT64_MIN, -1)));
    assert_ptr_equal(ramet_tensor_data(reversed), data + 3);
    ramet_subtract_into(exec, x, x, reversed);
    CHECK(data[0] == -3 && data[3] == 3 && ramet_tensor_version(x) == 1, "%g %g", data[0], data[3]);
    ramet_copy_into(exec, ramet_slice(exec, x, 0, 0, 4, 2), ramet_scalar(exec, RAMET_I8, 7));
    CHECK_VALUES(x, 7, -1, 7, 3);
}

TEST(gradients_accumulate_and_notice_overwrites) {
    ramet_tensor *w = ramet_track(exec, VALUES(2, 0)), *c = VALUES(3, 4), *loss = total(ramet_multiply(exec, w, c));
    ramet_backward(exec, loss);
    ramet_backward(exec, ramet_prod(exec, w, RAMET_ALL_AXES, false));
    CHECK_VALUES(ramet_gradient(exec, w), 3, 6);
    CHECK_REFUSED(ramet_exp_into(exec, w, c), RAMET_ERR_UNSUPPORTED, "no_grad");
    ramet_no_grad_begin(exec);
    assert_false(ramet_tensor_is_tracked(ramet_exp(exec, w)));
    ramet_exp_into(exec, w, c); /* The product's rule does not read it. */
    ramet_no_grad_end(exec);
    ramet_clear_gradient(w);
    ramet_backward(exec, loss);
    ramet_exp_into(exec, c, c);
    CHECK_REFUSED(ramet_backward(exec, loss), RAMET_ERR_STALE, "the derivative of multiply");
    CHECK_VALUES(ramet_gradient(exec, w), 3, 4);
}

TEST(a_long_tape_needs_no_deep_stack) {
    ramet_tensor *w = ramet_track(exec, VALUES(1)), *y = w;
    size_t scope = ramet_scope_begin(exec);
    for (int i = 0; i < 200000; i++) y = ramet_scope_end(exec, scope, ramet_add(exec, y, w));
    ramet_backward(exec, y);
    CHECK_VALUES(ramet_gradient(exec, w), 200001);
}

static ramet_status pair_shape(ramet_call *call) {
    ramet_call_result(call, RAMET_F64, RAMET_LIST(2));
    return ramet_call_result(call, RAMET_F64, RAMET_LIST(2));
}
static ramet_status pair_kernel(ramet_call *call) {
    ramet_negative_into(call->exec, call->results[0], call->inputs[0]);
    ramet_square_into(call->exec, call->results[1], call->inputs[0]);
    return RAMET_OK;
}
static ramet_tensor *pair_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    assert_null(gradients[0]);
    return ramet_multiply(exec, gradients[1], ramet_add(exec, call->inputs[index], call->inputs[index]));
}

/* Traces the gradient of sum(x^2 * [3, 4]), and runs it elsewhere. */
static ramet_tensor *traced_gradient(const ramet_op *pair) {
    ramet_tensor *x = VALUES(1, 1), *results[2] = {0}, *y = NULL;
    if (ramet_trace_begin(exec, &x, 1) != RAMET_OK) return NULL;
    x = ramet_track(exec, x);
    ramet_apply(exec, pair, &x, 1, NULL, 0, results);
    ramet_tensor *gradient = ramet_grad(exec, total(ramet_multiply(exec, results[1], VALUES(3, 4))), x);
    ramet_program *program = ramet_trace_end(exec, &gradient, 1);
    ramet_program_run(exec, program, (ramet_tensor *[]){VALUES(5, 6)}, 1, &y, 1);
    ramet_program_free(program);
    return y;
}

TEST(an_extension_is_differentiated_and_traced_whichever_allocation_fails) {
    ramet_op_definition definition = {sizeof definition, RAMET_TYPE(RAMET_F64), "pair",          1,   1,
                                      pair_shape,        pair_kernel,           pair_derivative, NULL};
    const ramet_op *pair = NULL;
    CHECK_OK(ramet_op_register(runtime, &definition, &pair, &err));
    assert_true(ramet_op_supported(runtime, "pair", RAMET_F64));
    assert_false(ramet_op_supported(runtime, "pair", RAMET_F32));
    for (long n = 0;; n++) {
        test_fail_allocation(n);
        traced_gradient(pair);
        if (!test_allocation_failed()) break;
        CHECK_FAILS(ramet_exec_collect(exec, &err), RAMET_ERR_MEMORY, "memory");
    }
    CHECK_VALUES(traced_gradient(pair), 30, 48);
    assert_int_equal(ramet_runtime_entries(runtime), 1);
}

TEST(warm_ops_and_their_backward_pass_allocate_nothing) {
    ramet_tensor *w = ramet_track(exec, counting(2, 2));
    size_t scope = ramet_scope_begin(exec);
    for (int round = 0; round < 3; round++) {
        if (round == 2) test_fail_allocation(0);
        ramet_backward(exec, total(ramet_add(exec, ramet_matmul(exec, w, w), w)));
        ramet_scope_end(exec, scope, NULL);
    }
    assert_false(test_allocation_failed());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TENSOR_TEST(misuse_has_a_typed_status),
        TENSOR_TEST(views_and_reductions_give_known_values),
        TENSOR_TEST(types_convert_and_promote),
        TENSOR_TEST(rank_24_is_shared_among_threads),
        TENSOR_TEST(blas_agrees_with_a_sum_of_products_for_any_strides),
        TENSOR_TEST(memory_is_shared_and_writes_may_overlap),
        TENSOR_TEST(gradients_accumulate_and_notice_overwrites),
        TENSOR_TEST(a_long_tape_needs_no_deep_stack),
        TENSOR_TEST(an_extension_is_differentiated_and_traced_whichever_allocation_fails),
        TENSOR_TEST(warm_ops_and_their_backward_pass_allocate_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
