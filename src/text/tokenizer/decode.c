/* Ids to text. A token passes down the chain of steps, and each step holds back only what the next token could change.
 */
#include "text/tokenizer/characters.h"
#include "text/tokenizer/parts.h"
#include "text/utf8.h"

#include <string.h>

typedef struct {
    rmt_bytes held; /* The start of a character, or for the word suffix a whole token. */
    rmt_bytes output;
    bool started;    /* Text has come before. */
    size_t leading;  /* Strip: how many may still go from the start, */
    size_t trailing; /* and how many are held back, in case they end the text. */
} step_state;

struct rmt_decoder {
    const rmt_tokenizer *tokenizer;
    bool skip_control;
    bool raw; /* Bytes pass as they are, whole characters or not. */
    rmt_regex_scratch *regex_scratch;
    ramet_status search_status; /* Of the last search, */
    ramet_error search_error;   /* and why it failed. */
    step_state states[RMT_DECODING_MAX_STEPS];
};

/* One step of one call. All functions below give false without memory, or after a search that failed. */
typedef struct {
    rmt_decoder *decoder;
    size_t index;
    const rmt_decode_step *step;
    step_state *state;
    rmt_bytes *text;
} stage;

static bool feed(rmt_decoder *decoder, size_t index, rmt_slice token, rmt_bytes *text);

static bool put(const stage *s, rmt_slice text) { return rmt_bytes_append(&s->state->output, text.bytes, text.size); }

/* Hands what was put to the next step, as one token. */
static bool pass_on(const stage *s) {
    if (!put(s, RMT_SLICE(""))) return false;
    rmt_slice token = {s->state->output.items, s->state->output.count};
    s->state->output.count = 0;
    bool is_text = !s->decoder->raw || rmt_utf8_is_valid(token.bytes, token.size); /* Steps take nothing else. */
    return feed(s->decoder, is_text ? s->index + 1 : s->decoder->tokenizer->decoding.count, token, s->text);
}

/* ---- Bytes to characters ---- */

/* Whether a byte may come next in the character that `held` starts: table 3-7 of the Unicode standard. */
static bool continues_character(const rmt_bytes *held, uint8_t byte) {
    uint8_t lead = held->count == 1 ? (uint8_t)held->items[0] : 0;
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    return byte >= low && byte <= high;
}

/* Gives up on the held bytes. ByteFallback writes U+FFFD for each, and ByteLevel one for all. */
static bool put_broken(const stage *s) {
    size_t count = s->step->kind == RMT_DECODE_BYTE_FALLBACK ? s->state->held.count : rmt_min(s->state->held.count, 1);
    s->state->held.count = 0;
    while (count--)
        if (!put(s, RMT_SLICE("\xEF\xBF\xBD"))) return false;
    return true;
}

static bool put_byte(const stage *s, uint8_t byte) {
    rmt_bytes *held = &s->state->held;
    if (s->decoder->raw) return rmt_bytes_append(&s->state->output, &byte, 1);
    if (held->count && !continues_character(held, byte) && !put_broken(s)) return false;
    if (!rmt_bytes_append(held, &byte, 1)) return false;
    if (held->count == 1 && byte >= 0x80 && (byte < 0xC2 || byte > 0xF4)) return put_broken(s);
    if (held->count < rmt_utf8_size(held->items[0])) return true;
    rmt_slice character = {held->items, held->count};
    held->count = 0;
    return put(s, character);
}

/* A token with any character from outside the alphabet, as an added one may have, stands for its own bytes. */
static bool decode_byte_level(const stage *s, rmt_slice token) {
    bool in_alphabet = true;
    for (size_t at = 0; at < token.size && in_alphabet; at += rmt_utf8_size(token.bytes[at]))
        in_alphabet = rmt_byte_of_alphabet(rmt_utf8_code(token.bytes + at)) >= 0;
    for (size_t at = 0; at < token.size; at += in_alphabet ? rmt_utf8_size(token.bytes[at]) : 1)
        if (!put_byte(s,
                      (uint8_t)(in_alphabet ? rmt_byte_of_alphabet(rmt_utf8_code(token.bytes + at)) : token.bytes[at])))
            return false;
    return pass_on(s);
}

