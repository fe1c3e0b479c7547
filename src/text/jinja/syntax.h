/* The syntax tree. One kind of node serves for all of it; a list of nodes is chained through `next`. */
#ifndef RMT_TEXT_JINJA_SYNTAX_H
#define RMT_TEXT_JINJA_SYNTAX_H

#include "text/jinja/builtins.h"

typedef enum {
    /* Expressions. The comments name the fields in use; a field that the source leaves out is NULL. */
    JINJA_NODE_CONSTANT,   /* value */
    JINJA_NODE_VARIABLE,   /* variable, named by value; as a macro's parameter, with the default `right` */
    JINJA_NODE_COLLECTION, /* the kind of `value`, made of `list` */
    JINJA_NODE_ATTRIBUTE,  /* left.value */
    JINJA_NODE_ITEM,       /* left[right] */
    JINJA_NODE_SLICE,      /* left[list], with three bounds */
    JINJA_NODE_CALL,       /* left(list) */
    JINJA_NODE_FILTER,     /* left | builtin(list), named by value; without `left`, of the text of a block */
    JINJA_NODE_TEST,       /* left is builtin(list), named by value */
    JINJA_NODE_NOT,        /* not left */
    JINJA_NODE_NEGATE,     /* -left */
    JINJA_NODE_AND,        /* left and right */
    JINJA_NODE_OR,         /* left or right */
    JINJA_NODE_OPERATOR,   /* left operation right */
    JINJA_NODE_COMPARISON, /* left, then each operator node of `list`, which has no left of its own */
    JINJA_NODE_CHOICE,     /* left if condition else right */

    /* Arguments, besides plain expressions. */
    JINJA_NODE_KEYWORD,         /* value=left */
    JINJA_NODE_SPREAD,          /* *left */
    JINJA_NODE_SPREAD_KEYWORDS, /* **left */

    /* Statements. */
    JINJA_NODE_PRINT,  /* left */
    JINJA_NODE_IF,     /* the first branch in `list` that holds */
    JINJA_NODE_BRANCH, /* condition, body */
    JINJA_NODE_FOR,    /* for left in right if condition: body, else list */
    JINJA_NODE_SET,    /* left = right */
    JINJA_NODE_WITH,   /* the assignments in `list`, in a scope for `body` */
    JINJA_NODE_BREAK,
    JINJA_NODE_CONTINUE,

    /* Expressions that statements are made of. */
    JINJA_NODE_CAPTURE, /* the text of `body` */
    JINJA_NODE_MACRO,   /* named by value, with the parameters `list` and a `body` */
} jinja_node_kind;

/* The variables that Jinja itself sets have the first numbers. */
enum {
    JINJA_VARIABLE_LOOP,
    JINJA_VARIABLE_CALLER,
    JINJA_VARIABLE_VARARGS,
    JINJA_VARIABLE_KWARGS,
    JINJA_SPECIAL_VARIABLES
};

typedef struct jinja_node jinja_node;
struct jinja_node {
    jinja_node_kind kind;
    unsigned line;
    jinja_value value;
    jinja_node *left, *right, *condition, *list, *body, *next;
    union {
        size_t variable;
        jinja_operator operation;
        const jinja_builtin *builtin; /* NULL if there is none of that name. */
        unsigned specials;            /* Of a macro: a bit for each special variable that its body mentions. */
        struct {
            bool recursive;
            bool escapes; /* Whether `loop` might be stored, and used after the statement has ended. */
        } loop;
    };
};

static inline bool jinja_is_keyword(const jinja_node *argument) {
    return argument->kind == JINJA_NODE_KEYWORD || argument->kind == JINJA_NODE_SPREAD_KEYWORDS;
}

/* Of a filter or a test. Fails if there is none of that name. */
const jinja_builtin *rmt_jinja_builtin_of(jinja_context *context, const jinja_node *node);

typedef struct {
    const jinja_node *body;
    jinja_list names; /* A dict from each variable's name to its number. */
} jinja_program;

jinja_program rmt_jinja_parse(jinja_context *context, const char *source, size_t size);

#endif
