/* Terms: the one form that every kind of grammar is compiled to.
 *
 * A term stands for a set of texts. It is a regular expression over characters, with intersection and complement, and
 * with calls of rules, which make it context-free. Matching takes derivatives (derive.h): what may follow some text is
 * a term too. So a term is also the whole state of a match, and a parser's stack is just the tail of a sequence.
 *
 * Equal terms are stored once, and named by index. A pool remembers its first failure, and from then on every function
 * gives RMT_NOTHING and caches nothing. So callers check once, at the end. */
#ifndef RMT_TEXT_GRAMMAR_TERM_H
#define RMT_TEXT_GRAMMAR_TERM_H

#include "base/error.h"
#include "base/memory.h"
#include "text/grammar/limits.h"

/* The control token with id n is the character RMT_FIRST_CONTROL + n, which no complement includes. */
enum { RMT_FIRST_SURROGATE = 0xD800, RMT_LAST_SURROGATE = 0xDFFF, RMT_LAST_CHARACTER = 0x10FFFF, RMT_FIRST_CONTROL };

typedef uint32_t rmt_term;
enum { RMT_NOTHING, RMT_EMPTY, RMT_ANY_CHARACTER = 4, RMT_ANYTHING }; /* Every pool starts with these. */

typedef enum {
    RMT_TERM_NOTHING,
    RMT_TERM_EMPTY,
    RMT_TERM_ASCII,    /* One character of `ascii`. */
    RMT_TERM_WIDE,     /* One from x to y, or of the search trees `first`, below x, and `second`, above y. */
    RMT_TERM_SEQUENCE, /* `first`, then `second`. */
    RMT_TERM_CHOICE,   /* `first`, which is no choice, or `second`. */
    RMT_TERM_BOTH,     /* What `first` and `second` both match. Neither calls a rule, */
    RMT_TERM_NOT,      /* nor does the `first` that this is the complement of. */
    RMT_TERM_REPEAT,   /* `first`, from x to y times. */
    RMT_TERM_CALL,     /* Rule number x. */
    RMT_TERM_PENDING,  /* The derivative of rule x, while that is being taken. */
    RMT_TERM_MULTIPLE, /* The rest of a numeral that x divides: number.c. */
    RMT_TERM_QUOTED,   /* `first` inside a JSON string, and the closing quote: quoted.c. */
    RMT_TERM_ESCAPE,   /* The same, y characters after a backslash, whose hexadecimal digits make x. */
    RMT_TERM_PARTIAL,  /* y bytes before the end of a character: bytes.c. */
    RMT_TERM_OPENING,  /* `first`, as read by a decoder that drops one leading space. */
    RMT_TERM_ASSERT,   /* An anchor or a lookahead of kind x, which pattern.c resolves before anything else sees it. */
} rmt_term_kind;

/* What a term holds anywhere inside it. */
enum { RMT_HAS_CALL = 1, RMT_HAS_PENDING = 2, RMT_HAS_CONTROL = 4, RMT_HAS_ASSERT = 8 };

/* A live term matches some text. */
enum { RMT_UNDECIDED, RMT_LIVE, RMT_DEAD, RMT_SEARCHED };

typedef struct {
    union {
        struct {
            rmt_term first, second;
            uint32_t x, y;
        };
        uint64_t ascii[2];
    };
    uint8_t kind, holds, liveness;
    bool nullable;                   /* It matches the empty text. */
    uint32_t shortest, longest;      /* No match is shorter or longer, in characters. */
    uint32_t ascii_edges, wide_edge; /* Known derivatives: indexes into `edges`, plus one. */
    uint32_t state;                  /* For masks.c. */
} rmt_term_node;

/* Characters that lead from a term to the same derivative: a set if they are ASCII, and else a range. */
typedef struct {
    uint64_t ascii[2];
    uint32_t low, high;
} rmt_alike;

typedef struct {
    rmt_alike characters;
    rmt_term target;
    uint32_t next;
} rmt_term_edge;

typedef struct {
    rmt_term body;
    bool deriving;
} rmt_term_rule;

