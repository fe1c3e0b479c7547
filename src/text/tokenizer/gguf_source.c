/* A GGUF file's tokenizer, read as the tokenizer.json that it was converted from. The file keeps the tokens and their
 * merges or scores, but only names the components, so those are written out here. */
#include "text/tokenizer/gguf_styles.h"
#include "text/tokenizer/source.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define KEY "tokenizer.ggml."

enum { TYPE_NORMAL = 1, TYPE_UNKNOWN, TYPE_CONTROL, TYPE_USER_DEFINED, TYPE_UNUSED };

typedef struct {
    const rmt_gguf *gguf;
    rmt_tokenizer_source *source;
    rmt_vocabulary *vocabulary;
    ramet_error *err;

    bool adds_bos, adds_eos;
    bool marks_spaces; /* The normaliser does nothing but write ▁ for a space. */
    bool strips_after_control;
    const rmt_gguf_value *types, *scores; /* Each may be NULL. */
    rmt_bytes spelling;

    rmt_bytes settings;
    bool out_of_memory; /* In writing those, which is checked once at the end. */
} reader;

/* ---- Writing the settings ---- */

/* Appends JSON that has single quotes for double ones. */
__attribute__((format(printf, 2, 3))) static void put(reader *r, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
    r->out_of_memory |= !rmt_bytes_append(&r->settings, text, strlen(text));
}

static void put_string(reader *r, rmt_slice text) {
    json_object *string = json_object_new_string_len(text.bytes, (int)text.size);
    const char *json = string ? json_object_to_json_string(string) : NULL;
    r->out_of_memory |= !json || !rmt_bytes_append(&r->settings, json, strlen(json));
    json_object_put(string);
}

static const char *truth(bool flag) { return flag ? "true" : "false"; }

static ramet_status read_flag(const reader *r, const char *key, bool *flag) {
    const rmt_gguf_value *value = NULL;
    RMT_TRY(rmt_gguf_get(r->gguf, key, RMT_GGUF_FLAG, false, &value, r->err));
    if (value) *flag = rmt_gguf_integer(value, 0);
    return RAMET_OK;
}

/* ---- The two kinds ---- */

static ramet_status read_merges(const reader *r) {
    const rmt_gguf_value *merges = NULL;
    RMT_TRY(rmt_gguf_get(r->gguf, KEY "merges", RMT_GGUF_TEXT, true, &merges, r->err));
    if (!merges) return rmt_fail(r->err, RAMET_ERR_FORMAT, KEY "merges is missing");
    const uint8_t *cursor = merges->items;
    for (size_t i = 0; i < merges->count; i++) {
        rmt_gguf_text merge = rmt_gguf_next_text(&cursor);
        RMT_TRY(rmt_tokenizer_source_add_merge(r->source, (rmt_slice){merge.data, merge.size}, r->err));
    }
    return RAMET_OK;
}

static ramet_status read_byte_level(reader *r) {
    rmt_gguf_text name = rmt_gguf_find_text(r->gguf, KEY "pre");
    if (!name.data)
        return rmt_fail(r->err, RAMET_ERR_FORMAT,
                        KEY "pre is missing, so there is no telling how to split text; convert the model again");
    const rmt_gguf_style *style = rmt_gguf_style_named(name);
    if (!style)
        return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "the pre-tokenizer '%.*s' is not supported",
                        RMT_GGUF_SHOWN(name));
    r->adds_bos = style->adds_bos;
    if (style->composes) put(r, "'normalizer': {'type': 'NFC'},");
    put(r, "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [");
    if (style->single_digits) put(r, "{'type': 'Digits', 'individual_digits': true},");
    if (style->pattern) {
        put(r, "{'type': 'Split', 'pattern': {'Regex': ");
        put_string(r, (rmt_slice){style->pattern, strlen(style->pattern)});
        put(r, "}},");
    }
    put(r, "{'type': 'ByteLevel', 'add_prefix_space': false, 'use_regex': %s}]},", truth(!style->pattern));
    put(r, "'decoder': {'type': 'ByteLevel'},");
    put(r, "'model': {'vocab': {}, 'merges': [], 'ignore_merges': %s},", truth(style->ignore_merges));
    return read_merges(r);
}

