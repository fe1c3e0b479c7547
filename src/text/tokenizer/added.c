/* Finds added tokens. An automaton gives the longest spelling that ends at each byte, so one that runs backwards gives
 * the longest that starts there. A second pass, forwards, keeps those that no earlier one covers. */
#include "text/tokenizer/added.h"

#include "text/utf8.h"

/* Unicode's White_Space. */
static bool is_space(const char *character) {
    int32_t code = rmt_utf8_code(character);
    utf8proc_category_t category = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

static size_t start_of_spaces(rmt_piece piece, size_t at, size_t floor) {
    while (at > floor && is_space(piece.bytes + rmt_utf8_previous(piece.bytes, at)))
        at = rmt_utf8_previous(piece.bytes, at);
    return rmt_max(at, floor);
}

static size_t end_of_spaces(rmt_piece piece, size_t at) {
    while (at < piece.size && is_space(piece.bytes + at)) at += rmt_utf8_size(piece.bytes[at]);
    return at;
}

/* Whether a character of a word stands directly before or after the match. */
static ramet_status touches_word(const rmt_added *added, rmt_piece piece, rmt_added_match match,
                                 rmt_regex_scratch *scratch, bool *touches, ramet_error *err) {
    size_t neighbours[] = {match.begin ? rmt_utf8_previous(piece.bytes, match.begin) : piece.size, match.end};
    for (size_t i = 0; i < RMT_COUNT(neighbours) && !*touches; i++) {
        if (neighbours[i] == piece.size) continue;
        rmt_regex_search search = {.text = piece.bytes + neighbours[i],
                                   .size = rmt_utf8_size(piece.bytes[neighbours[i]])};
        RMT_TRY(rmt_regex_next(added->word_character, scratch, &search, err));
        *touches = search.found;
    }
    return RAMET_OK;
}

/* Lists, from the right, the longest token that may start at each byte. */
static bool list_candidates(const rmt_added *added, const rmt_automaton *spellings, rmt_piece piece,
                            const rmt_encode_request *request, rmt_added_matches *matches) {
    const rmt_automaton_state *states = spellings->states.items;
    uint32_t state = 0;
    for (uint32_t begin = (uint32_t)piece.size; begin-- > 0;) {
        state = rmt_automaton_step(spellings, state, piece.bytes[begin]);
        for (uint32_t found = states[state].match; found; found = states[states[found].fallback].match) {
            rmt_added_match match = {begin, begin + states[found].length, &added->tokens.items[states[found].value]};
            if (match.token->control && rmt_piece_is_literal(rmt_piece_cut(piece, begin, match.end), request)) continue;
            if (!rmt_vector_push(matches, match)) return false;
            break;
        }
    }
    return true;
}

static void reverse(rmt_added_matches *matches) {
    for (size_t i = 0, j = matches->count; i + 1 < j; i++, j--) {
        rmt_added_match held = matches->items[i];
        matches->items[i] = matches->items[j - 1];
        matches->items[j - 1] = held;
    }
}

/* As in `tokenizers`, a single_word token inside a word still hides the tokens that overlap it, and a token that is
 * made of spaces is found among those that the one before it stripped. */
ramet_status rmt_added_find(const rmt_added *added, rmt_added_stage stage, rmt_piece piece,
                            const rmt_encode_request *request, rmt_regex_scratch *regex_scratch,
                            rmt_added_matches *matches, ramet_error *err) {
    matches->count = 0;
    if (!list_candidates(added, &added->spellings[stage], piece, request, matches)) return rmt_fail_memory(err);
    reverse(matches);
    size_t kept = 0, covered = 0, stripped = 0;
    for (size_t i = 0; i < matches->count; i++) {
        rmt_added_match match = matches->items[i];
        if (match.begin < covered) continue;
        covered = match.end;
        bool in_word = false;
        if (match.token->single_word) RMT_TRY(touches_word(added, piece, match, regex_scratch, &in_word, err));
        if (in_word) continue;
        if (match.token->lstrip)
            match.begin = (uint32_t)start_of_spaces(piece, match.begin, kept ? matches->items[kept - 1].end : 0);
        if (match.token->rstrip) {
            stripped = end_of_spaces(piece, rmt_max(match.end, stripped)); /* Each run of spaces is walked once. */
            match.end = (uint32_t)stripped;
        }
        if (match.begin < match.end) matches->items[kept++] = match;
    }
    matches->count = kept;
    return RAMET_OK;
}
