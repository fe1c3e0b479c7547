/* Writing and passing errors. The code that finds a fault writes the message; its callers pass the status along. */
#ifndef RMT_BASE_ERROR_H
#define RMT_BASE_ERROR_H

#include "ramet/status.h"

#include <stddef.h>
#include <stdint.h>

/* Both accept a NULL `err`, and keep the message one line of valid UTF-8 whatever the arguments hold. */
void rmt_error_write(ramet_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
void rmt_error_prefix(ramet_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Macros, so that the analyser sees which status comes back. */
#define rmt_fail(err, status, ...) (rmt_error_write((err), __VA_ARGS__), (ramet_status)(status))
#define rmt_fail_memory(err) rmt_fail((err), RAMET_ERR_MEMORY, "out of memory in %s", __func__)

/* Puts "<text>: " before the message of a failure from further down, to say which file or node it was about. */
#define rmt_within(err, status, ...)                                                                                   \
    ((status) == RAMET_OK ? RAMET_OK : (rmt_error_prefix((err), __VA_ARGS__), (status)))

/* Returns a failed status from a function that has nothing to clean up. */
#define RMT_TRY(call)                                                                                                  \
    do {                                                                                                               \
        ramet_status rmt_status_ = (call);                                                                             \
        if (rmt_status_ != RAMET_OK) return rmt_status_;                                                               \
    } while (0)

/* Refuses a NULL argument of a public function, by name. */
#define RMT_REQUIRE(argument, err)                                                                                     \
    do {                                                                                                               \
        if (!(argument)) return rmt_fail((err), RAMET_ERR_ARGUMENT, "%s: %s is NULL", __func__, #argument);            \
    } while (0)

/* Lays a caller's option struct (NULL: none) over `options`, which holds the defaults. Fields that an older caller
 * lacks keep them; a nonzero field that we do not know is an error. */
ramet_status rmt_options_copy(void *options, size_t size, const void *given, ramet_error *err);

/* Refuses a flag that is not among the `known`, as a later release's would be, and so never ignores what it asks for.
 */
ramet_status rmt_flags_check(uint32_t flags, uint32_t known, ramet_error *err);

#endif
