#include "formats/onnx/groups.h"

#include "formats/onnx/patterns.h"

#include <math.h>

/* `absent` stands for a capture of an alternative that did not match. */
static float scalar(rmt_onnx_step *step, size_t input, float absent) {
    return rmt_onnx_has(step, input) ? rmt_onnx_scalar(step, input) : absent;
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
    size_t run = 0;
    rmt_node *x = rmt_onnx_runs(step, X, &run);
    if (!x) return;
    expect_scalar(step, EXPONENT, 2);
    expect_scalar(step, NUMERATOR, 1);
    for (size_t input = AXES; input <= CENTRE_AXES; input++) {
        int64_t axis = -1;
        if (rmt_onnx_has(step, input)) rmt_onnx_integers(step, input, &axis, 1);
        rmt_onnx_last_axis(step, X, axis);
    }
    rmt_node *gain = rmt_onnx_vector(step, GAIN, run);
    rmt_node *bias = rmt_onnx_has(step, BIAS) ? rmt_onnx_vector(step, BIAS, run) : NULL;
    step->outputs[0] =
        rmt_onnx_like_runs(step, X,
                           rmt_emit(step->graph, bias ? RMT_OP_LAYER_NORM : RMT_OP_RMS_NORM, .inputs = {x, gain, bias},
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

/* ---- Positions ---- */

/* RoBERTa counts the tokens that are not padding, of which there is none here, and adds the padding's id. */
#define NOT_PADDING "Cast(Not(Equal('input_ids',1)))"
#define COUNTED "Cast(Mul(CumSum(" NOT_PADDING ",_)," NOT_PADDING "))"
#define PLACES "{" COUNTED "|Add(" COUNTED ",2)}"
#define POSITIONS "Gather(0," PLACES ")"

static void import_positions(rmt_onnx_step *step) {
    enum { TABLE, PADDING, ADDED };
    int64_t added = 0;
    if (rmt_onnx_has(step, ADDED)) rmt_onnx_integers(step, ADDED, &added, 1);
    step->outputs[0] = rmt_onnx_result(rmt_onnx_by_position(step, TABLE, (size_t)added + 1));
}

/* It may look up the tokens' types at those places, in a list of zeros. */
#define TOKEN_TYPES "GatherElements(Expand(0,_)," PLACES ")"

static void import_token_types(rmt_onnx_step *step) {
    const rmt_onnx_constant *list = rmt_onnx_constant_at(step, 0);
    bool are_zeros = list->type == RMT_ONNX_INT64 && rmt_onnx_spend(step, list->count, sizeof(int64_t));
    for (size_t i = 0; are_zeros && i < list->count * sizeof(int64_t); i++) are_zeros = !list->data[i];
    if (rmt_onnx_expect(step, 0, are_zeros, "zeros")) step->outputs[0].kind = RMT_ONNX_TOKEN_TYPES;
}

static const struct {
    const char *pattern;
    rmt_onnx_operator op;
} groups[] = {
    {LAYER_NORM, {"ramet", "layer norm", "vvvvvvv", import_norm}},
    {RMS_NORM, {"ramet", "RMS norm", "vvvvvvvv", import_norm}},
    {GELU, {"ramet", "GELU", "vvvvvvv", import_gelu}},
    {POSITIONS, {"ramet", "positions", "v-v", import_positions}},
    {TOKEN_TYPES, {"ramet", "token types", "v", import_token_types}},
};

static void become(rmt_onnx_step *step, rmt_onnx_node *node, const rmt_onnx_operator *op,
                   const rmt_onnx_captures *captures) {
    rmt_onnx_names inputs = {.count = strlen(op->inputs)};
    if (!(inputs.items = rmt_onnx_allocate(step, inputs.count, sizeof *inputs.items))) return;
    for (size_t i = 0; i < inputs.count; i++) inputs.items[i] = captures->names[i] ? captures->names[i] : "";
    *node = (rmt_onnx_node){node->name, op->domain, op->type, inputs, .outputs = node->outputs};
}

void rmt_onnx_fuse_groups(rmt_onnx_step *step) {
    rmt_onnx_model *model = step->model;
    for (rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        for (size_t i = 0; i < RMT_COUNT(groups) && node->outputs.count == 1; i++) {
            rmt_onnx_captures captures = {0};
            if (rmt_onnx_match(step, groups[i].pattern, node->outputs.items[0], &captures))
                become(step, node, &groups[i].op, &captures);
        }
    }
}

const rmt_onnx_operator *rmt_onnx_group_operator(const rmt_onnx_node *node) {
    for (size_t i = 0; i < RMT_COUNT(groups); i++)
        if (node->type == groups[i].op.type) return &groups[i].op; /* By address, so no file can name one. */
    return NULL;
}
