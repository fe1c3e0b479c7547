/* Finds stop strings in generated text as it grows, and says how much of the text is safe to send. */
#ifndef RMT_TEXT_STOP_H
#define RMT_TEXT_STOP_H

#include "base/error.h"

#include <stdbool.h>

enum { RMT_STOP_MAX_COUNT = 4096, RMT_STOP_MAX_BYTES = 1 << 20 /* Of all the strings together. */ };

typedef struct rmt_stop_scanner rmt_stop_scanner;

/* `count` may be 0. A NULL, empty or non-UTF-8 string is RAMET_ERR_ARGUMENT; too many or too long, RAMET_ERR_LIMIT. */
ramet_status rmt_stop_create(const char *const *stops, size_t count, rmt_stop_scanner **out, ramet_error *err);
void rmt_stop_free(rmt_stop_scanner *scanner); /* Accepts NULL. */

/* `text` extends that of the last call. Returns true if a stop string is in it, with *safe its start; else *safe is how
 * much of the text can no longer be part of one. Linear in the new text. The string that counts is the one that ends
 * first, and the longest of those, so the result does not depend on how the text was cut into calls. */
bool rmt_stop_scan(rmt_stop_scanner *scanner, const char *text, size_t size, size_t *safe);

/* The string that was found, as it was given to rmt_stop_create, whose list must still be there. */
const char *rmt_stop_found(const rmt_stop_scanner *scanner);

/* Makes it ready for another text. */
void rmt_stop_restart(rmt_stop_scanner *scanner);

#endif
