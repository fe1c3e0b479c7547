/* Attention and rotary positions. The engine keeps the past and knows each row's position, so the inputs that carry
 * those in ONNX are not computed. */
#include "formats/onnx/importer.h"

typedef struct {
    rmt_node *cos, *sin;
    size_t head_size;
    bool interleaved;
} rotation;

static rmt_node *read_positions(rmt_onnx_step *step, size_t input) {
    rmt_node *ids = rmt_onnx_ids(step, input);
    bool are_positions = ids && ids->attributes.input == RMT_INPUT_POSITIONS;
    return rmt_onnx_supported(step, are_positions, "input %zu is not the model's position ids", input) ? ids : NULL;
}

/* The table of sines is the input after that of cosines. */
static rotation read_rotation(rmt_onnx_step *step, size_t cos_input, rmt_node *positions, const char *interleaved) {
    rotation turn = {.interleaved = rmt_onnx_integer(step, interleaved, 0) == 1};
    turn.cos = rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {rmt_onnx_matrix(step, cos_input, false), positions});
    turn.sin = rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {rmt_onnx_matrix(step, cos_input + 1, false), positions});
    return turn;
}

static rmt_node *rotate(rmt_onnx_step *step, rmt_node *x, const rotation *turn) {
    return rmt_emit(step->graph, RMT_OP_ROTARY, .inputs = {x, turn->cos, turn->sin},
                    .attributes.rotary = {turn->head_size, turn->interleaved});
}

static void import_rotary(rmt_onnx_step *step, size_t cos_input, size_t positions_input) {
    rmt_node *x = rmt_onnx_rows(step, 0);
    rotation turn = read_rotation(step, cos_input, read_positions(step, positions_input), "interleaved");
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

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, COS = 7, POSITIONS = 9, FIRST_REFUSED };

static void refuse_variants(rmt_onnx_step *step) {
    static const char *const refused[] = {"attention_bias", "head_sink",     "k_scale",      "v_scale",
                                          "q_norm_weight",  "k_norm_weight", "query_seqlens"};
    for (size_t i = 0; i < RMT_COUNT(refused); i++)
        (void)rmt_onnx_supported(step, !rmt_onnx_has(step, FIRST_REFUSED + i), "%s is not supported", refused[i]);
    for (size_t i = PAST_KEY; i <= PAST_VALUE; i++)
        (void)rmt_onnx_supported(step, step->inputs[i].kind == RMT_ONNX_OTHER,
                                 "a past that is not an input of the model is not supported");
    rmt_onnx_only(step, "local_window_size", -1);
    rmt_onnx_only(step, "sliding_window_cache", 0);
    rmt_onnx_only(step, "causal", 1);
    rmt_onnx_integer(step, "qk_output", 0); /* Only adds an output. */
    int64_t smooth = rmt_onnx_integer(step, "smooth_softmax", 0);
    float softcap = rmt_onnx_real(step, "softcap", 0);
    (void)rmt_onnx_supported(step, smooth != 1, "smooth_softmax is not supported");
    (void)rmt_onnx_supported(step, softcap == 0, "softcap is not supported");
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
    size_t heads = rmt_onnx_size(step, "num_heads", 1, 0), kv_heads = rmt_onnx_size(step, "kv_num_heads", 1, 0);
    float scale = rmt_onnx_real(step, "scale", 0);
    rmt_node *qkv[3] = {NULL};
    read_qkv(step, (size_t[]){heads, kv_heads, kv_heads}, qkv);
    if (!qkv[QUERY]) return;
    if (rmt_onnx_integer(step, "do_rotary", 0) == 1) {
        rmt_node *positions = rmt_onnx_has(step, POSITIONS)
                                  ? read_positions(step, POSITIONS)
                                  : rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
        rotation turn = read_rotation(step, COS, positions, "rotary_interleaved");
        turn.head_size = qkv[QUERY]->type.width / heads;
        for (size_t i = QUERY; i <= KEY; i++) qkv[i] = rotate(step, qkv[i], &turn);
    } else rmt_onnx_integer(step, "rotary_interleaved", 0); /* Means nothing then. */
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, RMT_OP_ATTENTION, .inputs = {qkv[QUERY], qkv[KEY], qkv[VALUE]},
                                 .attributes.attention = {.heads = heads, .kv_heads = kv_heads, .scale = scale}));
}
