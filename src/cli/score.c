/* ramet score: the perplexity of a text, and its logits as a NumPy file. The text is scored a piece at a time, so that
 * only one piece's logits are ever in memory. */
#include "files.h"
#include "interrupt.h"
#include "load.h"
#include "output.h"
#include "profiling.h"
#include "progress.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_TOKENS = 512, PIECE_LOGIT_BYTES = 128 << 20 };

/* Version 1.0 of the format: a magic string, the size of a dictionary, and the dictionary, padded for alignment. */
static void write_npy_header(FILE *stream, size_t rows, size_t columns) {
    enum { DICTIONARY_SIZE = 118 };
    static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, DICTIONARY_SIZE, 0};
    SCOPED(heap)
    char *dictionary = format("{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}", rows, columns);
    fwrite(start, 1, sizeof start, stream);
    fprintf(stream, "%-*s\n", DICTIONARY_SIZE - 1, dictionary);
}

static size_t piece_size(const command_line *line, size_t vocabulary) {
    size_t wanted = line->engine.chunk > PIECE_TOKENS ? line->engine.chunk : PIECE_TOKENS;
    size_t fitting = PIECE_LOGIT_BYTES / (vocabulary * sizeof(float)) + 1;
    return line->logits_file && fitting < wanted ? fitting : wanted;
}

/* Adds the log-probability of every token but the first to *total. Writes the logits if `npy` is open. */
static ramet_status score_tokens(const loaded_model *loaded, const ramet_token *ids, size_t count, size_t piece,
                                 const new_file *npy, double *total, ramet_error *err) {
    size_t row_bytes = loaded->info->vocabulary * sizeof(float);
    SCOPED(heap) ramet_token_score *scores = must(calloc(piece, sizeof *scores));
    SCOPED(heap) float *logits = npy->stream ? must(calloc(piece + 1, row_bytes)) : NULL;
    SCOPED(progress) progress_bar bar = {.label = "scoring"};
    SCOPED(session) ramet_session session = {0};
    SCOPED(watch) interrupt_watch watch = {0};
    TRY(ramet_session_create(loaded->engine, &loaded->sessions, &session, err));
    TRY(interrupt_watch_start(&watch, &session, 1, err));
    TRY(ramet_session_append(session, ids, 1, err));
    for (size_t done = 1; done < count;) {
        if (!progress_update(&bar, (double)done / (double)count)) return fail_interrupted(err);
        size_t size = count - done < piece ? count - done : piece;
        TRY(ramet_session_score(session, ids + done, size, scores, logits, (piece + 1) * loaded->info->vocabulary,
                                err));
        TRY(ramet_session_append(session, ids + done, size, err));
        done += size;
        for (size_t i = 0; i < size; i++) *total += scores[i].logprob;
        size_t rows = size + (done == count); /* A piece's last row is also the first of the next. */
        if (logits && fwrite(logits, row_bytes, rows, npy->stream) != rows) return fail_errno(err, npy->path);
    }
    return RAMET_OK;
}

ramet_status command_score(const command_line *line, ramet_error *err) {
    SCOPED(text) text_buffer text = {0};
    SCOPED(new_file) new_file npy = {0};
    SCOPED(loaded) loaded_model loaded = {0};
    TRY(text_read(line->operand, &text, err));
    text_unify_line_ends(&text);
    if (line->logits_file) TRY(new_file_open(line->logits_file, &npy, err));
    TRY(load_model(line, &loaded, err));

    SCOPED(library) ramet_token *ids = NULL;
    size_t count = 0;
    TRY(ramet_tokenizer_encode(loaded.tokenizer, text.bytes, text.size, 0, &ids, &count, err));
    if (count < 2) return fail(err, RAMET_ERR_RANGE, "%s: a perplexity needs two tokens or more", line->operand);
    if (count > loaded.info->context)
        return fail(err, RAMET_ERR_CONTEXT, "%s: its %zu tokens do not fit in the context of %u", line->operand, count,
                    loaded.info->context);

    double total = 0;
    size_t piece = piece_size(line, loaded.info->vocabulary);
    if (npy.stream) write_npy_header(npy.stream, count, loaded.info->vocabulary);
    TRY(score_tokens(&loaded, ids, count, piece < count ? piece : count, &npy, &total, err));
    if (npy.stream) TRY(new_file_commit(&npy, err));

    SCOPED(json) json_object *report = report_create();
    if (line->json) report_tokens(report, "token_ids", ids, count);
    report_count(report, "token_count", count);
    report_real(report, "perplexity", exp(-total / (double)(count - 1)));
    TRY(profiling_finish(line, &loaded, report, err));
    report_print(report, line->json);
    return RAMET_OK;
}
