/* What the comparisons in Python cannot see of linear algebra: memory, traces, and results that are not wanted. */
#include "support/faults.h"
#include "support/tensors.h"

enum { OP_COUNT = 18 };

static ramet_tensor *apply(int op, ramet_tensor *a) {
    ramet_tensor *y = NULL, *other = NULL, *square = ramet_matmul(exec, a, ramet_adjoint(exec, a));
    if (a) square = ramet_add(exec, square, ramet_eye(exec, a->dtype, a->shape[1], a->shape[1]));
    switch (op) {
    case 0: return ramet_solve(exec, square, a);
    case 1: return ramet_solve_triangular(exec, square, a, true, false);
    case 2: return ramet_inv(exec, square);
    case 3: return ramet_pinv(exec, a, -1);
    case 4: return ramet_det(exec, square);
    case 5: return ramet_cholesky(exec, square);
    case 6: return ramet_vector_norm(exec, a, 3, RAMET_ALL_AXES, false);
    case 7: ramet_lstsq(exec, a, square, -1, &y, NULL); return y;
    case 8: ramet_slogdet(exec, square, NULL, &y); return y;
    case 9: ramet_lu(exec, a, &y, NULL, NULL, NULL); return y;
    case 10: ramet_lu(exec, a, NULL, &y, NULL, &other); return y;
    case 11: ramet_qr(exec, a, false, &y, NULL, &other); return y;
    case 12: ramet_svd_truncated(exec, a, 2, -1, &y, NULL, NULL, NULL); return y;
    case 13: ramet_eigh(exec, ramet_negative(exec, square), 1, NULL, &y); return y;
    case 14: ramet_eig(exec, square, &y, NULL); return y;
    case 15: ramet_eigh(exec, square, INT64_MAX, &y, NULL); return y;
    case 16: return ramet_matrix_norm(exec, a, RAMET_NORM_MAX_SINGULAR_VALUE);
    default:
        ramet_householder(exec, ramet_slice(exec, a, -1, 0, 1, 1), &y, &other);
        ramet_householder_append(exec, y, other, ramet_slice(exec, a, -1, 1, INT64_MAX, 1), &y, NULL);
        return y;
    }
}

static ramet_tensor *loss_of(int op, ramet_tensor *a) {
    return ramet_sum(exec, ramet_log1p(exec, ramet_abs(exec, apply(op, a))), RAMET_ALL_AXES, false);
}

static ramet_tensor *gradient_of(int op, ramet_tensor *a) {
    a = ramet_track(exec, a);
    return ramet_grad(exec, loss_of(op, a), a);
}

TEST(a_warm_small_solve_does_not_call_the_heap) {
    ramet_tensor *a = ramet_reshape(exec, VALUES(1, 2, 3, 4), RAMET_LIST(2, 2)), *b = VALUES(5, 11);
    size_t scope = ramet_scope_begin(exec);
    ramet_solve(exec, a, b);
    ramet_scope_end(exec, scope, NULL);
    test_fail_allocation(0);
    ramet_tensor *x = ramet_solve(exec, a, b);
    assert_false(test_allocation_failed());
    CHECK_VALUES(x, 1, 2);
}

/* A new runtime has no blocks to reuse, so each size that an op needs is an allocation that can fail. */
TEST(any_allocation_may_fail) {
    for (int op = 0; op < OP_COUNT; op++)
        for (long successes = 0, failed = true; failed; successes++) {
            test_leave(NULL), test_enter(NULL);
            ramet_tensor *a = test_tensor(&(uint64_t){1}, op % 2 ? RAMET_C64 : RAMET_F64, RAMET_LIST(1, 9, 3), -1, 1);
            test_fail_allocation(successes);
            ramet_tensor *gradient = gradient_of(op, a);
            failed = test_allocation_failed();
            ramet_status status = ramet_exec_collect(exec, &err);
            CHECK(gradient ? status == RAMET_OK : failed && status == RAMET_ERR_MEMORY, "op %d: %s", op, err.message);
        }
}

/* The trace sees no tracked tensor, so it records the forms that find values alone. */
TEST(a_traced_op_has_the_same_gradient) {
    uint64_t seed = 2;
    for (int i = 0; i < 4 * OP_COUNT; i++) {
        int op = i / 4;
        ramet_dtype dtype = i % 2 ? RAMET_C128 : RAMET_F64;
        const int64_t shape[] = {2, i & 2 ? 10 : 3, 5};
        ramet_tensor *example = test_tensor(&seed, dtype, shape, 3, -1, 1), *loss = NULL;
        ramet_trace_begin(exec, &example, 1);
        ramet_program *program = ramet_trace_end(exec, RMT_TENSORS(loss_of(op, example)));
        ramet_tensor *a = test_tensor(&seed, dtype, shape, 3, -1, 1), *tracked = ramet_track(exec, a);
        ramet_program_run(exec, program, &tracked, 1, &loss, 1);
        CHECK(test_distance(ramet_grad(exec, loss, tracked), gradient_of(op, a)) < 1e-8, "op %d", op);
        ramet_program_free(program);
    }
}

TEST(a_trace_refuses_a_cutoff) {
    ramet_tensor *a = ramet_eye(exec, RAMET_F64, 2, 2), *u = a;
    ramet_trace_begin(exec, &a, 1);
    CHECK_REFUSED(ramet_svd_truncated(exec, a, 2, 0.5, &u, NULL, NULL, NULL), RAMET_ERR_UNSUPPORTED, "traced");
    assert_null(u);
}

TEST(null_gives_a_status) {
    ramet_tensor *y = NULL, *a = ramet_eye(exec, RAMET_F64, 2, 2);
    CHECK_REFUSED(ramet_solve(exec, a, NULL), RAMET_ERR_ARGUMENT, "solve: tensor 1 is NULL");
    CHECK_REFUSED(ramet_matrix_norm(exec, a, (ramet_norm)99), RAMET_ERR_ARGUMENT, "99 is not a norm");
    for (int op = 0; op < OP_COUNT; op++) CHECK_REFUSED(apply(op, NULL), RAMET_ERR_ARGUMENT, "NULL");
    assert_int_equal(ramet_qr(NULL, a, false, &y, NULL, NULL), RAMET_ERR_ARGUMENT);
    assert_null(ramet_det(NULL, a));
}

int main(void) {
    const struct CMUnitTest tests[] = {TENSOR_TEST(a_warm_small_solve_does_not_call_the_heap),
                                       TENSOR_TEST(any_allocation_may_fail),
                                       TENSOR_TEST(a_traced_op_has_the_same_gradient),
                                       TENSOR_TEST(a_trace_refuses_a_cutoff), TENSOR_TEST(null_gives_a_status)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
