/* An op of your own: the max-plus matrix product, y[i, j] = max over k of a[i, k] + b[k, j].
 *
 * Its powers give the heaviest paths of a graph, and the gradient of a path's weight marks the edges that it takes. */
#include "ramet/tensor.h"

#include <math.h>
#include <stdio.h>

/* The second result is the k that won, which the derivative needs. */
static ramet_status shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (ramet_tensor_dtype(b) != RAMET_F64) return ramet_call_fail(call, RAMET_ERR_DTYPE, "it takes f64");
    if (ramet_tensor_rank(a) != 2 || ramet_tensor_rank(b) != 2 || ramet_tensor_shape(a)[1] != ramet_tensor_shape(b)[0])
        return ramet_call_fail(call, RAMET_ERR_SHAPE, "it takes matrices of m x k and k x n");
    int64_t lengths[] = {ramet_tensor_shape(a)[0], ramet_tensor_shape(b)[1]};
    ramet_call_result(call, RAMET_F64, lengths, 2);
    return ramet_call_result(call, RAMET_I64, lengths, 2);
}

static double element(const ramet_tensor *x, int64_t row, int64_t column) {
    const int64_t *strides = ramet_tensor_strides(x);
    return ((const double *)ramet_tensor_data(x))[row * strides[0] + column * strides[1]];
}

static ramet_status kernel(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0], *b = call->inputs[1];
    double *best = ramet_tensor_data(call->results[0]);
    int64_t *winner = ramet_tensor_data(call->results[1]);
    for (int64_t i = 0; i < ramet_tensor_shape(a)[0]; i++)
        for (int64_t j = 0; j < ramet_tensor_shape(b)[1]; j++, best++, winner++) {
            *best = -INFINITY, *winner = 0;
            for (int64_t k = 0; k < ramet_tensor_shape(a)[1]; k++) {
                double sum = element(a, i, k) + element(b, k, j);
                if (sum > *best) *best = sum, *winner = k;
            }
        }
    return RAMET_OK;
}

/* The gradient of y[i, j] goes to a[i, k] and b[k, j], for the k that won. */
static ramet_tensor *derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_tensor *zeros = ramet_zeros(call->exec, RAMET_F64, ramet_tensor_shape(call->inputs[index]), 2);
    return ramet_scatter_add(call->exec, zeros, call->results[1], gradients[0], index == 0 ? 1 : 0);
}

enum { NODES = 4, STEPS = 3 };

/* Gives whether the edges that the gradient marks make up the weight. */
static bool print_heaviest_path(ramet_exec *exec, const ramet_op *max_plus) {
    const double none = -INFINITY;
    const double weights[NODES][NODES] = {
        {none, 2, 5, 1}, {none, none, 1, 4}, {none, 3, none, 2}, {1, none, none, none}};
    ramet_tensor *edges = ramet_track(exec, ramet_from_data(exec, RAMET_F64, RAMET_LIST(NODES, NODES), weights));
    ramet_tensor *paths = edges;
    for (int step = 1; step < STEPS; step++)
        paths = ramet_apply(exec, max_plus, (ramet_tensor *[]){paths, edges}, 2, NULL, 0, NULL);
    ramet_tensor *first_to_last = ramet_slice(exec, ramet_slice(exec, paths, 0, 0, 1, 1), 1, NODES - 1, NODES, 1);

    double uses[NODES][NODES];
    if (ramet_read(exec, ramet_grad(exec, first_to_last, edges), uses, sizeof uses) != RAMET_OK) return false;
    double weight = ramet_item(exec, first_to_last), marked = 0;
    printf("weight %g, by the edges", weight);
    for (int from = 0; from < NODES; from++)
        for (int to = 0; to < NODES; to++)
            if (uses[from][to] != 0) {
                printf(" %d-%d", from, to);
                marked += uses[from][to] * weights[from][to];
            }
    printf("\n");
    return weight == 5 + 3 + 4 && marked == weight;
}

int main(void) {
    ramet_op_definition definition = RAMET_OP_DEFINITION_INIT;
    definition.name = "max_plus";
    definition.inputs = 2;
    definition.dtypes = RAMET_TYPE(RAMET_F64);
    definition.shape = shape;
    definition.kernel = kernel;
    definition.derivative = derivative;

    ramet_error err;
    ramet_runtime *runtime = NULL;
    ramet_exec *exec = NULL;
    const ramet_op *max_plus = NULL;
    ramet_status status = ramet_runtime_create(NULL, &runtime, &err);
    if (status == RAMET_OK) status = ramet_op_register(runtime, &definition, &max_plus, &err);
    if (status == RAMET_OK) status = ramet_exec_create(runtime, &exec, &err);
    if (status == RAMET_OK) status = ramet_exec_enter(exec, &err);
    bool is_right = false;
    if (status == RAMET_OK) {
        is_right = print_heaviest_path(exec, max_plus);
        status = ramet_exec_leave(exec, &err);
    }
    if (status != RAMET_OK) (void)fprintf(stderr, "%s\n", err.message);
    ramet_exec_free(exec);
    ramet_runtime_free(runtime);
    return status != RAMET_OK || !is_right;
}
