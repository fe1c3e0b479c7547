/* Where a parallel or a hand-written formula parts from the plain one: long lanes, and complex numbers on the cuts. */
#include "devices/tensors/rig.h"

static void search(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = ramet_argmax(exec, x[0], t->params[0], false), y[1] = ramet_argmin(exec, x[0], t->params[0], false);
}

/* Ties lie in different pieces of a lane, and the last element wins in one. */
TEST(long_lanes_are_searched_whole) {
    enum { LENGTH = 20011 };
    ramet_tensor *x = ramet_round(cpu, random_tensor(RAMET_F32, RAMET_LIST(3, LENGTH), -3000, 3000));
    float *values = (float *)x->data;
    values[LENGTH - 1] = 4000, values[LENGTH + 9000] = values[LENGTH + 17000] = NAN;
    values[2 * LENGTH + 5000] = values[2 * LENGTH + 15000] = -4000;
    check_in_every_layout((trial){"search", search, {x}, .params = (const int64_t[]){1}});
}

static void accumulate(ramet_exec *exec, const trial *t, ramet_tensor **x, ramet_tensor **y) {
    y[0] = (t->op == RMT_OP_SUM ? ramet_cumulative_sum : ramet_cumulative_prod)(exec, x[0], -1);
}

TEST(long_lanes_accumulate_exactly) {
    check(&(trial){"sums", accumulate, {random_tensor(RAMET_I64, RAMET_LIST(2, 9001), 0, 0)}, .op = RMT_OP_SUM});
    ramet_tensor *odd =
        ramet_bitwise_or(cpu, random_tensor(RAMET_U64, RAMET_LIST(9001), 0, 0), ramet_scalar(cpu, RAMET_U64, 1));
    check(&(trial){"products", accumulate, {odd}, .op = RMT_OP_PROD});
}

/* The product of a stretch of these overflows, though no product from the start does. */
TEST(a_cumulative_product_stays_zero_after_a_zero) {
    if (!holds(RAMET_F64)) skip();
    ramet_tensor *x = ramet_pad(cpu, ramet_full(cpu, RAMET_F64, RAMET_LIST(2, 700), 1e30), 1, 1, 0);
    check(&(trial){"products", accumulate, {x}, .op = RMT_OP_PROD});
}

/* The CPU's functions are the C library's. Each side of each cut is here, by the sign of a zero. */
TEST(complex_functions_agree_on_their_cuts_and_far_from_one) {
    static const rmt_op ops[] = {RMT_OP_SQRT,  RMT_OP_EXP,   RMT_OP_EXPM1, RMT_OP_LOG,  RMT_OP_LOG2,
                                 RMT_OP_LOG10, RMT_OP_SIN,   RMT_OP_COS,   RMT_OP_TAN,  RMT_OP_SINH,
                                 RMT_OP_COSH,  RMT_OP_TANH,  RMT_OP_ASIN,  RMT_OP_ACOS, RMT_OP_ATAN,
                                 RMT_OP_ASINH, RMT_OP_ACOSH, RMT_OP_ATANH, RMT_OP_ABS};
    static const double sizes[] = {0, 1e-300, 1e-20, 1e-9, 0.5, 0.999999, 1, 1.000001, 2, 30, 600, 1e12, 1e300};
    if (!holds(RAMET_C128)) skip();
    ramet_tensor *parts = ramet_from_data(cpu, RAMET_F64, RAMET_LIST(RMT_COUNT(sizes)), sizes);
    parts = ramet_concat(cpu, RMT_TENSORS(parts, ramet_negative(cpu, parts)), 0);
    ramet_tensor *z = ramet_make_complex(cpu, ramet_expand_dims(cpu, parts, 1), parts);
    for (size_t i = 0; i < RMT_COUNT(ops); i++)
        check(&(trial){ops[i]->name, apply_row, {z}, bound_of_map(ops[i], RAMET_C128), .op = ops[i]});
}

const struct CMUnitTest extreme_tests[] = {
    DEVICE_TEST(long_lanes_are_searched_whole),
    DEVICE_TEST(long_lanes_accumulate_exactly),
    DEVICE_TEST(a_cumulative_product_stays_zero_after_a_zero),
    DEVICE_TEST(complex_functions_agree_on_their_cuts_and_far_from_one),
    {0},
};
