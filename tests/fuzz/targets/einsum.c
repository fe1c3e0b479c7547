/* The input is three lines: subscripts; digits that overrule the lengths of the operands' axes, one for each; and an
 * order, as digits from '0' up. The last two may be missing. A result is compared with the sum that defines it. */
#include "tensor/einsum/einsum.h"
#include "fuzz.h"

#include <stdlib.h>

enum { MOST_OPERANDS = 20, MOST_AXES = 8, MOST_ELEMENTS = 2048 };

typedef struct {
    ramet_tensor *items[MOST_OPERANDS];
    size_t count;
} operands;

static ramet_exec *exec;
static ramet_error err;

static ramet_tensor *fill(const int64_t *shape, size_t rank, size_t salt) {
    size_t size = 1;
    for (size_t axis = 0; axis < rank; axis++) size *= (size_t)shape[axis];
    ramet_tensor *x = ramet_zeros(exec, RAMET_F64, shape, size > MOST_ELEMENTS ? 0 : rank);
    for (size_t i = 0; x && i < ramet_tensor_size(x); i++)
        ((double *)ramet_tensor_data(x))[i] = (double)((i * i + i / 3 + salt) % 5) - 2;
    return x;
}

/* Operands that fit the labels, unless `lengths` says otherwise. */
static operands make_operands(const int64_t *labels, size_t count, const char *lengths) {
    operands made = {0};
    int64_t shape[MOST_AXES];
    for (size_t at = 0, rank = 0; made.count < MOST_OPERANDS; at++) {
        int64_t label = at < count ? labels[at] : RAMET_EINSUM_ARROW;
        size_t axes = label == RAMET_EINSUM_ELLIPSIS ? (made.count + 2) % 3 : label >= 0;
        for (; axes && rank < MOST_AXES; axes--, lengths += *lengths != '\0')
            shape[rank++] = *lengths >= '0' && *lengths <= '9' ? *lengths - '0' : 2 + (label % 4 == 1);
        if (label >= 0 || label == RAMET_EINSUM_ELLIPSIS) continue;
        made.items[made.count] = fill(shape, rank, made.count);
        made.count++, rank = 0;
        if (label == RAMET_EINSUM_ARROW) break;
    }
    return made;
}

static bool is_small(const rmt_binding *binding) {
    size_t size = 1;
    for (size_t label = 0; label < binding->label_count && size <= MOST_ELEMENTS; label++)
        size *= rmt_max(1, (size_t)binding->lengths[label]);
    return size <= MOST_ELEMENTS;
}

/* The element at these values of the labels. */
static double *element(ramet_tensor *x, const size_t *labels, const int64_t *values) {
    int64_t at = 0;
    for (size_t axis = 0; axis < x->rank; axis++) at = at * x->shape[axis] + values[labels[axis]] % x->shape[axis];
    return (double *)ramet_tensor_data(x) + at;
}

static void check_result(ramet_tensor *result, const rmt_binding *binding, const operands *given) {
    ramet_tensor *rest = ramet_copy(exec, result);
    FUZZ_REQUIRE(rest && rest->rank == binding->output_rank);
    for (size_t i = 0; i < rest->rank; i++) FUZZ_REQUIRE(rest->shape[i] == binding->lengths[binding->output[i]]);
    int64_t values[MOST_OPERANDS * MOST_AXES], terms = 1;
    for (size_t label = 0; label < binding->label_count; label++) terms *= binding->lengths[label];
    while (terms--) {
        for (int64_t label = 0, left = terms; (size_t)label < binding->label_count; left /= binding->lengths[label++])
            values[label] = left % binding->lengths[label];
        double product = 1;
        for (size_t i = 0, axes = 0; i < given->count; axes += given->items[i++]->rank)
            product *= *element(given->items[i], binding->axes + axes, values);
        *element(rest, binding->output, values) -= product;
    }
    for (size_t i = 0; i < ramet_tensor_size(rest); i++) FUZZ_REQUIRE(((double *)ramet_tensor_data(rest))[i] == 0);
}

static void run(const char *subscripts, const char *lengths, const char *pairs) {
    ramet_equation equation = RAMET_EQUATION_INIT;
    if (!rmt_einsum_tokens(exec, subscripts, &equation.labels, &equation.label_count)) return;
    operands given = make_operands(equation.labels, equation.label_count, lengths);
    if (strlen(subscripts) % 2) equation = (ramet_equation){sizeof equation, .subscripts = subscripts};
    int64_t order[2 * MOST_OPERANDS];
    for (; *pairs && equation.order_length < RMT_COUNT(order); equation.order = order)
        order[equation.order_length++] = *pairs++ - '0';
    rmt_binding binding;
    if (ramet_einsum_order(exec, &equation, given.items, given.count, NULL, NULL) != RAMET_OK) return;
    FUZZ_REQUIRE(rmt_einsum_bind(exec, &equation, given.items, given.count, &binding));
    if (is_small(&binding))
        check_result(ramet_einsum_equation(exec, &equation, given.items, given.count), &binding, &given);
}

static const char *next_line(char **rest) { return *rest ? strsep(rest, "\n") : ""; }

bool fuzz_one(const uint8_t *data, size_t size) {
    static ramet_runtime *runtime;
    if (!runtime) {
        ramet_runtime_options options = {sizeof options, .threads = 1};
        FUZZ_REQUIRE(ramet_runtime_create(&options, &runtime, &err) == RAMET_OK);
        FUZZ_REQUIRE(ramet_exec_create(runtime, &exec, &err) == RAMET_OK);
    }
    char *text = fuzz_string(data, size), *rest = text;
    const char *subscripts = next_line(&rest), *lengths = next_line(&rest);
    FUZZ_REQUIRE(ramet_exec_enter(exec, &err) == RAMET_OK);
    run(subscripts, lengths, next_line(&rest));
    *err.message = '\0';
    ramet_status status = ramet_exec_leave(exec, &err);
    FUZZ_REQUIRE(status == RAMET_OK || (status != RAMET_ERR_MEMORY && *err.message));
    free(text);
    return status == RAMET_OK;
}
