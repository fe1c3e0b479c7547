#include "engine/slabs.h"

enum { FEWEST_SLOTS = 32, MOST_SLAB_BYTES = 512 << 20 };

typedef struct rmt_slab {
    rmt_address start;
    size_t slot_bytes, slots, vacancies;
    uint32_t vacant[];
} slab;

static void release_empty(rmt_slabs *slabs) {
    size_t kept = 0;
    for (size_t i = 0; i < slabs->all.count; i++) {
        slab *s = slabs->all.items[i];
        if (s->vacancies < s->slots) {
            slabs->all.items[kept++] = s;
            continue;
        }
        slabs->device->functions->release(slabs->device, s->start);
        rmt_free(s);
    }
    slabs->all.count = kept;
}

/* Each new slab doubles the slots of its size, so memory follows use and the buffers stay few. */
static size_t slots_to_add(const rmt_slabs *slabs, size_t slot_bytes) {
    size_t alike = 0, room = slabs->budget;
    for (size_t i = 0; i < slabs->all.count; i++) {
        const slab *s = slabs->all.items[i];
        alike += s->slot_bytes == slot_bytes ? s->slots : 0;
        room -= rmt_min(room, s->slots * s->slot_bytes);
    }
    size_t most = rmt_min(slabs->device->most_reach_bytes, MOST_SLAB_BYTES) / slot_bytes;
    return rmt_max(1, rmt_min(rmt_max(alike, FEWEST_SLOTS), rmt_min(most, room / slot_bytes + 1)));
}

static ramet_status add_slab(rmt_slabs *slabs, size_t slot_bytes, ramet_error *err) {
    rmt_device *device = slabs->device;
    if (slot_bytes > device->most_reach_bytes)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a page or a state takes %zu bytes, but the limit of %s is %zu",
                        slot_bytes, device->name, device->most_reach_bytes);
    release_empty(slabs);
    size_t slots = slots_to_add(slabs, slot_bytes);
    slab *s = rmt_malloc(1, sizeof *s + slots * sizeof *s->vacant);
    ramet_status status = s && rmt_vector_reserve(&slabs->all, slabs->all.count + 1) ? RAMET_OK : rmt_fail_memory(err);
    if (status == RAMET_OK) {
        do status = device->functions->allocate(device, slots * slot_bytes, &s->start, err);
        while (status == RAMET_ERR_MEMORY && (slots /= 2));
    }
    if (status != RAMET_OK) {
        rmt_free(s);
        return status;
    }
    s->slot_bytes = slot_bytes;
    s->slots = s->vacancies = slots;
    for (size_t i = 0; i < slots; i++) s->vacant[i] = (uint32_t)(slots - 1 - i);
    slabs->all.items[slabs->all.count++] = s;
    return RAMET_OK;
}

ramet_status rmt_slabs_take(rmt_slabs *slabs, size_t bytes, rmt_address *out, ramet_error *err) {
    size_t slot_bytes = rmt_round_up(bytes, RMT_CACHE_LINE), i = 0;
    while (i < slabs->all.count && (slabs->all.items[i]->slot_bytes != slot_bytes || !slabs->all.items[i]->vacancies))
        i++;
    if (i == slabs->all.count) {
        RMT_TRY(add_slab(slabs, slot_bytes, err));
        i = slabs->all.count - 1;
    }
    slab *s = slabs->all.items[i];
    *out = s->start + s->vacant[--s->vacancies] * slot_bytes;
    return RAMET_OK;
}

void rmt_slabs_give(rmt_slabs *slabs, rmt_address place) {
    for (size_t i = 0; i < slabs->all.count; i++) {
        slab *s = slabs->all.items[i];
        size_t slot = (place - s->start) / s->slot_bytes;
        if (slot < s->slots) s->vacant[s->vacancies++] = (uint32_t)slot;
    }
}

void rmt_slabs_free(rmt_slabs *slabs) {
    release_empty(slabs);
    rmt_free(slabs->all.items);
}
