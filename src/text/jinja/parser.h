/* What the parsers of expressions and of statements share. Both descend recursively, with one token of lookahead. */
#ifndef RMT_TEXT_JINJA_PARSER_H
#define RMT_TEXT_JINJA_PARSER_H

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

typedef struct {
    jinja_context *context;
    jinja_lexer lexer;
    jinja_token token;
    jinja_list names;
    unsigned nesting;
    unsigned specials; /* The special variables mentioned so far in this macro. */
    bool in_loop;      /* Whether break and continue have a meaning here. */
} jinja_parser;

/* ---- parser.c. A `word` is a name or a symbol. ---- */

void rmt_jinja_advance(jinja_parser *parser);
bool rmt_jinja_at(const jinja_parser *parser, const char *word);
bool rmt_jinja_followed_by(const jinja_parser *parser, const char *word);
bool rmt_jinja_accept(jinja_parser *parser, const char *word);
void rmt_jinja_expect(jinja_parser *parser, const char *word);
jinja_string rmt_jinja_expect_name(jinja_parser *parser);
_Noreturn void rmt_jinja_fail_expecting(jinja_parser *parser, const char *wanted);

/* Goes one level down, which the caller undoes with `nesting--`. */
void rmt_jinja_nest(jinja_parser *parser);

jinja_node *rmt_jinja_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *left)
    __attribute__((returns_nonnull));
jinja_node *rmt_jinja_constant(jinja_parser *parser, jinja_value value);
jinja_node *rmt_jinja_variable(jinja_parser *parser, jinja_string name);

/* Adds a node at the end of a list, and gives the new end. */
__attribute__((nonnull)) static inline jinja_node **jinja_link(jinja_node **end, jinja_node *node) {
    *end = node;
    return &node->next;
}

/* ---- parse_expression.c ---- */

jinja_node *rmt_jinja_parse_expression(jinja_parser *parser);
jinja_node *rmt_jinja_parse_unconditional(jinja_parser *parser); /* Stops before an `if`. */
jinja_node *rmt_jinja_parse_primary(jinja_parser *parser);
jinja_node *rmt_jinja_parse_filter(jinja_parser *parser, jinja_node *subject); /* After the bar. */

/* One item, or a tuple of them if there is a comma. */
jinja_node *rmt_jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *));

/* ---- parse_statement.c ---- */

/* Statements up to the end of the source, or up to the name of a tag that starts none, such as endif. */
jinja_node *rmt_jinja_parse_body(jinja_parser *parser);

#endif
