/* The public tokenizer: a vocabulary joined to a chat template. */
#include "text/chat.h"

#include "base/inside.h"
#include "formats/package.h"
#include "ramet/model.h"
#include "text/open_turn.h"

struct ramet_tokenizer {
    rmt_tokenizer *vocabulary;
    rmt_template template;
};

static ramet_status load_folder(const char *folder, ramet_tokenizer *tokenizer, ramet_error *err) {
    char *path = rmt_path_join(folder, "tokenizer.json");
    ramet_status status = path ? rmt_path_check_inside(folder, path, err) : rmt_fail_memory(err);
    if (status == RAMET_OK) status = rmt_tokenizer_load(path, &tokenizer->vocabulary, err);
    rmt_free(path);
    return status == RAMET_OK ? rmt_template_load(folder, &tokenizer->template, err) : status;
}

static ramet_status load_gguf(const char *path, ramet_tokenizer *tokenizer, ramet_error *err) {
    rmt_file file;
    RMT_TRY(rmt_file_map(path, &file, err));
    rmt_gguf gguf = {0};
    ramet_status status = rmt_gguf_read(&file, &gguf, err);
    if (status == RAMET_OK) {
        status = rmt_tokenizer_from_gguf(&gguf, &tokenizer->vocabulary, err);
        if (status == RAMET_OK)
            status = rmt_template_from_gguf(&gguf, tokenizer->vocabulary, &tokenizer->template, err);
        status = rmt_within(err, status, "%s", path);
    }
    rmt_gguf_free(&gguf);
    rmt_file_close(&file);
    return status;
}

ramet_status rmt_chat_load(const char *source, ramet_tokenizer **out, ramet_error *err) {
    *out = NULL;
    ramet_tokenizer *tokenizer = rmt_calloc(1, sizeof *tokenizer);
    if (!tokenizer) return rmt_fail_memory(err);
    ramet_status status = (rmt_path_kind_of(source) == RMT_PATH_FILE ? load_gguf : load_folder)(source, tokenizer, err);
    if (status == RAMET_OK) *out = tokenizer;
    else ramet_tokenizer_close(tokenizer);
    return status;
}

ramet_status ramet_tokenizer_open(const char *model, ramet_tokenizer **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(model, err);
    char *path = NULL;
    RMT_TRY(ramet_model_locate(model, &path, err));
    char *source = NULL;
    ramet_status status = rmt_package_find_text(path, &source, err);
    if (status == RAMET_OK) status = rmt_chat_load(source, out, err);
    rmt_free(source);
    rmt_free(path);
    return status;
}

void ramet_tokenizer_close(ramet_tokenizer *tokenizer) {
    if (!tokenizer) return;
    rmt_tokenizer_free(tokenizer->vocabulary);
    rmt_template_free(&tokenizer->template);
    rmt_free(tokenizer);
}

const rmt_tokenizer *rmt_chat_tokenizer(const ramet_tokenizer *tokenizer) { return tokenizer->vocabulary; }
const rmt_template *rmt_chat_template(const ramet_tokenizer *tokenizer) { return &tokenizer->template; }
size_t ramet_tokenizer_size(const ramet_tokenizer *tokenizer) {
    return tokenizer ? rmt_tokenizer_size(tokenizer->vocabulary) : 0;
}
const char *ramet_tokenizer_template(const ramet_tokenizer *tokenizer) {
    if (!tokenizer || !tokenizer->template.usual.file) return NULL;
    return tokenizer->template.usual.source ? tokenizer->template.usual.source : "";
}

ramet_token rmt_chat_end_token(const ramet_tokenizer *tokenizer) {
    const char *spelling = rmt_json_text(tokenizer->template.special_tokens, "eos_token");
    return spelling ? rmt_tokenizer_find(tokenizer->vocabulary, spelling) : -1;
}

/* Gives the caller the ids, as an array that is not NULL even if it is empty; or frees them after a failure. */
static ramet_status deliver_ids(ramet_status status, rmt_tokens *tokens, ramet_token **ids, size_t *count,
                                ramet_error *err) {
    if (status == RAMET_OK && !rmt_vector_reserve(tokens, 1)) status = rmt_fail_memory(err);
    if (status == RAMET_OK && count) *count = tokens->count;
    if (status == RAMET_OK && ids) *ids = tokens->items;
    else rmt_free(tokens->items);
    return status;
}

