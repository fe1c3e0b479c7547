/* Statements. Each parser starts after the name of its tag, and stops before the last "%}". Several tags are written in
 * terms of others: a macro is an assignment, and a call or filter block prints an expression. */
#include "text/jinja/parser.h"

static jinja_node *parse_section(jinja_parser *parser) {
    rmt_jinja_accept(parser, ":");
    rmt_jinja_expect(parser, "%}");
    return rmt_jinja_parse_body(parser);
}

/* A body that break and continue cannot leave. */
static jinja_node *parse_closed_section(jinja_parser *parser, const char *end) {
    bool in_loop = parser->in_loop;
    parser->in_loop = false;
    jinja_node *body = parse_section(parser);
    parser->in_loop = in_loop;
    rmt_jinja_expect(parser, end);
    return body;
}

static jinja_node *parse_branch(jinja_parser *parser, jinja_node *condition) {
    jinja_node *branch = rmt_jinja_node(parser, JINJA_NODE_BRANCH, NULL);
    branch->condition = condition;
    branch->body = parse_section(parser);
    return branch;
}

static jinja_node *parse_if(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_IF, NULL), **end = &node->list;
    do end = jinja_link(end, parse_branch(parser, rmt_jinja_parse_tuple(parser, rmt_jinja_parse_unconditional)));
    while (rmt_jinja_accept(parser, "elif"));
    if (rmt_jinja_accept(parser, "else")) *end = parse_branch(parser, rmt_jinja_constant(parser, jinja_boolean(true)));
    rmt_jinja_expect(parser, "endif");
    return node;
}

static void check_target(jinja_parser *parser, const jinja_node *target) {
    if (target->kind == JINJA_NODE_COLLECTION && target->value.kind == JINJA_TUPLE) {
        for (const jinja_node *item = target->list; item; item = item->next) check_target(parser, item);
    } else if (target->kind != JINJA_NODE_VARIABLE) {
        jinja_fail(parser->context, "only names can be assigned to");
    }
}

static jinja_node *parse_target(jinja_parser *parser) {
    jinja_node *target = rmt_jinja_parse_primary(parser);
    check_target(parser, target);
    return target;
}

static jinja_node *parse_target_or_attribute(jinja_parser *parser) {
    jinja_node *target = parse_target(parser);
    if (!rmt_jinja_accept(parser, ".")) return target;
    target = rmt_jinja_node(parser, JINJA_NODE_ATTRIBUTE, target);
    target->value = jinja_text(rmt_jinja_expect_name(parser));
    return target;
}

static bool is_loop_variable(const jinja_node *node) {
    return node->kind == JINJA_NODE_VARIABLE && node->variable == JINJA_VARIABLE_LOOP;
}

/* Whether these nodes do more with `loop` than read its attributes, or make a macro that could. */
static bool loop_escapes(jinja_context *context, const jinja_node *node) {
    jinja_enter(context);
    bool escapes = false;
    for (; node && !escapes; node = node->next) {
        if (node->kind == JINJA_NODE_ATTRIBUTE && is_loop_variable(node->left) &&
            !rmt_jinja_find_builtin(rmt_jinja_loop_methods, node->value.string))
            continue;
        escapes = is_loop_variable(node) || node->kind == JINJA_NODE_MACRO;
        const jinja_node *const parts[] = {node->left, node->right, node->condition, node->list, node->body};
        for (size_t i = 0; i < RMT_COUNT(parts) && !escapes; i++) escapes = loop_escapes(context, parts[i]);
    }
    jinja_leave(context);
    return escapes;
}

static jinja_node *parse_for(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_FOR, NULL);
    node->left = rmt_jinja_parse_tuple(parser, parse_target);
    rmt_jinja_expect(parser, "in");
    node->right = rmt_jinja_parse_tuple(parser, rmt_jinja_parse_unconditional);
    if (rmt_jinja_accept(parser, "if")) node->condition = rmt_jinja_parse_expression(parser);
    node->loop.recursive = rmt_jinja_accept(parser, "recursive");
    bool in_loop = parser->in_loop;
    parser->in_loop = true;
    node->body = parse_section(parser);
    node->loop.escapes = loop_escapes(parser->context, node->body);
    parser->in_loop = in_loop;
    if (rmt_jinja_accept(parser, "else")) node->list = parse_section(parser);
    rmt_jinja_expect(parser, "endfor");
    return node;
}

/* The text of a block, through the filters that its tag lists. */
static jinja_node *parse_capture(jinja_parser *parser, bool starts_with_filter, const char *end) {
    jinja_node *capture = rmt_jinja_node(parser, JINJA_NODE_CAPTURE, NULL), *node = capture;
    if (starts_with_filter) node = rmt_jinja_parse_filter(parser, node);
    while (rmt_jinja_accept(parser, "|")) node = rmt_jinja_parse_filter(parser, node);
    capture->body = parse_closed_section(parser, end);
    return node;
}

static jinja_node *parse_set(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_SET, rmt_jinja_parse_tuple(parser, parse_target_or_attribute));
    node->right = rmt_jinja_accept(parser, "=") ? rmt_jinja_parse_tuple(parser, rmt_jinja_parse_expression)
                                                : parse_capture(parser, false, "endset");
    return node;
}

static jinja_node *parse_filter_block(jinja_parser *parser) {
    return rmt_jinja_node(parser, JINJA_NODE_PRINT, parse_capture(parser, true, "endfilter"));
}

