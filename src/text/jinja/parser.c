/* The parser's view of the tokens, its nodes, and its entry point. */
#include "text/jinja/parser.h"

void rmt_jinja_advance(jinja_parser *parser) { parser->token = rmt_jinja_next_token(&parser->lexer); }

static bool is_word(const jinja_token *token, const char *word) {
    return (token->kind == JINJA_TOKEN_NAME || token->kind == JINJA_TOKEN_SYMBOL) && jinja_spells(token->text, word);
}

bool rmt_jinja_at(const jinja_parser *parser, const char *word) { return is_word(&parser->token, word); }

bool rmt_jinja_followed_by(const jinja_parser *parser, const char *word) {
    jinja_lexer ahead = parser->lexer;
    jinja_token next = rmt_jinja_next_token(&ahead);
    return is_word(&next, word);
}

bool rmt_jinja_accept(jinja_parser *parser, const char *word) {
    if (!rmt_jinja_at(parser, word)) return false;
    rmt_jinja_advance(parser);
    return true;
}

void rmt_jinja_fail_expecting(jinja_parser *parser, const char *wanted) {
    parser->context->line = parser->token.line;
    if (parser->token.kind == JINJA_TOKEN_END)
        jinja_fail(parser->context, "expected %s before the end of the template", wanted);
    jinja_fail(parser->context, "expected %s, not '%.*s'", wanted, JINJA_SHOW(parser->token.text));
}

void rmt_jinja_expect(jinja_parser *parser, const char *word) {
    if (!rmt_jinja_accept(parser, word))
        rmt_jinja_fail_expecting(parser, rmt_jinja_printf(parser->context, "'%s'", word).bytes);
}

jinja_string rmt_jinja_expect_name(jinja_parser *parser) {
    if (parser->token.kind != JINJA_TOKEN_NAME) rmt_jinja_fail_expecting(parser, "a name");
    jinja_string name = parser->token.text;
    rmt_jinja_advance(parser);
    return name;
}

void rmt_jinja_nest(jinja_parser *parser) {
    if (++parser->nesting > JINJA_MAX_NESTING)
        rmt_jinja_raise(parser->context, RAMET_ERR_LIMIT, "the template nests more than %d levels deep",
                        JINJA_MAX_NESTING);
}

jinja_node *rmt_jinja_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *left) {
    jinja_node *node = rmt_jinja_allocate(parser->context, 1, sizeof *node);
    node->kind = kind;
    node->line = parser->token.line;
    node->left = left;
    return node;
}

jinja_node *rmt_jinja_constant(jinja_parser *parser, jinja_value value) {
    /* Threads share constants, so none may keep the room in which it could grow. */
    if (value.kind == JINJA_STRING) value.string.buffer = NULL;
    if (jinja_is_array(value) || value.kind == JINJA_DICT) value.list.room = NULL;
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

jinja_node *rmt_jinja_variable(jinja_parser *parser, jinja_string name) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_VARIABLE, NULL);
    node->value = jinja_text(name);
    const jinja_value *known = rmt_jinja_lookup(parser->context, parser->names, node->value);
    node->variable = known ? (size_t)known->integer : parser->names.count / 2;
    if (!known) rmt_jinja_store(parser->context, &parser->names, node->value, jinja_integer((int64_t)node->variable));
    if (node->variable < JINJA_SPECIAL_VARIABLES) parser->specials |= 1U << node->variable;
    return node;
}

/* Jinja refuses an unknown filter or test at once, unless an `if` guards it: then only when it is reached. */
static void check_builtins(jinja_context *context, const jinja_node *node, bool guarded) {
    jinja_enter(context);
    for (; node; node = node->next) {
        context->line = node->line;
        if (!guarded && (node->kind == JINJA_NODE_FILTER || node->kind == JINJA_NODE_TEST))
            rmt_jinja_builtin_of(context, node);
        bool guards = guarded || node->kind == JINJA_NODE_IF || node->kind == JINJA_NODE_CHOICE;
        const jinja_node *const parts[] = {node->left, node->right, node->condition, node->list};
        for (size_t i = 0; i < RMT_COUNT(parts); i++) check_builtins(context, parts[i], guards);
        check_builtins(context, node->body, node->kind == JINJA_NODE_BRANCH);
    }
    jinja_leave(context);
}

const jinja_builtin *rmt_jinja_builtin_of(jinja_context *context, const jinja_node *node) {
    if (!node->builtin)
        jinja_fail(context, "no %s named '%.*s'", node->kind == JINJA_NODE_TEST ? "test" : "filter",
                   JINJA_SHOW(node->value.string));
    return node->builtin;
}

jinja_program rmt_jinja_parse(jinja_context *context, const char *source, size_t size) {
    static const char *const specials[] = {[JINJA_VARIABLE_LOOP] = "loop",
                                           [JINJA_VARIABLE_CALLER] = "caller",
                                           [JINJA_VARIABLE_VARARGS] = "varargs",
                                           [JINJA_VARIABLE_KWARGS] = "kwargs"};
    jinja_parser parser = {.context = context, .lexer = rmt_jinja_lexer(context, source, size)};
    for (size_t i = 0; i < RMT_COUNT(specials); i++) rmt_jinja_variable(&parser, jinja_literal(specials[i]));
    rmt_jinja_advance(&parser);
    const jinja_node *body = rmt_jinja_parse_body(&parser);
    if (parser.token.kind != JINJA_TOKEN_END)
        jinja_fail(context, "unexpected tag '%.*s'", JINJA_SHOW(parser.token.text));
    check_builtins(context, body, false);
    return (jinja_program){body, parser.names};
}
