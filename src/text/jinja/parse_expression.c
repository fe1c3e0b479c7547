/* Expressions, from the tightest binding to the loosest. */
#include "text/jinja/parser.h"

/* Moves to the next item of a list that ends in `close`, past the comma unless it is the first. */
static bool more_items(jinja_parser *parser, bool first, const char *close) {
    if (!first && !rmt_jinja_at(parser, close) && !rmt_jinja_accept(parser, ","))
        rmt_jinja_fail_expecting(parser, rmt_jinja_printf(parser->context, "',' or '%s'", close).bytes);
    return !rmt_jinja_accept(parser, close);
}

/* A collection of constants is itself one, so that `role in ['a', 'b']` builds nothing while it runs. */
static jinja_node *collection(jinja_parser *parser, jinja_kind kind, jinja_node *items) {
    const jinja_node *item = items;
    while (item && item->kind == JINJA_NODE_CONSTANT) item = item->next;
    if (item) {
        jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_COLLECTION, NULL);
        node->value.kind = kind;
        node->list = items;
        return node;
    }
    jinja_list list = {0};
    for (item = items; item; item = item->next) rmt_jinja_push(parser->context, &list, item->value);
    return rmt_jinja_constant(parser, rmt_jinja_collect(parser->context, kind, list));
}

jinja_node *rmt_jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *)) {
    jinja_node *first = parse_item(parser);
    if (!rmt_jinja_at(parser, ",")) return first;
    jinja_node **end = &first->next;
    while (rmt_jinja_accept(parser, ",") && !rmt_jinja_at(parser, ")") && !rmt_jinja_at(parser, "}}") &&
           !rmt_jinja_at(parser, "%}"))
        end = jinja_link(end, parse_item(parser));
    return collection(parser, JINJA_TUPLE, first);
}

static jinja_node *parse_collection(jinja_parser *parser, jinja_kind kind, const char *close) {
    jinja_node *items = NULL, **end = &items;
    while (more_items(parser, !items, close)) {
        end = jinja_link(end, rmt_jinja_parse_expression(parser));
        if (kind != JINJA_DICT) continue;
        rmt_jinja_expect(parser, ":");
        end = jinja_link(end, rmt_jinja_parse_expression(parser));
    }
    return collection(parser, kind, items);
}

static jinja_node *parse_constant(jinja_parser *parser) {
    jinja_value value = parser->token.value;
    rmt_jinja_advance(parser);
    for (; value.kind == JINJA_STRING && parser->token.value.kind == JINJA_STRING; rmt_jinja_advance(parser))
        rmt_jinja_append(parser->context, &value.string, parser->token.value.string);
    return rmt_jinja_constant(parser, value);
}

jinja_node *rmt_jinja_parse_primary(jinja_parser *parser) {
    if (parser->token.kind == JINJA_TOKEN_CONSTANT) return parse_constant(parser);
    if (rmt_jinja_accept(parser, "true") || rmt_jinja_accept(parser, "True"))
        return rmt_jinja_constant(parser, jinja_boolean(true));
    if (rmt_jinja_accept(parser, "false") || rmt_jinja_accept(parser, "False"))
        return rmt_jinja_constant(parser, jinja_boolean(false));
    if (rmt_jinja_accept(parser, "none") || rmt_jinja_accept(parser, "None"))
        return rmt_jinja_constant(parser, jinja_none());
    if (parser->token.kind == JINJA_TOKEN_NAME) return rmt_jinja_variable(parser, rmt_jinja_expect_name(parser));
    if (rmt_jinja_accept(parser, "[")) return parse_collection(parser, JINJA_LIST, "]");
    if (rmt_jinja_accept(parser, "{")) return parse_collection(parser, JINJA_DICT, "}");
    if (!rmt_jinja_accept(parser, "(")) rmt_jinja_fail_expecting(parser, "an expression");
    jinja_node *inner = rmt_jinja_at(parser, ")") ? collection(parser, JINJA_TUPLE, NULL)
                                                  : rmt_jinja_parse_tuple(parser, rmt_jinja_parse_expression);
    rmt_jinja_expect(parser, ")");
    return inner;
}

static jinja_node *parse_argument(jinja_parser *parser) {
    if (rmt_jinja_accept(parser, "*"))
        return rmt_jinja_node(parser, JINJA_NODE_SPREAD, rmt_jinja_parse_expression(parser));
    if (rmt_jinja_accept(parser, "**"))
        return rmt_jinja_node(parser, JINJA_NODE_SPREAD_KEYWORDS, rmt_jinja_parse_expression(parser));
    if (parser->token.kind != JINJA_TOKEN_NAME || !rmt_jinja_followed_by(parser, "="))
        return rmt_jinja_parse_expression(parser);
    jinja_node *keyword = rmt_jinja_node(parser, JINJA_NODE_KEYWORD, NULL);
    keyword->value = jinja_text(rmt_jinja_expect_name(parser));
    rmt_jinja_advance(parser);
    keyword->left = rmt_jinja_parse_expression(parser);
    return keyword;
}