static jinja_node *parse_with(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_WITH, NULL), **end = &node->list;
    while (!rmt_jinja_at(parser, "%}")) {
        if (node->list) rmt_jinja_expect(parser, ",");
        jinja_node *assignment = rmt_jinja_node(parser, JINJA_NODE_SET, parse_target(parser));
        rmt_jinja_expect(parser, "=");
        assignment->right = rmt_jinja_parse_expression(parser);
        end = jinja_link(end, assignment);
    }
    node->body = parse_section(parser);
    rmt_jinja_expect(parser, "endwith");
    return node;
}

/* It marks the assistant's text for training, and changes nothing in the output. */
static jinja_node *parse_generation(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_WITH, NULL);
    node->body = parse_closed_section(parser, "endgeneration");
    return node;
}

static jinja_node *parse_parameters(jinja_parser *parser) {
    jinja_node *parameters = NULL, **end = &parameters;
    rmt_jinja_expect(parser, "(");
    while (!rmt_jinja_accept(parser, ")")) {
        if (parameters) rmt_jinja_expect(parser, ",");
        jinja_node *parameter = rmt_jinja_variable(parser, rmt_jinja_expect_name(parser));
        if (rmt_jinja_accept(parser, "=")) parameter->right = rmt_jinja_parse_expression(parser);
        end = jinja_link(end, parameter);
    }
    return parameters;
}

static jinja_node *parse_macro_body(jinja_parser *parser, jinja_string name, jinja_node *parameters, const char *end) {
    jinja_node *macro = rmt_jinja_node(parser, JINJA_NODE_MACRO, NULL);
    macro->value = jinja_text(name);
    macro->list = parameters;
    unsigned outer = parser->specials;
    parser->specials = 0;
    macro->body = parse_closed_section(parser, end);
    macro->specials = parser->specials;
    parser->specials |= outer;
    for (const jinja_node *parameter = parameters; parameter; parameter = parameter->next)
        if (parameter->variable < JINJA_SPECIAL_VARIABLES) macro->specials &= ~(1U << parameter->variable);
    return macro;
}

static jinja_node *parse_macro(jinja_parser *parser) {
    jinja_string name = rmt_jinja_expect_name(parser);
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_SET, rmt_jinja_variable(parser, name));
    node->right = parse_macro_body(parser, name, parse_parameters(parser), "endmacro");
    return node;
}

static jinja_node *parse_call_block(jinja_parser *parser) {
    jinja_node *parameters = rmt_jinja_at(parser, "(") ? parse_parameters(parser) : NULL;
    jinja_node *call = rmt_jinja_parse_expression(parser), **end = &call->list;
    if (call->kind != JINJA_NODE_CALL) jinja_fail(parser->context, "a call block needs a call");
    while (*end) end = &(*end)->next;
    *end = rmt_jinja_node(parser, JINJA_NODE_KEYWORD,
                          parse_macro_body(parser, jinja_literal("caller"), parameters, "endcall"));
    (*end)->value = jinja_word("caller");
    return rmt_jinja_node(parser, JINJA_NODE_PRINT, call);
}

static jinja_node *parse_jump(jinja_parser *parser, jinja_node_kind kind) {
    if (!parser->in_loop) jinja_fail(parser->context, "break or continue outside a loop");
    return rmt_jinja_node(parser, kind, NULL);
}

/* NULL for a tag that starts no statement. */
static jinja_node *parse_tag(jinja_parser *parser) {
    if (rmt_jinja_accept(parser, "if")) return parse_if(parser);
    if (rmt_jinja_accept(parser, "for")) return parse_for(parser);
    if (rmt_jinja_accept(parser, "set")) return parse_set(parser);
    if (rmt_jinja_accept(parser, "macro")) return parse_macro(parser);
    if (rmt_jinja_accept(parser, "call")) return parse_call_block(parser);
    if (rmt_jinja_accept(parser, "filter")) return parse_filter_block(parser);
    if (rmt_jinja_accept(parser, "with")) return parse_with(parser);
    if (rmt_jinja_accept(parser, "generation")) return parse_generation(parser);
    if (rmt_jinja_accept(parser, "break")) return parse_jump(parser, JINJA_NODE_BREAK);
    if (rmt_jinja_accept(parser, "continue")) return parse_jump(parser, JINJA_NODE_CONTINUE);
    if (parser->token.kind != JINJA_TOKEN_NAME) rmt_jinja_fail_expecting(parser, "the name of a tag");
    return NULL;
}

static jinja_node *parse_statement(jinja_parser *parser) {
    jinja_node *statement = NULL;
    if (parser->token.kind == JINJA_TOKEN_TEXT) {
        statement =
            rmt_jinja_node(parser, JINJA_NODE_PRINT, rmt_jinja_constant(parser, jinja_text(parser->token.text)));
        rmt_jinja_advance(parser);
    } else if (rmt_jinja_accept(parser, "{{")) {
        statement = rmt_jinja_node(parser, JINJA_NODE_PRINT, rmt_jinja_parse_tuple(parser, rmt_jinja_parse_expression));
        rmt_jinja_expect(parser, "}}");
    } else if (rmt_jinja_accept(parser, "{%") && (statement = parse_tag(parser))) {
        rmt_jinja_expect(parser, "%}");
    }
    return statement;
}

jinja_node *rmt_jinja_parse_body(jinja_parser *parser) {
    rmt_jinja_nest(parser);
    jinja_node *body = NULL, **end = &body;
    for (jinja_node *statement = NULL; (statement = parse_statement(parser));) end = jinja_link(end, statement);
    parser->nesting--;
    return body;
}
