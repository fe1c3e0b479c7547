#include "text/tokenizer/source.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

/* How many containers are open around a member of the root, of the model, and of one of the model's tables. */
enum { IN_ROOT = 1, IN_MODEL = 2, IN_TABLE = 3 };

typedef enum { NO_TABLE, VOCABULARY, MERGES, SCORED_PIECES /* Unigram's vocabulary, which is a list. */ } table;

typedef struct {
    const char *text;
    yajl_handle parser;
    rmt_tokenizer_source *source;
    rmt_vocabulary *vocabulary;
    ramet_error *err;
    ramet_status status;

    size_t depth;
    bool in_model;
    table named, open;  /* The table that the last key named, and the one that we are inside. */
    rmt_bytes token;    /* The spelling that waits for its id or its score. */
    size_t pair_start;  /* The number of halves before the merge that is being read as a pair. */
    size_t piece_items; /* How much of a scored piece, which is [spelling, score], has been read. */

    rmt_bytes settings; /* The text outside the tables, up to the offset `copied`. */
    size_t copied;
} reader;

static size_t position(const reader *r) { return yajl_get_bytes_consumed(r->parser); }

static ramet_status fail_entry(const reader *r) {
    if (r->open == MERGES)
        return rmt_fail(r->err, RAMET_ERR_FORMAT, "the merge before byte %zu is not a pair of tokens", position(r));
    if (r->open == SCORED_PIECES)
        return rmt_fail(r->err, RAMET_ERR_FORMAT, "the entry before byte %zu is not a token and its score",
                        position(r));
    return rmt_fail(r->err, RAMET_ERR_FORMAT, "the id of the token '%.80s' is not a count", r->token.items);
}

/* Any value but those that a table is made of. */
static ramet_status other_value(const reader *r) { return r->open == NO_TABLE ? RAMET_OK : fail_entry(r); }

static ramet_status copy_settings_until(reader *r, size_t end) {
    return rmt_bytes_append(&r->settings, r->text + r->copied, end - r->copied) ? RAMET_OK : rmt_fail_memory(r->err);
}

static ramet_status open_container(reader *r, bool is_list) {
    if (++r->depth > MAX_DEPTH) return rmt_fail(r->err, RAMET_ERR_LIMIT, "nested more than %d deep", MAX_DEPTH);
    table named = r->named;
    r->named = NO_TABLE;
    if (r->depth == IN_TABLE && named != NO_TABLE) {
        if (named == MERGES && !is_list) return rmt_fail(r->err, RAMET_ERR_FORMAT, "\"merges\" is not a list");
        if (named == VOCABULARY && r->vocabulary->entries.count)
            return rmt_fail(r->err, RAMET_ERR_FORMAT, "\"vocab\" is given twice");
        r->open = named == VOCABULARY && is_list ? SCORED_PIECES : named;
        return copy_settings_until(r, position(r));
    }
    if ((r->open != MERGES && r->open != SCORED_PIECES) || r->depth != IN_TABLE + 1 || !is_list) return other_value(r);
    r->piece_items = 0;
    r->pair_start = r->source->merge_ends.count;
    return RAMET_OK;
}

static ramet_status close_container(reader *r) {
    r->named = NO_TABLE;
    if (r->depth-- == IN_TABLE && r->open != NO_TABLE) {
        r->open = NO_TABLE;
        r->copied = position(r) - 1;
    }
    if (r->open == SCORED_PIECES && r->piece_items != 2) return fail_entry(r);
    return r->open == MERGES && r->source->merge_ends.count != r->pair_start + 2 ? fail_entry(r) : RAMET_OK;
}

static bool spells(rmt_slice text, const char *word) {
    return text.size == strlen(word) && memcmp(text.bytes, word, text.size) == 0;
}

static ramet_status hold_token(reader *r, rmt_slice spelling) {
    r->token.count = 0;
    return rmt_bytes_append(&r->token, spelling.bytes, spelling.size) ? RAMET_OK : rmt_fail_memory(r->err);
}

static ramet_status read_key(reader *r, rmt_slice key) {
    if (r->open == VOCABULARY) return hold_token(r, key);
    if (r->depth == IN_ROOT) r->in_model = spells(key, "model");
    if (r->depth == IN_MODEL && r->in_model)
        r->named = spells(key, "vocab") ? VOCABULARY : spells(key, "merges") ? MERGES : NO_TABLE;
    return RAMET_OK;
}

/* A JSON number as `tokenizers` reads it: its first digits as an integer, scaled by a power of ten. That is an ulp off
 * for a quarter of real scores, which is enough to decide a tie between two ways to spell a word. */
static double parse_score(rmt_slice text) {
    enum { WIDEST = 308 };
    uint64_t digits = 0;
    int64_t exponent = 0, stated = 0;
    size_t at = text.bytes[0] == '-';
    for (bool fraction = false, full = false; at < text.size && (text.bytes[at] | 0x20) != 'e'; at++) {
        uint64_t digit = (uint64_t)(text.bytes[at] - '0');
        if (text.bytes[at] == '.') fraction = true;
        else if ((full = full || digits > (UINT64_MAX - digit) / 10)) exponent += !fraction;
        else digits = digits * 10 + digit, exponent -= fraction;
    }
    for (size_t i = at + 1; i < text.size; i++)
        if (text.bytes[i] >= '0' && stated < WIDEST) stated = stated * 10 + text.bytes[i] - '0';
    exponent += at < text.size && text.bytes[at + 1] == '-' ? -stated : stated;
    double scale = 1;
    for (int64_t i = 0; i < llabs(exponent) && i < WIDEST; i++) scale *= 10;
    double magnitude = exponent < 0 ? (double)digits / scale : (double)digits * scale;
    return text.bytes[0] == '-' ? -magnitude : magnitude;
}

