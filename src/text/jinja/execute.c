/* Statements. */
#include "text/jinja/machine.h"

jinja_string rmt_jinja_begin_capture(jinja_context *context) {
    jinja_string outer = context->machine->output;
    context->machine->output = jinja_literal("");
    return outer;
}

jinja_value rmt_jinja_end_capture(jinja_context *context, jinja_string outer) {
    jinja_value captured = jinja_text(context->machine->output);
    context->machine->output = outer;
    return captured;
}

static jinja_flow execute_if(jinja_context *context, const jinja_node *statement) {
    for (const jinja_node *branch = statement->list; branch; branch = branch->next)
        if (rmt_jinja_truth(rmt_jinja_evaluate(context, branch->condition)))
            return rmt_jinja_execute(context, branch->body);
    return JINJA_FLOW_NEXT;
}

static jinja_flow execute_with(jinja_context *context, const jinja_node *statement) {
    jinja_list values = {0}; /* They do not see each other. */
    for (const jinja_node *set = statement->list; set; set = set->next)
        rmt_jinja_push(context, &values, rmt_jinja_evaluate(context, set->right));
    rmt_jinja_open_scope(context, context->machine->scope);
    const jinja_node *set = statement->list;
    for (size_t i = 0; set && i < values.count; i++, set = set->next)
        rmt_jinja_assign(context, set->left, values.items[i]);
    jinja_flow flow = rmt_jinja_execute(context, statement->body);
    rmt_jinja_close_scope(context);
    return flow;
}

static void print(jinja_context *context, const jinja_node *expression) {
    jinja_string text = rmt_jinja_str(context, rmt_jinja_evaluate(context, expression));
    rmt_jinja_append(context, &context->machine->output, text);
}

static jinja_flow execute_statement(jinja_context *context, const jinja_node *statement) {
    switch (statement->kind) {
    case JINJA_NODE_IF: return execute_if(context, statement);
    case JINJA_NODE_FOR: return rmt_jinja_execute_for(context, statement);
    case JINJA_NODE_WITH: return execute_with(context, statement);
    case JINJA_NODE_BREAK: return JINJA_FLOW_BREAK;
    case JINJA_NODE_CONTINUE: return JINJA_FLOW_CONTINUE;
    case JINJA_NODE_SET:
        rmt_jinja_assign(context, statement->left, rmt_jinja_evaluate(context, statement->right));
        return JINJA_FLOW_NEXT;
    default: print(context, statement->left); return JINJA_FLOW_NEXT;
    }
}

jinja_flow rmt_jinja_execute(jinja_context *context, const jinja_node *statements) {
    unsigned line = context->line;
    jinja_enter(context);
    jinja_flow flow = JINJA_FLOW_NEXT;
    for (; statements && flow == JINJA_FLOW_NEXT; statements = statements->next) {
        context->line = statements->line;
        flow = execute_statement(context, statements);
    }
    jinja_leave(context);
    context->line = line;
    return flow;
}

jinja_flow rmt_jinja_execute_scoped(jinja_context *context, jinja_scope *parent, const jinja_node *statements) {
    rmt_jinja_open_scope(context, parent);
    jinja_flow flow = rmt_jinja_execute(context, statements);
    rmt_jinja_close_scope(context);
    return flow;
}
