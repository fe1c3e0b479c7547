#include "engine/store.h"

#include <string.h>

/* Aligned by hand, since glibc's aligned_alloc cannot reuse a freed block of the same size, and the heap then grows. */
static ramet_status open_on_host(rmt_store *store, rmt_room *room, ramet_error *err) {
    (void)store;
    uint8_t *allocation = room->allocation = rmt_malloc(room->bytes + RMT_CACHE_LINE, 1);
    if (!allocation) return rmt_fail_memory(err);
    room->memory = allocation + (RMT_CACHE_LINE - (uintptr_t)allocation % RMT_CACHE_LINE);
    return RAMET_OK;
}

static ramet_status open_on_device(rmt_store *store, rmt_room *room, ramet_error *err) {
    RMT_TRY(rmt_slabs_take(&store->slabs, room->bytes, &room->address, err));
    store->device_bytes += room->bytes;
    return RAMET_OK;
}

bool rmt_room_open(rmt_store *store, rmt_room *room, size_t bytes) {
    *room = (rmt_room){.bytes = bytes};
    return (store->slabs.device && open_on_device(store, room, NULL) == RAMET_OK) ||
           open_on_host(store, room, NULL) == RAMET_OK;
}

void rmt_room_close(rmt_store *store, rmt_room *room) {
    if (room->address) {
        rmt_slabs_give(&store->slabs, room->address);
        store->device_bytes -= room->bytes;
    }
    rmt_free(room->allocation);
    *room = (rmt_room){.bytes = room->bytes};
}

static ramet_status move(rmt_store *store, rmt_room *room, ramet_status (*open)(rmt_store *, rmt_room *, ramet_error *),
                         ramet_error *err) {
    rmt_room moved = {.bytes = room->bytes};
    RMT_TRY(open(store, &moved, err));
    ramet_status status = rmt_room_copy(store, &moved, room, room->bytes, err);
    rmt_room_close(store, status == RAMET_OK ? room : &moved);
    if (status == RAMET_OK) *room = moved;
    return status;
}

ramet_status rmt_room_to_device(rmt_store *store, rmt_room *room, ramet_error *err) {
    return move(store, room, open_on_device, err);
}

ramet_status rmt_room_to_host(rmt_store *store, rmt_room *room, ramet_error *err) {
    return move(store, room, open_on_host, err);
}

ramet_status rmt_room_copy(const rmt_store *store, const rmt_room *to, const rmt_room *from, size_t bytes,
                           ramet_error *err) {
    rmt_device *device = store->slabs.device;
    if (!bytes) return RAMET_OK;
    if (to->address) {
        if (!from) return device->functions->clear(device, to->address, bytes, err);
        return from->address ? device->functions->copy(device, to->address, from->address, bytes, err)
                             : device->functions->upload(device, to->address, from->memory, bytes, err);
    }
    if (from && from->address) return device->functions->download(device, to->memory, from->address, bytes, err);
    if (from) memcpy(to->memory, from->memory, bytes);
    else memset(to->memory, 0, bytes);
    return RAMET_OK;
}
