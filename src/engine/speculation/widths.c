#include "engine/speculation/widths.h"

static const double FADING = 0.98; /* What a step leaves of earlier evidence. */

enum { MOST_IDLE_STEPS = 48 }; /* Then one guess is made whatever it is thought to yield, to learn from. */

/* What is assumed before there is evidence, and as how many observations. */
static const size_t STREAKS[RMT_STREAK_CLASSES] = {0, 1, 2, 3, 4, 6, 10, 18};
static const double CHANCES[RMT_STREAK_CLASSES] = {0.35, 0.45, 0.55, 0.6, 0.7, 0.8, 0.87, 0.92};
static const double ROW_SHARE = 0.15; /* Of a step of one row, that each further row adds. */
static const double PRIOR_WEIGHT = 2;

static size_t class_of(size_t streak) {
    size_t class = RMT_STREAK_CLASSES - 1;
    while (STREAKS[class] > streak) class --;
    return class;
}

static double chance_after(const rmt_widths *widths, size_t streak) {
    size_t class = class_of(streak);
    return (widths->hits[class] + PRIOR_WEIGHT * CHANCES[class]) / (widths->tries[class] + PRIOR_WEIGHT);
}

void rmt_widths_note_guesses(rmt_widths *widths, size_t streak, size_t tried, size_t right) {
    for (size_t i = 0; i < rmt_min(tried, right + 1); i++) { /* Those after a wrong one were never put to the test. */
        widths->tries[class_of(streak + i)]++;
        widths->hits[class_of(streak + i)] += i < right;
    }
}

void rmt_widths_note_step(rmt_widths *widths, size_t rows, double seconds) {
    double x = (double)rows;
    widths->steps.count = widths->steps.count * FADING + 1;
    widths->steps.rows = widths->steps.rows * FADING + x;
    widths->steps.seconds = widths->steps.seconds * FADING + seconds;
    widths->steps.rows_squared = widths->steps.rows_squared * FADING + x * x;
    widths->steps.rows_by_seconds = widths->steps.rows_by_seconds * FADING + x * seconds;
}

void rmt_widths_note_proposal(rmt_widths *widths, size_t tokens, double seconds) {
    double each = seconds / (double)tokens;
    widths->guess_seconds = widths->guess_seconds > 0 ? 0.75 * widths->guess_seconds + 0.25 * each : each;
}

/* Fits the line. Gives the seconds of a step of so many rows, and sets those of one more row. */
static double step_seconds(const rmt_widths *widths, size_t rows, double *row_seconds) {
    *row_seconds = ROW_SHARE;
    if (!(widths->steps.seconds > 0)) return 1 + ROW_SHARE * (double)(rows - 1);
    double count = widths->steps.count, x = widths->steps.rows / count, y = widths->steps.seconds / count;
    double assumed = y * ROW_SHARE / (1 + ROW_SHARE * (x - 1));
    double slope = (widths->steps.rows_by_seconds - count * x * y + PRIOR_WEIGHT * assumed) /
                   (widths->steps.rows_squared - count * x * x + PRIOR_WEIGHT);
    *row_seconds = fmin(fmax(slope, assumed / 4), y / x); /* No row is free, nor dearer than the average one. */
    return y + *row_seconds * ((double)rows - x);
}

static void fade(rmt_widths *widths) {
    for (size_t i = 0; i < RMT_STREAK_CLASSES; i++) {
        widths->tries[i] *= FADING;
        widths->hits[i] *= FADING;
    }
    widths->guess_seconds *= FADING;
}

/* That one more guess of a goal would be kept, which takes all of those before it too. */
static double chance_of_next(const rmt_widths *widths, const rmt_guess *guess) {
    double chance = guess->width < guess->most;
    for (size_t i = 0; i <= guess->width; i++) chance *= chance_after(widths, guess->goal->drawing->streak + i);
    return chance;
}

/* Adds the likeliest guess for as long as it yields tokens faster than the step does without it. */
void rmt_widths_choose(rmt_widths *widths, rmt_guess *guesses, size_t count, size_t taken, size_t rows, bool replays) {
    fade(widths);
    widths->idle_steps++;
    double row_seconds = 0, seconds = step_seconds(widths, taken, &row_seconds), tokens = (double)taken;
    for (; rows; rows--) {
        rmt_guess *best = NULL;
        double gain = 0;
        for (rmt_guess *guess = guesses; guess < guesses + count; guess++) {
            double chance = chance_of_next(widths, guess);
            if (chance <= gain) continue;
            best = guess;
            gain = chance;
        }
        double cost = row_seconds * (replays ? 1 + gain : 1) + widths->guess_seconds;
        if (!best || (gain * seconds <= tokens * cost && widths->idle_steps <= MOST_IDLE_STEPS)) return;
        widths->idle_steps = 0;
        best->width++;
        tokens += gain;
        seconds += cost;
    }
}
