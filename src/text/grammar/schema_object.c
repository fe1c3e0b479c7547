/* The objects that a schema allows: the declared properties in their order, and then any others. */
#include "text/grammar/names.h"
#include "text/grammar/schema.h"

#include <string.h>

typedef struct {
    const char *name;
    bool required;
} property;

/* An entry of patternProperties. */
typedef struct {
    const rmt_schema_part *part;
    rmt_term names;
    json_object *schema;
} name_pattern;

typedef struct {
    rmt_schema_compiler *c;
    const rmt_conjunction *all;
    RMT_VECTOR(property) properties;
    rmt_names places; /* Of the properties. */
    size_t required;
    name_pattern patterns[RMT_SCHEMA_MAX_PATTERNS];
    size_t pattern_count;
    rmt_term names; /* That propertyNames allows. */
    rmt_range counts;
} shape;

/* ---- Gathering ---- */

static void declare(shape *s, const char *name, bool required) {
    size_t i = 0;
    if (!rmt_names_number(&s->places, s->c->pool, name, strlen(name), &i)) return;
    if (i == s->properties.count && !rmt_vector_push(&s->properties, (property){name, false})) {
        rmt_terms_out_of_memory(s->c->pool);
    } else if (required && !s->properties.items[i].required) {
        s->properties.items[i].required = true;
        s->required++;
    }
}

static void gather_declared(shape *s, const rmt_schema_part *part) {
    json_object *declared = part->constant ? part->json : rmt_part_get(part, "properties");
    if (!declared) return;
    for (const struct lh_entry *entry = json_object_get_object(declared)->head; entry; entry = entry->next)
        declare(s, entry->k, part->constant);
}

static void gather_required(shape *s, const rmt_schema_part *part) {
    json_object *names = rmt_part_get(part, "required");
    for (size_t i = 0; names && i < json_object_array_length(names); i++) {
        json_object *name = json_object_array_get_idx(names, i);
        if (json_object_is_type(name, json_type_string)) declare(s, json_object_get_string(name), true);
        else (void)rmt_terms_fail(s->c->pool, RAMET_ERR_FORMAT, "the schema keyword \"required\" must list strings");
    }
    /* Pydantic leaves a tag that has a default out of "required", but reads no member of its union without it. */
    const char *tag = rmt_json_text(rmt_part_get(part, "discriminator"), "propertyName");
    if (tag && rmt_part_get(part, "oneOf")) declare(s, tag, true);
}

static void gather_patterns(shape *s, const rmt_schema_part *part) {
    json_object *patterns = rmt_part_get(part, "patternProperties");
    if (!patterns) return;
    json_object_object_foreach(patterns, pattern, schema) {
        if (s->pattern_count < RMT_SCHEMA_MAX_PATTERNS)
            s->patterns[s->pattern_count++] =
                (name_pattern){part, rmt_term_pattern(s->c->pool, pattern, strlen(pattern), true), schema};
        else
            (void)rmt_terms_fail(s->c->pool, RAMET_ERR_LIMIT,
                                 "\"patternProperties\" has too many patterns; the limit is %d",
                                 RMT_SCHEMA_MAX_PATTERNS);
    }
}

static void gather(shape *s) {
    const rmt_conjunction *all = s->all;
    rmt_conjunction names = {0};
    for (size_t i = 0; i < all->count; i++) {
        gather_declared(s, &all->parts[i]);
        gather_patterns(s, &all->parts[i]);
        json_object *schema = rmt_part_get(&all->parts[i], "propertyNames");
        if (schema) rmt_conjunction_add(s->c, &names, schema, -1);
    }
    for (size_t i = 0; i < all->count; i++) gather_required(s, &all->parts[i]);
    s->names = rmt_schema_names(s->c, &names);
    s->counts = rmt_conjunction_counts(s->c, all, "minProperties", "maxProperties");
}

/* ---- Members ---- */

/* The value for a name that matches just the patterns in the bit set `matched`. A NULL name is none of the declared. */
static rmt_term value_for(const shape *s, const char *name, unsigned matched) {
    rmt_conjunction value = {0};
    for (const rmt_schema_part *part = s->all->parts; part < s->all->parts + s->all->count; part++) {
        json_object *declared = part->constant ? part->json : rmt_part_get(part, "properties"), *own = NULL;
        bool covered = name && json_object_object_get_ex(declared, name, &own);
        if (part->constant && !covered) return RMT_NOTHING;
        if (part->constant) rmt_conjunction_add_constant(s->c, &value, own);
        else if (covered) rmt_conjunction_add(s->c, &value, own, -1);
        for (size_t i = 0; i < s->pattern_count; i++)
            if (s->patterns[i].part == part && matched >> i & 1) {
                rmt_conjunction_add(s->c, &value, s->patterns[i].schema, -1);
                covered = true;
            }
        json_object *others = rmt_part_get(part, "additionalProperties");
        if (!covered && others) rmt_conjunction_add(s->c, &value, others, -1);
    }
    return rmt_schema_value(s->c, &value);
}

static rmt_term member(const shape *s, rmt_term names, rmt_term value) {
    rmt_terms *pool = s->c->pool;
    return value ? RMT_TERMS(pool, rmt_term_quoted(pool, names), RMT_LITERAL(pool, ":"), s->c->space, value)
                 : RMT_NOTHING;
}

static bool matches(rmt_terms *pool, rmt_term term, const char *name) {
    term = rmt_derive_bytes(pool, term, name, strlen(name));
    return rmt_node(pool, term)->nullable;
}

