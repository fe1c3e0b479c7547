/* A rule is a term in the pool of the grammar under construction. */
#include "text/grammar/builder.h"

#include "text/chat.h"
#include "text/grammar/derive.h"
#include "text/grammar/grammar.h"
#include "text/grammar/sources.h"

#include <string.h>

static rmt_terms *pool_of(rmt_builder *builder) { return &builder->grammar.pool; }

ramet_status rmt_builder_create(const ramet_tokenizer *tokenizer, rmt_builder **out, ramet_error *err) {
    *out = NULL;
    const rmt_trie *trie = NULL;
    RMT_TRY(rmt_trie_of(rmt_chat_tokenizer(tokenizer), &trie, err));
    rmt_builder *builder = rmt_calloc(1, sizeof *builder);
    if (!builder) return rmt_fail_memory(err);
    builder->grammar = (ramet_grammar){.tokenizer = tokenizer, .trie = trie};
    rmt_terms_start(pool_of(builder));
    ramet_status status = rmt_builder_status(builder, err);
    if (status == RAMET_OK) *out = builder;
    else rmt_builder_free(builder);
    return status;
}

void ramet_grammar_free(ramet_grammar *grammar) {
    if (!grammar) return;
    rmt_terms_free(&grammar->pool);
    rmt_free(grammar->controls.items);
    rmt_free(grammar);
}

void rmt_builder_free(rmt_builder *builder) { ramet_grammar_free(builder ? &builder->grammar : NULL); }

ramet_status rmt_builder_status(const rmt_builder *builder, ramet_error *err) {
    return rmt_terms_status(&builder->grammar.pool, err);
}

static ramet_status check(rmt_terms *pool, rmt_rule root, ramet_error *err) {
    rmt_terms_settle(pool);
    if (!rmt_term_is_live(pool, root)) (void)rmt_terms_fail(pool, RAMET_ERR_FORMAT, "no text can satisfy the grammar");
    /* A rule that cannot even be entered within the limits is better refused now than in the middle of a turn. */
    rmt_derive(pool, root, 0, &RMT_ALL_ALIKE);
    return rmt_terms_status(pool, err);
}

ramet_status rmt_builder_finish(rmt_builder *builder, rmt_rule root, ramet_grammar **out, ramet_error *err) {
    ramet_status status = check(pool_of(builder), root, err);
    builder->grammar.root = root;
    *out = status == RAMET_OK ? &builder->grammar : NULL;
    if (!*out) rmt_builder_free(builder);
    return status;
}

ramet_status rmt_builder_try(rmt_builder *builder, rmt_rule root, size_t *work) {
    ramet_status status = check(pool_of(builder), root, NULL);
    *work += pool_of(builder)->work;
    rmt_builder_free(builder);
    return status;
}

/* ---- Text and tokens ---- */

rmt_rule rmt_rule_text(rmt_builder *builder, const char *text, size_t size) {
    return rmt_term_text(pool_of(builder), text, size);
}

static void note_control(ramet_grammar *grammar, ramet_token token) {
    for (size_t i = 0; i < grammar->controls.count; i++)
        if (grammar->controls.items[i] == token) return;
    if (!rmt_vector_push(&grammar->controls, token)) rmt_terms_out_of_memory(&grammar->pool);
}

rmt_rule rmt_rule_token(rmt_builder *builder, ramet_token token) {
    ramet_grammar *grammar = &builder->grammar;
    if (rmt_tokenizer_is_control(rmt_chat_tokenizer(grammar->tokenizer), token)) {
        note_control(grammar, token);
        return rmt_term_character(&grammar->pool, RMT_FIRST_CONTROL + (uint32_t)token);
    }
    size_t size = 0;
    bool known = token >= 0 && (size_t)token < grammar->trie->token_count;
    const char *bytes = known ? rmt_trie_bytes(grammar->trie, token, &size) : NULL;
    return size ? rmt_rule_text(builder, bytes, size)
                : rmt_terms_fail(&grammar->pool, RAMET_ERR_RANGE, "the vocabulary has no token %d", token);
}

rmt_rule rmt_rule_text_without(rmt_builder *builder, const char *const *strings, size_t count) {
    rmt_terms *pool = pool_of(builder);
    size_t base = pool->stack.count;
    for (size_t i = 0; i < count; i++)
        rmt_term_push(pool, rmt_term_then(pool, RMT_ANYTHING, rmt_term_text(pool, strings[i], strlen(strings[i]))));
    return rmt_term_not(pool, rmt_term_then(pool, rmt_term_pop_choice(pool, base), RMT_ANYTHING));
}

rmt_rule rmt_rule_regex(rmt_builder *builder, const char *pattern, size_t size) {
    return rmt_term_pattern(pool_of(builder), pattern, size, false);
}

/* ---- Composing ---- */

rmt_rule rmt_rule_sequence(rmt_builder *builder, const rmt_rule *parts, size_t count) {
    return rmt_term_sequence(pool_of(builder), parts, count);
}

rmt_rule rmt_rule_choice(rmt_builder *builder, const rmt_rule *options, size_t count) {
    rmt_term choice = RMT_NOTHING;
    for (size_t i = 0; i < count; i++) choice = rmt_term_either(pool_of(builder), options[i], choice);
    return choice;
}

rmt_rule rmt_rule_repeat(rmt_builder *builder, rmt_rule rule, uint32_t min, uint32_t max) {
    return rmt_term_repeat(pool_of(builder), rule, min, max);
}

rmt_rule rmt_rule_grammar(rmt_builder *builder, const ramet_grammar *grammar) {
    if (grammar->tokenizer != builder->grammar.tokenizer)
        return rmt_terms_fail(pool_of(builder), RAMET_ERR_ARGUMENT, "the grammar was compiled for another tokenizer");
    for (size_t i = 0; i < grammar->controls.count; i++) note_control(&builder->grammar, grammar->controls.items[i]);
    return rmt_terms_import(pool_of(builder), &grammar->pool, grammar->root);
}

/* ---- JSON ---- */

rmt_rule rmt_rule_schema(rmt_builder *builder, json_object *root, json_object *schema) {
    return rmt_term_schema(pool_of(builder), root, schema);
}
rmt_rule rmt_rule_json_object(rmt_builder *builder) { return rmt_term_json(pool_of(builder), true); }
rmt_rule rmt_rule_space(rmt_builder *builder) { return rmt_term_json_space(pool_of(builder)); }