static ramet_status read_sentencepiece(reader *r) {
    bool prepends = true;
    RMT_TRY(read_flag(r, KEY "add_space_prefix", &prepends));
    RMT_TRY(rmt_gguf_get(r->gguf, KEY "scores", RMT_GGUF_REAL, true, &r->scores, r->err));
    if (!r->scores) return rmt_fail(r->err, RAMET_ERR_FORMAT, KEY "scores is missing");
    r->adds_bos = true;
    r->marks_spaces = !prepends;
    /* The format has no place for this, and that architecture's templates rely on it. */
    r->strips_after_control = rmt_gguf_text_is(rmt_gguf_find_text(r->gguf, "general.architecture"), "phi3");
    put(r, "'normalizer': {'type': 'Sequence', 'normalizers': [");
    if (prepends) put(r, "{'type': 'Prepend', 'prepend': '▁'},");
    put(r, "{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '▁'}]},");
    put(r, "'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Replace', 'pattern': {'String': '▁'}, 'content': ' "
           "'},");
    put(r, "{'type': 'ByteFallback'}, {'type': 'Fuse'}, {'type': 'Strip', 'content': ' ', 'start': %d}]},", prepends);
    put(r, "'model': {'vocab': {}, 'merges': [], 'byte_fallback': true, 'fuse_unk': true, 'unk_token': '<unk>'},");
    return RAMET_OK;
}

/* ---- What both have ---- */

static ramet_status put_frame_token(reader *r, const char *key, bool added) {
    const rmt_gguf_value *id = NULL;
    RMT_TRY(rmt_gguf_get(r->gguf, key, RMT_GGUF_INTEGER, false, &id, r->err));
    if (added && id) put(r, "{'ids': [%" PRId64 "]}", rmt_gguf_integer(id, 0));
    else put(r, "{'ids': []}");
    return RAMET_OK;
}

static ramet_status read_frame(reader *r) {
    RMT_TRY(read_flag(r, KEY "add_bos_token", &r->adds_bos));
    RMT_TRY(read_flag(r, KEY "add_eos_token", &r->adds_eos));
    put(r, "'post_processor': {'type': 'TemplateProcessing', 'single': [{'SpecialToken': {'id': 'bos'}},");
    put(r, "{'Sequence': {}}, {'SpecialToken': {'id': 'eos'}}], 'special_tokens': {'bos': ");
    RMT_TRY(put_frame_token(r, KEY "bos_token_id", r->adds_bos));
    put(r, ", 'eos': ");
    RMT_TRY(put_frame_token(r, KEY "eos_token_id", r->adds_eos));
    put(r, "}},");
    return RAMET_OK;
}

/* The converter writes spaces for the marks in a user-defined token. */
static bool restore_marks(reader *r, rmt_slice *spelling) {
    r->spelling.count = 0;
    for (size_t i = 0; i < spelling->size; i++) {
        rmt_slice part = spelling->bytes[i] == ' ' ? RMT_SLICE("▁") : (rmt_slice){spelling->bytes + i, 1};
        if (!rmt_bytes_append(&r->spelling, part.bytes, part.size)) return false;
    }
    if (spelling->size) *spelling = (rmt_slice){r->spelling.items, r->spelling.count};
    return true;
}

static void put_added_token(reader *r, size_t id, rmt_slice spelling, bool control) {
    rmt_gguf_text text = {spelling.bytes, spelling.size};
    bool strips = r->strips_after_control && !rmt_gguf_text_is(text, "<unk>") && !rmt_gguf_text_is(text, "<s>") &&
                  !rmt_gguf_text_is(text, "<|endoftext|>");
    bool first = r->out_of_memory || r->settings.items[r->settings.count - 1] == '[';
    put(r, "%s{'id': %zu, 'special': %s, 'normalized': %s, 'rstrip': %s, 'content': ", first ? "" : ",", id,
        truth(control), truth(!control && r->marks_spaces), truth(strips));
    put_string(r, spelling);
    put(r, "}");
}

