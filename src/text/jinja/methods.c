/* The methods of dicts and lists, and which methods a value has. */
#include "text/jinja/builtins.h"

JINJA_BUILTIN(get) {
    const jinja_value *found = rmt_jinja_lookup(context, self.list, given[0]);
    return found ? *found : jinja_or(given[1], jinja_none());
}

JINJA_BUILTIN(items) { return jinja_collection(JINJA_VIEW, rmt_jinja_pairs(context, self.list)); }
JINJA_BUILTIN(keys) { return jinja_collection(JINJA_VIEW, rmt_jinja_items(context, self)); }

JINJA_BUILTIN(values) {
    jinja_list list = {0};
    for (size_t i = 1; i < self.list.count; i += 2) rmt_jinja_push(context, &list, self.list.items[i]);
    return jinja_collection(JINJA_VIEW, list);
}

JINJA_BUILTIN(copy) { return self; }

JINJA_BUILTIN(count) {
    int64_t matches = 0;
    for (size_t i = 0; i < self.list.count; i++) matches += rmt_jinja_equal(context, self.list.items[i], given[0]);
    return jinja_integer(matches);
}

JINJA_BUILTIN(index_of) {
    for (size_t i = 0; i < self.list.count; i++)
        if (rmt_jinja_equal(context, self.list.items[i], given[0])) return jinja_integer((int64_t)i);
    jinja_fail(context, "the value is not in the list");
}

static const jinja_builtin dict_methods[] = {
    {"get", get, "key default", 1},
    {"items", items, NULL, 0},
    {"keys", keys, NULL, 0},
    {"values", values, NULL, 0},
    {"copy", copy, NULL, 0},
    {.name = "clear"},
    {.name = "pop"},
    {.name = "popitem"},
    {.name = "setdefault"},
    {.name = "update"},
    {0},
};

static const jinja_builtin list_methods[] = {
    {"copy", copy, NULL, 0},
    {"count", count, "value", 1},
    {"index", index_of, "value", 1},
    {.name = "append"},
    {.name = "clear"},
    {.name = "extend"},
    {.name = "insert"},
    {.name = "pop"},
    {.name = "remove"},
    {.name = "reverse"},
    {.name = "sort"},
    {0},
};

const jinja_builtin *rmt_jinja_find_method(jinja_value object, jinja_string name) {
    switch (object.kind) {
    case JINJA_STRING: return rmt_jinja_find_builtin(rmt_jinja_string_methods, name);
    case JINJA_DICT: return rmt_jinja_find_builtin(dict_methods, name);
    case JINJA_LIST:
    case JINJA_TUPLE: return rmt_jinja_find_builtin(list_methods, name);
    case JINJA_LOOP: return rmt_jinja_find_builtin(rmt_jinja_loop_methods, name);
    default: return NULL;
    }
}

jinja_value rmt_jinja_bind_method(jinja_context *context, jinja_value object, const jinja_builtin *method) {
    if (!method->run) return jinja_undefined(jinja_literal(method->name));
    jinja_value *self = rmt_jinja_allocate(context, 1, sizeof *self);
    *self = object;
    return (jinja_value){.kind = JINJA_FUNCTION, .function = {method, self}};
}