enum {
    TEXT_FLAGS = RAMET_TEXT_NO_SPECIAL | RAMET_TEXT_LITERAL | RAMET_TEXT_ALLOW_CONTROL |
                 RAMET_TEXT_NO_GENERATION_PROMPT | RAMET_TEXT_CONTINUE
};

ramet_status ramet_tokenizer_encode(const ramet_tokenizer *tokenizer, const char *text, size_t size, uint32_t flags,
                                    ramet_token **ids, size_t *count, ramet_error *err) {
    if (ids) *ids = NULL;
    if (count) *count = 0;
    RMT_REQUIRE(tokenizer, err);
    RMT_REQUIRE(text, err);
    RMT_REQUIRE(ids, err);
    RMT_REQUIRE(count, err);
    RMT_TRY(rmt_flags_check(flags, TEXT_FLAGS, err));
    rmt_encode_request request = {.text = text,
                                  .size = size,
                                  .add_special = !(flags & RAMET_TEXT_NO_SPECIAL),
                                  .literal = &(rmt_span){0, size},
                                  .literal_count = size && (flags & RAMET_TEXT_LITERAL)};
    rmt_tokens tokens = {0};
    return deliver_ids(rmt_tokenizer_encode(tokenizer->vocabulary, &request, &tokens, err), &tokens, ids, count, err);
}

/* Gives the caller the bytes, or frees them after a failure. */
static ramet_status deliver_text(ramet_status status, rmt_bytes *bytes, char **text, size_t *size) {
    if (status == RAMET_OK && size) *size = bytes->count;
    if (status == RAMET_OK) *text = bytes->items;
    else rmt_free(bytes->items);
    return status;
}

ramet_status ramet_tokenizer_decode(const ramet_tokenizer *tokenizer, const ramet_token *ids, size_t count,
                                    uint32_t flags, char **text, size_t *size, ramet_error *err) {
    if (size) *size = 0;
    RMT_REQUIRE(text, err);
    *text = NULL;
    RMT_REQUIRE(tokenizer, err);
    if (count) RMT_REQUIRE(ids, err);
    RMT_TRY(rmt_flags_check(flags, TEXT_FLAGS, err));
    rmt_bytes bytes = {0};
    rmt_decoder *decoder = rmt_decoder_create(tokenizer->vocabulary, flags & RAMET_TEXT_NO_SPECIAL, false);
    ramet_status status = decoder ? RAMET_OK : rmt_fail_memory(err);
    for (size_t i = 0; status == RAMET_OK && i < count; i++) status = rmt_decoder_push(decoder, ids[i], &bytes, err);
    if (status == RAMET_OK) status = rmt_decoder_finish(decoder, &bytes, err);
    rmt_decoder_free(decoder);
    return deliver_text(status, &bytes, text, size);
}

ramet_status ramet_tokenizer_piece(const ramet_tokenizer *tokenizer, ramet_token id, char **bytes, size_t *size,
                                   ramet_error *err) {
    if (bytes) *bytes = NULL;
    if (size) *size = 0;
    RMT_REQUIRE(tokenizer, err);
    RMT_REQUIRE(bytes, err);
    rmt_bytes piece = {0};
    rmt_decoder *decoder = rmt_decoder_create(tokenizer->vocabulary, false, true);
    ramet_status status = decoder ? rmt_decoder_token_bytes(decoder, id, &piece, err) : rmt_fail_memory(err);
    rmt_decoder_free(decoder);
    return deliver_text(status, &piece, bytes, size);
}

static ramet_status render(const ramet_tokenizer *tokenizer, const ramet_messages *messages, uint32_t flags,
                           rmt_jinja_output *rendered, ramet_error *err) {
    if (flags & RAMET_TEXT_CONTINUE) return rmt_template_render_open(&tokenizer->template, messages, rendered, err);
    return rmt_template_render(&tokenizer->template, messages, !(flags & RAMET_TEXT_NO_GENERATION_PROMPT), rendered,
                               err);
}

