/* Growing bytes, which keep a NUL after them. */
#ifndef SERVER_BUFFER_H
#define SERVER_BUFFER_H

#include "cli/common.h"

typedef struct printbuf byte_buffer;

static inline byte_buffer *buffer_create(void) { return must(printbuf_new()); }
static inline void release_buffer(byte_buffer **buffer) { printbuf_free(*buffer); }

static inline void buffer_add(byte_buffer *buffer, const char *bytes, size_t size) {
    if (size && printbuf_memappend(buffer, bytes, (int)size) < 0) must(NULL);
}

#endif
