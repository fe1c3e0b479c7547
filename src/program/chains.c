/* Fused chains of elementwise ops. A chain runs its ops' own loops on one short block after another, so the values
 * between them stay in the nearest cache, and every bit is what the ops give one by one. */
#include "program/traced.h"
#include "tensor/families/elementwise.h"

enum { REGISTERS = RMT_MAX_OPERANDS - 1, REGISTER_BYTES = 2048, MOST_LINK_INPUTS = 3 };

/* The types that loops work on. The others are widened and rounded again at each op. */
enum {
    LOOP_TYPES = RAMET_TYPE(RAMET_F32) | RAMET_TYPE(RAMET_F64) | RAMET_COMPLEXES | RAMET_TYPE(RAMET_I64) |
                 RAMET_TYPE(RAMET_U64) | RAMET_TYPE(RAMET_BOOL)
};

typedef struct link {
    const struct link *next;
    rmt_loop *loop;
    uint8_t size; /* Of an element of its result. */
    uint8_t out, inputs[MOST_LINK_INPUTS], input_count;
} link;

/* A register is a block of a value: of one of the chain's inputs where it lies, or of a link's result in a buffer. */
typedef struct {
    const link *first;
    size_t length, largest_size;
    rmt_node *last;
    rmt_node *live[REGISTERS]; /* What the registers hold before the first link. Those in use are the inputs. */
} chain;

