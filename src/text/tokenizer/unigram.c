/* Unigram: of all the ways to spell a word, the one whose scores have the largest sum, by Viterbi's algorithm. */
#include "text/tokenizer/word_model.h"
#include "text/utf8.h"

#include <string.h>

enum { UNKNOWN = -1 };

/* In a tie the earlier offer stays, which is the longer token. */
static void offer(rmt_path_end *start, size_t size, ramet_token id, double score) {
    rmt_path_end path = {start->score + score, (uint32_t)size, id};
    if (!start[size].size || path.score > start[size].score) start[size] = path;
}

static void find_best_paths(const rmt_word_model *model, rmt_slice word, bool literal, rmt_path_end *paths) {
    memset(paths, 0, (word.size + 1) * sizeof *paths);
    for (size_t at = 0; at < word.size; at += rmt_utf8_size(word.bytes[at])) {
        rmt_slice rest = {word.bytes + at, word.size - at};
        size_t first = rmt_utf8_size(rest.bytes[0]);
        size_t size = rmt_max(first, rmt_stems_reach(&model->stems, RMT_SLICE(""), rest));
        for (; size; size = rmt_utf8_previous(rest.bytes, size)) {
            ramet_token id = rmt_vocabulary_model_id(model->vocabulary, (rmt_slice){rest.bytes, size});
            if (rmt_word_model_allows(model, id, literal)) offer(&paths[at], size, id, model->scores[id]);
            else if (size == first) offer(&paths[at], size, UNKNOWN, model->unknown_score);
        }
    }
}

/* Moves each token of the best path from its end to its start, and makes one of unknown neighbours. */
static void turn_path(rmt_path_end *paths, size_t end, ramet_token unknown) {
    rmt_path_end token = paths[end];
    paths[end].size = 0;
    while (end) {
        if (token.id == unknown) token.id = UNKNOWN;
        end -= token.size;
        rmt_path_end previous = paths[end];
        const rmt_path_end *next = &paths[end + token.size];
        if (token.id == UNKNOWN && next->id == UNKNOWN) token.size += next->size;
        paths[end] = token;
        token = previous;
    }
}

ramet_status rmt_unigram_encode(const rmt_word_model *model, rmt_slice word, bool literal, rmt_word_scratch *scratch,
                                ramet_error *err) {
    if (!rmt_vector_reserve(&scratch->paths, word.size + 1)) return rmt_fail_memory(err);
    rmt_path_end *paths = scratch->paths.items;
    find_best_paths(model, word, literal, paths);
    turn_path(paths, word.size, rmt_vocabulary_model_id(model->vocabulary, model->unknown));
    for (size_t at = 0; at < word.size; at += paths[at].size) {
        rmt_slice text = {word.bytes + at, paths[at].size};
        ramet_token id = paths[at].id == UNKNOWN ? rmt_vocabulary_model_id(model->vocabulary, text) : paths[at].id;
        if (rmt_word_model_allows(model, id, literal)) RMT_TRY(rmt_symbols_add(scratch, id, at, err));
        else if (rmt_word_model_has_bytes(model, text)) RMT_TRY(rmt_symbols_add_bytes(model, scratch, text, at, err));
        else RMT_TRY(rmt_symbols_add_unknown(model, scratch, at, err));
    }
    return RAMET_OK;
}
