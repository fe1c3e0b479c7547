/* Expressions. Operands are evaluated in separate statements, because C would not promise their order. */
#include "text/jinja/machine.h"

static jinja_value evaluate_collection(jinja_context *context, const jinja_node *node) {
    size_t count = 0;
    for (const jinja_node *item = node->list; item; item = item->next) count++;
    jinja_list list = {0};
    rmt_jinja_reserve(context, &list, count);
    for (const jinja_node *item = node->list; item; item = item->next)
        rmt_jinja_push(context, &list, rmt_jinja_evaluate(context, item));
    return rmt_jinja_collect(context, node->value.kind, list);
}

static jinja_value evaluate_slice(jinja_context *context, const jinja_node *node) {
    jinja_value object = rmt_jinja_evaluate(context, node->left);
    jinja_value start = rmt_jinja_evaluate(context, node->list);
    jinja_value stop = rmt_jinja_evaluate(context, node->list->next);
    return rmt_jinja_slice(context, object, start, stop, rmt_jinja_evaluate(context, node->list->next->next));
}

static jinja_value evaluate_binary(jinja_context *context, const jinja_node *node) {
    jinja_value left = rmt_jinja_evaluate(context, node->left);
    if (node->kind == JINJA_NODE_AND) return rmt_jinja_truth(left) ? rmt_jinja_evaluate(context, node->right) : left;
    if (node->kind == JINJA_NODE_OR) return rmt_jinja_truth(left) ? left : rmt_jinja_evaluate(context, node->right);
    jinja_value right = rmt_jinja_evaluate(context, node->right);
    return node->kind == JINJA_NODE_ITEM ? rmt_jinja_item(context, left, right)
                                         : rmt_jinja_operate(context, node->operation, left, right);
}

static bool evaluate_comparison(jinja_context *context, const jinja_node *node) {
    jinja_value left = rmt_jinja_evaluate(context, node->left);
    for (const jinja_node *link = node->list; link; link = link->next) {
        jinja_value right = rmt_jinja_evaluate(context, link->right);
        if (!rmt_jinja_operate(context, link->operation, left, right).integer) return false;
        left = right;
    }
    return true;
}

static jinja_value evaluate_choice(jinja_context *context, const jinja_node *node) {
    const jinja_node *chosen = rmt_jinja_truth(rmt_jinja_evaluate(context, node->condition)) ? node->left : node->right;
    return chosen ? rmt_jinja_evaluate(context, chosen) : jinja_undefined(jinja_literal("the missing else"));
}

static jinja_value evaluate_capture(jinja_context *context, const jinja_node *node) {
    jinja_string outer = rmt_jinja_begin_capture(context);
    rmt_jinja_execute_scoped(context, context->machine->scope, node->body);
    return rmt_jinja_end_capture(context, outer);
}

static jinja_value evaluate_node(jinja_context *context, const jinja_node *node) {
    switch (node->kind) {
    case JINJA_NODE_VARIABLE: return rmt_jinja_get_variable(context, node);
    case JINJA_NODE_COLLECTION: return evaluate_collection(context, node);
    case JINJA_NODE_ATTRIBUTE:
        return rmt_jinja_attribute(context, rmt_jinja_evaluate(context, node->left), node->value.string);
    case JINJA_NODE_SLICE: return evaluate_slice(context, node);
    case JINJA_NODE_CALL: return rmt_jinja_evaluate_call(context, node);
    case JINJA_NODE_FILTER:
    case JINJA_NODE_TEST: return rmt_jinja_evaluate_builtin(context, node);
    case JINJA_NODE_NOT: return jinja_boolean(!rmt_jinja_truth(rmt_jinja_evaluate(context, node->left)));
    case JINJA_NODE_NEGATE: return rmt_jinja_negate(context, rmt_jinja_evaluate(context, node->left));
    case JINJA_NODE_ITEM:
    case JINJA_NODE_AND:
    case JINJA_NODE_OR:
    case JINJA_NODE_OPERATOR: return evaluate_binary(context, node);
    case JINJA_NODE_COMPARISON: return jinja_boolean(evaluate_comparison(context, node));
    case JINJA_NODE_CHOICE: return evaluate_choice(context, node);
    case JINJA_NODE_CAPTURE: return evaluate_capture(context, node);
    case JINJA_NODE_MACRO: return (jinja_value){.kind = JINJA_MACRO, .macro = {node, rmt_jinja_keep_scope(context)}};
    default: return node->value;
    }
}

jinja_value rmt_jinja_evaluate(jinja_context *context, const jinja_node *expression) {
    unsigned line = context->line;
    context->line = expression->line;
    jinja_enter(context);
    jinja_value value = evaluate_node(context, expression);
    jinja_leave(context);
    context->line = line;
    return value;
}
