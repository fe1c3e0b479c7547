/* An index of the n-grams in a turn's tokens, which finds where their end was said before. */
#ifndef RMT_ENGINE_SPECULATION_LOOKUP_H
#define RMT_ENGINE_SPECULATION_LOOKUP_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty; rmt_free(lookup.slots) ends it. */
typedef struct {
    uint32_t *slots; /* By an n-gram's hash, the position after its latest use. A collision only loses a match. */
    size_t slot_count;
    size_t indexed;  /* The tokens that it has seen. */
    size_t distance; /* From the end back to the best match; 0 if there is none. */
} rmt_lookup;

#endif