static rmt_term declared_member(const shape *s, const char *name) {
    rmt_terms *pool = s->c->pool;
    if (!rmt_terms_ok(pool) || !matches(pool, s->names, name)) return RMT_NOTHING;
    unsigned matched = 0;
    for (size_t i = 0; i < s->pattern_count; i++) matched |= (unsigned)matches(pool, s->patterns[i].names, name) << i;
    rmt_term value = value_for(s, name, matched);
    if (!rmt_terms_ok(pool) && !s->c->located) {
        rmt_error_prefix(&pool->error, "property \"%.100s\"", name);
        s->c->located = true;
    }
    return member(s, rmt_term_text(pool, name, strlen(name)), value);
}

/* Members with one of `names`, which are split by whether they match each pattern from `index` on. */
static rmt_term members_named(const shape *s, rmt_term names, size_t index, unsigned matched) {
    rmt_terms *pool = s->c->pool;
    if (!rmt_term_is_live(pool, names)) return RMT_NOTHING;
    if (index == s->pattern_count) return member(s, names, value_for(s, NULL, matched));
    rmt_term pattern = s->patterns[index].names;
    rmt_term with = members_named(s, rmt_term_both(pool, names, pattern), index + 1, matched | 1U << index);
    rmt_term without = members_named(s, rmt_term_both(pool, names, rmt_term_not(pool, pattern)), index + 1, matched);
    return rmt_term_either(pool, without, with);
}

static rmt_term other_member(const shape *s) {
    rmt_terms *pool = s->c->pool;
    size_t base = pool->stack.count;
    for (size_t i = 0; i < s->properties.count; i++)
        rmt_term_push(pool, rmt_term_text(pool, s->properties.items[i].name, strlen(s->properties.items[i].name)));
    rmt_term undeclared = rmt_term_not(pool, rmt_term_pop_choice(pool, base));
    return members_named(s, rmt_term_both(pool, s->names, undeclared), 0, 0);
}

/* ---- Objects ---- */

/* One or more undeclared members and the end, after `written` others. */
static rmt_term closing_members(const shape *s, rmt_term other, rmt_term close, uint32_t written) {
    rmt_terms *pool = s->c->pool;
    if (written >= s->counts.high || written + 1 < s->counts.low) return RMT_NOTHING;
    uint32_t most = s->counts.high == RMT_UNBOUNDED ? RMT_UNBOUNDED : s->counts.high - written - 1;
    return RMT_TERMS(pool, other, rmt_term_repeat(pool, rmt_term_then(pool, s->c->comma, other), 0, most), close);
}

/* Goes backwards over the properties. rests[n] is all from the next name to the end, after n members; counts above
 * `most` are not told apart. */
static rmt_term assemble(const shape *s, rmt_term *rests, uint32_t most) {
    rmt_terms *pool = s->c->pool;
    rmt_term brace = RMT_LITERAL(pool, "}"), close = rmt_term_then(pool, s->c->space, brace), other = other_member(s);
    if (other && s->counts.low > s->required + 1) /* A grammar cannot keep two undeclared names from being the same. */
        return rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED,
                              "the schema keyword \"minProperties\" cannot be enforced with additional properties");
    for (uint32_t n = 0; n <= most; n++) rests[n] = closing_members(s, other, close, n);
    bool may_close = true;
    for (size_t i = s->properties.count; i-- > 0 && rmt_terms_spend(pool, most);) {
        property next = s->properties.items[i];
        rmt_term own = declared_member(s, next.name);
        if (next.required && !own && s->c->nesting == 1) s->c->unmet = next.name;
        for (uint32_t n = 0; n <= most; n++) {
            rmt_term after = rmt_term_then(pool, s->c->comma, rests[rmt_min(n + 1, most)]);
            if (may_close && n + 1 >= s->counts.low) after = rmt_term_either(pool, after, close);
            rmt_term present = n < s->counts.high ? rmt_term_then(pool, own, after) : RMT_NOTHING;
            rests[n] = next.required ? present : rmt_term_either(pool, present, rests[n]);
        }
        may_close &= !next.required;
    }
    rmt_term inside = may_close && !s->counts.low ? rmt_term_either(pool, rests[0], brace) : rests[0];
    return RMT_TERMS(pool, RMT_LITERAL(pool, "{"), s->c->space, inside);
}

static rmt_term build(const shape *s) {
    size_t most = rmt_min(s->properties.count, s->counts.high == RMT_UNBOUNDED ? s->counts.low : s->counts.high);
    rmt_term *rests = rmt_malloc(most + 1, sizeof *rests);
    rmt_term term = rests ? assemble(s, rests, (uint32_t)most) : rmt_terms_out_of_memory(s->c->pool);
    rmt_free(rests);
    return term;
}

/* Only a required property can make an object impossible. */
static rmt_term probe(const shape *s) {
    for (size_t i = 0; i < s->properties.count; i++)
        if (s->properties.items[i].required && !declared_member(s, s->properties.items[i].name)) return RMT_NOTHING;
    return RMT_ANYTHING;
}

rmt_term rmt_schema_object(rmt_schema_compiler *c, const rmt_conjunction *all) {
    shape s = {.c = c, .all = all};
    gather(&s);
    bool possible = s.counts.low <= s.counts.high && rmt_terms_ok(c->pool);
    rmt_term term = !possible ? RMT_NOTHING : c->probing ? probe(&s) : build(&s);
    rmt_free(s.properties.items);
    rmt_names_free(&s.places);
    return term;
}
