/* From a conjunction of schemas to a term: recursion, then the choices, then the types. */
#include "text/grammar/schema.h"

#include "base/long_integers.h"

#include <string.h>

enum {
    MAX_INDENT = 128,
    MAX_PROBE = 3, /* How deep the options of a oneOf are searched for something that tells them apart. */
};

/* ---- Types ---- */

enum {
    NULL_VALUE = 1,
    TRUE_VALUE = 2,
    FALSE_VALUE = 4,
    INTEGER = 8,
    FRACTION = 16,
    STRING = 32,
    ARRAY = 64,
    OBJECT = 128
};

static unsigned type_named(rmt_terms *pool, json_object *name) {
    static const struct {
        const char *name;
        unsigned types;
    } known[] = {{"null", NULL_VALUE}, {"boolean", TRUE_VALUE | FALSE_VALUE},
                 {"integer", INTEGER}, {"number", INTEGER | FRACTION},
                 {"string", STRING},   {"array", ARRAY},
                 {"object", OBJECT}};
    const char *text = json_object_is_type(name, json_type_string) ? json_object_get_string(name) : "";
    for (size_t i = 0; i < RMT_COUNT(known); i++)
        if (strcmp(text, known[i].name) == 0) return known[i].types;
    return rmt_terms_fail(pool, RAMET_ERR_FORMAT, "the schema keyword \"type\" names no type: \"%.100s\"", text);
}

static unsigned type_of(json_object *value) {
    switch (json_object_get_type(value)) {
    case json_type_null: return NULL_VALUE;
    case json_type_boolean: return json_object_get_boolean(value) ? TRUE_VALUE : FALSE_VALUE;
    case json_type_int: return INTEGER;
    case json_type_double: return rmt_json_long_integer(value) ? INTEGER : INTEGER | FRACTION;
    case json_type_string: return STRING;
    case json_type_array: return ARRAY;
    default: return OBJECT;
    }
}

static unsigned types_of_part(rmt_terms *pool, const rmt_schema_part *part) {
    if (part->constant) return type_of(part->json);
    json_object *names = rmt_part_get(part, "type");
    if (!json_object_is_type(names, json_type_array)) return names ? type_named(pool, names) : ~0U;
    unsigned types = 0;
    for (size_t i = 0; i < json_object_array_length(names) && rmt_terms_spend(pool, 1); i++)
        types |= type_named(pool, json_object_array_get_idx(names, i));
    return types;
}

static rmt_term values_of_types(rmt_schema_compiler *c, const rmt_conjunction *all, unsigned types) {
    rmt_terms *pool = c->pool;
    size_t base = pool->stack.count;
    if (types & NULL_VALUE) rmt_term_push(pool, RMT_LITERAL(pool, "null"));
    if (types & TRUE_VALUE) rmt_term_push(pool, RMT_LITERAL(pool, "true"));
    if (types & FALSE_VALUE) rmt_term_push(pool, RMT_LITERAL(pool, "false"));
    if (types & INTEGER) rmt_term_push(pool, rmt_schema_number(c, all, !(types & FRACTION)));
    if (types & STRING) rmt_term_push(pool, rmt_term_quoted(pool, rmt_schema_string_content(c, all)));
    if (types & ARRAY) rmt_term_push(pool, rmt_schema_array(c, all));
    if (types & OBJECT) rmt_term_push(pool, rmt_schema_object(c, all));
    return rmt_term_pop_choice(pool, base);
}

/* ---- Choices ---- */

typedef enum { ENUM, ANY_OF, ONE_OF, CHOICE_KINDS } choice_kind;
static const char *const choice_keywords[CHOICE_KINDS] = {"enum", "anyOf", "oneOf"};

static rmt_term compile(rmt_schema_compiler *c, rmt_conjunction all, bool as_names);

/* oneOf is anyOf when no value satisfies two options. A probe may see values where there are none, but never misses. */
static void check_exclusive(rmt_schema_compiler *c, const rmt_conjunction *all, int index, json_object *options) {
    c->probing = 1;
    for (size_t i = 1; i < json_object_array_length(options); i++)
        for (size_t j = 0; j < i && rmt_terms_spend(c->pool, 4); j++) {
            rmt_conjunction pair = *all;
            rmt_conjunction_add(c, &pair, json_object_array_get_idx(options, j), index);
            rmt_conjunction_add(c, &pair, json_object_array_get_idx(options, i), index);
            if (compile(c, pair, false))
                (void)rmt_terms_fail(c->pool, RAMET_ERR_UNSUPPORTED,
                                     "the schema keyword \"oneOf\" cannot be enforced, as a value may satisfy both "
                                     "option %zu and option %zu; use \"anyOf\"",
                                     j + 1, i + 1);
        }
    c->probing = 0;
}

static rmt_term compile_choice(rmt_schema_compiler *c, const rmt_conjunction *all, int index, choice_kind kind,
                               bool as_names) {
    json_object *options = rmt_part_get(&all->parts[index], choice_keywords[kind]);
    if (kind == ONE_OF && !c->probing) check_exclusive(c, all, index, options);
    size_t base = c->pool->stack.count;
    for (size_t i = 0; i < json_object_array_length(options) && rmt_terms_spend(c->pool, 4); i++) {
        rmt_conjunction chosen = *all;
        if (kind == ENUM) rmt_conjunction_add_constant(c, &chosen, json_object_array_get_idx(options, i));
        else rmt_conjunction_add(c, &chosen, json_object_array_get_idx(options, i), index);
        rmt_term_push(c->pool, compile(c, chosen, as_names));
    }
    rmt_term_merge_quoted(c->pool, base);
    return rmt_term_pop_choice(c->pool, base);
}