static ramet_status read_token(reader *r, size_t id, rmt_slice spelling) {
    int64_t type = r->types ? rmt_gguf_integer(r->types, id) : TYPE_NORMAL;
    if (type == TYPE_UNUSED) return RAMET_OK; /* It only pads the list to the size of the weights. */
    if (type == TYPE_USER_DEFINED && r->marks_spaces && !restore_marks(r, &spelling)) return rmt_fail_memory(r->err);
    RMT_TRY(rmt_vocabulary_append(r->vocabulary, spelling, id, r->err));
    if (type >= TYPE_UNKNOWN && type <= TYPE_USER_DEFINED) put_added_token(r, id, spelling, type != TYPE_USER_DEFINED);
    if (!r->scores) return RAMET_OK;
    double score = rmt_gguf_real(r->scores, id);
    if (isnan(score)) return rmt_fail(r->err, RAMET_ERR_FORMAT, "the score of token %zu is not a number", id);
    return rmt_vector_push(&r->source->scores, score) ? RAMET_OK : rmt_fail_memory(r->err);
}

static ramet_status read_tokens(reader *r) {
    const rmt_gguf_value *tokens = NULL;
    RMT_TRY(rmt_gguf_get(r->gguf, KEY "tokens", RMT_GGUF_TEXT, true, &tokens, r->err));
    RMT_TRY(rmt_gguf_get(r->gguf, KEY "token_type", RMT_GGUF_INTEGER, true, &r->types, r->err));
    if (!tokens) return rmt_fail(r->err, RAMET_ERR_FORMAT, KEY "tokens is missing");
    if ((r->types && r->types->count < tokens->count) || (r->scores && r->scores->count < tokens->count))
        return rmt_fail(r->err, RAMET_ERR_FORMAT, "there are %zu tokens, but fewer types or scores", tokens->count);
    put(r, "'added_tokens': [");
    const uint8_t *cursor = tokens->items;
    for (size_t id = 0; id < tokens->count; id++) {
        rmt_gguf_text token = rmt_gguf_next_text(&cursor);
        RMT_TRY(read_token(r, id, (rmt_slice){token.data, token.size}));
        if (r->settings.count > RMT_JSON_MAX_BYTES)
            return rmt_fail(r->err, RAMET_ERR_LIMIT, "as JSON, the added tokens are past the limit of %d bytes",
                            RMT_JSON_MAX_BYTES);
        if (r->vocabulary->spellings.count > RMT_TOKENIZER_MAX_FILE)
            return rmt_fail(r->err, RAMET_ERR_LIMIT, "the tokens are past the limit of %d bytes",
                            RMT_TOKENIZER_MAX_FILE);
    }
    put(r, "]");
    return RAMET_OK;
}

static ramet_status read_all(reader *r) {
    rmt_gguf_text model = rmt_gguf_find_text(r->gguf, KEY "model");
    if (!model.data) return rmt_fail(r->err, RAMET_ERR_FORMAT, "it has no tokenizer: " KEY "model is missing");
    put(r, "{");
    if (rmt_gguf_text_is(model, "gpt2")) RMT_TRY(read_byte_level(r));
    else if (rmt_gguf_text_is(model, "llama")) RMT_TRY(read_sentencepiece(r));
    else
        return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "the tokenizer model '%.*s' is not supported",
                        RMT_GGUF_SHOWN(model));
    RMT_TRY(read_frame(r));
    RMT_TRY(read_tokens(r));
    put(r, "}");
    if (r->out_of_memory) return rmt_fail_memory(r->err);
    return rmt_json_parse(r->settings.items, r->settings.count, &r->source->settings, r->err);
}

ramet_status rmt_tokenizer_source_read_gguf(const rmt_gguf *gguf, rmt_tokenizer_source *source,
                                            rmt_vocabulary *vocabulary, ramet_error *err) {
    reader r = {.gguf = gguf, .source = source, .vocabulary = vocabulary, .err = err};
    ramet_status status = read_all(&r);
    rmt_free(r.spelling.items);
    rmt_free(r.settings.items);
    return status;
}
