/* The gated delta rule.
 *
 * No column of a head's matrix depends on another, so the state is panels [key size][RMT_PANEL], head after head, and a
 * task takes one panel through all of a sequence's rows. At a key size of 128 that is 16 KB, which stays in the first
 * cache. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"
#include "tensor/recurrent/recurrent.h"

enum { QUERY, KEY, VALUE, LOG_DECAY, STRENGTH };

typedef rmt_delta_attributes rule;

static size_t head_panels(const rule *r) { return rmt_div_up(r->value_size, RMT_PANEL); }
static size_t all_panels(const rule *r) { return r->value_heads * head_panels(r); }
static size_t panel_floats(const rule *r) { return r->key_size * RMT_PANEL; }

static size_t key_head_of(const rule *r, size_t value_head) {
    return r->heads.is_tiled ? value_head % r->heads.key_heads : value_head / (r->value_heads / r->heads.key_heads);
}

static ramet_status shape(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 5, err));
    rule *r = node->attributes.own;
    size_t q = node->inputs[QUERY]->type.width, k = node->inputs[KEY]->type.width, v = node->inputs[VALUE]->type.width;
    size_t key_heads = r->heads.key_heads, value_heads = node->inputs[LOG_DECAY]->type.width;
    RMT_DEMAND(node->inputs[STRENGTH]->type.width == value_heads, "there are not as many strengths as decays");
    RMT_DEMAND(key_heads && value_heads % key_heads == 0, "%zu value heads cannot share %zu key heads", value_heads,
               key_heads);
    RMT_DEMAND(q == k && k % key_heads == 0 && v % value_heads == 0,
               "queries of %zu, keys of %zu and values of %zu are not %zu and %zu heads", q, k, v, key_heads,
               value_heads);
    *r = (rule){r->heads, value_heads, k / key_heads, v / value_heads, 0};
    if (r->key_size > RMT_MAX_HEAD_SIZE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "the key size is %zu; the limit is %d", r->key_size, RMT_MAX_HEAD_SIZE);
    node->type = node->inputs[VALUE]->type;
    return RAMET_OK;
}

static rmt_attribute_key key(const rmt_node *node) {
    const rule *r = node->attributes.own;
    return (rmt_attribute_key){{r->heads.key_heads, r->heads.is_tiled}};
}

static ramet_status place(rmt_node *node, rmt_memory_layout *layout, ramet_error *err) {
    (void)err;
    rule *r = node->attributes.own;
    r->offset = rmt_claim_state(layout, all_panels(r) * panel_floats(r));
    return RAMET_OK;
}

/* A panel for each thread, in which tentative rows go on from the settled state. */
static size_t scratch(const rmt_node *node, const rmt_limits *limits) {
    return limits->threads * panel_floats(node->attributes.own) * sizeof(float);
}

static const float *input(const rmt_call *call, size_t index, size_t row, size_t start) {
    return (const float *)rmt_row(call->inputs[index], row) + start;
}

/* Rows lie too far apart for the processor to see the next one coming. */
static void fetch_row(const rmt_call *call, size_t row, size_t key_start, size_t key_size, size_t value_start) {
    enum { LINE = RMT_CACHE_LINE / sizeof(float) };
    for (size_t i = 0; i < key_size; i += LINE) {
        __builtin_prefetch(input(call, QUERY, row, key_start + i));
        __builtin_prefetch(input(call, KEY, row, key_start + i));
    }
    for (size_t i = 0; i < RMT_PANEL; i += LINE) __builtin_prefetch(input(call, VALUE, row, value_start + i));
}

static void advance(const rmt_call *call, const rmt_sequence *sequence, size_t first_row, size_t panel, float *spare) {
    const rule *r = call->node->attributes.own;
    size_t head = panel / head_panels(r), column = panel % head_panels(r) * RMT_PANEL;
    size_t key_start = key_head_of(r, head) * r->key_size, value_start = head * r->value_size + column;
    size_t bytes = rmt_min(RMT_PANEL, r->value_size - column) * sizeof(float);
    float *state = (float *)(sequence->state + r->offset) + panel * panel_floats(r);
    float value[RMT_PANEL] = {0}, out[RMT_PANEL]; /* Whole, though a head's last panel may not be. */
    for (size_t i = 0; i < sequence->rows; i++) {
        size_t row = first_row + i;
        if (i + 1 < sequence->rows) fetch_row(call, row + 1, key_start, r->key_size, value_start);
        rmt_delta_token token = {.query = input(call, QUERY, row, key_start),
                                 .key = input(call, KEY, row, key_start),
                                 .value = memcpy(value, input(call, VALUE, row, value_start), bytes),
                                 .depth = r->key_size,
                                 .log_decay = *input(call, LOG_DECAY, row, head),
                                 .strength = *input(call, STRENGTH, row, head)};
        float *after = i < sequence->settled ? state : spare;
        call->kernels->delta_rule(out, after, state, &token);
        state = after;
        memcpy((float *)rmt_row(call->out, row) + value_start, out, bytes);
    }
}