static rmt_term choose_and_compile(rmt_schema_compiler *c, rmt_conjunction *all, bool as_names) {
    unsigned types = as_names ? STRING : ~0U;
    for (size_t i = 0; i < all->count; i++) types &= types_of_part(c->pool, &all->parts[i]);
    for (size_t i = 0; types && i < all->count; i++)
        for (rmt_schema_part *part = &all->parts[i]; part->decided < CHOICE_KINDS;) {
            choice_kind kind = part->decided++;
            if (rmt_part_get(part, choice_keywords[kind])) return compile_choice(c, all, (int)i, kind, as_names);
        }
    return types && as_names ? rmt_schema_string_content(c, all) : values_of_types(c, all, types);
}

static rmt_term compile(rmt_schema_compiler *c, rmt_conjunction all, bool as_names) {
    if (all.impossible || !rmt_terms_spend(c->pool, all.count + 1)) return RMT_NOTHING;
    if (c->nesting == RMT_GRAMMAR_MAX_NESTING)
        return rmt_terms_fail(c->pool, RAMET_ERR_LIMIT, "the schema nests too deeply; the limit is %d",
                              RMT_GRAMMAR_MAX_NESTING);
    c->nesting++;
    rmt_term term = choose_and_compile(c, &all, as_names);
    c->nesting--;
    return term;
}

rmt_term rmt_schema_names(rmt_schema_compiler *c, const rmt_conjunction *all) { return compile(c, *all, true); }

/* ---- Recursion: a conjunction that is met again while it is being compiled becomes a rule ---- */

typedef struct {
    json_object *json;
    uintptr_t constant;
} part_key;

typedef struct rmt_schema_memo {
    struct rmt_schema_memo *next;
    enum { UNSEEN, OPEN, DONE } progress;
    rmt_term term; /* While it is open, the call of its rule, if it has one. */
    size_t count;
    part_key keys[];
} memo;

static memo *find_memo(rmt_schema_compiler *c, const rmt_conjunction *all) {
    part_key keys[RMT_SCHEMA_MAX_PARTS];
    size_t count = 0, hash = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->parts[i].inert) continue;
        keys[count++] = (part_key){all->parts[i].json, all->parts[i].constant};
        hash = hash * 31 + (uintptr_t)all->parts[i].json / sizeof(max_align_t);
    }
    memo **bucket = &c->memos[hash % (RMT_SCHEMA_BUCKETS - 1)], *found = *bucket;
    while (found && (found->count != count || memcmp(found->keys, keys, count * sizeof *keys) != 0))
        found = found->next;
    if (found || !(found = rmt_arena_alloc(&c->arena, 1, sizeof *found + count * sizeof *keys))) return found;
    found->next = *bucket;
    found->count = count;
    memcpy(found->keys, keys, count * sizeof *keys);
    return *bucket = found;
}

static rmt_term probe(rmt_schema_compiler *c, const rmt_conjunction *all) {
    if (c->probing == MAX_PROBE) return RMT_ANYTHING;
    c->probing++;
    rmt_term term = compile(c, *all, false);
    c->probing--;
    return term;
}

rmt_term rmt_schema_value(rmt_schema_compiler *c, const rmt_conjunction *all) {
    if (all->impossible) return RMT_NOTHING;
    if (c->probing) return probe(c, all);
    memo *known = find_memo(c, all);
    if (!known) return rmt_terms_out_of_memory(c->pool);
    if (known->progress == OPEN && !known->term) known->term = rmt_term_declare(c->pool);
    if (known->progress != UNSEEN) return known->term;
    known->progress = OPEN;
    rmt_term term = compile(c, *all, false);
    rmt_term_define(c->pool, known->term, term);
    known->progress = DONE;
    return known->term = term;
}

/* ---- Whole schemas ---- */

/* A space, or a line break and its indentation. As one repetition, it is one head for the caches of masks.c. */
rmt_term rmt_term_json_space(rmt_terms *pool) {
    rmt_term line_break = rmt_term_either(pool, RMT_LITERAL(pool, "\r\n"), RMT_LITERAL(pool, "\n"));
    rmt_term indented =
        rmt_term_then(pool, line_break, rmt_term_repeat(pool, rmt_term_one_of(pool, " \t"), 0, MAX_INDENT));
    return rmt_term_repeat(pool, rmt_term_either(pool, indented, RMT_LITERAL(pool, " ")), 0, 1);
}

static rmt_schema_compiler start_compiler(rmt_terms *pool, json_object *root) {
    rmt_term space = rmt_term_json_space(pool);
    return (rmt_schema_compiler){
        .pool = pool, .root = root, .space = space, .comma = rmt_term_then(pool, RMT_LITERAL(pool, ","), space)};
}

rmt_term rmt_term_schema(rmt_terms *pool, json_object *root, json_object *schema) {
    rmt_schema_compiler c = start_compiler(pool, root);
    rmt_conjunction all = {0};
    rmt_conjunction_add(&c, &all, schema, -1);
    rmt_term term = rmt_schema_value(&c, &all);
    rmt_arena_free(&c.arena);
    if (term || !c.unmet) return term;
    return rmt_terms_fail(
        pool, RAMET_ERR_FORMAT,
        "no text can satisfy the schema, which requires the property \"%.100s\" but allows it no value", c.unmet);
}

rmt_term rmt_term_json(rmt_terms *pool, bool only_objects) {
    rmt_schema_compiler c = start_compiler(pool, NULL);
    rmt_term term = (only_objects ? rmt_schema_object : rmt_schema_value)(&c, &(rmt_conjunction){0});
    rmt_arena_free(&c.arena);
    return term;
}
