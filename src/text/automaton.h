/* An Aho-Corasick automaton: it finds any of many byte strings in one pass over a text. */
#ifndef RMT_TEXT_AUTOMATON_H
#define RMT_TEXT_AUTOMATON_H

#include "base/memory.h"

#include <stdint.h>

/* A state stands for the start of a pattern. States are named by index, and 0 is both the empty string and "none". */
typedef struct {
    uint32_t length;
    uint32_t fallback; /* The longest proper suffix that is a state. */
    uint32_t match;    /* The longest suffix, this state included, that is a whole pattern. */
    uint32_t value;    /* What a whole pattern was added with. */
    uint32_t child, sibling;
    uint8_t byte;
} rmt_automaton_state;

/* Zeroed, it has no patterns. Add them, finish it, and then step from state 0. */
typedef struct {
    RMT_VECTOR(rmt_automaton_state) states;
    uint32_t first_step[256]; /* Most bytes of a text start no pattern, and this says so at once. */
} rmt_automaton;

/* Both give false without memory. A pattern is not empty, and keeps its first value if it is added again. One added
 * `backwards` is for a text that is read from its end. Callers keep the patterns' total size under 4 GiB. */
bool rmt_automaton_add(rmt_automaton *automaton, const char *pattern, size_t size, bool backwards, uint32_t value);
bool rmt_automaton_finish(rmt_automaton *automaton);
void rmt_automaton_free(rmt_automaton *automaton);

/* The state for the longest suffix of the text, with this byte, that starts a pattern. Amortised constant time. */
uint32_t rmt_automaton_step(const rmt_automaton *automaton, uint32_t state, char byte);

#endif
