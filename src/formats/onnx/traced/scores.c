/* Attention that is spelt out: queries times keys; factors, a cap and masks; a softmax; and its product with values. */
#include "formats/onnx/traced/traced.h"

#include <math.h>

/* Adding this or less hides a key. Older exporters add exactly this. */
static const float HIDING = -10000;

/* ---- Masks ---- */

static bool within(const rmt_attention *band, int64_t position, int64_t key) {
    size_t distance = (size_t)(key > position ? key - position : position - key);
    return (key <= position || band->is_bidirectional) && (!band->window || distance < band->window);
}

/* The mask as [heads, tokens, keys], of which the first length may be 1. */
static ramet_tensor *whole_mask(rmt_onnx_step *step, ramet_tensor *mask, size_t p) {
    ramet_exec *exec = step->prober->exec;
    rmt_probe probe = step->prober->probes[p];
    if (!mask) mask = ramet_scalar(exec, RAMET_F32, 0);
    int64_t heads = mask && mask->rank >= 3 ? mask->shape[mask->rank - 3] : 1;
    mask = ramet_broadcast_to(exec, mask, RAMET_LIST(1, heads, probe.tokens, probe.past + probe.tokens));
    if (mask && !rmt_onnx_spend(step, mask->size, sizeof(float))) return NULL;
    return ramet_squeeze(exec, ramet_cast(exec, mask, RAMET_F32), 0);
}

static float mask_at(const ramet_tensor *mask, int64_t head, int64_t row, int64_t key) {
    return ((const float *)mask->data)[head * mask->strides[0] + row * mask->strides[1] + key * mask->strides[2]];
}

/* Whether the mask leaves just `band` of what the operator sees without it. */
static bool leaves_band(const ramet_tensor *mask, int64_t past, const rmt_attention *unmasked,
                        const rmt_attention *band) {
    for (int64_t head = 0; head < mask->shape[0]; head++)
        for (int64_t row = 0; row < mask->shape[1]; row++)
            for (int64_t key = 0; key < mask->shape[2]; key++) {
                float added = mask_at(mask, head, row, key);
                if (within(unmasked, past + row, key) &&
                    !(within(band, past + row, key) ? added == 0 : added <= HIDING))
                    return false;
            }
    return true;
}

void rmt_scores_read_mask(rmt_onnx_step *step, ramet_tensor *const *mask, rmt_attention *how) {
    const rmt_onnx_prober *prober = step->prober;
    ramet_tensor *whole[RMT_PROBES];
    if (!rmt_probe_ok(step)) return;
    for (size_t p = 0; p < RMT_PROBES; p++) whole[p] = whole_mask(step, mask[p], p);
    if (!rmt_probe_ok(step) || !rmt_onnx_valid(step, whole[0]->size && whole[2]->size, "the mask is empty")) return;

    rmt_attention unmasked = *how;
    const ramet_tensor *far = whole[RMT_PROBE_FAR];
    int64_t hidden = 0;
    while (hidden + 1 < far->shape[2] && mask_at(far, 0, far->shape[1] - 1, hidden) != 0) hidden++;
    if (hidden) how->window = rmt_min((size_t)(far->shape[2] - hidden), how->window ? how->window : SIZE_MAX);
    how->is_bidirectional &= prober->is_encoder && !prober->has_past && mask_at(whole[0], 0, 0, 1) == 0;

    bool is_band = true;
    for (size_t p = prober->one_at_a_time ? RMT_PROBE_NEXT : RMT_PROBE_FIRST; p < RMT_PROBES; p++)
        is_band = is_band && leaves_band(whole[p], prober->probes[p].past, &unmasked, how);
    (void)rmt_onnx_supported(step, is_band, "attention whose mask is not causal, or adds a bias, is not supported");
    (void)rmt_onnx_supported(step, prober->sees_all || how->is_bidirectional,
                             "attention without a past is supported only in a known context of up to %d tokens; export "
                             "the model with its KV cache",
                             RMT_PROBE_MOST_TOKENS);
}

/* ---- Heads ---- */

/* The labels of queries, keys or values as [1, heads, tokens, head size]. */
typedef struct {
    ramet_tensor *at[RMT_LABELLED_PROBES];
} head_labels;

