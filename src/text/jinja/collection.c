/* Lists, dicts, and iteration over any value. Dicts are searched in order: those of a conversation have a few keys. */
#include "text/jinja/value.h"

typedef struct jinja_room {
    jinja_value *next, *end;
    jinja_value items[];
} jinja_room;

void rmt_jinja_reserve(jinja_context *context, jinja_list *list, size_t more) {
    jinja_room *room = list->room;
    bool last = room && list->items + list->count == room->next;
    if (last && more <= (size_t)(room->end - room->next)) return;
    size_t capacity = list->count + rmt_min(more, JINJA_MAX_MEMORY) + (last ? list->count : 0);
    room = rmt_jinja_allocate(context, sizeof *room + capacity * sizeof *room->items, 1);
    if (list->count) memcpy(room->items, list->items, list->count * sizeof *room->items);
    room->next = room->items + list->count;
    room->end = room->items + capacity;
    *list = (jinja_list){room->items, list->count, room};
}

void rmt_jinja_push(jinja_context *context, jinja_list *list, jinja_value item) {
    rmt_jinja_reserve(context, list, 1);
    *list->room->next++ = item;
    list->count++;
}

void rmt_jinja_extend(jinja_context *context, jinja_list *list, jinja_list more) {
    if (more.count) rmt_jinja_reserve(context, list, more.count);
    for (size_t i = 0; i < more.count; i++) rmt_jinja_push(context, list, more.items[i]);
}

jinja_value rmt_jinja_pair(jinja_context *context, jinja_value first, jinja_value second) {
    jinja_list pair = {0};
    rmt_jinja_extend(context, &pair, (jinja_list){(jinja_value[]){first, second}, 2, NULL});
    return jinja_collection(JINJA_TUPLE, pair);
}

jinja_value rmt_jinja_share(jinja_context *context, jinja_kind kind, jinja_list list) {
    jinja_list *shared = rmt_jinja_allocate(context, 1, sizeof *shared);
    *shared = list;
    return (jinja_value){.kind = kind, .shared = shared};
}

jinja_value *rmt_jinja_lookup(jinja_context *context, jinja_list dict, jinja_value key) {
    if (!jinja_is_hashable(key)) jinja_fail(context, "%s cannot be a key", rmt_jinja_type_name(key));
    for (size_t i = 0; i < dict.count; i += 2) {
        const jinja_value *candidate = &dict.items[i];
        /* Most keys are told apart by their size alone, at a fraction of a step. */
        bool differs =
            key.kind == JINJA_STRING && candidate->kind == JINJA_STRING && candidate->string.size != key.string.size;
        if (!differs && rmt_jinja_equal(context, *candidate, key)) {
            jinja_spend(context, i / 16);
            return &dict.items[i + 1];
        }
    }
    jinja_spend(context, dict.count / 16);
    return NULL;
}

void rmt_jinja_store(jinja_context *context, jinja_list *dict, jinja_value key, jinja_value value) {
    jinja_value *place = rmt_jinja_lookup(context, *dict, key);
    if (place) *place = value;
    else rmt_jinja_extend(context, dict, (jinja_list){(jinja_value[]){key, value}, 2, NULL});
}

jinja_value rmt_jinja_collect(jinja_context *context, jinja_kind kind, jinja_list items) {
    if (kind != JINJA_DICT) return jinja_collection(kind, items);
    jinja_list dict = {0};
    rmt_jinja_reserve(context, &dict, items.count);
    for (size_t i = 0; i < items.count; i += 2) rmt_jinja_store(context, &dict, items.items[i], items.items[i + 1]);
    return jinja_collection(JINJA_DICT, dict);
}

jinja_list rmt_jinja_pairs(jinja_context *context, jinja_list dict) {
    jinja_list pairs = {0};
    rmt_jinja_reserve(context, &pairs, dict.count / 2);
    for (size_t i = 0; i < dict.count; i += 2)
        rmt_jinja_push(context, &pairs, jinja_collection(JINJA_TUPLE, (jinja_list){dict.items + i, 2, NULL}));
    return pairs;
}

bool rmt_jinja_is_iterable(jinja_value value) {
    return value.kind == JINJA_UNDEFINED || (value.kind >= JINJA_STRING && value.kind <= JINJA_DICT);
}

jinja_list rmt_jinja_items(jinja_context *context, jinja_value value) {
    jinja_list items = {0};
    switch (value.kind) {
    case JINJA_UNDEFINED: break;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW: return value.list;
    case JINJA_ITERATOR:
        items = *value.shared;
        *value.shared = (jinja_list){0};
        break;
    case JINJA_STRING:
        rmt_jinja_reserve(context, &items, rmt_jinja_character_count(context, value.string));
        for (size_t begin = 0, end = 0; begin < value.string.size; begin = end) {
            rmt_jinja_next_character(value.string, &end);
            rmt_jinja_push(context, &items, jinja_text(jinja_cut(value.string, begin, end)));
        }
        break;
    case JINJA_RANGE:
        rmt_jinja_reserve(context, &items, value.range.count);
        for (size_t i = 0; i < value.range.count; i++) rmt_jinja_push(context, &items, jinja_range_item(value, i));
        break;
    case JINJA_DICT:
        rmt_jinja_reserve(context, &items, value.list.count / 2);
        for (size_t i = 0; i < value.list.count; i += 2) rmt_jinja_push(context, &items, value.list.items[i]);
        break;
    default: rmt_jinja_fail_type(context, value, "something to iterate over");
    }
    return items;
}

size_t rmt_jinja_length(jinja_context *context, jinja_value value) {
    switch (value.kind) {
    case JINJA_UNDEFINED: return 0;
    case JINJA_STRING: return rmt_jinja_character_count(context, value.string);
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW: return value.list.count;
    case JINJA_RANGE: return value.range.count;
    case JINJA_DICT: return value.list.count / 2;
    default: rmt_jinja_fail_type(context, value, "something with a length");
    }
}

/* Not qsort, which is unstable, and which a comparison that fails could not leave. */
static void merge_sort(jinja_context *context, size_t *order, size_t *spare, size_t count, const jinja_value *keys,
                       int later) {
    if (count < 2) return;
    size_t half = count / 2;
    merge_sort(context, order, spare, half, keys, later);
    merge_sort(context, order + half, spare, count - half, keys, later);
    memcpy(spare, order, half * sizeof *order);
    for (size_t left = 0, right = half, next = 0; left < half; next++) {
        bool overtakes = right < count && rmt_jinja_order(context, keys[spare[left]], keys[order[right]]) == later;
        order[next] = overtakes ? order[right++] : spare[left++];
    }
}

jinja_list rmt_jinja_sort(jinja_context *context, jinja_list items, jinja_list keys, bool reverse) {
    size_t *order = rmt_jinja_allocate(context, 2 * items.count, sizeof *order);
    for (size_t i = 0; i < items.count; i++) order[i] = i;
    merge_sort(context, order, order + items.count, items.count, keys.items, reverse ? -1 : 1);
    jinja_list sorted = {0};
    rmt_jinja_reserve(context, &sorted, items.count);
    for (size_t i = 0; i < items.count; i++) rmt_jinja_push(context, &sorted, items.items[order[i]]);
    return sorted;
}