static void run_panel(const void *context, size_t index, size_t thread) {
    const rmt_call *call = context;
    const rule *r = call->node->attributes.own;
    const rmt_sequence *sequence = call->batch->sequences;
    size_t first_row = 0;
    for (; index >= all_panels(r); index -= all_panels(r)) first_row += sequence++->rows;
    advance(call, sequence, first_row, index, (float *)call->scratch + thread * panel_floats(r));
}

static void run(const rmt_call *call) {
    rmt_pool_for(call->pool, call->batch->count * all_panels(call->node->attributes.own), run_panel, call);
}

/* One token's part of an input, as [heads, 1, size]. The heads are two axes, along one of which keys are shared. */
static ramet_tensor *by_head(ramet_exec *exec, const rule *r, ramet_tensor *x, int64_t token, size_t heads) {
    int64_t keys = (int64_t)r->heads.key_heads, sharing = (int64_t)heads / keys;
    int64_t outer = r->heads.is_tiled ? sharing : keys, inner = r->heads.is_tiled ? keys : sharing;
    return ramet_reshape(exec, ramet_slice(exec, x, 0, token, token + 1, 1), RAMET_LIST(outer, inner, 1, -1));
}

/* Gives the token's row, and replaces the state, which the caller holds. */
static ramet_tensor *mean_token(ramet_exec *exec, const rule *r, ramet_tensor *const *x, int64_t token,
                                ramet_tensor **state) {
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *own[STRENGTH + 1];
    for (size_t i = 0; i < RMT_COUNT(own); i++)
        own[i] = by_head(exec, r, x[i], token, i <= KEY ? r->heads.key_heads : r->value_heads);
    ramet_tensor *decayed = ramet_multiply(exec, *state, ramet_exp(exec, own[LOG_DECAY]));
    ramet_tensor *missed = ramet_subtract(exec, own[VALUE], ramet_matmul(exec, own[KEY], decayed));
    ramet_tensor *change = ramet_multiply(exec, missed, own[STRENGTH]);
    ramet_tensor *next = ramet_add(exec, decayed, ramet_multiply(exec, ramet_matrix_transpose(exec, own[KEY]), change));
    ramet_release(*state);
    *state = ramet_retain(next);
    return ramet_scope_end(exec, scope, ramet_reshape(exec, ramet_matmul(exec, own[QUERY], next), RAMET_LIST(-1)));
}

RMT_MEANING(meaning) {
    const rule *r = node->attributes.own;
    int64_t tokens = x[0]->shape[0];
    ramet_tensor **rows = rmt_scratch(exec, (size_t)tokens, sizeof *rows);
    if (!rows) return NULL;
    ramet_tensor *state =
        ramet_retain(ramet_zeros(exec, x[0]->dtype, RAMET_LIST((int64_t)r->key_size, (int64_t)r->value_size)));
    for (int64_t token = 0; token < tokens; token++) rows[token] = mean_token(exec, r, x, token, &state);
    ramet_release(state);
    return ramet_stack(exec, rows, (size_t)tokens, 0);
}

RMT_DEFINE_OP(RMT_OP_DELTA_RULE, "delta_rule", 5, 5,
              .ragged = {shape, run, scratch, meaning, key, place, .crosses_rows = true});

rmt_node *rmt_emit_delta_rule(rmt_graph *graph, rmt_node *const qkv[3], rmt_node *log_decay, rmt_node *strength,
                              rmt_delta_heads heads) {
    if (graph->status != RAMET_OK) return NULL;
    rule *r = rmt_arena_alloc(&graph->arena, 1, sizeof *r);
    if (!r) return graph->status = rmt_fail_memory(graph->err), NULL;
    r->heads = heads;
    return rmt_emit(graph, RMT_OP_DELTA_RULE, .inputs = {qkv[QUERY], qkv[KEY], qkv[VALUE], log_decay, strength},
                    .attributes.own = r);
}