static head_labels heads_of(const rmt_onnx_probed *x) { return (head_labels){{x->at[0], x->at[1]}}; }

/* Whether each head is the past of its KV head, if `past` has one, and then its features of the new tokens. */
static bool heads_at(rmt_onnx_step *step, ramet_tensor *x, rmt_probe probe, rmt_features fresh, size_t heads,
                     size_t head_size) {
    size_t past = (size_t)probe.past, tokens = past + (size_t)probe.tokens, group = heads * head_size / fresh.width;
    if (!rmt_has_shape(x, RAMET_LIST(1, (int64_t)heads, (int64_t)tokens, (int64_t)head_size))) return false;
    const int64_t *labels = rmt_labels_read(step, x);
    for (size_t n = 0; labels && n < x->size; n++) {
        size_t token = n / head_size % tokens, feature = n / head_size / tokens / group * head_size + n % head_size;
        rmt_label wanted = token < past ? (rmt_label){NULL, token, feature, false}
                                        : (rmt_label){fresh.node, token - past, fresh.start + feature, false};
        if (!rmt_label_is(step, labels[n], wanted)) return false;
    }
    return labels != NULL;
}

/* The features that the heads are made of, each KV head once. It has no node if they are anything else. */
static rmt_features features_of(rmt_onnx_step *step, head_labels x, bool with_past) {
    const int64_t *labels = rmt_labels_read(step, x.at[0]);
    if (!labels || x.at[0]->rank != 4 || !x.at[0]->size) return (rmt_features){0};
    size_t heads = (size_t)x.at[0]->shape[1], head_size = (size_t)x.at[0]->shape[3], group = 1;
    while (group < heads && labels[group * (x.at[0]->size / heads)] == labels[0]) group++;
    rmt_label first = rmt_label_of(step, labels[0]);
    rmt_features fresh = {first.node, first.feature, heads / group * head_size};
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        rmt_probe probe = step->prober->probes[p];
        if (!with_past) probe.past = 0;
        if (heads % group || !heads_at(step, x.at[p], probe, fresh, heads, head_size)) return (rmt_features){0};
    }
    return fresh;
}

/* `how` has its scale, cap and mask. The keys and values have the past in them, unless the operator adds it. */
static rmt_node *attend(rmt_onnx_step *step, const head_labels qkv[3], bool with_past, rmt_attention how) {
    static const char *const names[] = {"queries", "keys", "values"};
    rmt_node *nodes[3] = {NULL};
    for (size_t i = 0; i < 3; i++) {
        rmt_features found = rmt_probe_ok(step) ? features_of(step, qkv[i], i && with_past) : (rmt_features){0};
        if (rmt_onnx_supported(step, found.node, "attention whose %s are not the heads of %s is not supported",
                               names[i], i ? "every token so far" : "the new tokens"))
            nodes[i] = rmt_features_emit(step, found, 1);
    }
    if (!nodes[0] || !nodes[1] ||
        !rmt_onnx_supported(step, how.scale > 0 && isfinite(how.scale) && how.soft_cap >= 0 && isfinite(how.soft_cap),
                            "a factor of the scores that is not positive is not supported"))
        return NULL;
    how.heads = (size_t)qkv[0].at[0]->shape[1];
    how.kv_heads = nodes[1]->type.width / (size_t)qkv[1].at[0]->shape[3];
    if (!rmt_onnx_valid(step, nodes[0]->type.width == how.heads * (size_t)qkv[1].at[0]->shape[3],
                        "the queries do not fit the keys"))
        return NULL;
    return rmt_emit(step->graph, RMT_OP_ATTENTION, .inputs = {nodes[0], nodes[1], nodes[2]},
                    .attributes.attention = how);
}

/* From [1, tokens, heads * head size]. */
static head_labels split_heads(rmt_onnx_step *step, const rmt_onnx_probed *x, int64_t head_size) {
    ramet_exec *exec = step->prober->exec;
    head_labels split = heads_of(x);
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++)
        if (x->at[p]->rank == 3)
            split.at[p] = ramet_swap_axes(
                exec, ramet_reshape(exec, x->at[p], RAMET_LIST(x->at[p]->shape[0], x->at[p]->shape[1], -1, head_size)),
                1, 2);
    return split;
}

/* ---- The steps from the first product to the second ---- */

