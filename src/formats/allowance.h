/* What loading a model may cost. A few bytes of a file can ask for a tensor of any size, or name the same weights any
 * number of times, and a large model has more to do than a small one. */
#ifndef RMT_FORMATS_ALLOWANCE_H
#define RMT_FORMATS_ALLOWANCE_H

#include "formats/package.h"

static inline size_t rmt_mapped_bytes(const rmt_package *package) {
    size_t bytes = 0;
    for (size_t i = 0; i < package->files.count; i++) bytes += package->files.items[i].size;
    return bytes;
}

/* In bytes of memory, or in the units of an rmt_budget. */
static inline size_t rmt_allowance(size_t file_bytes) { return ((size_t)512 << 20) + 16 * file_bytes; }

#endif
