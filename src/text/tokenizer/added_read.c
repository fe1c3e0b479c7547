/* Reads the list of added tokens. */
#include "text/tokenizer/added.h"

#include <string.h>

enum { MAX_TOKEN_BYTES = 1024, MAX_TOTAL_BYTES = 8 << 20 };

typedef struct {
    rmt_added *added;
    rmt_vocabulary *vocabulary;
    rmt_pipeline_run normalizer;
    rmt_arena contents;
    size_t total_bytes;
    ramet_error *err;
} reader;

/* Makes the newest token answer to this spelling. */
static ramet_status add_spelling(reader *r, rmt_added_stage stage, rmt_slice spelling) {
    r->total_bytes += spelling.size;
    if (r->total_bytes > MAX_TOTAL_BYTES)
        return rmt_fail(r->err, RAMET_ERR_LIMIT, "the added tokens are past the limit of %d bytes", MAX_TOTAL_BYTES);
    uint32_t newest = (uint32_t)r->added->tokens.count - 1;
    bool ok = rmt_automaton_add(&r->added->spellings[stage], spelling.bytes, spelling.size, true, newest);
    return ok ? RAMET_OK : rmt_fail_memory(r->err);
}

/* Such a token also decodes to its normalised spelling, which gives back a space that the normaliser put before it. */
static ramet_status add_normalized(void *context, rmt_piece piece) {
    reader *r = context;
    rmt_slice spelling = {piece.bytes, piece.size};
    RMT_TRY(add_spelling(r, RMT_ADDED_NORMALIZED, spelling));
    ramet_token id = r->added->tokens.items[r->added->tokens.count - 1].id;
    return rmt_vocabulary_respell(r->vocabulary, id, spelling) ? RAMET_OK : rmt_fail_memory(r->err);
}

static ramet_status read_flags(const json_object *settings, rmt_added_token *token, bool *normalized,
                               ramet_error *err) {
    RMT_TRY(rmt_json_flag(settings, "special", &token->control, err));
    RMT_TRY(rmt_json_flag(settings, "lstrip", &token->lstrip, err));
    RMT_TRY(rmt_json_flag(settings, "rstrip", &token->rstrip, err));
    RMT_TRY(rmt_json_flag(settings, "single_word", &token->single_word, err));
    *normalized = !token->control;
    return rmt_json_flag(settings, "normalized", normalized, err);
}

static ramet_status read_token(reader *r, const json_object *settings) {
    static const char word_character[] = "[" RMT_WORD_CHARACTERS "]";
    static const uint32_t no_origins[MAX_TOKEN_BYTES];
    rmt_added_token token = {0};
    rmt_slice content = {0};
    size_t id = SIZE_MAX;
    bool normalized = false;
    RMT_TRY(rmt_settings_text(settings, "content", &r->contents, &content, r->err));
    RMT_TRY(rmt_json_size(settings, "id", RMT_VOCABULARY_MAX_IDS - 1, &id, r->err));
    RMT_TRY(read_flags(settings, &token, &normalized, r->err));
    if (id == SIZE_MAX) return rmt_fail(r->err, RAMET_ERR_FORMAT, "\"id\" is missing");
    if (content.size > MAX_TOKEN_BYTES)
        return rmt_fail(r->err, RAMET_ERR_LIMIT, "%zu bytes; the limit is %d", content.size, MAX_TOKEN_BYTES);
    if (!content.size) return RAMET_OK;

    RMT_TRY(rmt_vocabulary_add(r->vocabulary, content, token.control, &id, r->err));
    token.id = (ramet_token)id;
    if (!rmt_vector_push(&r->added->tokens, token)) return rmt_fail_memory(r->err);
    if (token.single_word && !r->added->word_character)
        RMT_TRY(rmt_regex_compile(word_character, strlen(word_character), false, &r->added->word_character, r->err));
    if (!normalized) return add_spelling(r, RMT_ADDED_RAW, content);
    return rmt_pipeline_feed(&r->normalizer, (rmt_piece){content.bytes, no_origins, content.size});
}

static ramet_status read_tokens(reader *r, const json_object *root) {
    json_object *list = NULL;
    size_t count = 0;
    if (rmt_json_get(root, "added_tokens")) RMT_TRY(rmt_settings_list(root, "added_tokens", &list, &count, r->err));
    RMT_TRY(rmt_vocabulary_index(r->vocabulary, count, r->err));
    for (size_t i = 0; i < count; i++) {
        ramet_status status = read_token(r, json_object_array_get_idx(list, i));
        RMT_TRY(rmt_within(r->err, status, "added token %zu", i));
    }
    for (size_t stage = 0; stage < RMT_ADDED_STAGES; stage++)
        if (!rmt_automaton_finish(&r->added->spellings[stage])) return rmt_fail_memory(r->err);
    return RAMET_OK;
}

ramet_status rmt_added_read(rmt_added *added, const json_object *root, const rmt_pipeline *normalizer,
                            rmt_vocabulary *vocabulary, ramet_error *err) {
    reader r = {.added = added, .vocabulary = vocabulary, .err = err};
    r.normalizer = (rmt_pipeline_run){.pipeline = normalizer,
                                      .sink = add_normalized,
                                      .context = &r,
                                      .regex_scratch = rmt_regex_scratch_create(),
                                      .room = 4 * MAX_TOTAL_BYTES,
                                      .err = err};
    ramet_status status = r.normalizer.regex_scratch ? read_tokens(&r, root) : rmt_fail_memory(err);
    rmt_regex_scratch_free(r.normalizer.regex_scratch);
    rmt_pipeline_run_free(&r.normalizer);
    rmt_arena_free(&r.contents);
    return status;
}

void rmt_added_free(rmt_added *added) {
    rmt_free(added->tokens.items);
    for (size_t stage = 0; stage < RMT_ADDED_STAGES; stage++) rmt_automaton_free(&added->spellings[stage]);
    rmt_regex_free(added->word_character);
}
