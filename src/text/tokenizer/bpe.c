/* Encodes a word: a symbol for each character, then the best merge of two neighbours until none is left. The symbols
 * form a linked list, and the possible merges wait in a heap, ordered by rank and then from the left. */
#include "text/tokenizer/bpe.h"

#include "text/utf8.h"

#define NO_SYMBOL UINT32_MAX

typedef struct {
    const rmt_bpe *bpe;
    rmt_bpe_scratch *scratch;
    bool literal;
} merger;

static bool add_symbol(rmt_bpe_scratch *scratch, ramet_token id, size_t offset) {
    uint32_t index = (uint32_t)scratch->symbols.count;
    rmt_bpe_symbol symbol = {.id = id, .offset = (uint32_t)offset, .previous = index - 1, .next = index + 1};
    return rmt_vector_push(&scratch->symbols, symbol);
}

/* The character at `offset` as the vocabulary spells it. Its bytes are NULL without memory. */
static rmt_slice spell_character(const rmt_bpe *bpe, rmt_slice word, size_t offset, rmt_bytes *spelling) {
    rmt_slice character = {word.bytes + offset, rmt_utf8_size(word.bytes[offset])};
    if (!bpe->prefix.size && !bpe->suffix.size) return character;
    spelling->count = 0;
    bool ok =
        rmt_bytes_append(spelling, bpe->prefix.bytes, offset ? bpe->prefix.size : 0) &&
        rmt_bytes_append(spelling, character.bytes, character.size) &&
        rmt_bytes_append(spelling, bpe->suffix.bytes, offset + character.size == word.size ? bpe->suffix.size : 0);
    return (rmt_slice){ok ? spelling->items : NULL, spelling->count};
}

static bool has_byte_tokens(const rmt_bpe *bpe, rmt_slice character) {
    for (size_t i = 0; i < character.size; i++)
        if (bpe->byte_tokens[(uint8_t)character.bytes[i]] < 0) return false;
    return true;
}

/* Writes the unknown token that waits since the offset *waiting, if one does. Files name an unknown token that they
 * lack and never need, so that is an error only here. */
static ramet_status flush_unknown(const rmt_bpe *bpe, rmt_bpe_scratch *scratch, size_t *waiting, ramet_error *err) {
    if (*waiting == SIZE_MAX) return RAMET_OK;
    ramet_token id = rmt_bpe_find_token(bpe, bpe->unknown);
    if (id < 0)
        return rmt_fail(err, RAMET_ERR_FORMAT, "the text needs the unk_token '%.*s', which is not in the vocabulary",
                        RMT_SLICE_SHOWN(bpe->unknown));
    if (!add_symbol(scratch, id, *waiting)) return rmt_fail_memory(err);
    *waiting = SIZE_MAX;
    return RAMET_OK;
}

static ramet_status add_characters(const rmt_bpe *bpe, rmt_slice word, rmt_bpe_scratch *scratch, ramet_error *err) {
    size_t waiting = SIZE_MAX;
    for (size_t offset = 0; offset < word.size; offset += rmt_utf8_size(word.bytes[offset])) {
        rmt_slice character = spell_character(bpe, word, offset, &scratch->spelling);
        if (!character.bytes) return rmt_fail_memory(err);
        ramet_token id = rmt_bpe_find_token(bpe, character);
        if (id >= 0) {
            RMT_TRY(flush_unknown(bpe, scratch, &waiting, err));
            if (!add_symbol(scratch, id, offset)) return rmt_fail_memory(err);
        } else if (has_byte_tokens(bpe, character)) { /* These overtake a waiting unknown token in `tokenizers` too. */
            for (size_t i = 0; i < character.size; i++)
                if (!add_symbol(scratch, bpe->byte_tokens[(uint8_t)character.bytes[i]], offset))
                    return rmt_fail_memory(err);
        } else if (bpe->unknown.size) {
            if (!bpe->fuse_unknown) RMT_TRY(flush_unknown(bpe, scratch, &waiting, err));
            waiting = rmt_min(waiting, offset);
        }
    }
    return flush_unknown(bpe, scratch, &waiting, err);
}

