/* Inputs lie within 1 and weights within 1/16, so each tolerance is absolute:
 *
 *   ROUNDED    a rounding or two of values up to 2;
 *   FUNCTION   WGSL allows exp 3 + 2|x| ulp and a division 2.5; ours is within 5e-7, and results are at most 4;
 *   SINE       WGSL allows sin and cos 2^-11;
 *   SUM(n)     each of n additions rounds a sum of at most n / 16, on either side;
 *   FLIPS      two activations of a row may fall on the other side of a tie, each by 4/127 at most, times a weight;
 *   HALVES     tensor cores round queries and probabilities to 11 bits; scores are at most 8, and values 1.
 *
 * A gate multiplies two results of at most 2, which makes 4 times the error. */
#include "devices/step_cases.h"

#include "support/random.h"
#include "tensor/recurrent/recurrent.h"

#define EPSILON 0x1p-23
#define ROUNDED (4 * EPSILON)
#define FUNCTION (64 * EPSILON)
#define SINE 0x1p-11
#define SUM(n) ((n)*EPSILON * (n) / 16)
#define FLIPS (2 * 4.0 / 127 / 16)
#define HALVES (0x1p-11 * 8 * 2)

/* Neither is a whole number of panels, or of a span. */
enum { WIDTH = 72, DEPTH = 296, ENCODED_DEPTH = 512 };
#define WEIGHT 0x1p-4F

static rmt_stored random_matrix(builder *b, rmt_dtype dtype, size_t rows, size_t depth, float range) {
    size_t size = rmt_dtype_size(dtype);
    uint8_t *data = rmt_arena_alloc(&b->graph->arena, rows * depth, size);
    for (size_t i = 0; i < rows * depth; i++) {
        float value = range * test_real(&b->seed);
        uint32_t bits = dtype == RMT_F16 ? rmt_to_f16(value) : rmt_float_bits(value) >> (32 - 8 * size);
        memcpy(data + i * size, &bits, size);
    }
    return (rmt_stored){.rows = rows, .depth = depth, .data = data, .dtype = dtype};
}

