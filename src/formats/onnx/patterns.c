#include "formats/onnx/patterns.h"

#include <string.h>

static bool is_type(const rmt_onnx_node *node, const char *type) { return strcmp(node->type, type) == 0; }

static const rmt_onnx_node *producer_of(const rmt_onnx_edges *edges, const char *name) {
    const rmt_onnx_node *node = edges->producer(edges->context, name);
    return node && !*node->domain ? node : NULL;
}

static const rmt_onnx_attribute *attribute_of(const rmt_onnx_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

/* ---- Masks ---- */

static bool is_single_constant(const rmt_onnx_node *node) {
    const rmt_onnx_attribute *value = node && is_type(node, "Constant") ? attribute_of(node, "value") : NULL;
    return value && value->kind == RMT_ONNX_TENSOR && value->tensor->count <= 1;
}

/* Exporters spell a padding mask in many ways, so this rules out the other kinds. A causal mask or a window needs a
 * triangle or a comparison of two positions, and a bias needs weights. `budget` bounds the walk. */
static bool only_hides_padding(const rmt_onnx_edges *edges, const char *name, size_t *budget) {
    static const char *const harmless[] = {
        "Add", "And", "Cast",  "Concat",  "ConstantOfShape", "Equal", "Expand",    "Flatten", "Gather",
        "Mul", "Not", "Range", "Reshape", "Slice",           "Sub",   "Unsqueeze", "Where"};
    const rmt_onnx_node *node = producer_of(edges, name);
    if (!node) return strcmp(name, "attention_mask") == 0;
    if (is_type(node, "Shape") || is_single_constant(node)) return true;
    bool allowed = is_type(node, "GreaterOrEqual") && node->inputs.count == 2 &&
                   is_single_constant(producer_of(edges, node->inputs.items[1]));
    for (size_t i = 0; i < RMT_COUNT(harmless); i++) allowed = allowed || is_type(node, harmless[i]);
    for (size_t i = 0; allowed && i < node->inputs.count; i++)
        allowed = *budget && (--*budget, only_hides_padding(edges, node->inputs.items[i], budget));
    return allowed;
}

/* ---- Terms ---- */

/* The comma, bar or bracket after a term. */
static const char *end_of(const char *term) {
    for (int depth = 0; *term && (depth || !strchr(",|)}", *term)); term++)
        depth += (*term == '(' || *term == '{') - (*term == ')' || *term == '}');
    return term;
}

static bool has_permutation(const rmt_onnx_node *node, const char *digits) {
    const rmt_onnx_attribute *given = attribute_of(node, "perm");
    int64_t order[4];
    bool same = given && rmt_onnx_attribute_integers(given, order, RMT_COUNT(order)) == RMT_COUNT(order);
    for (size_t i = 0; same && i < RMT_COUNT(order); i++) same = order[i] == digits[i] - '0';
    return same;
}

/* Patterns mean reductions over the last axis, which they keep, and look-ups of whole rows. Axes that are an input
 * are for the caller to check. */
static bool has_usual_axis(const rmt_onnx_node *node) {
    const rmt_onnx_attribute *axis = attribute_of(node, "axis"), *axes = attribute_of(node, "axes");
    const rmt_onnx_attribute *keeps = attribute_of(node, "keepdims");
    int64_t only = 0;
    if (is_type(node, "Gather")) return !axis || axis->integer == 0;
    if (is_type(node, "Softmax")) return axis && (axis->integer == -1 || axis->integer == 3);
    if (!is_type(node, "ReduceMean")) return true;
    if (keeps && !keeps->integer) return false;
    return axes ? rmt_onnx_attribute_integers(axes, &only, 1) == 1 && (only == -1 || only == 2)
                : node->inputs.count == 2;
}

static bool match_inputs(const rmt_onnx_edges *edges, const char *list, const rmt_onnx_node *node, bool swapped,
                         rmt_onnx_captures *captures) {
    rmt_onnx_captures trial = *captures;
    for (size_t i = 0; i < node->inputs.count; i++, list = end_of(list + 1))
        if (*list == ')' || !rmt_onnx_match(edges, list + 1, node->inputs.items[i ^ swapped], &trial)) return false;
    if (*list == ')') *captures = trial;
    return *list == ')';
}

static bool match_node(const rmt_onnx_edges *edges, const char *term, const rmt_onnx_node *node,
                       rmt_onnx_captures *captures) {
    size_t length = strcspn(term, "(0123");
    if (!node || strlen(node->type) != length || memcmp(node->type, term, length) != 0) return false;
    if (term[length] == '(' ? !has_usual_axis(node) : !has_permutation(node, term + length)) return false;
    bool commutes = (is_type(node, "Add") || is_type(node, "Mul")) && node->inputs.count == 2;
    const char *list = strchr(term, '(');
    return match_inputs(edges, list, node, false, captures) ||
           (commutes && match_inputs(edges, list, node, true, captures));
}

bool rmt_onnx_match(const rmt_onnx_edges *edges, const char *pattern, const char *name, rmt_onnx_captures *captures) {
    enum { MASK_BUDGET = 1024 };
    switch (*pattern) {
    case '_': return true;
    case '?': return only_hides_padding(edges, name, &(size_t){MASK_BUDGET});
    case '\'': return strcspn(pattern + 1, "'") == strlen(name) && strncmp(pattern + 1, name, strlen(name)) == 0;
    case '{':
        for (; *pattern != '}'; pattern = end_of(pattern + 1))
            if (rmt_onnx_match(edges, pattern + 1, name, captures)) return true;
        return false;
    default:
        if (*pattern > '9') return match_node(edges, pattern, producer_of(edges, name), captures);
        const char **captured = &captures->names[*pattern - '0'];
        if (!*captured) *captured = name;
        return strcmp(*captured, name) == 0;
    }
}
