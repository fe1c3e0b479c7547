/* Attributes, items and slices. As in Jinja, a.b tries a method before a key and a['b'] a key before a method, and what
 * is missing is undefined rather than an error. */
#include "text/jinja/machine.h"

jinja_value rmt_jinja_attribute(jinja_context *context, jinja_value object, jinja_string name) {
    rmt_jinja_require_defined(context, object);
    const jinja_builtin *method = rmt_jinja_find_method(object, name);
    if (method) return rmt_jinja_bind_method(context, object, method);
    if (object.kind == JINJA_LOOP) return rmt_jinja_loop_attribute(context, object.loop, name);
    const jinja_value *found = NULL;
    if (object.kind == JINJA_DICT) found = rmt_jinja_lookup(context, object.list, jinja_text(name));
    if (object.kind == JINJA_NAMESPACE) found = rmt_jinja_lookup(context, *object.shared, jinja_text(name));
    return found ? *found : jinja_undefined(name);
}

/* Walks from the nearer end, so that text[-1] does not count the whole text. */
static jinja_value character(jinja_context *context, jinja_string string, int64_t index) {
    size_t begin = string.size;
    if (index >= 0) begin = rmt_jinja_character_offset(context, string, (size_t)index);
    for (; index < 0 && begin; index++) {
        jinja_spend(context, 1);
        rmt_jinja_previous_character(string, &begin);
    }
    if (index < 0 || begin == string.size) return jinja_undefined(jinja_literal("a character past the end"));
    size_t end = begin;
    rmt_jinja_next_character(string, &end);
    return jinja_text(jinja_cut(string, begin, end));
}

jinja_value rmt_jinja_item(jinja_context *context, jinja_value object, jinja_value key) {
    rmt_jinja_require_defined(context, object);
    const jinja_value *found =
        object.kind == JINJA_DICT && jinja_is_hashable(key) ? rmt_jinja_lookup(context, object.list, key) : NULL;
    if (found) return *found;
    if (key.kind == JINJA_STRING) return rmt_jinja_attribute(context, object, key.string);
    if (jinja_is_whole(key) && object.kind == JINJA_STRING) return character(context, object.string, key.integer);
    if (jinja_is_whole(key) && (jinja_is_array(object) || object.kind == JINJA_RANGE)) {
        size_t count = rmt_jinja_length(context, object), index = (size_t)key.integer + (key.integer < 0 ? count : 0);
        if (index < count)
            return object.kind == JINJA_RANGE ? jinja_range_item(object, index) : object.list.items[index];
    }
    return jinja_undefined(jinja_literal("the item at that index"));
}

/* A slice's start or stop, brought into [0, count], or into [-1, count - 1] when it walks backwards. */
static int64_t slice_bound(jinja_context *context, jinja_value bound, int64_t fallback, int64_t count, bool backwards) {
    if (!jinja_is_given(bound)) return fallback;
    int64_t index = rmt_jinja_as_integer(context, bound);
    if (index < 0) index += count;
    return index < 0 ? -backwards : index >= count ? count - backwards : index;
}

jinja_value rmt_jinja_slice(jinja_context *context, jinja_value object, jinja_value start, jinja_value stop,
                            jinja_value step) {
    if (object.kind != JINJA_STRING && object.kind != JINJA_RANGE && !jinja_is_array(object))
        rmt_jinja_fail_type(context, object, "a string or a list to slice");
    int64_t count = (int64_t)rmt_jinja_length(context, object),
            stride = jinja_is_given(step) ? rmt_jinja_as_integer(context, step) : 1;
    if (!stride) jinja_fail(context, "a slice's step cannot be zero");
    bool backwards = stride < 0;
    int64_t begin = slice_bound(context, start, backwards ? count - 1 : 0, count, backwards);
    int64_t end = slice_bound(context, stop, backwards ? -1 : count, count, backwards);

    if (stride == 1 && object.kind == JINJA_STRING) {
        size_t first = rmt_jinja_character_offset(context, object.string, (size_t)begin);
        return jinja_text(jinja_cut(object.string, first,
                                    rmt_max(first, rmt_jinja_character_offset(context, object.string, (size_t)end))));
    }
    jinja_list items = rmt_jinja_items(context, object), picked = {0};
    if (stride == 1) {
        picked = jinja_sublist(items, (size_t)begin, (size_t)end);
    } else {
        jinja_value indices = rmt_jinja_range(begin, end, stride);
        rmt_jinja_reserve(context, &picked, indices.range.count);
        for (size_t i = 0; i < indices.range.count; i++)
            rmt_jinja_push(context, &picked, items.items[jinja_range_item(indices, i).integer]);
    }
    if (object.kind == JINJA_STRING) return jinja_text(rmt_jinja_join(context, picked, jinja_literal("")));
    return jinja_collection(object.kind == JINJA_TUPLE ? JINJA_TUPLE : JINJA_LIST, picked);
}
