/* Attention and rotary positions. The engine keeps the past and knows each row's position, so the inputs that carry
 * those in ONNX are not computed. */
#include "formats/onnx/traced/traced.h"

typedef struct {
    rmt_node *cos, *sin;
    size_t head_size;
    bool interleaved;
} rotation;

static void expect_positions(rmt_onnx_step *step, size_t input) {
    rmt_node *ids = rmt_onnx_ids(step, input);
    bool are_positions = ids && ids->attributes.input == RMT_INPUT_POSITIONS;
    (void)rmt_onnx_supported(step, are_positions, "input %zu is not the model's position ids", input);
}

static rmt_node *look_up(rmt_onnx_step *step, size_t table) {
    return step->inputs[table].kind == RMT_ONNX_TABLE ? step->inputs[table].node : rmt_onnx_by_position(step, table, 0);
}

/* The table of sines is the input after that of cosines. */
static rotation read_rotation(rmt_onnx_step *step, size_t cos_input, const char *interleaved) {
    rotation turn = {.interleaved = rmt_onnx_integer(step, interleaved, 0) == 1};
    turn.cos = look_up(step, cos_input);
    turn.sin = look_up(step, cos_input + 1);
    return turn;
}

static rmt_node *rotate(rmt_onnx_step *step, rmt_node *x, const rotation *turn) {
    return rmt_emit(step->graph, RMT_OP_ROTARY, .inputs = {x, turn->cos, turn->sin},
                    .attributes.rotary = {turn->head_size, turn->interleaved});
}

static void import_rotary(rmt_onnx_step *step, size_t cos_input, size_t positions_input) {
    rmt_node *x = rmt_onnx_rows(step, 0);
    expect_positions(step, positions_input);
    rotation turn = read_rotation(step, cos_input, "interleaved");
    size_t heads = rmt_onnx_size(step, "num_heads", 0, 0), turned = rmt_onnx_size(step, "rotary_embedding_dim", 0, 0);
    if (!x || !turn.cos) return;
    size_t table_width = 2 * turn.cos->type.width;
    turn.head_size = heads ? x->type.width / heads : table_width;
    bool agree = heads ? x->type.width % heads == 0 && table_width == (turned ? turned : turn.head_size) : !turned;
    if (rmt_onnx_valid(step, agree, "num_heads and rotary_embedding_dim do not fit the input and the tables"))
        step->outputs[0] = rmt_onnx_result(rotate(step, x, &turn));
}

void rmt_import_rotary(rmt_onnx_step *step) { import_rotary(step, 1, 3); }

void rmt_import_rotary_contrib(rmt_onnx_step *step) {
    float scale = rmt_onnx_real(step, "scale", 1);
    rmt_onnx_only(step, "is_packed_batching", 0);
    if (rmt_onnx_supported(step, scale == 1, "a scale is not supported")) import_rotary(step, 2, 1);
}

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    COS = 7,
    POSITIONS = 9,
    MASK,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_GAIN,
    KEY_GAIN
};

static void refuse_variants(rmt_onnx_step *step) {
    (void)rmt_onnx_supported(step, !rmt_onnx_has(step, KEY_SCALE) && !rmt_onnx_has(step, VALUE_SCALE),
                             "a quantised cache is not supported");
    rmt_onnx_choice(step, "k_quant_type", (const char *[]){"NONE", NULL});
    rmt_onnx_choice(step, "v_quant_type", (const char *[]){"NONE", NULL});
    for (size_t i = PAST_KEY; i <= PAST_VALUE; i++)
        (void)rmt_onnx_supported(step, step->inputs[i].kind == RMT_ONNX_OTHER,
                                 "a past that is not an input of the model is not supported");
    rmt_onnx_only(step, "causal", 1);
    rmt_onnx_integer(step, "sliding_window_cache", 0); /* How the past is stored, which is the engine's business. */
    rmt_onnx_integer(step, "qk_output", 0);            /* Only adds an output. */
}

