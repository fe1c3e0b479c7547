#include "formats/onnx/groups.h"

#include <math.h>

/* `absent` stands for a capture of an alternative that did not match. */
static float scalar(rmt_onnx_step *step, size_t input, float absent) {
    if (!rmt_onnx_has(step, input)) return absent;
    const rmt_onnx_constant *constant = rmt_onnx_constant_at(step, input);
    if (!rmt_onnx_supported(step, constant->count == 1, "input %zu is not one number", input)) return absent;
    rmt_dtype dtype = rmt_onnx_float_type(step, constant);
    return rmt_onnx_ok(step) ? rmt_load_float(dtype, constant->data, 0) : absent;
}

static void expect_scalar(rmt_onnx_step *step, size_t input, float wanted) {
    bool close = fabsf(scalar(step, input, wanted) - wanted) < 1e-3F; /* It may be an f16. */
    (void)rmt_onnx_supported(step, close, "input %zu is not the usual constant", input);
}

/* ---- Norms and activations ---- */

/* From opset 18 the axes of a mean are an input. */
#define MEAN(x, axes) "{ReduceMean(" x ")|ReduceMean(" x "," axes ")}"
#define ROOT_MEAN_SQUARE(x) "Sqrt(Add(" MEAN("Pow(" x ",4)", "5") ",3))"
#define CENTRED "Sub(0," MEAN("0", "6") ")"
#define LAYER_NORM "Add(Mul(Div(" CENTRED "," ROOT_MEAN_SQUARE(CENTRED) "),1),2)"
#define SCALED "Mul(0,Div(7," ROOT_MEAN_SQUARE("0") "))"
#define RMS_NORM "Mul({" SCALED "|Cast(" SCALED ")},1)"

static void import_norm(rmt_onnx_step *step) {
    enum { X, GAIN, BIAS, EPSILON, EXPONENT, AXES, CENTRE_AXES, NUMERATOR };
    rmt_node *x = rmt_onnx_rows(step, X);
    if (!x) return;
    expect_scalar(step, EXPONENT, 2);
    expect_scalar(step, NUMERATOR, 1);
    for (size_t input = AXES; input <= CENTRE_AXES; input++) {
        int64_t axis = -1;
        if (rmt_onnx_has(step, input)) rmt_onnx_integers(step, input, &axis, 1);
        rmt_onnx_last_axis(step, axis);
    }
    rmt_node *gain = rmt_onnx_vector(step, GAIN, x->type.width);
    rmt_node *bias = rmt_onnx_has(step, BIAS) ? rmt_onnx_vector(step, BIAS, x->type.width) : NULL;
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, bias ? RMT_OP_LAYER_NORM : RMT_OP_RMS_NORM, .inputs = {x, gain, bias},
                                 .attributes.norm.epsilon = scalar(step, EPSILON, 0)));
}

#define CUBE "{Pow(0,6)|Mul(0,Mul(0,0))}"
#define GATE "Add({Erf(Div(0,3))|Tanh(Mul(Add(0,Mul(" CUBE ",5)),4))},2)"
#define GELU "{Mul(Mul(" GATE ",0),1)|Mul(" GATE ",Mul(0,1))}"

static void import_gelu(rmt_onnx_step *step) {
    enum { ROOT_OF_TWO = 3 };
    static const float constants[] = {[1] = 0.5F, 1, 1.41421356F, 0.79788456F, 0.044715F, 3};
    for (size_t input = 1; input < RMT_COUNT(constants); input++) expect_scalar(step, input, constants[input]);
    rmt_activation kind = rmt_onnx_has(step, ROOT_OF_TWO) ? RMT_GELU : RMT_GELU_TANH;
    step->outputs[0] = rmt_onnx_result(
        rmt_emit(step->graph, RMT_OP_ACTIVATE, .inputs = {rmt_onnx_rows(step, 0)}, .attributes.activation = kind));
}

/* ---- Encoders ---- */

