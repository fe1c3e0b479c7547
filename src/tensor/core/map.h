/* A map from addresses to addresses, in a runtime's blocks. Zeroed, it is empty. */
#ifndef RMT_TENSOR_CORE_MAP_H
#define RMT_TENSOR_CORE_MAP_H

#include "tensor/core/tensor.h"

typedef struct {
    struct rmt_map_entry {
        void *key, *value;
    } * entries; /* Those without a key are vacant. */
    size_t count, capacity;
} rmt_map;

void *rmt_map_get(const rmt_map *map, const void *key);
bool rmt_map_add(ramet_exec *exec, rmt_map *map, void *key, void *value); /* The key is new. */
void rmt_map_free(ramet_exec *exec, rmt_map *map);

#endif