static void begin_scores(rmt_onnx_step *step) {
    const rmt_onnx_probed *q = rmt_labels_of(step, 0), *k = rmt_labels_of(step, 1);
    if (!q || !k) return;
    rmt_onnx_probed scores = {.factor = q->factor * k->factor, .operands = {q, k}};
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_PROBES; p++) {
        if (!rmt_onnx_supported(step, q->at[p]->rank == 4 && k->at[p]->rank == 4,
                                "a product of activations is supported only as that of attention's heads"))
            return;
        const int64_t *shape = q->at[p]->shape;
        scores.at[p] = ramet_broadcast_to(exec, ramet_scalar(exec, RAMET_I64, 0),
                                          RAMET_LIST(shape[0], shape[1], shape[2], k->at[p]->shape[3]));
    }
    step->outputs[0] = rmt_probed_value(step, RMT_ONNX_SCORES, &scores);
}

static bool take_scores(rmt_onnx_step *step, size_t input, unsigned stage, rmt_onnx_probed *scores) {
    const rmt_onnx_value *value = &step->inputs[input];
    bool fits = value->kind == RMT_ONNX_SCORES && value->probed->stage == stage;
    if (fits) *scores = *value->probed;
    return rmt_onnx_expect(step, input, fits, stage ? "the weights of attention" : "the scores of attention");
}

void rmt_scores_tanh(rmt_onnx_step *step) {
    rmt_onnx_probed scores;
    if (!take_scores(step, 0, RMT_SCORES_RAW, &scores) ||
        !rmt_onnx_supported(step, !scores.mask[0] && !scores.is_capped, "only one cap before the mask is supported"))
        return;
    scores.is_capped = true;
    scores.inner_factor = scores.factor;
    scores.factor = 1;
    step->outputs[0] = rmt_probed_value(step, RMT_ONNX_SCORES, &scores);
}

static void add_mask(rmt_onnx_step *step, size_t input, ramet_tensor *const added[RMT_PROBES]) {
    rmt_onnx_probed scores;
    if (!take_scores(step, input, RMT_SCORES_RAW, &scores)) return;
    for (size_t p = 0; p < RMT_PROBES; p++)
        scores.mask[p] = scores.mask[p] ? ramet_add(step->prober->exec, scores.mask[p], added[p]) : added[p];
    step->outputs[0] = rmt_probed_value(step, RMT_ONNX_SCORES, &scores);
}

void rmt_scores_add(rmt_onnx_step *step) {
    size_t input = step->inputs[1].kind == RMT_ONNX_SCORES;
    ramet_tensor *added[RMT_PROBES];
    if (rmt_probe_known(step, !input, added)) add_mask(step, input, added);
}

/* Either a mask, or PyTorch's guard for rows that see nothing, of which there are none here. */
void rmt_import_where(rmt_onnx_step *step) {
    size_t input = step->inputs[1].kind == RMT_ONNX_SCORES ? 1 : 2;
    rmt_onnx_probed tested, weights;
    ramet_tensor *condition[RMT_PROBES], *other[RMT_PROBES], *added[RMT_PROBES];
    if (step->inputs[0].kind == RMT_ONNX_SCORES) {
        if (take_scores(step, 0, RMT_SCORES_TESTED_FOR_NAN, &tested) &&
            take_scores(step, 2, RMT_SCORES_SOFTMAXED, &weights))
            step->outputs[0] = step->inputs[2];
    } else if (rmt_probe_known(step, 0, condition) && rmt_probe_known(step, 3 - input, other)) {
        ramet_exec *exec = step->prober->exec;
        ramet_tensor *zero = ramet_scalar(exec, RAMET_F32, 0);
        for (size_t p = 0; p < RMT_PROBES; p++) {
            /* Putting anything but a hiding number in a score's place is no mask. */
            ramet_tensor *hides = ramet_less_equal(exec, other[p], ramet_scalar(exec, RAMET_F32, HIDING));
            ramet_tensor *put = ramet_where(exec, hides, other[p], ramet_scalar(exec, RAMET_F32, NAN));
            added[p] = ramet_where(exec, condition[p], input == 1 ? zero : put, input == 1 ? put : zero);
        }
        add_mask(step, input, added);
    }
}

