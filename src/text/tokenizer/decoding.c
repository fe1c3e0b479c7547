/* What each decoder of tokenizer.json means, in steps. */
#include "text/tokenizer/decoding.h"

#include "text/utf8.h"

#include <string.h>

enum { MAX_STRIPPED = 1024, MAX_GROWTH = 16 };

typedef struct {
    rmt_decoding *decoding;
    bool fused;
    size_t growth; /* How many times longer the replacements so far could make a token. */
} reader;

/* Takes over the step's pattern, also when it fails. */
static ramet_status add(reader *r, rmt_decode_step step, ramet_error *err) {
    if (r->decoding->count == RMT_DECODING_MAX_STEPS) {
        rmt_regex_free(step.pattern);
        return rmt_fail(err, RAMET_ERR_LIMIT, "more than %d steps", RMT_DECODING_MAX_STEPS);
    }
    step.fused = r->fused;
    r->decoding->steps[r->decoding->count++] = step;
    return RAMET_OK;
}

/* For a step that would need the whole text at once, were the tokens fused. */
static ramet_status require_tokens(const reader *r, ramet_error *err) {
    return r->fused ? rmt_fail(err, RAMET_ERR_UNSUPPORTED, "not supported after Fuse or ByteLevel") : RAMET_OK;
}

static ramet_status read_fuse(void *builder, const json_object *settings, ramet_error *err) {
    (void)settings, (void)err;
    ((reader *)builder)->fused = true;
    return RAMET_OK;
}

static ramet_status read_byte_level(void *r, const json_object *settings, ramet_error *err) {
    RMT_TRY(require_tokens(r, err));
    RMT_TRY(add(r, (rmt_decode_step){.kind = RMT_DECODE_BYTE_LEVEL}, err));
    return read_fuse(r, settings, err);
}

static ramet_status read_byte_fallback(void *r, const json_object *settings, ramet_error *err) {
    (void)settings;
    RMT_TRY(require_tokens(r, err));
    return add(r, (rmt_decode_step){.kind = RMT_DECODE_BYTE_FALLBACK}, err);
}

static ramet_status read_replace(void *builder, const json_object *settings, ramet_error *err) {
    reader *r = builder;
    rmt_decode_step step = {.kind = RMT_DECODE_REPLACE};
    rmt_slice plain = RMT_SLICE("");
    RMT_TRY(rmt_settings_text(settings, "content", &r->decoding->texts, &step.text, err));
    RMT_TRY(rmt_settings_text(rmt_json_get(settings, "pattern"), "String", &r->decoding->texts, &plain, err));
    bool one_character = plain.size == rmt_utf8_size(plain.bytes[0]); /* Which cannot lie across two parts. */
    if (!one_character) RMT_TRY(require_tokens(r, err));
    r->growth *= plain.size ? rmt_max(1, step.text.size) : step.text.size + 1;
    if (r->growth > MAX_GROWTH)
        return rmt_fail(err, RAMET_ERR_LIMIT, "it could make a token more than %d times longer", MAX_GROWTH);
    RMT_TRY(rmt_settings_pattern(settings, &r->decoding->texts, &step.pattern, err));
    return add(r, step, err);
}

static ramet_status add_space_marker(reader *r, rmt_decode_kind kind, rmt_slice marker, ramet_error *err) {
    rmt_decode_step step = {.kind = kind, .text = RMT_SLICE(" ")};
    RMT_TRY(require_tokens(r, err));
    if (!marker.size) return rmt_fail(err, RAMET_ERR_FORMAT, "its marker is empty");
    RMT_TRY(rmt_regex_compile(marker.bytes, marker.size, true, &step.pattern, err));
    return add(r, step, err);
}

static ramet_status read_metaspace(void *builder, const json_object *settings, ramet_error *err) {
    reader *r = builder;
    rmt_slice marker = {0};
    rmt_prepend_scheme scheme = RMT_PREPEND_ALWAYS;
    RMT_TRY(rmt_settings_character(settings, "replacement", &r->decoding->texts, &marker, err));
    RMT_TRY(rmt_settings_prepend_scheme(settings, &scheme, err));
    return add_space_marker(r, scheme == RMT_PREPEND_NEVER ? RMT_DECODE_REPLACE : RMT_DECODE_METASPACE, marker, err);
}

static ramet_status read_word_suffix(void *builder, const json_object *settings, ramet_error *err) {
    reader *r = builder;
    rmt_slice suffix = {0};
    RMT_TRY(rmt_settings_text(settings, "suffix", &r->decoding->texts, &suffix, err));
    return add_space_marker(r, RMT_DECODE_WORD_SUFFIX, suffix, err);
}

/* The spaces that English does not put before punctuation and contractions. */
static ramet_status add_cleanup(reader *r, ramet_error *err) {
    static const char *const rules[][2] = {
        {" (?=[.?!,])", ""}, {" ' ", "'"}, {" (?=n't|'m)", ""}, {" do not", " don't"}, {" (?='s|'ve|'re)", ""}};
    for (size_t i = 0; i < RMT_COUNT(rules); i++) {
        rmt_decode_step step = {.kind = RMT_DECODE_REPLACE, .text = {rules[i][1], strlen(rules[i][1])}};
        RMT_TRY(rmt_regex_compile(rules[i][0], strlen(rules[i][0]), false, &step.pattern, err));
        RMT_TRY(add(r, step, err));
    }
    return RAMET_OK;
}

static ramet_status read_word_prefix(void *builder, const json_object *settings, ramet_error *err) {
    reader *r = builder;
    rmt_decode_step step = {.kind = RMT_DECODE_WORD_PREFIX, .text = RMT_SLICE("##")};
    bool cleans = true;
    RMT_TRY(require_tokens(r, err));
    RMT_TRY(rmt_settings_text(settings, "prefix", &r->decoding->texts, &step.text, err));
    RMT_TRY(rmt_json_flag(settings, "cleanup", &cleans, err));
    RMT_TRY(add(r, step, err));
    return cleans ? add_cleanup(r, err) : RAMET_OK;
}

static ramet_status read_strip(void *builder, const json_object *settings, ramet_error *err) {
    reader *r = builder;
    rmt_decode_step step = {.kind = RMT_DECODE_STRIP};
    RMT_TRY(rmt_settings_character(settings, "content", &r->decoding->texts, &step.text, err));
    RMT_TRY(rmt_json_size(settings, "start", MAX_STRIPPED, &step.leading, err));
    RMT_TRY(rmt_json_size(settings, "stop", MAX_STRIPPED, &step.trailing, err));
    return add(r, step, err);
}

ramet_status rmt_decoding_read(rmt_decoding *decoding, const json_object *root, ramet_error *err) {
    static const rmt_component components[] = {
        {"ByteLevel", read_byte_level},
        {"ByteFallback", read_byte_fallback},
        {"Fuse", read_fuse},
        {"Replace", read_replace},
        {"Strip", read_strip},
        {"Metaspace", read_metaspace},
        {"BPEDecoder", read_word_suffix},
        {"WordPiece", read_word_prefix},
    };
    static const rmt_section section = {"decoder", "decoders", components, RMT_COUNT(components)};
    reader r = {.decoding = decoding, .growth = 1};
    if (!rmt_json_get(root, section.key)) return add(&r, (rmt_decode_step){.kind = RMT_DECODE_JOIN}, err);
    return rmt_settings_section(root, &section, &r, err);
}

void rmt_decoding_free(rmt_decoding *decoding) {
    for (size_t i = 0; i < decoding->count; i++) rmt_regex_free(decoding->steps[i].pattern);
    rmt_arena_free(&decoding->texts);
}