/* After the opening parenthesis. Positional arguments come first. */
static jinja_node *parse_arguments(jinja_parser *parser) {
    jinja_node *arguments = NULL, **end = &arguments;
    for (bool named = false; more_items(parser, !arguments, ")");) {
        jinja_node *argument = parse_argument(parser);
        if (named && !jinja_is_keyword(argument))
            jinja_fail(parser->context, "a positional argument follows a keyword");
        named = jinja_is_keyword(argument);
        end = jinja_link(end, argument);
    }
    return arguments;
}

static jinja_node *parse_call(jinja_parser *parser, jinja_node *callee) {
    jinja_node *call = rmt_jinja_node(parser, JINJA_NODE_CALL, callee);
    rmt_jinja_advance(parser);
    call->list = parse_arguments(parser);
    return call;
}

static jinja_node *parse_bound(jinja_parser *parser) {
    return rmt_jinja_at(parser, ":") || rmt_jinja_at(parser, "]") ? rmt_jinja_constant(parser, jinja_none())
                                                                  : rmt_jinja_parse_expression(parser);
}

static jinja_node *parse_subscript(jinja_parser *parser, jinja_node *object) {
    jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_ITEM, object);
    jinja_node *first = rmt_jinja_at(parser, ":") ? parse_bound(parser) : rmt_jinja_parse_expression(parser);
    if (rmt_jinja_accept(parser, ":")) {
        node->kind = JINJA_NODE_SLICE;
        node->list = first;
        first->next = parse_bound(parser);
        first->next->next =
            rmt_jinja_accept(parser, ":") ? parse_bound(parser) : rmt_jinja_constant(parser, jinja_none());
    } else {
        node->right = first;
    }
    rmt_jinja_expect(parser, "]");
    return node;
}

static jinja_node *parse_attribute(jinja_parser *parser, jinja_node *object) {
    bool index = parser->token.value.kind == JINJA_INTEGER;
    jinja_node *node = rmt_jinja_node(parser, index ? JINJA_NODE_ITEM : JINJA_NODE_ATTRIBUTE, object);
    if (index) node->right = parse_constant(parser);
    else node->value = jinja_text(rmt_jinja_expect_name(parser));
    return node;
}

static jinja_node *parse_postfix(jinja_parser *parser, jinja_node *node) {
    for (;;) {
        if (rmt_jinja_accept(parser, ".")) node = parse_attribute(parser, node);
        else if (rmt_jinja_accept(parser, "[")) node = parse_subscript(parser, node);
        else if (rmt_jinja_at(parser, "(")) node = parse_call(parser, node);
        else return node;
    }
}

jinja_node *rmt_jinja_parse_filter(jinja_parser *parser, jinja_node *subject) {
    jinja_node *filter = rmt_jinja_node(parser, JINJA_NODE_FILTER, subject);
    filter->value = jinja_text(rmt_jinja_expect_name(parser));
    filter->builtin = rmt_jinja_find_filter(filter->value.string);
    if (rmt_jinja_accept(parser, "(")) filter->list = parse_arguments(parser);
    return filter;
}

/* A test takes one argument without parentheses, as in `n is divisibleby 3`. */
static bool at_bare_argument(const jinja_parser *parser) {
    if (parser->token.kind == JINJA_TOKEN_NAME)
        return !rmt_jinja_at(parser, "else") && !rmt_jinja_at(parser, "or") && !rmt_jinja_at(parser, "and");
    return parser->token.kind == JINJA_TOKEN_CONSTANT || rmt_jinja_at(parser, "[") || rmt_jinja_at(parser, "{");
}

static jinja_node *parse_test(jinja_parser *parser, jinja_node *subject) {
    bool negated = rmt_jinja_accept(parser, "not");
    jinja_node *test = rmt_jinja_node(parser, JINJA_NODE_TEST, subject);
    test->value = jinja_text(rmt_jinja_expect_name(parser));
    test->builtin = rmt_jinja_find_builtin(rmt_jinja_tests, test->value.string);
    if (rmt_jinja_accept(parser, "(")) test->list = parse_arguments(parser);
    else if (at_bare_argument(parser)) test->list = parse_postfix(parser, rmt_jinja_parse_primary(parser));
    return negated ? rmt_jinja_node(parser, JINJA_NODE_NOT, test) : test;
}

static jinja_node *parse_signed(jinja_parser *parser) {
    bool minus = rmt_jinja_accept(parser, "-");
    if (!minus && !rmt_jinja_accept(parser, "+")) return parse_postfix(parser, rmt_jinja_parse_primary(parser));
    rmt_jinja_nest(parser);
    jinja_node *negated = rmt_jinja_node(parser, JINJA_NODE_NEGATE, parse_signed(parser));
    parser->nesting--;
    return minus ? negated
                 : rmt_jinja_node(parser, JINJA_NODE_NEGATE, negated); /* So that a plus, too, takes numbers only. */
}

