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

/* The comma, bar or bracket after a term. */
static const char *end_of(const char *term) {
    for (int depth = 0; *term && (depth || !strchr(",|)}", *term)); term++)
        depth += (*term == '(' || *term == '{') - (*term == ')' || *term == '}');
    return term;
}

/* Patterns mean reductions over the last axis, which they keep, and look-ups of whole rows. Axes that are an input
 * are for the caller to check. */
static bool has_usual_axis(const rmt_onnx_node *node) {
    const rmt_onnx_attribute *axis = attribute_of(node, "axis"), *axes = attribute_of(node, "axes");
    const rmt_onnx_attribute *keeps = attribute_of(node, "keepdims");
    int64_t only = 0;
    if (is_type(node, "Gather")) return !axis || axis->integer == 0;
    if (!is_type(node, "ReduceMean")) return true;
    if (keeps && !keeps->integer) return false;
    return axes ? rmt_onnx_attribute_integers(axes, &only, 1) == 1 && only == -1 : node->inputs.count == 2;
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
    size_t length = strcspn(term, "(");
    if (!node || strlen(node->type) != length || memcmp(node->type, term, length) != 0) return false;
    if (!has_usual_axis(node)) return false;
    bool commutes = (is_type(node, "Add") || is_type(node, "Mul")) && node->inputs.count == 2;
    const char *list = term + length;
    return match_inputs(edges, list, node, false, captures) ||
           (commutes && match_inputs(edges, list, node, true, captures));
}

bool rmt_onnx_match(const rmt_onnx_edges *edges, const char *pattern, const char *name, rmt_onnx_captures *captures) {
    switch (*pattern) {
    case '_': return true;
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