static void advance_stage(rmt_onnx_step *step, unsigned from) {
    rmt_onnx_probed scores;
    if (!take_scores(step, 0, from, &scores)) return;
    scores.stage++;
    step->outputs[0] = rmt_probed_value(step, RMT_ONNX_SCORES, &scores);
}

void rmt_import_softmax(rmt_onnx_step *step) {
    rmt_onnx_last_axis(step, 0, rmt_onnx_integer(step, "axis", step->model->opset < 13 ? 1 : -1));
    advance_stage(step, RMT_SCORES_RAW);
}

void rmt_import_is_nan(rmt_onnx_step *step) { advance_stage(step, RMT_SCORES_SOFTMAXED); }

static void mix_values(rmt_onnx_step *step) {
    rmt_onnx_probed scores;
    const rmt_onnx_probed *v = rmt_labels_of(step, 1);
    if (!v || !take_scores(step, 0, RMT_SCORES_SOFTMAXED, &scores)) return;
    ramet_exec *exec = step->prober->exec;
    head_labels qkv[] = {heads_of(scores.operands[0]), heads_of(scores.operands[1]), heads_of(v)};
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) qkv[1].at[p] = ramet_matrix_transpose(exec, qkv[1].at[p]);
    rmt_attention how = {.scale = scores.factor, .is_bidirectional = true};
    if (scores.is_capped) how.soft_cap = scores.factor, how.scale *= scores.inner_factor;
    rmt_scores_read_mask(step, scores.mask, &how);
    rmt_node *mixed = attend(step, qkv, true, how);
    if (!mixed) return;
    const rmt_onnx_probed *q = scores.operands[0];
    step->outputs[0] = rmt_labels_heads(step, mixed, (size_t)q->at[0]->shape[1], v->factor);
}

void rmt_scores_multiply(rmt_onnx_step *step) {
    (step->inputs[0].kind == RMT_ONNX_SCORES ? mix_values : begin_scores)(step);
}

/* ---- The same in one operator ---- */

void rmt_import_multi_head_attention(rmt_onnx_step *step) {
    enum { QUERY, KEY, VALUE, BIAS, PADDING, MASK, PAST_KEY, PAST_VALUE };
    size_t heads = rmt_onnx_size(step, "num_heads", 1, 0);
    rmt_attention how = {.scale = rmt_onnx_real(step, "scale", 0),
                         .is_bidirectional = rmt_onnx_integer(step, "unidirectional", 0) != 1};
    rmt_onnx_attribute_of(step, "mask_filter_value", RMT_ONNX_REAL); /* For padding, of which there is none. */
    (void)rmt_onnx_supported(step, !rmt_onnx_has(step, BIAS), "bias is not supported");
    (void)rmt_onnx_supported(step, !rmt_onnx_has(step, PADDING) || step->inputs[PADDING].kind == RMT_ONNX_MASK,
                             "a key_padding_mask that is not the model's attention mask is not supported");
    bool adds_past = rmt_onnx_has(step, PAST_KEY);
    for (size_t i = PAST_KEY; adds_past && i <= PAST_VALUE; i++)
        rmt_onnx_expect(step, i, step->inputs[i].kind == RMT_ONNX_OTHER, "an input of the model");
    const rmt_node *q = rmt_onnx_rows(step, QUERY);
    if (!q || !rmt_onnx_valid(step, q->type.width % heads == 0, "%zu features are not %zu heads", q->type.width, heads))
        return;

    size_t head_size = q->type.width / heads;
    if (how.scale == 0) how.scale = 1 / sqrtf((float)head_size);
    head_labels qkv[3];
    for (size_t i = QUERY; i <= VALUE; i++) {
        const rmt_onnx_probed *x = rmt_labels_of(step, i);
        if (!x || !rmt_onnx_expect(step, i, x->factor == 1, "heads that were not scaled")) return;
        qkv[i] = split_heads(step, x, (int64_t)head_size);
    }
    ramet_tensor *mask[RMT_PROBES] = {NULL};
    if (rmt_onnx_has(step, MASK)) rmt_probe_known(step, MASK, mask);
    rmt_scores_read_mask(step, mask, &how);
    step->outputs[0] = rmt_onnx_result(attend(step, qkv, !adds_past, how));
}
