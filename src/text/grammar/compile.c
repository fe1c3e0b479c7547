/* The public way to make a grammar. */
#include "text/grammar/grammar.h"
#include "text/grammar/sources.h"

#include <string.h>

static rmt_term choices(rmt_terms *pool, json_object *list) {
    bool valid = json_object_is_type(list, json_type_array) && json_object_array_length(list);
    size_t base = pool->stack.count;
    for (size_t i = 0; valid && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if ((valid = json_object_is_type(item, json_type_string)))
            rmt_term_push(pool,
                          rmt_term_text(pool, json_object_get_string(item), (size_t)json_object_get_string_len(item)));
    }
    rmt_term choice = rmt_term_pop_choice(pool, base);
    return valid ? choice
                 : rmt_terms_fail(pool, RAMET_ERR_FORMAT, "the choices must be a JSON array of one or more strings");
}

/* Many models start an answer with a space or a line break. Nothing may follow the value, so the answer ends with it.
 */
static rmt_term document(rmt_terms *pool, rmt_term value) {
    return rmt_term_then(pool, rmt_term_json_space(pool), value);
}

static rmt_term from_json(rmt_terms *pool, ramet_grammar_kind kind, const char *source, size_t size) {
    json_object *json = NULL;
    pool->status = rmt_json_parse(source, size, &json, &pool->error);
    rmt_term term =
        kind == RAMET_GRAMMAR_CHOICES ? choices(pool, json) : document(pool, rmt_term_schema(pool, json, json));
    json_object_put(json);
    return term;
}

static rmt_term from_source(rmt_builder *builder, ramet_grammar_kind kind, const char *source, size_t size) {
    rmt_terms *pool = &builder->grammar.pool;
    switch (kind) {
    case RAMET_GRAMMAR_JSON: return document(pool, rmt_term_json(pool, false));
    case RAMET_GRAMMAR_SCHEMA:
    case RAMET_GRAMMAR_CHOICES: return from_json(pool, kind, source, size);
    case RAMET_GRAMMAR_REGEX: return rmt_rule_regex(builder, source, size);
    case RAMET_GRAMMAR_GBNF: return rmt_term_gbnf(builder, source, size);
    }
    return rmt_terms_fail(pool, RAMET_ERR_ARGUMENT, "there is no kind of grammar numbered %d", (int)kind);
}

ramet_status ramet_grammar_compile(const ramet_tokenizer *tokenizer, ramet_grammar_kind kind, const char *source,
                                   size_t size, ramet_grammar **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(tokenizer, err);
    if (kind == RAMET_GRAMMAR_JSON || !size) source = "", size = 0;
    RMT_REQUIRE(source, err);
    if (size > RMT_GRAMMAR_MAX_SOURCE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "the grammar's source has %zu bytes; the limit is %d", size,
                        RMT_GRAMMAR_MAX_SOURCE);
    if (size >= 3 && memcmp(source, "\xEF\xBB\xBF", 3) == 0) source += 3, size -= 3;
    rmt_builder *builder = NULL;
    RMT_TRY(rmt_builder_create(tokenizer, &builder, err));
    return rmt_builder_finish(builder, from_source(builder, kind, source, size), out, err);
}
