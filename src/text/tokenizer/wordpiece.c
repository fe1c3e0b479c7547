/* WordPiece: the longest token that fits, again and again. A word in which none does is unknown as a whole. */
#include "text/tokenizer/word_model.h"
#include "text/utf8.h"

ramet_status rmt_wordpiece_encode(const rmt_word_model *model, rmt_slice word, bool literal, rmt_word_scratch *scratch,
                                  ramet_error *err) {
    if (word.size > model->longest_word && rmt_utf8_length(word.bytes, word.size) > model->longest_word)
        return rmt_symbols_add_unknown(model, scratch, 0, err);
    rmt_bytes *spelling = &scratch->spelling;
    for (size_t at = 0, size = 0; at < word.size; at += size) {
        rmt_slice prefix = at ? model->prefix : RMT_SLICE(""), rest = {word.bytes + at, word.size - at};
        size = rmt_stems_reach(&model->stems, prefix, rest);
        spelling->count = 0;
        if (!rmt_bytes_append(spelling, prefix.bytes, prefix.size) || !rmt_bytes_append(spelling, rest.bytes, size))
            return rmt_fail_memory(err);
        ramet_token id = -1;
        for (; size; size = rmt_utf8_previous(rest.bytes, size)) {
            id = rmt_vocabulary_model_id(model->vocabulary, (rmt_slice){spelling->items, prefix.size + size});
            if (rmt_word_model_allows(model, id, literal)) break;
        }
        if (!size) {
            scratch->symbols.count = 0;
            return rmt_symbols_add_unknown(model, scratch, 0, err);
        }
        RMT_TRY(rmt_symbols_add(scratch, id, at, err));
    }
    return RAMET_OK;
}
