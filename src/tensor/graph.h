/* The graph that models are read into and traces record: nodes of the op table that point at their inputs.
 *
 * Building remembers its first failure. From then on, as for a NULL where an input is required, adding gives NULL; so a
 * reader can write a whole layer as nested calls and look at graph->status once. */
#ifndef RMT_TENSOR_GRAPH_H
#define RMT_TENSOR_GRAPH_H

#include "tensor/ops.h"

enum { RMT_MAX_NODES = 1 << 17, RMT_MAX_WIDTH = 1 << 22 };

/* Row counts that only a step knows. */
#define RMT_ROWS_TOKENS SIZE_MAX
#define RMT_ROWS_WANTED (SIZE_MAX - 1)

typedef struct {
    rmt_dtype dtype;
    size_t rows, width;
} rmt_type;

typedef struct {
    rmt_dtype dtype;
    size_t rank;
    const int64_t *shape;
} rmt_spec;

struct rmt_node {
    rmt_op op;
    rmt_node *inputs[RMT_MAX_INPUTS]; /* NULL where there is none. */
    rmt_attributes attributes;
    rmt_type type;
    const char *name; /* Of a constant in its checkpoint, or NULL. */

    /* A node that works on tensors has these in place of `attributes` and `type`. If its op has several results, the
     * node stands for the first, and result(node) nodes for the others. */
    rmt_node **more_inputs; /* Those after the first RMT_MAX_INPUTS. */
    size_t more_count;
    const int64_t *params;
    size_t param_count;
    rmt_spec spec;
    void *user;     /* For its call. */
    bool no_grad;   /* It was traced inside such a scope. */
    bool is_pinned; /* It is neither folded nor merged with another. */

    size_t birth;       /* How many nodes were added before it. */
    size_t index, uses; /* Its place in graph->order, and how many edges there lead to it. */
    size_t visit;       /* The sort that last reached it. */
};

/* Every edge of a node is *rmt_node_edge(node, i) for an i below this. Those that it does not use are NULL. */
static inline size_t rmt_node_edges(const rmt_node *node) { return RMT_MAX_INPUTS + node->more_count; }
static inline rmt_node **rmt_node_edge(rmt_node *node, size_t i) {
    return i < RMT_MAX_INPUTS ? &node->inputs[i] : &node->more_inputs[i - RMT_MAX_INPUTS];
}

/* Those that it uses come first. */
static inline size_t rmt_node_input_count(const rmt_node *node) {
    size_t count = 0;
    while (count < RMT_MAX_INPUTS && node->inputs[count]) count++;
    return count + node->more_count;
}
static inline rmt_node *rmt_node_input(const rmt_node *node, size_t i) {
    rmt_node *input = i < RMT_MAX_INPUTS ? node->inputs[i] : node->more_inputs[i - RMT_MAX_INPUTS];
    if (!input) __builtin_unreachable();
    return input;
}

/* Zeroed but for `err`, it is empty. */
typedef struct {
    rmt_arena arena; /* Nodes, and anything else that a reader wants to live as long. */
    size_t node_count, sorts;
    rmt_node *output;
    /* NULL, or rows of a model that are kept for every token. An encoder has no logits, and these are its output. */
    rmt_node *hidden;
    RMT_VECTOR(rmt_node *) order;
    bool keeps_order; /* It is sorted by birth, so a traced program holds no more values at once than its author did. */
    ramet_status status;
    ramet_error *err;
} rmt_graph;

void rmt_graph_free(rmt_graph *graph);

/* Checks `node`'s op, inputs and attributes by the op's shape rule, and adds a copy. */
rmt_node *rmt_graph_add(rmt_graph *graph, const rmt_node *node);

/* rmt_emit(graph, RMT_OP_RMS_NORM, .inputs = {x, gain}, .attributes.norm.epsilon = 1e-5F) */
#define rmt_emit(graph, ...) rmt_graph_add((graph), &(rmt_node){.op = __VA_ARGS__})

/* Adds a node that works on tensors, with `input_count` edges for the caller to set. It copies `params` and `spec`. */
rmt_node *rmt_graph_add_tensor_op(rmt_graph *graph, rmt_op op, size_t input_count, const int64_t *params,
                                  size_t param_count, rmt_spec spec);

/* Fills `order` with the nodes that `output` and `hidden` depend on, each after its inputs. */
ramet_status rmt_graph_sort(rmt_graph *graph);

#endif
