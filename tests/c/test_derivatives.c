/* Checks every row of the op table against finite differences, at the sample that the row gives. */
#include "support/faults.h"
#include "support/tensors.h"

#include <math.h>

enum { MOST_INPUTS = 8 };

typedef struct {
    rmt_op op;
    size_t count;
    ramet_tensor *point[MOST_INPUTS], *direction[MOST_INPUTS];
} trial;

static void read_sample(trial *t, ramet_dtype dtype, uint64_t seed) {
    const rmt_op_sample *sample = &t->op->sample;
    double low = sample->low == sample->high ? -1 : sample->low, high = sample->low == sample->high ? 1 : sample->high;
    for (char *text = (char *)sample->shapes; *text; t->count++) {
        int64_t shape[8];
        size_t rank = 0;
        for (text += *text == '.'; *text && *text != ' '; text += *text == 'x') shape[rank++] = strtol(text, &text, 10);
        text += *text == ' ';
        t->point[t->count] = test_tensor(&seed, dtype, shape, rank, low, high);
        t->direction[t->count] = test_tensor(&seed, dtype, shape, rank, -1, 1);
    }
}

static ramet_tensor *plus_inner(ramet_tensor *total, ramet_tensor *a, ramet_tensor *b) {
    ramet_tensor *products = ramet_real(exec, ramet_multiply(exec, ramet_conj(exec, a), b));
    return ramet_add(exec, total, ramet_sum(exec, products, RAMET_ALL_AXES, false));
}

/* A random real function of the op's results. It is not linear, so that second derivatives pass through the rule's
 * dependence on its gradient too. */
static ramet_tensor *loss_at(const trial *t, ramet_tensor *const *point) {
    const rmt_op_sample *sample = &t->op->sample;
    ramet_tensor *inputs[MOST_INPUTS], *results[RAMET_MAX_RESULTS] = {0}, *loss = ramet_scalar(exec, RAMET_F64, 0);
    memcpy(inputs, point, sizeof inputs);
    if (sample->prepare) sample->prepare(exec, inputs);
    ramet_apply(exec, t->op, inputs, t->count, sample->params, sample->param_count, results);
    if (sample->observe) sample->observe(exec, results);
    uint64_t seed = 99;
    for (size_t i = 0; i < RAMET_MAX_RESULTS; i++) {
        ramet_tensor *y = results[i];
        if (y && rmt_dtype_in(y->dtype, RAMET_INEXACT))
            loss = plus_inner(loss, test_tensor(&seed, y->dtype, y->shape, y->rank, -1, 1), y);
    }
    return ramet_add(exec, loss, rmt_scale(exec, ramet_square(exec, loss), 0.1));
}

/* The loss's derivative of the given order along the direction, `offset` from the point. */
static double derivative(const trial *t, int order, double offset, bool forward) {
    ramet_tensor *point[MOST_INPUTS], *gradients[MOST_INPUTS], *one = ramet_scalar(exec, RAMET_F64, 1);
    for (size_t i = 0; i < t->count; i++)
        point[i] = ramet_track(exec, ramet_add(exec, t->point[i], rmt_scale(exec, t->direction[i], offset)));
    ramet_tensor *value = loss_at(t, point);
    while (order--) {
        ramet_tensor *next = ramet_scalar(exec, RAMET_F64, 0);
        if (forward) ramet_jvp(exec, point, t->direction, t->count, &value, 1, &next);
        else if (ramet_vjp(exec, &value, &one, 1, point, t->count, gradients) == RAMET_OK)
            for (size_t i = 0; i < t->count; i++) next = plus_inner(next, gradients[i], t->direction[i]);
        value = next;
    }
    double result = ramet_item(exec, value);
    CHECK_OK(ramet_exec_collect(exec, &err));
    return result;
}

static void check_row(rmt_op op, ramet_dtype dtype, uint64_t seed) {
    trial t = {.op = op};
    read_sample(&t, dtype, seed);
    for (int order = 1; order <= 2; order++) {
        double step = 1e-6,
               want = (derivative(&t, order - 1, step, false) - derivative(&t, order - 1, -step, false)) / (2 * step);
        for (int forward = 0; forward < 2; forward++) {
            double got = derivative(&t, order, 0, forward);
            CHECK(fabs(got - want) < 1e-6 * (1 + fabs(want)), "%s in %s, order %d, %s: %.9g, not %.9g", op->name,
                  rmt_dtype_name(dtype), order, forward ? "jvp" : "vjp", got, want);
        }
    }
}

