/* Rotary positions that are spelt out, as x cos + rotate_half(x) sin. */
#include "formats/onnx/traced/traced.h"

void rmt_rotation_multiply(rmt_onnx_step *step) {
    const rmt_onnx_probed *a = rmt_labels_of(step, 0), *b = rmt_labels_of(step, 1);
    if (!a || !b) return;
    bool swapped = b->at[0]->size > a->at[0]->size; /* All heads share the table. */
    step->outputs[0] =
        rmt_probed_value(step, RMT_ONNX_PRODUCT, &(rmt_onnx_probed){.operands = {swapped ? b : a, swapped ? a : b}});
}

/* Heads times a table. */
typedef struct {
    const rmt_onnx_probed *heads, *table;
} term;

/* How far apart the heads start, of which `turned` features are in `x`. */
static size_t find_head_size(rmt_onnx_step *step, const rmt_onnx_probed *x, rmt_features spanned, size_t turned) {
    const int64_t *labels = rmt_labels_read(step, x->at[0]);
    size_t head_size = spanned.width;
    for (size_t i = 0; labels && i < x->at[0]->size; i += turned) {
        size_t start = rmt_label_of(step, labels[i]).feature - spanned.start;
        if (start) head_size = rmt_min(head_size, start);
    }
    return head_size;
}

typedef struct {
    term direct, crossed;
    rmt_features x, tables[2];
    size_t head_size, pairs;
} rotation;

static bool turns_at(rmt_onnx_step *step, rotation *r, size_t p) {
    ramet_exec *exec = step->prober->exec;
    ramet_tensor *like = r->direct.heads->at[p];
    if (!rmt_has_shape(r->crossed.heads->at[p], like->shape, like->rank)) return false;
    const int64_t *x = rmt_labels_read(step, like), *partners = rmt_labels_read(step, r->crossed.heads->at[p]);
    const int64_t *tables[] = {
        rmt_labels_read(step, ramet_broadcast_to(exec, r->direct.table->at[p], like->shape, like->rank)),
        rmt_labels_read(step, ramet_broadcast_to(exec, r->crossed.table->at[p], like->shape, like->rank))};
    for (size_t n = 0; n < like->size && rmt_onnx_ok(step); n++) {
        size_t i = n % (2 * r->pairs);
        rmt_label own = rmt_label_of(step, x[n]),
                  partner = rmt_label_of(step, x[i < r->pairs ? n + r->pairs : n - r->pairs]);
        partner.is_negated = i < r->pairs;
        if ((own.feature - r->x.start) % r->head_size != i || !rmt_label_is(step, partners[n], partner)) return false;
        for (size_t t = 0; t < 2; t++) {
            if (!r->tables[t].node) r->tables[t] = (rmt_features){rmt_label_of(step, tables[t][n]).node, 0, r->pairs};
            rmt_label angle = {r->tables[t].node, own.token, i % r->pairs, false};
            if (!angle.node || !rmt_label_is(step, tables[t][n], angle)) return false;
        }
    }
    return rmt_onnx_ok(step);
}

static bool find_rotation(rmt_onnx_step *step, const rmt_onnx_probed *direct, const rmt_onnx_probed *crossed,
                          rotation *r) {
    *r = (rotation){.direct = {direct->operands[0], direct->operands[1]},
                    .crossed = {crossed->operands[0], crossed->operands[1]}};
    const rmt_onnx_probed *x = r->direct.heads;
    size_t turned = (size_t)x->at[0]->shape[x->at[0]->rank - 1];
    r->x = rmt_labels_span(step, x);
    if (!r->x.node || turned % 2 || x->factor != r->crossed.heads->factor) return false;
    r->pairs = turned / 2;
    r->head_size = find_head_size(step, x, r->x, turned);
    r->x.width = rmt_round_up(r->x.width, r->head_size);
    return turns_at(step, r, RMT_PROBE_FIRST) && turns_at(step, r, RMT_PROBE_NEXT);
}

void rmt_rotation_add(rmt_onnx_step *step) {
    const rmt_onnx_value *terms = step->inputs;
    rotation r;
    bool found = terms[0].kind == RMT_ONNX_PRODUCT && terms[1].kind == RMT_ONNX_PRODUCT &&
                 (find_rotation(step, terms[0].probed, terms[1].probed, &r) ||
                  find_rotation(step, terms[1].probed, terms[0].probed, &r));
    if (!rmt_onnx_supported(step, found, "a sum of products of heads is supported only as rotary positions")) return;
    rmt_node *x = rmt_features_emit(step, r.x, 1), *cos = rmt_features_emit(step, r.tables[0], r.direct.table->factor);
    rmt_node *sin = rmt_features_emit(step, r.tables[1], r.crossed.table->factor);
    rmt_node *turned =
        rmt_emit(step->graph, RMT_OP_ROTARY, .inputs = {x, cos, sin}, .attributes.rotary.head_size = r.head_size);
    if (turned) step->outputs[0] = rmt_labels_replace(step, r.direct.heads, r.x, turned, r.direct.heads->factor);
}
