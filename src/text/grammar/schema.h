/* The inside of the JSON Schema compiler.
 *
 * It compiles conjunctions: lists of schemas that a value must satisfy all at once. That one idea covers allOf, $ref
 * with keywords beside it, an option of anyOf within its parent, and a property that several schemas speak of. A
 * constant is a part too, so it is held to the other keywords like any value. */
#ifndef RMT_TEXT_GRAMMAR_SCHEMA_H
#define RMT_TEXT_GRAMMAR_SCHEMA_H

#include "text/grammar/derive.h"
#include "text/grammar/sources.h"

enum { RMT_SCHEMA_MAX_PARTS = 64, RMT_SCHEMA_MAX_PATTERNS = 8, RMT_SCHEMA_BUCKETS = 1024 };

typedef struct {
    json_object *json;
    int parent;      /* The part that brought it in, or -1. */
    bool constant;   /* `json` is the value itself. */
    bool inert;      /* It has nothing but annotations, and references that are parts of their own. */
    uint8_t decided; /* How many of enum, anyOf and oneOf have been dealt with. */
} rmt_schema_part;

/* Zeroed, it allows any value. */
typedef struct {
    rmt_schema_part parts[RMT_SCHEMA_MAX_PARTS];
    size_t count;
    bool impossible;
} rmt_conjunction;

typedef struct {
    rmt_terms *pool;
    json_object *root;
    rmt_term space, comma; /* The comma is with the space after it. */
    size_t nesting;
    size_t probing; /* While only asking whether a conjunction allows anything: the depth within its value, from 1. */
    bool located;   /* The error says which property it is about. */
    const char *unmet; /* A property that the outermost object requires, and that can have no value; or NULL. */
    rmt_arena arena;
    struct rmt_schema_memo *memos[RMT_SCHEMA_BUCKETS];
} rmt_schema_compiler;

/* ---- schema_parts.c ---- */

/* Adds a schema, with those that its $ref and allOf bring in. `parent` is -1, or the part that it is an option of. */
void rmt_conjunction_add(rmt_schema_compiler *c, rmt_conjunction *all, json_object *schema, int parent);
void rmt_conjunction_add_constant(rmt_schema_compiler *c, rmt_conjunction *all, json_object *value);

/* A keyword's value, whose type has been checked. NULL if the part lacks it, or is a constant. */
static inline json_object *rmt_part_get(const rmt_schema_part *part, const char *keyword) {
    return part->constant ? NULL : rmt_json_get(part->json, keyword);
}

/* The tightest bounds that a pair of keywords such as minItems and maxItems give. */
rmt_range rmt_conjunction_counts(rmt_schema_compiler *c, const rmt_conjunction *all, const char *min, const char *max);

/* ---- schema.c ---- */

rmt_term rmt_schema_value(rmt_schema_compiler *c, const rmt_conjunction *all);

/* The strings that it allows, unquoted. */
rmt_term rmt_schema_names(rmt_schema_compiler *c, const rmt_conjunction *all);

/* ---- The values of one type, for a conjunction with no choice left to make, whose constants have that type ---- */

rmt_term rmt_schema_string_content(rmt_schema_compiler *c, const rmt_conjunction *all);
rmt_term rmt_schema_number(rmt_schema_compiler *c, const rmt_conjunction *all, bool whole);
rmt_term rmt_schema_array(rmt_schema_compiler *c, const rmt_conjunction *all);
rmt_term rmt_schema_object(rmt_schema_compiler *c, const rmt_conjunction *all);

#endif
