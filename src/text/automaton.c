#include "text/automaton.h"

static uint32_t child_of(const rmt_automaton *automaton, uint32_t state, uint8_t byte) {
    if (!state) return automaton->first_step[byte];
    const rmt_automaton_state *states = automaton->states.items;
    uint32_t child = states[state].child;
    while (child && states[child].byte != byte) child = states[child].sibling;
    return child;
}

static bool ensure_root(rmt_automaton *automaton) {
    return automaton->states.count || rmt_vector_push(&automaton->states, (rmt_automaton_state){0});
}

/* 0 without memory. */
static uint32_t add_child(rmt_automaton *automaton, uint32_t state, uint8_t byte) {
    rmt_automaton_state parent = automaton->states.items[state];
    rmt_automaton_state added = {.length = parent.length + 1, .sibling = parent.child, .byte = byte};
    uint32_t child = (uint32_t)automaton->states.count;
    if (!rmt_vector_push(&automaton->states, added)) return 0;
    automaton->states.items[state].child = child;
    if (!state) automaton->first_step[byte] = child;
    return child;
}

bool rmt_automaton_add(rmt_automaton *automaton, const char *pattern, size_t size, bool backwards, uint32_t value) {
    if (!ensure_root(automaton)) return false;
    uint32_t state = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)pattern[backwards ? size - 1 - i : i];
        uint32_t child = child_of(automaton, state, byte);
        state = child ? child : add_child(automaton, state, byte);
        if (!state) return false;
    }
    rmt_automaton_state *last = &automaton->states.items[state];
    if (!last->match) last->value = value;
    last->match = state;
    return true;
}

/* Breadth first, because a state's fallback is shorter than the state and must be done before it. */
bool rmt_automaton_finish(rmt_automaton *automaton) {
    uint32_t *queue = ensure_root(automaton) ? rmt_calloc(automaton->states.count, sizeof *queue) : NULL;
    if (!queue) return false;
    rmt_automaton_state *states = automaton->states.items;
    for (size_t head = 0, tail = 1; head < tail; head++) {
        uint32_t parent = queue[head];
        for (uint32_t child = states[parent].child; child; child = states[child].sibling) {
            rmt_automaton_state *state = &states[child];
            if (parent) state->fallback = rmt_automaton_step(automaton, states[parent].fallback, (char)state->byte);
            if (!state->match) state->match = states[state->fallback].match;
            queue[tail++] = child;
        }
    }
    rmt_free(queue);
    return true;
}

void rmt_automaton_free(rmt_automaton *automaton) { rmt_free(automaton->states.items); }

uint32_t rmt_automaton_step(const rmt_automaton *automaton, uint32_t state, char byte) {
    for (;; state = automaton->states.items[state].fallback) {
        uint32_t child = child_of(automaton, state, (uint8_t)byte);
        if (child || !state) return child;
    }
}