static rmt_node *constant(builder *b, rmt_stored stored) {
    return rmt_emit(b->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
}
static rmt_node *vector(builder *b, size_t width) { return constant(b, random_matrix(b, RMT_F32, 1, width, 1)); }
static rmt_node *input(builder *b, rmt_input which) {
    return rmt_emit(b->graph, RMT_OP_INPUT, .attributes.input = which);
}
static rmt_node *apply(builder *b, rmt_op op, rmt_node *x, rmt_node *y) {
    return rmt_emit(b->graph, op, .inputs = {x, y});
}

/* Random rows, which are a slice, so that their stride is not their width. */
static rmt_node *rows(builder *b, size_t width) {
    rmt_node *table = constant(b, random_matrix(b, RMT_F32, VOCABULARY, width + 8, 1));
    rmt_node *x = apply(b, RMT_OP_GATHER, table, input(b, RMT_INPUT_TOKENS));
    return rmt_emit(b->graph, RMT_OP_SLICE, .inputs = {x}, .attributes.slice = {4, width});
}

/* Rows of a quantised table would round to int8 in ties. */
static rmt_node *rows_without_ties(builder *b, size_t width) {
    rmt_node *x = rows(b, width);
    return apply(b, RMT_OP_MUL, x, vector(b, width));
}

static rmt_node *matrix(builder *b, size_t outputs, size_t depth) {
    if (!b->how->encoding) return constant(b, random_matrix(b, b->how->weights, outputs, depth, WEIGHT));
    rmt_stored stored;
    rmt_stored_encoded(b->how->encoding, rmt_arena_alloc(&b->graph->arena, outputs * depth, 2), outputs, depth,
                       &stored);
    return constant(b, stored);
}

static rmt_node *linear(builder *b, rmt_node *x, size_t outputs) {
    return apply(b, RMT_OP_LINEAR, x, matrix(b, outputs, x->type.width));
}

static rmt_node *activated(builder *b, rmt_node *x, rmt_activation f) {
    return rmt_emit(b->graph, RMT_OP_ACTIVATE, .inputs = {x}, .attributes.activation = f);
}

/* ---- Row by row ---- */

static rmt_node *scale(builder *b) {
    return rmt_emit(b->graph, RMT_OP_SCALE, .inputs = {rows(b, WIDTH)}, .attributes.factor = 4);
}

static rmt_node *arithmetic(builder *b) {
    rmt_node *x = rows(b, WIDTH), *y = rows(b, WIDTH), *weights = rows(b, 1);
    x = apply(b, RMT_OP_MUL, apply(b, RMT_OP_ADD, vector(b, WIDTH), x), y);
    return apply(b, RMT_OP_WEIGH_ROWS, x, weights);
}

static rmt_node *soft_cap(builder *b) {
    return rmt_emit(b->graph, RMT_OP_SOFT_CAP, .inputs = {scale(b)}, .attributes.factor = 2);
}
static rmt_node *activate(builder *b) { return activated(b, scale(b), (rmt_activation)b->how->size); }
static rmt_node *softplus(builder *b) { return apply(b, RMT_OP_SOFTPLUS, scale(b), NULL); }
static rmt_node *slice_heads(builder *b) { return rmt_emit_slice_heads(b->graph, rows(b, WIDTH), 24, 5, 11); }

static rmt_node *by_length(builder *b) {
    rmt_node *x = rows(b, WIDTH), *y = vector(b, WIDTH);
    return rmt_emit(b->graph, RMT_OP_BY_LENGTH, .inputs = {input(b, RMT_INPUT_IS_LONG), x, y},
                    .attributes.long_after = 9);
}

static rmt_node *rotary(builder *b) {
    rmt_node *positions = input(b, RMT_INPUT_POSITIONS), *rates = vector(b, 10), *x = rows(b, WIDTH);
    rmt_node *cos = rmt_emit(b->graph, RMT_OP_SINUSOID, .inputs = {positions, rates});
    rmt_node *sin = rmt_emit(b->graph, RMT_OP_SINUSOID, .inputs = {positions, rates}, .attributes.is_sine = true);
    return rmt_emit(b->graph, RMT_OP_ROTARY, .inputs = {x, cos, sin}, .attributes.rotary = {24, b->how->size});
}

static rmt_node *norm_of(builder *b, rmt_op op, size_t run) {
    rmt_node *x = rows_without_ties(b, DEPTH), *gain = vector(b, run);
    rmt_node *bias = op == RMT_OP_LAYER_NORM ? vector(b, run) : NULL;
    return rmt_emit(b->graph, op, .inputs = {x, gain, bias}, .attributes.norm.epsilon = 0.1F);
}
static rmt_node *rms_norm(builder *b) { return norm_of(b, RMT_OP_RMS_NORM, b->how->size); }
static rmt_node *layer_norm(builder *b) { return norm_of(b, RMT_OP_LAYER_NORM, b->how->size); }

/* ---- Products ---- */

static rmt_node *product(builder *b) {
    rmt_node *x = linear(b, rows_without_ties(b, DEPTH), WIDTH);
    x = apply(b, RMT_OP_ADD, x, vector(b, WIDTH));
    return apply(b, RMT_OP_ADD, x, rows(b, WIDTH));
}

static rmt_node *activated_product(builder *b) { return activated(b, linear(b, layer_norm(b), WIDTH), RMT_GELU); }

static rmt_node *gated_product(builder *b) {
    rmt_node *x = rms_norm(b), *gate = linear(b, x, WIDTH), *up = linear(b, x, WIDTH);
    return apply(b, RMT_OP_MUL, activated(b, gate, RMT_SILU), up);
}

/* One matrix is both the table and the head. */
static rmt_node *tied(builder *b) {
    rmt_node *table = matrix(b, rmt_round_up(VOCABULARY, RMT_PANEL), ENCODED_DEPTH);
    rmt_node *x = apply(b, RMT_OP_GATHER, table, input(b, RMT_INPUT_TOKENS));
    return apply(b, RMT_OP_LINEAR, apply(b, RMT_OP_ADD, x, vector(b, ENCODED_DEPTH)), table);
}

static rmt_node *stack(builder *b, size_t count, size_t outputs, size_t depth) {
    rmt_stored *matrices = rmt_arena_alloc(&b->graph->arena, count, sizeof *matrices);
    for (size_t i = 0; i < count; i++) matrices[i] = random_matrix(b, b->how->weights, outputs, depth, WEIGHT);
    return rmt_emit(b->graph, RMT_OP_STACK, .attributes.stack = {matrices, count});
}

static rmt_node *experts(builder *b) {
    enum { INNER = 40 };
    size_t count = b->how->size;
    rmt_node node = {RMT_OP_EXPERTS, .attributes.mixture = b->how->mixture};
    node.inputs[RMT_EXPERT_X] = rows_without_ties(b, WIDTH);
    node.inputs[RMT_EXPERT_SCORES] = rows(b, count);
    for (size_t i = RMT_EXPERT_GATE; i <= RMT_EXPERT_DOWN; i++) {
        size_t outputs = i == RMT_EXPERT_DOWN ? WIDTH : INNER;
        node.inputs[i] = stack(b, count, outputs, WIDTH + INNER - outputs);
        if (b->how->mixture.slope != 0) node.inputs[i + RMT_EXPERT_MATRICES] = vector(b, count * outputs);
    }
    return rmt_graph_add(b->graph, &node);
}

/* ---- Across rows ---- */

static rmt_node *attention(builder *b) {
    rmt_attention how = b->how->attention;
    rmt_node *q = rows(b, how.heads * b->how->size), *k = rows(b, how.kv_heads * b->how->size);
    rmt_node *v = rows(b, how.kv_heads * b->how->size), *sinks = how.soft_cap != 0 ? vector(b, how.heads) : NULL;
    return rmt_emit(b->graph, RMT_OP_ATTENTION, .inputs = {q, k, v, sinks}, .attributes.attention = how);
}

/* The second layer's heads start further into a page, and only wanted rows reach the head. */
static rmt_node *two_layers(builder *b) {
    rmt_node *first = attention(b), *second = attention(b);
    return linear(b, apply(b, RMT_OP_ADD, first, second), VOCABULARY);
}

static rmt_node *convolution(builder *b) {
    rmt_node *x = rows(b, DEPTH);
    return rmt_emit_convolution(b->graph, x, constant(b, random_matrix(b, RMT_F32, DEPTH, b->how->size, WEIGHT)));
}

/* With unit keys and strengths below 1, no row makes the state's error grow, and decays make it shrink. */
static rmt_node *delta_rule(builder *b) {
    enum { KEY_HEADS = 2, VALUE_HEADS = 4, KEY_SIZE = 24, VALUE_SIZE = 40 };
    rmt_node *qkv[3];
    for (size_t i = 0; i < 2; i++)
        qkv[i] = rmt_emit_with_length(b->graph, rows(b, (size_t)KEY_HEADS * KEY_SIZE), KEY_SIZE, 1, 1e-6F);
    qkv[2] = rows(b, (size_t)VALUE_HEADS * VALUE_SIZE);
    rmt_node *strength = activated(b, rows(b, VALUE_HEADS), RMT_SIGMOID);
    rmt_node *log_decay = rmt_emit(b->graph, RMT_OP_SCALE, .inputs = {strength}, .attributes.factor = -0.25F);
    return rmt_emit_delta_rule(b->graph, qkv, log_decay, strength, (rmt_delta_heads){KEY_HEADS, b->how->size});
}

#define CASE(function, ...)                                                                                            \
    { #function ": " #__VA_ARGS__, function, .tolerance = __VA_ARGS__ }
#define ENCODED(name) CASE(tied, SUM(ENCODED_DEPTH) + FLIPS, .encoding = (name))

const step_case step_cases[] = {
    CASE(scale, 0),
    CASE(slice_heads, 0),
    CASE(by_length, 0),
    CASE(arithmetic, ROUNDED),
    CASE(soft_cap, FUNCTION),
    CASE(softplus, FUNCTION),
    CASE(activate, FUNCTION, .size = RMT_SILU),
    CASE(activate, FUNCTION, .size = RMT_GELU),
    CASE(activate, FUNCTION, .size = RMT_GELU_TANH),
    CASE(activate, 0, .size = RMT_RELU),
    CASE(activate, FUNCTION, .size = RMT_SIGMOID),
    CASE(activate, FUNCTION, .size = RMT_TANH),
    CASE(rotary, 2 * SINE, .size = false),
    CASE(rotary, 2 * SINE, .size = true),
    CASE(rms_norm, FUNCTION + DEPTH * ROUNDED, .size = DEPTH / 8),
    CASE(layer_norm, FUNCTION + DEPTH * ROUNDED, .size = DEPTH),

    CASE(product, SUM(DEPTH), .weights = RMT_F32),
    CASE(product, SUM(DEPTH), .weights = RMT_F16),
    CASE(product, SUM(DEPTH), .weights = RMT_BF16),
    CASE(product, SUM(DEPTH) + FLIPS, .bits = 4),
    CASE(product, SUM(DEPTH) + FLIPS, .bits = 8),
    CASE(activated_product, 4 * SUM(DEPTH), .size = DEPTH, .weights = RMT_F16),
    CASE(activated_product, 4 * SUM(DEPTH) + FLIPS, .size = DEPTH, .bits = 8),
    CASE(gated_product, 4 * SUM(DEPTH), .size = DEPTH, .weights = RMT_BF16),
    CASE(gated_product, 4 * (SUM(DEPTH) + FLIPS), .size = DEPTH, .bits = 4),
    ENCODED(RMT_Q4_1),
    ENCODED(RMT_Q5_0),
    ENCODED(RMT_Q5_1),
    ENCODED(RMT_Q2_K),
    ENCODED(RMT_Q3_K),
    ENCODED(RMT_Q4_K),
    ENCODED(RMT_Q5_K),
    ENCODED(RMT_Q6_K),
    ENCODED(RMT_IQ4_NL),
    ENCODED(RMT_IQ4_XS),
    ENCODED(RMT_MXFP4),
    CASE(experts, 4 * SUM(WIDTH), .size = 5, .mixture = {2, .weighting = RMT_SOFTMAX_OF_CHOSEN}, .weights = RMT_BF16),
    CASE(experts, 4 * SUM(WIDTH), .size = 2, .mixture = {1, .weighting = RMT_SOFTMAX_OF_ALL}, .weights = RMT_BF16),
    CASE(experts, 4 * SUM(WIDTH) + FLIPS, .size = 7,
         .mixture = {3, .weighting = RMT_SOFTMAX_OF_ALL, .slope = 1.7F, 1, 0.8F}, .bits = 4),

    CASE(attention, HALVES, .size = 64, .attention = {7, .kv_heads = 1}, .kv = RMT_F16),
    CASE(attention, HALVES, .size = 128, .attention = {2, .kv_heads = 2, .scale = 0x1p-4F, .window = 40},
         .kv = RMT_F16),
    CASE(attention, HALVES, .size = 24, .attention = {4, .kv_heads = 2, .soft_cap = 1}, .kv = RMT_F32),
    CASE(attention, HALVES + 1.0 / 127, .size = 40, .attention = {2, .kv_heads = 1}, .kv = RMT_I8),
    CASE(attention, HALVES, .size = 32, .attention = {2, .kv_heads = 2, .window = 20, .is_bidirectional = true}),
    CASE(attention, HALVES, .size = 8, .attention = {10, .kv_heads = 1, .window = 3}, .kv = RMT_F16),
    CASE(attention, HALVES, .size = 264, .attention = {1, .kv_heads = 1}, .kv = RMT_F16),
    CASE(two_layers, HALVES, .size = 16, .attention = {4, .kv_heads = 2}, .kv = RMT_F16, .gives_logits = true),
    CASE(convolution, SUM(4), .size = 4),
    CASE(delta_rule, 16 * 24 * ROUNDED, .size = false),
    CASE(delta_rule, 16 * 24 * ROUNDED, .size = true),
};
const size_t step_case_count = RMT_COUNT(step_cases);
