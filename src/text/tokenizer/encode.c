/* Text to ids. Added tokens are cut out, the rest is normalised, more added tokens are cut out, and what remains is
 * split into words for the model. Each stage calls the next with one piece at a time. */
#include "text/tokenizer/parts.h"
#include "text/utf8.h"

#include <string.h>

typedef struct {
    const rmt_tokenizer *tokenizer;
    const rmt_encode_request *request;
    rmt_tokens *ids;
    size_t first_id;          /* Where the new ones start. */
    RMT_VECTOR(size_t) marks; /* The results so far. The request gets them only if all goes well. */
    uint32_t *origins;
    rmt_regex_scratch *regex_scratch;
    rmt_added_matches matches[RMT_ADDED_STAGES];
    rmt_pipeline_run normalizer, pre_tokenizer;
    rmt_word_scratch model_scratch;
    ramet_error *err;
} encoder;

/* Settles the marks up to this offset in the text, before which no more tokens will start. */
static void pass_marks(encoder *e, size_t origin) {
    while (e->marks.count < e->request->mark_count && e->request->marks[e->marks.count] <= origin)
        e->marks.items[e->marks.count++] = e->ids->count - e->first_id;
}

static ramet_status emit(encoder *e, ramet_token id, size_t origin) {
    pass_marks(e, origin);
    return rmt_vector_push(e->ids, id) ? RAMET_OK : rmt_fail_memory(e->err);
}

static ramet_status emit_frame(encoder *e, size_t begin, size_t end) {
    for (size_t i = begin; i < end && e->request->add_special; i++)
        if (!rmt_vector_push(e->ids, e->tokenizer->frame.ids[i])) return rmt_fail_memory(e->err);
    return RAMET_OK;
}

static ramet_status encode_word(void *context, rmt_piece word) {
    encoder *e = context;
    bool literal = rmt_piece_is_literal(word, e->request);
    const rmt_word_model *model = &e->tokenizer->model;
    e->model_scratch.symbols.count = 0;
    RMT_TRY(model->encode(model, (rmt_slice){word.bytes, word.size}, literal, &e->model_scratch, e->err));
    for (size_t i = 0; i < e->model_scratch.symbols.count; i++) {
        const rmt_symbol *symbol = &e->model_scratch.symbols.items[i];
        RMT_TRY(emit(e, symbol->id, word.origins[symbol->offset]));
    }
    return RAMET_OK;
}

/* Emits the stage's added tokens, and feeds the text between them to `rest`. */
static ramet_status cut_added(encoder *e, rmt_added_stage stage, rmt_piece piece, rmt_pipeline_run *rest) {
    rmt_added_matches *matches = &e->matches[stage];
    RMT_TRY(rmt_added_find(&e->tokenizer->added, stage, piece, e->request, e->regex_scratch, matches, e->err));
    size_t done = 0;
    for (size_t i = 0; i < matches->count; i++) {
        rmt_added_match match = matches->items[i];
        if (done < match.begin) RMT_TRY(rmt_pipeline_feed(rest, rmt_piece_cut(piece, done, match.begin)));
        RMT_TRY(emit(e, match.token->id, piece.origins[match.begin]));
        done = match.end;
    }
    return rmt_pipeline_feed(rest, rmt_piece_cut(piece, done, piece.size));
}

static ramet_status encode_normalized(void *context, rmt_piece piece) {
    encoder *e = context;
    return cut_added(e, RMT_ADDED_NORMALIZED, piece, &e->pre_tokenizer);
}

static void start_run(encoder *e, rmt_pipeline_run *run, const rmt_pipeline *pipeline, rmt_piece_sink sink) {
    run->pipeline = pipeline;
    run->sink = sink;
    run->context = e;
    run->regex_scratch = e->regex_scratch;
    run->room = rmt_pipeline_room(e->request->size);
    run->continues = e->request->continues;
    run->err = e->err;
}

static ramet_status encode_text(encoder *e) {
    const rmt_encode_request *request = e->request;
    const rmt_frame *frame = &e->tokenizer->frame;
    e->origins = rmt_malloc(request->size, sizeof *e->origins);
    if (!e->regex_scratch || !e->origins || !rmt_vector_reserve(&e->marks, request->mark_count))
        return rmt_fail_memory(e->err);
    for (uint32_t i = 0; i < request->size; i++) e->origins[i] = i;

    RMT_TRY(emit_frame(e, 0, frame->before));
    if (request->size)
        RMT_TRY(cut_added(e, RMT_ADDED_RAW, (rmt_piece){request->text, e->origins, request->size}, &e->normalizer));
    pass_marks(e, SIZE_MAX);
    RMT_TRY(emit_frame(e, frame->before, frame->count));
    if (e->marks.count) memcpy(request->marks, e->marks.items, e->marks.count * sizeof *request->marks);
    return RAMET_OK;
}

static void encoder_free(encoder *e) {
    rmt_free(e->marks.items);
    rmt_free(e->origins);
    rmt_regex_scratch_free(e->regex_scratch);
    for (size_t stage = 0; stage < RMT_ADDED_STAGES; stage++) rmt_free(e->matches[stage].items);
    rmt_pipeline_run_free(&e->normalizer);
    rmt_pipeline_run_free(&e->pre_tokenizer);
    rmt_word_scratch_free(&e->model_scratch);
}

ramet_status rmt_tokenizer_encode(const rmt_tokenizer *tokenizer, const rmt_encode_request *request, rmt_tokens *ids,
                                  ramet_error *err) {
    if (request->size > RMT_TOKENIZER_MAX_TEXT)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a text of %zu bytes; the limit is %d", request->size,
                        RMT_TOKENIZER_MAX_TEXT);
    RMT_TRY(rmt_utf8_check(request->text, request->size, "the text", err));

    encoder e = {.tokenizer = tokenizer, .request = request, .ids = ids, .first_id = ids->count, .err = err};
    e.regex_scratch = rmt_regex_scratch_create();
    start_run(&e, &e.normalizer, &tokenizer->normalizer, encode_normalized);
    start_run(&e, &e.pre_tokenizer, &tokenizer->pre_tokenizer, encode_word);
    ramet_status status = encode_text(&e);
    if (status != RAMET_OK) ids->count = e.first_id;
    encoder_free(&e);
    return status;
}
