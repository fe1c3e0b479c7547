#include "text/stop.h"

#include "text/automaton.h"
#include "text/utf8.h"

#include <string.h>

struct rmt_stop_scanner {
    rmt_automaton automaton;
    const char *const *stops;
    size_t scanned; /* It stays at the end of a stop string, once one is found. */
    uint32_t state;
};

static ramet_status add_stops(rmt_automaton *automaton, const char *const *stops, size_t count, ramet_error *err) {
    size_t room = RMT_STOP_MAX_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (!stops[i]) return rmt_fail(err, RAMET_ERR_ARGUMENT, "stop string %zu is NULL", i);
        size_t size = strnlen(stops[i], room + 1);
        if (!size) return rmt_fail(err, RAMET_ERR_ARGUMENT, "stop string %zu is empty", i);
        if (size > room)
            return rmt_fail(err, RAMET_ERR_LIMIT, "the stop strings are past the limit of %d bytes",
                            RMT_STOP_MAX_BYTES);
        if (!rmt_utf8_is_valid(stops[i], size))
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "stop string %zu is not valid UTF-8", i);
        if (!rmt_automaton_add(automaton, stops[i], size, false, (uint32_t)i)) return rmt_fail_memory(err);
        room -= size;
    }
    return rmt_automaton_finish(automaton) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_stop_create(const char *const *stops, size_t count, rmt_stop_scanner **out, ramet_error *err) {
    *out = NULL;
    if (count && !stops) return rmt_fail(err, RAMET_ERR_ARGUMENT, "the list of %zu stop strings is NULL", count);
    if (count > RMT_STOP_MAX_COUNT)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu stop strings; the limit is %d", count, RMT_STOP_MAX_COUNT);
    rmt_stop_scanner *scanner = rmt_calloc(1, sizeof *scanner);
    if (!scanner) return rmt_fail_memory(err);
    scanner->stops = stops;
    ramet_status status = add_stops(&scanner->automaton, stops, count, err);
    if (status == RAMET_OK) *out = scanner;
    else rmt_stop_free(scanner);
    return status;
}

void rmt_stop_free(rmt_stop_scanner *scanner) {
    if (scanner) rmt_automaton_free(&scanner->automaton);
    rmt_free(scanner);
}

bool rmt_stop_scan(rmt_stop_scanner *scanner, const char *text, size_t size, size_t *safe) {
    const rmt_automaton_state *states = scanner->automaton.states.items;
    while (!states[scanner->state].match && scanner->scanned < size)
        scanner->state = rmt_automaton_step(&scanner->automaton, scanner->state, text[scanner->scanned++]);
    uint32_t match = states[scanner->state].match;
    *safe = scanner->scanned - states[match ? match : scanner->state].length;
    return match != 0;
}

const char *rmt_stop_found(const rmt_stop_scanner *scanner) {
    const rmt_automaton_state *states = scanner->automaton.states.items;
    return scanner->stops[states[states[scanner->state].match].value];
}

void rmt_stop_restart(rmt_stop_scanner *scanner) { scanner->scanned = scanner->state = 0; }