TEST(every_derivative_rule_matches_finite_differences) {
    size_t checked = 0;
    for (size_t i = 0; i < RMT_OP_COUNT; i++) {
        rmt_op op = rmt_ops[i];
        if (!op->derivative) continue;
        CHECK(op->sample.shapes && op->dtypes & (RAMET_TYPE(RAMET_F64) | RAMET_TYPE(RAMET_C128)), "%s has no sample",
              op->name);
        for (uint64_t seed = 0; seed < 6; seed++) {
            ramet_dtype dtype = seed % 2 ? RAMET_C128 : RAMET_F64;
            if (rmt_dtype_in(dtype, op->dtypes)) check_row(op, dtype, seed);
            ramet_scope_end(exec, 0, NULL);
        }
        checked++;
    }
    CHECK(checked > 50, "only %zu rows have a rule", checked);
}

/* Runs the row forward and backward, with each result as its own cotangent. */
static void run_both_ways(const trial *t, ramet_tensor *const *inputs) {
    ramet_tensor *results[RAMET_MAX_RESULTS] = {0}, *gradients[MOST_INPUTS];
    ramet_apply(exec, t->op, inputs, t->count, t->op->sample.params, t->op->sample.param_count, results);
    if (t->op->sample.observe && exec->status == RAMET_OK) t->op->sample.observe(exec, results);
    size_t count = 0;
    for (size_t i = 0; i < RAMET_MAX_RESULTS; i++)
        if (results[i]) results[count++] = results[i];
    ramet_vjp(exec, results, results, count, t->point, t->count, gradients);
}

static void fail_each_allocation(const trial *t, ramet_tensor *const *inputs) {
    rmt_cache_clear(runtime);
    size_t scope = ramet_scope_begin(exec), held = ramet_runtime_memory(runtime, NULL);
    for (long n = 0;; n++) {
        test_fail_allocation(n);
        run_both_ways(t, inputs);
        bool failed = test_allocation_failed();
        ramet_status status = ramet_exec_collect(exec, &err);
        CHECK(status == (failed ? RAMET_ERR_MEMORY : RAMET_OK), "%s, allocation %ld: %s", t->op->name, n, err.message);
        ramet_scope_end(exec, scope, NULL);
        rmt_cache_clear(runtime);
        CHECK(ramet_runtime_memory(runtime, NULL) == held, "%s, allocation %ld: a leak", t->op->name, n);
        if (!failed) return;
    }
}

TEST(every_row_and_its_rule_report_each_failed_allocation) {
    test_disable_pool(runtime);
    for (size_t i = 0; i < RMT_OP_COUNT; i++) {
        trial t = {.op = rmt_ops[i]};
        if (!t.op->derivative) continue;
        read_sample(&t, rmt_dtype_in(RAMET_C128, t.op->dtypes) ? RAMET_C128 : RAMET_F64, 0);
        ramet_tensor *inputs[MOST_INPUTS];
        for (size_t j = 0; j < t.count; j++) inputs[j] = t.point[j] = ramet_track(exec, t.point[j]);
        if (t.op->sample.prepare) t.op->sample.prepare(exec, inputs);
        fail_each_allocation(&t, inputs);
        ramet_scope_end(exec, 0, NULL);
    }
}

TEST(rows_have_names_of_their_own) {
    for (size_t i = 0; i < RMT_OP_COUNT; i++)
        for (size_t j = 0; j < i; j++) assert_string_not_equal(rmt_ops[i]->name, rmt_ops[j]->name);
}

int main(void) {
    const struct CMUnitTest tests[] = {TENSOR_TEST(every_derivative_rule_matches_finite_differences),
                                       TENSOR_TEST(every_row_and_its_rule_report_each_failed_allocation),
                                       TENSOR_TEST(rows_have_names_of_their_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