static int64_t integer_at(const rmt_onnx_constant *constant, size_t index) {
    int64_t item = -1;
    if (constant->type == RMT_ONNX_INT64 && index < constant->count)
        memcpy(&item, constant->data + index * sizeof item, sizeof item);
    return item;
}

/* That the input is absent, or counts from 0 by this step. */
static void expect_counting(rmt_onnx_step *step, size_t input, int64_t by) {
    if (!rmt_onnx_has(step, input)) return;
    const rmt_onnx_constant *ids = rmt_onnx_constant_at(step, input);
    size_t i = 0;
    while (integer_at(ids, i) == (int64_t)i * by) i++;
    (void)rmt_onnx_supported(step, i == ids->count, "input %zu does not count from 0 by %d", input, (int)by);
}

/* From row `first` of a table, at most `most` rows. */
static rmt_node *rows_of(rmt_onnx_step *step, size_t input, size_t first, size_t most) {
    const rmt_node *table = rmt_onnx_matrix(step, input, false);
    if (!table || !rmt_onnx_valid(step, first < table->type.rows, "the table has no row %zu", first)) return NULL;
    rmt_stored rows = rmt_stored_rows(&table->attributes.stored, first, rmt_min(most, table->type.rows - first), 1);
    return rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = rows);
}

#define Q "Transpose0213(Reshape(0,Concat(_,_,_,3)))"
#define K "Transpose0231(Reshape(1,Concat(_,_,_,_)))"
#define V "Transpose0213(Reshape(2,Concat(_,_,_,_)))"
#define USUAL_SCALE "Sqrt(Cast(Div(_,Sqrt(Cast(Slice(Shape(" Q "),_,_))))))"
#define SCORES                                                                                                         \
    "{Div(MatMul(" Q "," K "),4)|Mul(MatMul(" Q "," K "),5)|MatMul(Mul(" Q "," USUAL_SCALE "),Mul(" K "," USUAL_SCALE  \
    "))|MatMul(Mul(" Q ",5),Mul(" K ",6))}"
#define WEIGHTS "Softmax(Add(" SCORES ",?))"
#define MIXED "MatMul({" WEIGHTS "|Where(IsNaN(_),_," WEIGHTS ")}," V ")"
#define ATTENTION "Reshape(Transpose0213({" MIXED "|Reshape(" MIXED ",_)}),Concat(_,_,_))"

static void import_attention(rmt_onnx_step *step) {
    enum { HEAD_SIZE = 3, DIVISOR, FACTOR, KEY_FACTOR };
    rmt_node *q = rmt_onnx_rows(step, 0), *k = rmt_onnx_rows(step, 1), *v = rmt_onnx_rows(step, 2);
    int64_t size = integer_at(rmt_onnx_constant_at(step, HEAD_SIZE), 0);
    if (!q || !rmt_onnx_valid(step, size > 0 && q->type.width % (size_t)size == 0, "the heads do not fill a row"))
        return;
    rmt_attention how = {.heads = q->type.width / (size_t)size, .is_bidirectional = true};
    how.kv_heads = how.heads;
    if (rmt_onnx_has(step, DIVISOR) || rmt_onnx_has(step, FACTOR)) {
        how.scale = scalar(step, FACTOR, 1) * scalar(step, KEY_FACTOR, 1) / scalar(step, DIVISOR, 1);
        (void)rmt_onnx_valid(step, isnormal(how.scale), "the scale of the scores is 0 or not finite");
    }
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, RMT_OP_ATTENTION, .inputs = {q, k, v}, .attributes.attention = how));
}

/* BERT cuts its positions from a list. RoBERTa counts the tokens that are not padding, and adds the padding's id. */
#define NOT_PADDING "Cast(Not(Equal('input_ids',3)))"
#define COUNTED "Cast(Mul(CumSum(" NOT_PADDING ",_)," NOT_PADDING "))"
#define POSITIONS "Gather(0,{Slice(1,2,_,_,_)|" COUNTED "|Add(" COUNTED ",4)})"