static rmt_attention read_attention(rmt_onnx_step *step) {
    rmt_attention how = {.heads = rmt_onnx_size(step, "num_heads", 1, 0)};
    how.kv_heads = rmt_onnx_size(step, "kv_num_heads", 1, 0);
    how.scale = rmt_onnx_real(step, "scale", 0);
    how.soft_cap = rmt_onnx_real(step, "softcap", 0);
    int64_t window = rmt_onnx_integer(step, "local_window_size", -1);
    if (window != -1 &&
        rmt_onnx_supported(step, window > 0, "local_window_size=%lld is not supported", (long long)window) &&
        RMT_ONNX_CHECK(step, window <= RMT_MAX_CONTEXT, RAMET_ERR_LIMIT, "a window is past the limit of %d tokens",
                       RMT_MAX_CONTEXT))
        how.window = (size_t)window;
    ramet_tensor *mask[RMT_PROBES];
    if (rmt_onnx_has(step, MASK) && rmt_probe_known(step, MASK, mask)) rmt_scores_read_mask(step, mask, &how);
    return how;
}

/* A smooth softmax has sinks of 0. */
static rmt_node *read_sinks(rmt_onnx_step *step, size_t heads) {
    bool is_smooth = rmt_onnx_integer(step, "smooth_softmax", 0) == 1;
    if (rmt_onnx_has(step, SINKS)) return rmt_onnx_vector(step, SINKS, heads);
    if (!is_smooth) return NULL;
    const float *zeros = rmt_onnx_allocate(step, heads, sizeof *zeros);
    return rmt_emit(step->graph, RMT_OP_CONSTANT,
                    .attributes.stored = {.rows = 1, .depth = heads, .data = zeros, .dtype = RMT_F32});
}

static void normalise_heads(rmt_onnx_step *step, rmt_node *qk[2], size_t head_size) {
    float both = rmt_onnx_real(step, "qk_norm_epsilon", 1e-6F);
    for (size_t i = QUERY; i <= KEY; i++) {
        float epsilon = rmt_onnx_real(step, i == QUERY ? "q_norm_epsilon" : "k_norm_epsilon", both);
        if (!rmt_onnx_has(step, QUERY_GAIN + i)) continue;
        rmt_node *gain = rmt_onnx_vector(step, QUERY_GAIN + i, head_size);
        qk[i] = rmt_emit(step->graph, RMT_OP_RMS_NORM, .inputs = {qk[i], gain}, .attributes.norm.epsilon = epsilon);
    }
}

/* Without a key and a value, the first input holds all three. */
static void read_qkv(rmt_onnx_step *step, const size_t heads[3], rmt_node *qkv[3]) {
    if (rmt_onnx_has(step, KEY) || rmt_onnx_has(step, VALUE)) {
        for (size_t i = QUERY; i <= VALUE; i++) qkv[i] = rmt_onnx_rows(step, i);
        return;
    }
    rmt_node *packed = rmt_onnx_rows(step, QUERY);
    size_t all = heads[QUERY] + heads[KEY] + heads[VALUE];
    if (!packed ||
        !rmt_onnx_valid(step, packed->type.width % all == 0, "%zu features are not %zu heads", packed->type.width, all))
        return;
    for (size_t i = QUERY, start = 0; i <= VALUE; i++) {
        size_t width = packed->type.width / all * heads[i];
        qkv[i] = rmt_emit(step->graph, RMT_OP_SLICE, .inputs = {packed}, .attributes.slice = {start, width});
        start += width;
    }
}

void rmt_import_group_query_attention(rmt_onnx_step *step) {
    refuse_variants(step);
    rmt_attention how = read_attention(step);
    rmt_node *qkv[3] = {NULL};
    read_qkv(step, (size_t[]){how.heads, how.kv_heads, how.kv_heads}, qkv);
    if (!qkv[QUERY]) return;
    size_t head_size = qkv[QUERY]->type.width / how.heads;
    normalise_heads(step, qkv, head_size);
    if (rmt_onnx_integer(step, "do_rotary", 0) == 1) {
        if (rmt_onnx_has(step, POSITIONS)) expect_positions(step, POSITIONS);
        rotation turn = read_rotation(step, COS, "rotary_interleaved");
        turn.head_size = head_size;
        for (size_t i = QUERY; i <= KEY; i++) qkv[i] = rotate(step, qkv[i], &turn);
    } else rmt_onnx_integer(step, "rotary_interleaved", 0); /* Means nothing then. */
    rmt_node *sinks = read_sinks(step, how.heads);
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, RMT_OP_ATTENTION, .inputs = {qkv[QUERY], qkv[KEY], qkv[VALUE], sinks},
                                 .attributes.attention = how));
}