static jinja_node *parse_filtered(jinja_parser *parser) {
    for (jinja_node *node = parse_signed(parser);;) {
        if (rmt_jinja_accept(parser, "|")) node = rmt_jinja_parse_filter(parser, node);
        else if (rmt_jinja_accept(parser, "is")) node = parse_test(parser, node);
        else if (rmt_jinja_at(parser, "(")) node = parse_call(parser, node);
        else return node;
    }
}

enum { COMPARISON, SUM, CONCATENATION, PRODUCT, POWER, OPERAND };

/* The node, still without operands, of the operator that comes next if it has this precedence. Else NULL. */
static jinja_node *accept_operator(jinja_parser *parser, int precedence) {
    static const struct {
        const char *word;
        int precedence;
    } operators[] = {
        [JINJA_ADD] = {"+", SUM},
        [JINJA_SUBTRACT] = {"-", SUM},
        [JINJA_MULTIPLY] = {"*", PRODUCT},
        [JINJA_DIVIDE] = {"/", PRODUCT},
        [JINJA_FLOOR_DIVIDE] = {"//", PRODUCT},
        [JINJA_MODULO] = {"%", PRODUCT},
        [JINJA_POWER] = {"**", POWER},
        [JINJA_CONCATENATE] = {"~", CONCATENATION},
        [JINJA_EQUAL] = {"==", COMPARISON},
        [JINJA_UNEQUAL] = {"!=", COMPARISON},
        [JINJA_LESS] = {"<", COMPARISON},
        [JINJA_LESS_OR_EQUAL] = {"<=", COMPARISON},
        [JINJA_GREATER] = {">", COMPARISON},
        [JINJA_GREATER_OR_EQUAL] = {">=", COMPARISON},
        [JINJA_IN] = {"in", COMPARISON},
        [JINJA_NOT_IN] = {"not", COMPARISON},
    };
    for (size_t i = 0; i < RMT_COUNT(operators); i++) {
        if (operators[i].precedence != precedence || !rmt_jinja_accept(parser, operators[i].word)) continue;
        if (i == JINJA_NOT_IN) rmt_jinja_expect(parser, "in");
        jinja_node *node = rmt_jinja_node(parser, JINJA_NODE_OPERATOR, NULL);
        node->operation = (jinja_operator)i;
        return node;
    }
    return NULL;
}

/* In Jinja all of these group to the left, even the power. */
static jinja_node *parse_arithmetic(jinja_parser *parser, int precedence) {
    if (precedence == OPERAND) return parse_filtered(parser);
    jinja_node *left = parse_arithmetic(parser, precedence + 1);
    for (jinja_node *node = NULL; (node = accept_operator(parser, precedence)); left = node) {
        node->left = left;
        node->right = parse_arithmetic(parser, precedence + 1);
    }
    return left;
}

static jinja_node *parse_comparison(jinja_parser *parser) {
    jinja_node *left = parse_arithmetic(parser, SUM), *links = NULL, **end = &links;
    for (jinja_node *link = NULL; (link = accept_operator(parser, COMPARISON)); end = jinja_link(end, link))
        link->right = parse_arithmetic(parser, SUM);
    if (!links) return left;
    jinja_node *comparison = rmt_jinja_node(parser, JINJA_NODE_COMPARISON, left);
    comparison->list = links;
    return comparison;
}

static jinja_node *parse_not(jinja_parser *parser) {
    rmt_jinja_nest(parser); /* Every bracket passes through here too. */
    jinja_node *node = rmt_jinja_accept(parser, "not") ? rmt_jinja_node(parser, JINJA_NODE_NOT, parse_not(parser))
                                                       : parse_comparison(parser);
    parser->nesting--;
    return node;
}

static jinja_node *parse_logic(jinja_parser *parser, const char *word, jinja_node_kind kind,
                               jinja_node *(*parse_operand)(jinja_parser *)) {
    jinja_node *node = parse_operand(parser);
    while (rmt_jinja_accept(parser, word)) {
        node = rmt_jinja_node(parser, kind, node);
        node->right = parse_operand(parser);
    }
    return node;
}

static jinja_node *parse_and(jinja_parser *parser) { return parse_logic(parser, "and", JINJA_NODE_AND, parse_not); }
jinja_node *rmt_jinja_parse_unconditional(jinja_parser *parser) {
    return parse_logic(parser, "or", JINJA_NODE_OR, parse_and);
}

jinja_node *rmt_jinja_parse_expression(jinja_parser *parser) {
    jinja_node *node = rmt_jinja_parse_unconditional(parser);
    while (rmt_jinja_accept(parser, "if")) {
        node = rmt_jinja_node(parser, JINJA_NODE_CHOICE, node);
        node->condition = rmt_jinja_parse_unconditional(parser);
        if (!rmt_jinja_accept(parser, "else")) continue;
        rmt_jinja_nest(parser);
        node->right = rmt_jinja_parse_expression(parser);
        parser->nesting--;
    }
    return node;
}
