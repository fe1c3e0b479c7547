/* Prompt lookup: guesses that the text goes on as it did where its last tokens were said before. */
#include "engine/speculation/proposer.h"

#include <xxhash.h>

static const size_t ORDERS[] = {1, 2, 4, 8};
enum { SLOTS_FOR_A_TOKEN = 2 * RMT_COUNT(ORDERS), LONGEST_MATCH = 32, USUAL_ANSWER = 2048 };

static uint32_t *slot_of(const rmt_lookup *lookup, const ramet_token *tokens, size_t end, size_t order) {
    return &lookup->slots[XXH3_64bits(tokens + end - order, order * sizeof *tokens) % lookup->slot_count];
}

/* Indexes the n-grams that a token follows, which is all but the last. */
static void catch_up(rmt_lookup *lookup, const ramet_token *tokens, size_t length) {
    for (; lookup->indexed < length; lookup->indexed++)
        for (size_t i = 0; i < RMT_COUNT(ORDERS) && ORDERS[i] <= lookup->indexed; i++)
            *slot_of(lookup, tokens, lookup->indexed, ORDERS[i]) = (uint32_t)lookup->indexed;
}

static size_t match_length(const ramet_token *tokens, size_t length, size_t earlier) {
    size_t n = 0;
    while (n < rmt_min(earlier, LONGEST_MATCH) && tokens[earlier - 1 - n] == tokens[length - 1 - n]) n++;
    return n;
}

/* Of equal matches it stays with the one that it was copying from. */
static size_t find_match(rmt_lookup *lookup, const ramet_token *tokens, size_t length) {
    size_t best = lookup->distance ? match_length(tokens, length, length - lookup->distance) : 0;
    for (size_t i = 0; i < RMT_COUNT(ORDERS) && ORDERS[i] <= length; i++) {
        size_t earlier = *slot_of(lookup, tokens, length, ORDERS[i]), n = match_length(tokens, length, earlier);
        if (n <= best) continue;
        best = n;
        lookup->distance = length - earlier;
    }
    return best;
}

static void survey(rmt_guess *guess) {
    rmt_drawing *drawing = guess->goal->drawing;
    rmt_lookup *lookup = &drawing->lookup;
    if (!lookup->slots) {
        lookup->slot_count = SLOTS_FOR_A_TOKEN * (drawing->prompt_tokens + rmt_min(drawing->most_tokens, USUAL_ANSWER));
        lookup->slots = rmt_calloc(lookup->slot_count, sizeof *lookup->slots);
    }
    if (lookup->slots) catch_up(lookup, drawing->tokens, guess->goal->known);
    size_t matched = lookup->slots ? find_match(lookup, drawing->tokens, guess->goal->known) : 0;
    if (matched) drawing->streak = matched - 1; /* As many as it would have guessed right since the match began. */
    else guess->most = 0;
}

static bool propose(void *state, rmt_guess *guesses, size_t count) {
    (void)state;
    for (const rmt_guess *guess = guesses; guess < guesses + count; guess++) {
        rmt_goal *goal = guess->goal;
        ramet_token *next = goal->drawing->tokens + goal->known;
        const ramet_token *source = next - goal->drawing->lookup.distance; /* It may run on into the guesses. */
        for (; goal->proposed < guess->width; goal->proposed++) next[goal->proposed] = source[goal->proposed];
    }
    return true;
}

const rmt_proposer rmt_lookup_proposer = {.survey = survey, .propose = propose};