static ramet_status read_score(reader *r, rmt_slice text) {
    if (r->depth == IN_TABLE || r->piece_items++ != 1) return fail_entry(r);
    RMT_TRY(rmt_vocabulary_append(r->vocabulary, (rmt_slice){r->token.items, r->token.count}, r->source->scores.count,
                                  r->err));
    return rmt_vector_push(&r->source->scores, parse_score(text)) ? RAMET_OK : rmt_fail_memory(r->err);
}

static ramet_status read_number(reader *r, rmt_slice digits) {
    if (r->open == SCORED_PIECES) return read_score(r, digits);
    if (r->open != VOCABULARY) return other_value(r);
    size_t id = 0;
    for (size_t i = 0; i < digits.size; i++) {
        size_t digit = (size_t)(digits.bytes[i] - '0');
        if (digit > 9 || !rmt_mul(id, 10, &id) || !rmt_add(id, digit, &id)) return fail_entry(r);
    }
    return rmt_vocabulary_append(r->vocabulary, (rmt_slice){r->token.items, r->token.count}, id, r->err);
}

static ramet_status add_half(rmt_tokenizer_source *source, const char *half, size_t size, ramet_error *err) {
    if (source->merge_ends.count == 2 * RMT_MAX_MERGES || source->merge_text.count + size > RMT_TOKENIZER_MAX_FILE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "more than %d merges, or %d bytes of them", RMT_MAX_MERGES,
                        RMT_TOKENIZER_MAX_FILE);
    bool ok = rmt_bytes_append(&source->merge_text, half, size) &&
              rmt_vector_push(&source->merge_ends, (uint32_t)source->merge_text.count);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_tokenizer_source_add_merge(rmt_tokenizer_source *source, rmt_slice text, ramet_error *err) {
    static const char header[] = "#version"; /* The first line of merges.txt, which some converters kept. */
    if (spells((rmt_slice){text.bytes, rmt_min(text.size, sizeof header - 1)}, header)) return RAMET_OK;
    const char *space = memchr(text.bytes, ' ', text.size);
    if (!space)
        return rmt_fail(err, RAMET_ERR_FORMAT, "the merge '%.*s' is not a pair of tokens", RMT_SLICE_SHOWN(text));
    size_t left = (size_t)(space - text.bytes);
    RMT_TRY(add_half(source, text.bytes, left, err));
    return add_half(source, space + 1, text.size - left - 1, err);
}

/* A merge is ["a", "b"], or in older files "a b". */
static ramet_status read_string(reader *r, rmt_slice text) {
    if (r->open == SCORED_PIECES && r->depth > IN_TABLE && r->piece_items++ == 0) return hold_token(r, text);
    if (r->open != MERGES) return other_value(r);
    if (r->depth > IN_TABLE) return add_half(r->source, text.bytes, text.size, r->err);
    return rmt_tokenizer_source_add_merge(r->source, text, r->err);
}

/* yajl's callbacks, which return whether to go on. */
static int proceed(reader *r, ramet_status status) { return (r->status = status) == RAMET_OK; }
static int on_null(void *r) { return proceed(r, other_value(r)); }
static int on_boolean(void *r, int value __attribute__((unused))) { return on_null(r); }
static int on_map(void *r) { return proceed(r, open_container(r, false)); }
static int on_list(void *r) { return proceed(r, open_container(r, true)); }
static int on_end(void *r) { return proceed(r, close_container(r)); }
static int on_number(void *r, const char *text, size_t size) {
    return proceed(r, read_number(r, (rmt_slice){text, size}));
}
static int on_string(void *r, const unsigned char *text, size_t size) {
    return proceed(r, read_string(r, (rmt_slice){(const char *)text, size}));
}
static int on_key(void *r, const unsigned char *text, size_t size) {
    return proceed(r, read_key(r, (rmt_slice){(const char *)text, size}));
}

static ramet_status parse(reader *r, size_t size) {
    RMT_TRY(rmt_json_stream(r->parser, r->text, size, r->err));
    RMT_TRY(r->status);
    RMT_TRY(copy_settings_until(r, size));
    return rmt_json_parse(r->settings.items, r->settings.count, &r->source->settings, r->err);
}

ramet_status rmt_tokenizer_source_read(const char *text, size_t size, rmt_tokenizer_source *source,
                                       rmt_vocabulary *vocabulary, ramet_error *err) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_map,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_list,
        .yajl_end_array = on_end,
    };
    if (size > RMT_TOKENIZER_MAX_FILE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu bytes; the limit is %d", size, RMT_TOKENIZER_MAX_FILE);
    reader r = {.text = text, .source = source, .vocabulary = vocabulary, .err = err};
    r.parser = yajl_alloc(&callbacks, NULL, &r);
    if (!r.parser) return rmt_fail_memory(err);
    yajl_config(r.parser, yajl_dont_validate_strings, 1); /* It passes surrogates, so we check what we keep. */
    ramet_status status = parse(&r, size);
    yajl_free(r.parser);
    rmt_free(r.token.items);
    rmt_free(r.settings.items);
    return status;
}

void rmt_tokenizer_source_free(rmt_tokenizer_source *source) {
    json_object_put(source->settings);
    rmt_free(source->merge_text.items);
    rmt_free(source->merge_ends.items);
    rmt_free(source->scores.items);
}