static void import_positions(rmt_onnx_step *step) {
    enum { TABLE, LIST, START, PADDING, ADDED };
    expect_counting(step, LIST, 1);
    expect_counting(step, START, 0);
    size_t first = rmt_onnx_has(step, PADDING);
    if (rmt_onnx_has(step, ADDED)) first += (uint32_t)integer_at(rmt_onnx_constant_at(step, ADDED), 0);
    rmt_node *table = rows_of(step, TABLE, first, SIZE_MAX);
    rmt_node *positions = rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {table, positions}));
}

/* One text is one segment, whether the model takes segments as an input or cuts them from zeros. */
#define SEGMENTS "Gather(0,{'token_type_ids'|Expand({Slice(1,_,_,_,_)|GatherElements(Expand(1,_),_)},_)})"

static void import_segments(rmt_onnx_step *step) {
    expect_counting(step, 1, 0);
    const rmt_onnx_constant *table = rmt_onnx_constant_at(step, 0);
    rmt_onnx_constant *row = rmt_onnx_allocate(step->graph, 1, sizeof *row);
    if (!row ||
        !rmt_onnx_supported(step, table->rank == 2 && table->count && !table->transposed, "input 0 is not a matrix"))
        return;
    *row = (rmt_onnx_constant){table->type, .rank = 1, .shape = {table->shape[1]}, .count = table->shape[1],
                               .data = table->data};
    step->outputs[0] = (rmt_onnx_value){.kind = RMT_ONNX_CONSTANT, .constant = row};
}

static const struct {
    const char *pattern;
    rmt_onnx_operator op;
    bool only_in_encoders;
} groups[] = {
    {LAYER_NORM, {"ramet", "layer norm", "vvvvvvv", import_norm}, false},
    {RMS_NORM, {"ramet", "RMS norm", "vvvvvvvv", import_norm}, false},
    {GELU, {"ramet", "GELU", "vvvvvvv", import_gelu}, false},
    {ATTENTION, {"ramet", "attention", "vvvvvvv", import_attention}, true},
    {POSITIONS, {"ramet", "positions", "vvv-v", import_positions}, true},
    {SEGMENTS, {"ramet", "segments", "vv", import_segments}, true},
};

static bool become(rmt_onnx_node *node, const rmt_onnx_operator *op, const rmt_onnx_captures *captures,
                   rmt_arena *arena) {
    rmt_onnx_names inputs = {.count = strlen(op->inputs)};
    if (!(inputs.items = rmt_arena_alloc(arena, inputs.count, sizeof *inputs.items))) return false;
    for (size_t i = 0; i < inputs.count; i++) inputs.items[i] = captures->names[i] ? captures->names[i] : "";
    *node = (rmt_onnx_node){node->name, op->domain, op->type, inputs, node->outputs, NULL, 0};
    return true;
}

ramet_status rmt_onnx_fuse_groups(rmt_onnx_model *model, const rmt_onnx_edges *edges, bool is_encoder,
                                  ramet_error *err) {
    for (rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        for (size_t i = 0; i < RMT_COUNT(groups) && node->outputs.count == 1; i++) {
            rmt_onnx_captures captures = {0};
            if (groups[i].only_in_encoders && !is_encoder) continue;
            if (!rmt_onnx_match(edges, groups[i].pattern, node->outputs.items[0], &captures)) continue;
            if (!become(node, &groups[i].op, &captures, &model->arena)) return rmt_fail_memory(err);
        }
    }
    return RAMET_OK;
}

const rmt_onnx_operator *rmt_onnx_group_operator(const rmt_onnx_node *node) {
    for (size_t i = 0; i < RMT_COUNT(groups); i++)
        if (node->type == groups[i].op.type) return &groups[i].op; /* By address, so no file can name one. */
    return NULL;
}