typedef struct {
    RMT_VECTOR(rmt_term_node) nodes;
    RMT_VECTOR(rmt_term_edge) edges;
    RMT_VECTOR(rmt_term_rule) rules;
    RMT_VECTOR(rmt_term) stack; /* Lists under construction. */
    rmt_term *slots;            /* A hash table of the nodes. */
    size_t slot_count;
    size_t work, depth;
    ramet_status status;
    ramet_error error;
} rmt_terms;

/* Both start a zeroed pool, which needs freeing even if they fail. A clone names its terms as the original does. */
void rmt_terms_start(rmt_terms *pool);
void rmt_terms_clone(rmt_terms *pool, const rmt_terms *original);
void rmt_terms_free(rmt_terms *pool);

/* Copies another pool's terms and rules into this one, and gives the new name of `term`. */
rmt_term rmt_terms_import(rmt_terms *pool, const rmt_terms *other, rmt_term term);

static inline bool rmt_terms_ok(const rmt_terms *pool) { return pool->status == RAMET_OK; }
ramet_status rmt_terms_status(const rmt_terms *pool, ramet_error *err);

/* Both record a failure, unless there is one, and give RMT_NOTHING. */
#define rmt_terms_fail(pool, code, ...)                                                                                \
    ((void)(rmt_terms_ok(pool) && ((pool)->status = rmt_fail(&(pool)->error, (code), __VA_ARGS__))),                   \
     (rmt_term)RMT_NOTHING)
rmt_term rmt_terms_out_of_memory(rmt_terms *pool);

/* Both count work, and give false after a failure. Entering also counts a level of recursion, if it gives true. */
bool rmt_terms_spend(rmt_terms *pool, size_t work);
bool rmt_terms_enter(rmt_terms *pool);
static inline void rmt_terms_leave(rmt_terms *pool) { pool->depth--; }

/* Valid until the next term is made. */
static inline rmt_term_node *rmt_node(const rmt_terms *pool, rmt_term term) { return &pool->nodes.items[term]; }

/* ---- Making terms ---- */

/* Exactly this node. The functions below simplify, which is what keeps the derivatives of a term few. */
rmt_term rmt_term_make(rmt_terms *pool, rmt_term_kind kind, rmt_term first, rmt_term second, uint32_t x, uint32_t y);

/* Works out what a node's fields say of it from what is known of its parts. */
void rmt_term_describe(const rmt_terms *pool, rmt_term_node *node);

rmt_term rmt_term_then(rmt_terms *pool, rmt_term first, rmt_term second);
rmt_term rmt_term_either(rmt_terms *pool, rmt_term first, rmt_term second);
rmt_term rmt_term_both(rmt_terms *pool, rmt_term first, rmt_term second);
rmt_term rmt_term_not(rmt_terms *pool, rmt_term term);
rmt_term rmt_term_repeat(rmt_terms *pool, rmt_term term, uint32_t min, uint32_t max);
rmt_term rmt_term_sequence(rmt_terms *pool, const rmt_term *parts, size_t count);
#define RMT_TERMS(pool, ...)                                                                                           \
    rmt_term_sequence((pool), (const rmt_term[]){__VA_ARGS__},                                                         \
                      sizeof((const rmt_term[]){__VA_ARGS__}) / sizeof(rmt_term))

/* For lists of any length: note the stack's count as `base`, push the terms, and pop them as one. */
void rmt_term_push(rmt_terms *pool, rmt_term term);
rmt_term rmt_term_pop_sequence(rmt_terms *pool, size_t base);
rmt_term rmt_term_pop_choice(rmt_terms *pool, size_t base);

/* A call of a new rule, which matches nothing until it is defined. */
rmt_term rmt_term_declare(rmt_terms *pool);
void rmt_term_define(rmt_terms *pool, rmt_term call, rmt_term body);

/* ---- Taking terms apart ---- */

/* Gives the first part of a term, which is no sequence, and leaves what follows that in *term. */
rmt_term rmt_term_take_head(rmt_terms *pool, rmt_term *term);

/* Gives the first option of a term, and leaves the others, or RMT_NOTHING, in *term. */
static inline rmt_term rmt_term_take_option(const rmt_terms *pool, rmt_term *term) {
    const rmt_term_node *node = rmt_node(pool, *term);
    rmt_term option = node->kind == RMT_TERM_CHOICE ? node->first : *term;
    *term = node->kind == RMT_TERM_CHOICE ? node->second : RMT_NOTHING;
    return option;
}

#endif