/* The stretches of text that the caller gave. Gives how many there are, which is at most one for each run. */
static size_t find_literal(const rmt_jinja_output *rendered, rmt_span *literal) {
    size_t count = 0;
    for (size_t i = 0, begin = 0; i < rendered->runs.count; begin = rendered->runs.items[i++].end) {
        jinja_run run = rendered->runs.items[i];
        if (run.origin != RMT_ORIGIN_TEMPLATE) literal[count++] = (rmt_span){begin, run.end};
    }
    return count;
}

/* The first and the last byte of each message, in a zeroed array. What a template prints of a message after it has
 * begun a later one, such as a system prompt that it moves to the last turn, counts for no message. */
static void find_messages(const rmt_jinja_output *rendered, size_t *marks, size_t message_count) {
    size_t latest = 0;
    for (size_t i = 0, begin = 0; i < rendered->runs.count; begin = rendered->runs.items[i++].end) {
        jinja_run run = rendered->runs.items[i];
        if (run.origin < RMT_ORIGIN_MESSAGE + latest) continue;
        latest = run.origin - RMT_ORIGIN_MESSAGE;
        if (!marks[2 * latest + 1]) marks[2 * latest] = begin;
        marks[2 * latest + 1] = run.end;
    }
    for (size_t i = 1; i < message_count; i++)
        if (!marks[2 * i + 1]) marks[2 * i] = marks[2 * i + 1] = marks[2 * i - 1];
}

/* The template writes any BOS itself, so the tokenizer adds nothing. */
static ramet_status encode_rendered(const ramet_tokenizer *tokenizer, const rmt_jinja_output *rendered, uint32_t flags,
                                    rmt_tokens *ids, rmt_span *spans, size_t span_count, ramet_error *err) {
    rmt_span *literal = rmt_malloc(rendered->runs.count, sizeof *literal);
    size_t *marks = rmt_calloc(2 * span_count, sizeof *marks);
    ramet_status status = literal && marks ? RAMET_OK : rmt_fail_memory(err);
    if (status == RAMET_OK) {
        if (span_count) find_messages(rendered, marks, span_count);
        rmt_encode_request request = {.text = rendered->text.items,
                                      .size = rendered->text.count,
                                      .literal = literal,
                                      .literal_count =
                                          flags & RAMET_TEXT_ALLOW_CONTROL ? 0 : find_literal(rendered, literal),
                                      .marks = marks,
                                      .mark_count = 2 * span_count};
        status = rmt_tokenizer_encode(tokenizer->vocabulary, &request, ids, err);
    }
    for (size_t i = 0; status == RAMET_OK && i < span_count; i++) spans[i] = (rmt_span){marks[2 * i], marks[2 * i + 1]};
    rmt_free(literal);
    rmt_free(marks);
    return status;
}

ramet_status rmt_chat_render(const ramet_tokenizer *tokenizer, const ramet_messages *messages, uint32_t flags,
                             rmt_tokens *ids, rmt_span *spans, ramet_error *err) {
    rmt_jinja_output rendered = {0};
    ramet_status status = render(tokenizer, messages, flags, &rendered, err);
    if (status == RAMET_OK)
        status =
            encode_rendered(tokenizer, &rendered, flags, ids, spans, spans ? ramet_messages_count(messages) : 0, err);
    rmt_jinja_output_free(&rendered);
    return status;
}

ramet_status ramet_tokenizer_render(const ramet_tokenizer *tokenizer, const ramet_messages *messages, uint32_t flags,
                                    char **text, size_t *size, ramet_token **ids, size_t *count, ramet_error *err) {
    if (text) *text = NULL;
    if (size) *size = 0;
    if (ids) *ids = NULL;
    if (count) *count = 0;
    RMT_REQUIRE(tokenizer, err);
    RMT_REQUIRE(messages, err);
    RMT_TRY(rmt_flags_check(flags, TEXT_FLAGS, err));
    rmt_jinja_output rendered = {0};
    ramet_status status = render(tokenizer, messages, flags, &rendered, err);
    if (status == RAMET_OK && (ids || count)) {
        rmt_tokens tokens = {0};
        status =
            deliver_ids(encode_rendered(tokenizer, &rendered, flags, &tokens, NULL, 0, err), &tokens, ids, count, err);
    }
    if (status == RAMET_OK && size) *size = rendered.text.count;
    if (status == RAMET_OK && text) {
        *text = rendered.text.items;
        rendered.text.items = NULL;
    }
    rmt_jinja_output_free(&rendered);
    return status;
}
