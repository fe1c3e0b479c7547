/* What every part of the program uses. It reports failure as the library does, with a status and one line; main turns
 * those into a message and an exit status. Unlike the library, it exits when a small allocation fails. */
#ifndef CLI_COMMON_H
#define CLI_COMMON_H

#include "ramet/ramet.h"

#include <errno.h>
#include <json-c/json.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

void write_error(ramet_error *err, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

/* Macros, so that the analyser sees which status comes back. */
#define fail(err, status, ...) (write_error((err), __VA_ARGS__), (status))
#define fail_errno(err, path)                                                                                          \
    (errno == EINTR ? fail_interrupted(err) : fail((err), RAMET_ERR_IO, "%s: %s", (path), strerror(errno)))
#define fail_interrupted(err) fail((err), RAMET_ERR_CANCELLED, "interrupted")

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        ramet_status status_ = (call);                                                                                 \
        if (status_ != RAMET_OK) return status_;                                                                       \
    } while (0)

/* Marks a variable whose value is released when it goes out of scope, so that a function may return from anywhere:
 *     SCOPED(heap) char *path = format("%s/refs", folder);
 * `heap` is for free, `library` for ramet_free. A module adds a kind by declaring release_KIND. */
#define SCOPED(kind) __attribute__((cleanup(release_##kind)))
void release_heap(void *pointer_address);
void release_library(void *pointer_address);
void release_json(json_object **value);
void release_descriptor(const int *descriptor);
void release_tokenizer(ramet_tokenizer **tokenizer);
void release_messages(ramet_messages **messages);
void release_session(const ramet_session *session);
void release_result(ramet_result **result);

/* Returns `memory`, or ends the program if it is NULL. */
void *must(void *memory) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* An environment variable, or NULL if it is unset or empty. */
const char *variable(const char *name);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
void mend_utf8(char *text); /* Puts a '?' for each byte that is not part of a character. */

/* Reads text strictly. If it is not JSON this gives NULL, and sets *fault unless that is NULL. */
json_object *parse_json(const char *text, const char **fault);

/* A member of a JSON object. NULL if there is none, or no object; or, for the second, if it is not a string. */
json_object *member(const json_object *object, const char *key);
const char *member_text(const json_object *object, const char *key);

/* On a clock that never goes back. */
double seconds_now(void);

#endif
