/* A template's source as tokens. White space control, comments and raw blocks end here. */
#ifndef RMT_TEXT_JINJA_LEXER_H
#define RMT_TEXT_JINJA_LEXER_H

#include "text/jinja/value.h"

typedef enum {
    JINJA_TOKEN_END,    /* Of the source. */
    JINJA_TOKEN_TEXT,   /* Between tags. */
    JINJA_TOKEN_SYMBOL, /* An operator, a bracket, or one of {{ }} {% %}. */
    JINJA_TOKEN_NAME,
    JINJA_TOKEN_CONSTANT, /* A number or a string. */
} jinja_token_kind;

typedef struct {
    jinja_token_kind kind;
    unsigned line;
    jinja_string text;
    jinja_value value; /* Of a constant. */
} jinja_token;

/* A plain value, so a copy can look ahead. */
typedef struct {
    jinja_context *context;
    const char *source, *at, *end; /* A NUL follows the end. */
    unsigned line;
    const char *closer; /* "}}" or "%}" inside a tag; else NULL. */
    unsigned brackets;  /* Those that are open, inside which nothing closes the tag. */
} jinja_lexer;

jinja_lexer rmt_jinja_lexer(jinja_context *context, const char *source, size_t size);
jinja_token rmt_jinja_next_token(jinja_lexer *lexer);

#endif
