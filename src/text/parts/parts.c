#include "text/parts/parts.h"

#include "base/json.h"

#include <string.h>

void rmt_parts_free(rmt_parts *parts) {
    for (size_t i = 0; i < parts->list.count; i++) rmt_free(parts->list.items[i].text.items);
    rmt_free(parts->list.items);
    rmt_free(parts->text.items);
    rmt_stop_free(parts->stops);
}

static bool is_open(const rmt_parts *parts) { return !parts->ended && !parts->failed; }
static rmt_part *last_part(const rmt_parts *parts) {
    return parts->list.count ? &parts->list.items[parts->list.count - 1] : NULL;
}

static void settle(rmt_parts *parts, rmt_part *part, size_t size) {
    if (part->kind == RAMET_PART_TEXT)
        parts->failed |= !rmt_bytes_append(&parts->text, part->text.items + part->settled, size - part->settled);
    part->settled = size;
}

static void settle_last(rmt_parts *parts) {
    if (parts->list.count) settle(parts, last_part(parts), last_part(parts)->text.count);
    rmt_stop_restart(parts->stops);
}

static rmt_part *begin(rmt_parts *parts, ramet_part_kind kind) {
    settle_last(parts);
    if (rmt_vector_push(&parts->list, (rmt_part){.kind = kind}) && rmt_bytes_append(&last_part(parts)->text, "", 0))
        return last_part(parts);
    parts->failed = true;
    return NULL;
}

void rmt_parts_write(rmt_parts *parts, ramet_part_kind kind, const char *text, size_t size) {
    if (!size || !is_open(parts)) return;
    rmt_part *part = parts->list.count && last_part(parts)->kind == kind ? last_part(parts) : begin(parts, kind);
    if (!part || !rmt_bytes_append(&part->text, text, size)) {
        parts->failed = true;
        return;
    }
    size_t safe = part->text.count;
    if (kind == RAMET_PART_TEXT && rmt_stop_scan(parts->stops, part->text.items, part->text.count, &safe)) {
        parts->stop = rmt_stop_found(parts->stops);
        parts->ended = true;
    }
    settle(parts, part, safe);
}

void rmt_parts_begin_call(rmt_parts *parts, const char *name, const char *id) {
    rmt_part *part = is_open(parts) ? begin(parts, RAMET_PART_CALL) : NULL;
    if (!part) return;
    part->name = name;
    memcpy(part->id, id, strlen(id) + 1);
}

void rmt_parts_end_call(rmt_parts *parts) {
    if (!is_open(parts)) return;
    rmt_part *part = last_part(parts);
    json_object *arguments = NULL;
    parts->failed = rmt_json_parse_strictly(part->text.items, part->text.count, &arguments, NULL) == RAMET_ERR_MEMORY;
    part->whole = json_object_is_type(arguments, json_type_object);
    json_object_put(arguments);
}

void rmt_parts_end(rmt_parts *parts) {
    if (is_open(parts)) settle_last(parts);
    parts->ended = true;
}

size_t rmt_parts_count(const rmt_parts *parts) {
    const rmt_part *part = last_part(parts);
    return parts->list.count - (part && part->kind == RAMET_PART_TEXT && !part->settled);
}

ramet_part rmt_parts_view(const rmt_parts *parts, size_t index, size_t from) {
    const rmt_part *part = &parts->list.items[index];
    return (ramet_part){.kind = part->kind,
                        .index = (uint32_t)index,
                        .id = part->name ? part->id : NULL,
                        .name = part->name,
                        .text = part->text.items + from,
                        .text_size = part->settled - from};
}

static const char *put(char **place, const char *text, size_t size) {
    char *copy = memcpy(*place, text, size);
    *place += size + 1;
    return copy;
}

ramet_part *rmt_parts_copy(const rmt_parts *parts) {
    size_t count = rmt_parts_count(parts), size = count * sizeof(ramet_part);
    for (size_t i = 0; i < count; i++) {
        const rmt_part *part = &parts->list.items[i];
        size += part->settled + 1 + (part->name ? strlen(part->name) + 1 + RMT_ID_SIZE : 0);
    }
    ramet_part *copies = rmt_calloc(size, 1);
    if (!copies) return NULL;
    char *place = (char *)(copies + count);
    for (ramet_part *copy = copies; copy < copies + count; copy++) {
        *copy = rmt_parts_view(parts, (size_t)(copy - copies), 0);
        copy->text = put(&place, copy->text, copy->text_size);
        if (!copy->name) continue;
        copy->flags = parts->list.items[copy->index].whole ? RAMET_PART_WHOLE : 0;
        copy->name = put(&place, copy->name, strlen(copy->name));
        copy->id = put(&place, copy->id, strlen(copy->id));
    }
    return copies;
}
