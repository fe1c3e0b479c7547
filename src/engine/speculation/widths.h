/* How many tokens are worth proposing, from what a station has measured lately: how often a guess is right, what it
 * costs to make, and what one more row adds to a step. Old evidence fades, so a proposer that has stopped paying is
 * tried again now and then. */
#ifndef RMT_ENGINE_SPECULATION_WIDTHS_H
#define RMT_ENGINE_SPECULATION_WIDTHS_H

#include "engine/speculation/proposer.h"

enum { RMT_STREAK_CLASSES = 8 };

/* Zeroed, it knows nothing. */
typedef struct {
    double tries[RMT_STREAK_CLASSES], hits[RMT_STREAK_CLASSES]; /* By how many guesses in a row were right before. */
    struct {
        double count, rows, seconds, rows_squared, rows_by_seconds;
    } steps; /* Sums, for a line through them. */
    double guess_seconds;
    size_t idle_steps; /* Since the last guess. */
} rmt_widths;

void rmt_widths_note_guesses(rmt_widths *widths, size_t streak, size_t tried, size_t right);
void rmt_widths_note_step(rmt_widths *widths, size_t rows, double seconds); /* Of one that only decodes. */
void rmt_widths_note_proposal(rmt_widths *widths, size_t tokens, double seconds);

/* Sets the widths that give the most tokens a second, with at most `rows` in all, to a step that has `taken` rows
 * besides. With `replays`, a guess that is kept runs a second time. */
void rmt_widths_choose(rmt_widths *widths, rmt_guess *guesses, size_t count, size_t taken, size_t rows, bool replays);

#endif