static void run_chain(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {
    const chain *c = context;
    _Alignas(64) char buffers[REGISTERS][REGISTER_BYTES];
    char *places[REGISTERS], *operands[1 + MOST_LINK_INPUTS];
    ptrdiff_t strides[REGISTERS], operand_steps[1 + MOST_LINK_INPUTS];
    for (size_t done = 0, block = REGISTER_BYTES / c->largest_size; done < count; done += block) {
        for (size_t r = 0, i = 1; r < REGISTERS; r++) {
            if (!c->live[r]) continue;
            places[r] = data[i] + (ptrdiff_t)done * steps[i];
            strides[r] = steps[i++];
        }
        for (const link *l = c->first; l; l = l->next) {
            for (size_t i = 0; i < l->input_count; i++) {
                operands[1 + i] = places[l->inputs[i]];
                operand_steps[1 + i] = strides[l->inputs[i]];
            }
            operands[0] = places[l->out] = l->next ? buffers[l->out] : data[0] + done * l->size;
            operand_steps[0] = strides[l->out] = l->size;
            l->loop(operands, operand_steps, rmt_min(block, count - done), NULL);
        }
    }
}

static ramet_status chain_shape(ramet_call *call) {
    rmt_broadcast_result(call, ((const chain *)call->user)->last->spec.dtype, 0, 0);
    return call->exec->status;
}

static ramet_status chain_kernel(ramet_call *call) {
    const chain *c = call->user;
    const ramet_tensor *operands[RMT_MAX_OPERANDS] = {call->results[0]};
    for (size_t i = 0; i < call->input_count; i++) operands[1 + i] = call->inputs[i];
    rmt_iterate(call->exec, operands, 1 + call->input_count, c->length, run_chain, c);
    return RAMET_OK;
}

RMT_DEFINE_OP(RMT_OP_CHAIN, "chain", 1, REGISTERS, .dtypes = LOOP_TYPES, .shape = chain_shape, .kernel = chain_kernel,
              .is_flat = true);

static bool can_link(const rmt_node *node) {
    if (node->op->kernel != rmt_run_elementwise || node->param_count || node->inputs[MOST_LINK_INPUTS]) return false;
    for (size_t i = 0; node->inputs[i]; i++)
        if (!rmt_dtype_in(node->inputs[i]->spec.dtype, LOOP_TYPES)) return false;
    return rmt_dtype_in(node->spec.dtype, LOOP_TYPES);
}

/* REGISTERS if none holds it. NULL finds one that is vacant. */
static uint8_t register_of(const chain *c, const rmt_node *node) {
    uint8_t r = 0;
    while (r < REGISTERS && c->live[r] != node) r++;
    return r;
}

static size_t live_count(const chain *c) {
    size_t count = 0;
    for (size_t r = 0; r < REGISTERS; r++) count += c->live[r] != NULL;
    return count;
}

/* A smaller value would be computed again for each element that it is broadcast to. */
static bool fits(const chain *c, const rmt_node *node) {
    const rmt_spec *own = &node->spec, *whole = &c->last->spec;
    return own->rank == whole->rank && memcmp(own->shape, whole->shape, own->rank * sizeof *own->shape) == 0 &&
           live_count(c) + rmt_node_input_count(node) <= REGISTERS;
}

/* Chains grow from their ends, so a value takes a register at its last use and gives it up where it is made. */
static bool prepend(rmt_graph *graph, chain *c, rmt_node *node) {
    link *l = rmt_arena_alloc(&graph->arena, 1, sizeof *l);
    if (!l) return false;
    *l = (link){c->first, .size = (uint8_t)rmt_dtype_size(node->spec.dtype), .out = register_of(c, node)};
    for (rmt_node **input = node->inputs; *input; input++) {
        uint8_t r = register_of(c, *input);
        if (r == REGISTERS) c->live[r = register_of(c, NULL)] = *input;
        l->inputs[l->input_count++] = r;
        l->loop = node->op->loops[(*input)->spec.dtype];
    }
    c->live[l->out] = NULL;
    c->first = l;
    c->length++;
    c->largest_size = rmt_max(c->largest_size, l->size);
    return true;
}

typedef struct {
    chain *readers; /* The one chain that has all the node's readers so far, or NULL. */
    bool is_read;
    chain *ends; /* The chain whose last link it is. */
    rmt_node *replacement;
} finding;

static bool grow_chains(rmt_graph *graph, finding *found) {
    for (size_t n = graph->order.count; n--;) {
        rmt_node *node = graph->order.items[n];
        chain *c = NULL;
        if (can_link(node)) {
            c = found[n].readers;
            if (!c || !fits(c, node)) {
                if (!(c = found[n].ends = rmt_arena_alloc(&graph->arena, 1, sizeof *c))) return false;
                c->live[0] = c->last = node;
            }
            if (!prepend(graph, c, node)) return false;
        }
        for (size_t i = 0; i < rmt_node_input_count(node); i++) {
            finding *input = &found[rmt_node_input(node, i)->index];
            input->readers = !input->is_read || input->readers == c ? c : NULL;
            input->is_read = true;
        }
    }
    return true;
}

static rmt_node *node_for(rmt_graph *graph, chain *c) {
    rmt_node *node = rmt_graph_add_tensor_op(graph, RMT_OP_CHAIN, live_count(c), NULL, 0, c->last->spec);
    if (!node) return NULL;
    node->user = c;
    node->birth = c->last->birth;
    for (size_t r = 0, i = 0; r < REGISTERS; r++)
        if (c->live[r]) *rmt_node_edge(node, i++) = c->live[r];
    return node;
}

/* The old nodes keep their ops, for the schedule that was made of them. */
static void replace_chains(rmt_graph *graph, finding *found) {
    for (size_t n = 0; n < graph->order.count; n++) {
        chain *c = found[n].ends;
        rmt_node *node = found[n].replacement = c && c->length > 1 ? node_for(graph, c) : graph->order.items[n];
        if (!node) return;
        for (size_t i = 0; i < rmt_node_input_count(node); i++)
            *rmt_node_edge(node, i) = found[rmt_node_input(node, i)->index].replacement;
    }
}

ramet_status rmt_pass_fuse_chains(rmt_graph *graph) {
    finding *found = rmt_calloc(graph->order.count, sizeof *found);
    if (found && grow_chains(graph, found)) replace_chains(graph, found);
    else graph->status = rmt_fail_memory(graph->err);
    rmt_free(found);
    return rmt_graph_sort(graph);
}