static int hex_digit(char c) {
    return c >= '0' && c <= '9'   ? c - '0'
           : c >= 'A' && c <= 'F' ? c - 'A' + 10
           : c >= 'a' && c <= 'f' ? c - 'a' + 10
                                  : -1;
}

/* The byte that a token such as <0x0A> stands for, or -1. */
static int byte_of_token(rmt_slice token) {
    if (token.size != 6 || memcmp(token.bytes, "<0x", 3) != 0 || token.bytes[5] != '>') return -1;
    int high = hex_digit(token.bytes[3]), low = hex_digit(token.bytes[4]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

static bool flush_bytes(const stage *s) { return !s->state->held.count || (put_broken(s) && pass_on(s)); }

static bool decode_byte_fallback(const stage *s, rmt_slice token) {
    int byte = byte_of_token(token);
    if (byte < 0) return flush_bytes(s) && put(s, token) && pass_on(s);
    return put_byte(s, (uint8_t)byte) && (!s->state->output.count || pass_on(s));
}

/* ---- Replacing and stripping ---- */

static bool replace(const stage *s, rmt_slice token, rmt_slice replacement) {
    rmt_decoder *decoder = s->decoder;
    rmt_regex_search search = {.text = token.bytes, .size = token.size};
    for (size_t copied = 0; copied < token.size || search.found; copied = search.end) {
        decoder->search_status =
            rmt_regex_next(s->step->pattern, decoder->regex_scratch, &search, &decoder->search_error);
        if (decoder->search_status != RAMET_OK) return false;
        if (!put(s, (rmt_slice){token.bytes + copied, (search.found ? search.begin : token.size) - copied}))
            return false;
        if (!search.found) break;
        if (!put(s, replacement)) return false;
    }
    return pass_on(s);
}

/* The first token of a text has no space before it, and keeps its prefix. */
static bool join_word_piece(const stage *s, rmt_slice token, rmt_slice space) {
    rmt_slice prefix = s->step->text;
    if (space.size && token.size >= prefix.size && memcmp(token.bytes, prefix.bytes, prefix.size) == 0)
        return put(s, (rmt_slice){token.bytes + prefix.size, token.size - prefix.size}) && pass_on(s);
    return put(s, space) && put(s, token) && pass_on(s);
}

/* The suffix is a space in every token but the last, so each waits for the next. */
static bool release_word(const stage *s, rmt_slice replacement) {
    rmt_slice word = {s->state->held.items, s->state->held.count};
    s->state->held.count = 0;
    return !word.bytes || replace(s, word, replacement);
}

static bool strip(const stage *s, rmt_slice token) {
    step_state *state = s->state;
    rmt_slice unwanted = s->step->text;
    if (!s->step->fused) state->leading = s->step->leading, state->trailing = 0;
    for (size_t at = 0; at < token.size; at += rmt_utf8_size(token.bytes[at])) {
        rmt_slice character = {token.bytes + at, rmt_utf8_size(token.bytes[at])};
        bool matches = character.size == unwanted.size && memcmp(character.bytes, unwanted.bytes, unwanted.size) == 0;
        if (matches && state->leading) {
            state->leading--;
        } else if (matches && state->trailing < s->step->trailing) {
            state->trailing++;
        } else {
            state->leading = 0;
            for (; !matches && state->trailing; state->trailing--)
                if (!put(s, unwanted)) return false;
            if (!put(s, character)) return false;
        }
    }
    return pass_on(s);
}

/* ---- The chain ---- */

static stage stage_at(rmt_decoder *decoder, size_t index, rmt_bytes *text) {
    return (stage){decoder, index, &decoder->tokenizer->decoding.steps[index], &decoder->states[index], text};
}

static bool feed(rmt_decoder *decoder, size_t index, rmt_slice token, rmt_bytes *text) {
    if (index == decoder->tokenizer->decoding.count) return rmt_bytes_append(text, token.bytes, token.size);
    stage s = stage_at(decoder, index, text);
    rmt_slice space = s.state->started ? RMT_SLICE(" ") : RMT_SLICE("");
    s.state->started = true;
    switch (s.step->kind) {
    case RMT_DECODE_JOIN: return put(&s, space) && put(&s, token) && pass_on(&s);
    case RMT_DECODE_WORD_PREFIX: return join_word_piece(&s, token, space);
    case RMT_DECODE_BYTE_LEVEL: return decode_byte_level(&s, token);
    case RMT_DECODE_BYTE_FALLBACK: return decode_byte_fallback(&s, token);
    case RMT_DECODE_REPLACE: return replace(&s, token, s.step->text);
    case RMT_DECODE_METASPACE: return replace(&s, token, space);
    case RMT_DECODE_WORD_SUFFIX:
        if (decoder->raw) return replace(&s, token, s.step->text);
        return release_word(&s, s.step->text) && rmt_bytes_append(&s.state->held, token.bytes, token.size);
    case RMT_DECODE_STRIP:
        return decoder->raw && s.step->fused ? feed(decoder, index + 1, token, text) : strip(&s, token);
    }
    return false;
}

rmt_decoder *rmt_decoder_create(const rmt_tokenizer *tokenizer, bool skip_control, bool continues) {
    rmt_decoder *decoder = rmt_calloc(1, sizeof *decoder);
    if (!decoder) return NULL;
    decoder->tokenizer = tokenizer;
    decoder->skip_control = skip_control;
    for (size_t i = 0; i < tokenizer->decoding.count; i++)
        decoder->states[i] =
            (step_state){.started = continues, .leading = continues ? 0 : tokenizer->decoding.steps[i].leading};
    decoder->regex_scratch = rmt_regex_scratch_create();
    if (decoder->regex_scratch) return decoder;
    rmt_free(decoder);
    return NULL;
}

void rmt_decoder_free(rmt_decoder *decoder) {
    if (!decoder) return;
    for (size_t i = 0; i < RMT_COUNT(decoder->states); i++) {
        rmt_free(decoder->states[i].held.items);
        rmt_free(decoder->states[i].output.items);
    }
    rmt_regex_scratch_free(decoder->regex_scratch);
    rmt_free(decoder);
}

static ramet_status outcome(const rmt_decoder *decoder, bool done, ramet_error *err) {
    if (done) return RAMET_OK;
    if (decoder->search_status == RAMET_OK) return rmt_fail_memory(err);
    return rmt_fail(err, decoder->search_status, "the tokenizer's decoder: %s", decoder->search_error.message);
}

ramet_status rmt_decoder_push(rmt_decoder *decoder, ramet_token id, rmt_bytes *text, ramet_error *err) {
    const rmt_vocabulary *vocabulary = &decoder->tokenizer->vocabulary;
    const rmt_vocabulary_entry *entry = rmt_vocabulary_at(vocabulary, id);
    if (!rmt_bytes_append(text, "", 0)) return rmt_fail_memory(err);
    if (!entry || (entry->control && decoder->skip_control)) return RAMET_OK;
    return outcome(decoder, feed(decoder, 0, rmt_vocabulary_spelling(vocabulary, entry), text), err);
}

ramet_status rmt_decoder_finish(rmt_decoder *decoder, rmt_bytes *text, ramet_error *err) {
    bool done = rmt_bytes_append(text, "", 0);
    for (size_t index = 0; done && index < decoder->tokenizer->decoding.count; index++) {
        stage s = stage_at(decoder, index, text);
        done = s.step->kind == RMT_DECODE_WORD_SUFFIX ? release_word(&s, RMT_SLICE("")) : flush_bytes(&s);
    }
    return outcome(decoder, done, err);
}

ramet_status rmt_decoder_token_bytes(rmt_decoder *decoder, ramet_token id, rmt_bytes *bytes, ramet_error *err) {
    decoder->raw = true;
    for (size_t i = 0; i < decoder->tokenizer->decoding.count; i++) decoder->states[i].started = true;
    return rmt_decoder_push(decoder, id, bytes, err);
}

bool rmt_tokenizer_strips_space(const rmt_tokenizer *tokenizer) {
    for (size_t i = 0; i < tokenizer->decoding.count; i++) {
        const rmt_decode_step *step = &tokenizer->decoding.steps[i];
        if (step->kind == RMT_DECODE_JOIN || step->kind == RMT_DECODE_WORD_PREFIX ||
            step->kind == RMT_DECODE_METASPACE ||
            (step->kind == RMT_DECODE_STRIP && step->fused && step->leading && step->text.bytes[0] == ' '))
            return true;
    }
    return false;
}
