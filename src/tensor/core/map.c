#include "tensor/core/map.h"

#include "tensor/core/runtime.h"

static struct rmt_map_entry *entry_for(const rmt_map *map, const void *key) {
    size_t mask = map->capacity - 1, i = (uintptr_t)key * 0x9E3779B97F4A7C15U >> 32 & mask;
    while (map->entries[i].key && map->entries[i].key != key) i = (i + 1) & mask;
    return &map->entries[i];
}

void *rmt_map_get(const rmt_map *map, const void *key) { return map->capacity ? entry_for(map, key)->value : NULL; }

bool rmt_map_add(ramet_exec *exec, rmt_map *map, void *key, void *value) {
    if (2 * map->count >= map->capacity) {
        rmt_map grown = {.count = map->count, .capacity = rmt_max(16, 2 * map->capacity)};
        if (!(grown.entries = rmt_block_take(exec->runtime, grown.capacity * sizeof *grown.entries)))
            return rmt_refuse(exec, RAMET_ERR_MEMORY, "map", "no memory for %zu entries", grown.capacity);
        memset(grown.entries, 0, grown.capacity * sizeof *grown.entries);
        for (size_t i = 0; i < map->capacity; i++)
            if (map->entries[i].key) *entry_for(&grown, map->entries[i].key) = map->entries[i];
        rmt_map_free(exec, map);
        *map = grown;
    }
    *entry_for(map, key) = (struct rmt_map_entry){key, value};
    map->count++;
    return true;
}

void rmt_map_free(ramet_exec *exec, rmt_map *map) {
    if (map->entries) rmt_block_give(exec->runtime, map->entries);
}