static void queue_push(rmt_bpe_scratch *scratch, uint64_t key) {
    uint64_t *heap = scratch->queue.items;
    size_t at = scratch->queue.count++;
    for (; at && heap[(at - 1) / 2] > key; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = key;
}

static uint64_t queue_pop(rmt_bpe_scratch *scratch) {
    size_t count = --scratch->queue.count, at = 0;
    uint64_t *heap = scratch->queue.items, least = heap[0], last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += heap[child + 1] < heap[child]; /* heap[count] is `last`, so choosing it ends the loop. */
        if (last <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

static bool is_allowed(const merger *m, ramet_token id) {
    return !m->literal || !rmt_vocabulary_at(m->bpe->vocabulary, id)->control;
}

/* Queues the merge of a symbol with its next, if they have one. */
static void consider(const merger *m, uint32_t index) {
    rmt_bpe_symbol *symbols = m->scratch->symbols.items, *symbol = &symbols[index];
    symbol->merged = -1;
    if (symbol->next == NO_SYMBOL) return;
    const rmt_merge *merge = rmt_bpe_find_merge(m->bpe, symbol->id, symbols[symbol->next].id);
    if (!merge || !is_allowed(m, merge->merged)) return;
    symbol->merged = merge->merged;
    queue_push(m->scratch, (uint64_t)(merge - m->bpe->merges) << 32 | index);
}

static void merge_with_next(const merger *m, uint32_t index) {
    rmt_bpe_symbol *symbols = m->scratch->symbols.items, *symbol = &symbols[index], *absorbed = &symbols[symbol->next];
    symbol->id = symbol->merged;
    symbol->next = absorbed->next;
    absorbed->merged = -1;
    if (symbol->next != NO_SYMBOL) symbols[symbol->next].previous = index;
    if (symbol->previous != NO_SYMBOL) consider(m, symbol->previous);
    consider(m, index);
}

static bool merge_all(const merger *m) {
    rmt_bpe_scratch *scratch = m->scratch;
    rmt_bpe_symbol *symbols = scratch->symbols.items;
    size_t count = scratch->symbols.count;
    if (count < 2) return true;
    if (!rmt_vector_reserve(&scratch->queue, 2 * count)) return false; /* A merge takes one out and puts two in. */
    symbols[count - 1].next = NO_SYMBOL;
    for (uint32_t i = 0; i < count; i++) consider(m, i);
    while (scratch->queue.count) {
        uint64_t key = queue_pop(scratch);
        uint32_t index = (uint32_t)key;
        bool still_applies = symbols[index].merged == m->bpe->merges[key >> 32].merged;
        if (still_applies) merge_with_next(m, index);
    }
    scratch->symbols.count = 0;
    for (uint32_t i = 0; i != NO_SYMBOL; i = symbols[i].next) symbols[scratch->symbols.count++] = symbols[i];
    return true;
}

ramet_status rmt_bpe_encode(const rmt_bpe *bpe, rmt_slice word, bool literal, rmt_bpe_scratch *scratch,
                            ramet_error *err) {
    merger m = {bpe, scratch, literal};
    scratch->symbols.count = 0;
    ramet_token whole = bpe->ignore_merges ? rmt_bpe_find_token(bpe, word) : -1;
    if (whole >= 0 && is_allowed(&m, whole)) return add_symbol(scratch, whole, 0) ? RAMET_OK : rmt_fail_memory(err);
    RMT_TRY(add_characters(bpe, word, scratch, err));
    return merge_all(&m) ? RAMET_OK : rmt_fail_memory(err);
}

void rmt_bpe_scratch_free(rmt_bpe_scratch *scratch) {
    rmt_free(scratch->symbols.items);
    rmt_free(scratch->queue.items);
    rmt_free(scratch->spelling.items);
}
