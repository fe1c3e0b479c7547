/* Runs a pipeline depth first: a step hands each piece to the next as soon as it has it, so no list of words is made.
 */
#include "text/tokenizer/pipeline.h"

#include "text/tokenizer/characters.h"

#include <string.h>

enum { MAX_GROWTH = 128 };

static ramet_status run_from(rmt_pipeline_run *run, size_t index, rmt_piece piece);

/* ---- Splitting. The text is a row of parts, each a match or a gap, and the behaviour says which neighbours join. ----
 */

typedef struct {
    rmt_pipeline_run *run;
    size_t index;
    rmt_piece piece;
    size_t begin, end; /* The joined parts that have not been handed on. */
    bool last_matched;
} splitter;

static bool joins(rmt_split_behavior behavior, bool last_matched, bool matched) {
    switch (behavior) {
    case RMT_SPLIT_WITH_PREVIOUS: return matched && !last_matched;
    case RMT_SPLIT_WITH_NEXT: return last_matched && !matched;
    case RMT_SPLIT_CONTIGUOUS: return last_matched == matched;
    default: return false;
    }
}

static ramet_status hand_on(splitter *s) {
    rmt_piece joined = rmt_piece_cut(s->piece, s->begin, s->end);
    s->begin = s->end;
    return run_from(s->run, s->index + 1, joined);
}

static ramet_status add_part(splitter *s, size_t end, bool matched) {
    const rmt_step *step = &s->run->pipeline->steps[s->index];
    matched = matched != step->invert;
    if (!joins(step->behavior, s->last_matched, matched)) RMT_TRY(hand_on(s));
    if (matched && step->behavior == RMT_SPLIT_REMOVED) s->begin = end;
    s->end = end;
    s->last_matched = matched;
    return RAMET_OK;
}

static ramet_status split(rmt_pipeline_run *run, size_t index, rmt_piece piece) {
    splitter s = {.run = run, .index = index, .piece = piece};
    rmt_regex_search search = {.text = piece.bytes, .size = piece.size};
    for (;;) {
        RMT_TRY(rmt_regex_next(run->pipeline->steps[index].pattern, run->regex_scratch, &search, run->err));
        size_t gap_end = search.found ? search.begin : piece.size;
        if (gap_end > s.end) RMT_TRY(add_part(&s, gap_end, false));
        if (!search.found) return hand_on(&s);
        RMT_TRY(add_part(&s, search.end, true));
    }
}

/* ---- Rewriting ---- */

static ramet_status replace(rmt_pipeline_run *run, const rmt_step *step, rmt_piece piece, rmt_piece_writer *writer) {
    rmt_regex_search search = {.text = piece.bytes, .size = piece.size};
    for (size_t copied = 0; writer->status == RAMET_OK; copied = search.end) {
        RMT_TRY(rmt_regex_next(step->pattern, run->regex_scratch, &search, run->err));
        rmt_piece_copy(writer, rmt_piece_cut(piece, copied, search.found ? search.begin : piece.size));
        if (!search.found) break;
        rmt_piece_write(writer, step->text.bytes, step->text.size,
                        piece.origins[rmt_min(search.begin, piece.size - 1)]);
    }
    return RAMET_OK;
}

static void prepend(const rmt_pipeline_run *run, const rmt_step *step, rmt_piece piece, rmt_piece_writer *writer) {
    bool present = piece.size >= step->text.size && memcmp(piece.bytes, step->text.bytes, step->text.size) == 0;
    bool skipped = (step->unless_present && present) || (piece.origins[0] ? step->only_at_start : run->continues);
    if (!skipped) rmt_piece_write(writer, step->text.bytes, step->text.size, piece.origins[0]);
    rmt_piece_copy(writer, piece);
}

static ramet_status run_from(rmt_pipeline_run *run, size_t index, rmt_piece piece) {
    if (!piece.size) return RAMET_OK;
    if (index == run->pipeline->count) return run->sink(run->context, piece);
    const rmt_step *step = &run->pipeline->steps[index];
    rmt_piece_writer *writer = &run->writers[index];
    writer->bytes.count = 0;
    writer->room = run->room;
    switch (step->kind) {
    case RMT_STEP_SPLIT: return split(run, index, piece);
    case RMT_STEP_REPLACE: RMT_TRY(replace(run, step, piece, writer)); break;
    case RMT_STEP_PREPEND: prepend(run, step, piece, writer); break;
    case RMT_STEP_NORMAL_FORM: rmt_write_normal_form(writer, piece, step->compose, step->compatible); break;
    case RMT_STEP_LOWERCASE: rmt_write_lowercase(writer, piece); break;
    case RMT_STEP_CHARACTER_MAP: rmt_write_mapped(writer, piece, &step->map); break;
    case RMT_STEP_CLEAN: rmt_write_clean(writer, piece); break;
    case RMT_STEP_SPACE_IDEOGRAPHS: rmt_write_spaced_ideographs(writer, piece); break;
    case RMT_STEP_BYTE_ALPHABET: rmt_write_byte_alphabet(writer, piece); break;
    }
    if (writer->status == RAMET_ERR_MEMORY) return rmt_fail_memory(run->err);
    if (writer->status != RAMET_OK)
        return rmt_fail(run->err, RAMET_ERR_LIMIT, "the tokenizer's rewrites make the text grow more than %d times",
                        MAX_GROWTH);
    run->room = writer->room;
    return run_from(run, index + 1, (rmt_piece){writer->bytes.items, writer->origins.items, writer->bytes.count});
}

size_t rmt_pipeline_room(size_t text_size) { return rmt_min(MAX_GROWTH * text_size + (64 << 10), RMT_REGEX_MAX_TEXT); }

ramet_status rmt_pipeline_feed(rmt_pipeline_run *run, rmt_piece piece) { return run_from(run, 0, piece); }

void rmt_pipeline_run_free(rmt_pipeline_run *run) {
    for (size_t i = 0; i < run->pipeline->count; i++) rmt_piece_writer_free(&run->writers[i]);
}
