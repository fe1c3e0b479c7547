#include "formats/onnx/patterns.h"

/* Any number of nodes may lead to one large one. */
static const rmt_onnx_node *producer_of(rmt_onnx_step *step, const char *name) {
    const rmt_onnx_symbol *symbol = rmt_onnx_symbol_of(step->symbols, name);
    const rmt_onnx_node *node = symbol ? symbol->producer : NULL;
    return node && !*node->domain && rmt_onnx_spend(step, node->bytes, 1) ? node : NULL;
}

/* The comma, bar or bracket after a term. */
static const char *end_of(const char *term) {
    for (int depth = 0; *term && (depth || !strchr(",|)}", *term)); term++)
        depth += (*term == '(' || *term == '{') - (*term == ')' || *term == '}');
    return term;
}

/* Patterns mean reductions over the last axis, which they keep, and look-ups of whole rows. Axes that are an input
 * are for the caller to check. */
static bool has_usual_axis(const rmt_onnx_node *node) {
    const rmt_onnx_attribute *axis = rmt_onnx_find_attribute(node, "axis"),
                             *axes = rmt_onnx_find_attribute(node, "axes");
    const rmt_onnx_attribute *keeps = rmt_onnx_find_attribute(node, "keepdims");
    int64_t only = 0;
    if (rmt_onnx_is(node, "Gather")) return !axis || axis->integer == 0;
    if (!rmt_onnx_is(node, "ReduceMean")) return true;
    if (keeps && !keeps->integer) return false;
    return axes ? rmt_onnx_attribute_integers(axes, &only, 1) == 1 && only == -1 : node->inputs.count == 2;
}

static bool match_inputs(rmt_onnx_step *step, const char *list, const rmt_onnx_node *node, bool swapped,
                         rmt_onnx_captures *captures) {
    rmt_onnx_captures trial = *captures;
    for (size_t i = 0; i < node->inputs.count; i++, list = end_of(list + 1))
        if (*list == ')' || !rmt_onnx_match(step, list + 1, node->inputs.items[i ^ swapped], &trial)) return false;
    if (*list == ')') *captures = trial;
    return *list == ')';
}

static bool match_node(rmt_onnx_step *step, const char *term, const rmt_onnx_node *node, rmt_onnx_captures *captures) {
    size_t length = strcspn(term, "(");
    if (!node || strlen(node->type) != length || memcmp(node->type, term, length) != 0) return false;
    if (!has_usual_axis(node)) return false;
    bool commutes = (rmt_onnx_is(node, "Add") || rmt_onnx_is(node, "Mul")) && node->inputs.count == 2;
    const char *list = term + length;
    return match_inputs(step, list, node, false, captures) ||
           (commutes && match_inputs(step, list, node, true, captures));
}

bool rmt_onnx_match(rmt_onnx_step *step, const char *pattern, const char *name, rmt_onnx_captures *captures) {
    switch (*pattern) {
    case '_': return true;
    case '\'': return strcspn(pattern + 1, "'") == strlen(name) && strncmp(pattern + 1, name, strlen(name)) == 0;
    case '{':
        for (; *pattern != '}'; pattern = end_of(pattern + 1))
            if (rmt_onnx_match(step, pattern + 1, name, captures)) return true;
        return false;
    default:
        if (*pattern > '9') return match_node(step, pattern, producer_of(step, name), captures);
        const char **captured = &captures->names[*pattern - '0'];
        if (!*captured) *captured = name;
        return strcmp(*captured, name) == 0;
    }
}
