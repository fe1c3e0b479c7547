/* Filters of lists, dicts, and whatever else can be iterated. */
#include "text/jinja/builtins.h"

static jinja_value item_or(jinja_context *context, jinja_value object, jinja_value key, jinja_value fallback) {
    jinja_value item = rmt_jinja_item(context, object, key);
    return item.kind == JINJA_UNDEFINED && jinja_is_given(fallback) ? fallback : item;
}

/* Follows a path such as "function.name" or "parts.0". What is missing becomes `fallback`, if that is given. */
static jinja_value follow(jinja_context *context, jinja_value item, jinja_value path, jinja_value fallback) {
    if (!jinja_is_given(path)) return item;
    if (path.kind != JINJA_STRING) return item_or(context, item, path, fallback);
    for (size_t begin = 0; begin <= path.string.size;) {
        size_t end = rmt_min(rmt_jinja_find(context, path.string, jinja_literal("."), begin), path.string.size);
        jinja_string name = jinja_cut(path.string, begin, end);
        int64_t index = 0;
        bool numbered =
            rmt_jinja_is_all(context, name, JINJA_ALL_DIGITS) && rmt_jinja_parse_integer(context, name, 10, &index);
        item = item_or(context, item, numbered ? jinja_integer(index) : jinja_text(name), fallback);
        begin = end + 1;
    }
    return item;
}

static jinja_list follow_each(jinja_context *context, jinja_list items, jinja_value path, jinja_value fallback) {
    jinja_list found = {0};
    rmt_jinja_reserve(context, &found, items.count);
    for (size_t i = 0; i < items.count; i++)
        rmt_jinja_push(context, &found, follow(context, items.items[i], path, fallback));
    return found;
}

/* What the items are compared by. */
static jinja_list keys_of(jinja_context *context, jinja_list items, jinja_value case_sensitive, jinja_value path) {
    jinja_list keys = follow_each(context, items, path, jinja_none());
    for (size_t i = 0; i < keys.count && !rmt_jinja_truth(case_sensitive); i++)
        if (keys.items[i].kind == JINJA_STRING)
            keys.items[i].string = rmt_jinja_change_case(context, keys.items[i].string, JINJA_LOWER);
    return keys;
}

JINJA_BUILTIN(length) { return jinja_integer((int64_t)rmt_jinja_length(context, self)); }
JINJA_BUILTIN(list) { return jinja_collection(JINJA_LIST, rmt_jinja_items(context, self)); }

JINJA_BUILTIN(first) {
    jinja_list items = rmt_jinja_items(context, self);
    if (self.kind == JINJA_ITERATOR) *self.shared = jinja_sublist(items, 1, items.count);
    return items.count ? items.items[0] : jinja_undefined(jinja_literal("the first item of nothing"));
}

JINJA_BUILTIN(last) {
    if (self.kind == JINJA_ITERATOR) rmt_jinja_fail_type(context, self, "a sequence");
    jinja_list items = rmt_jinja_items(context, self);
    return items.count ? items.items[items.count - 1] : jinja_undefined(jinja_literal("the last item of nothing"));
}

JINJA_BUILTIN(reverse) {
    jinja_value forwards = self.kind == JINJA_STRING ? self : list(context, self, NULL);
    jinja_value backwards = rmt_jinja_slice(context, forwards, jinja_none(), jinja_none(), jinja_integer(-1));
    return self.kind == JINJA_STRING || self.kind == JINJA_ITERATOR
               ? backwards
               : rmt_jinja_share(context, JINJA_ITERATOR, backwards.list);
}

JINJA_BUILTIN(join) {
    jinja_list items = rmt_jinja_items(context, self);
    if (jinja_is_given(given[1])) items = follow_each(context, items, given[1], jinja_none());
    return jinja_text(rmt_jinja_join(context, items, rmt_jinja_str(context, given[0])));
}

static jinja_list pairs_of(jinja_context *context, jinja_value dict) {
    if (dict.kind != JINJA_DICT) rmt_jinja_fail_type(context, dict, "a dict");
    return rmt_jinja_pairs(context, dict.list);
}

JINJA_BUILTIN(pairs) {
    return rmt_jinja_share(context, JINJA_ITERATOR,
                           self.kind == JINJA_UNDEFINED ? (jinja_list){0} : pairs_of(context, self));
}

JINJA_BUILTIN(dictsort) {
    jinja_string by = rmt_jinja_as_string(context, jinja_or(given[1], jinja_word("key")));
    if (!jinja_spells(by, "key") && !jinja_spells(by, "value"))
        jinja_fail(context, "dictsort sorts by 'key' or by 'value'");
    jinja_list items = pairs_of(context, self),
               keys = keys_of(context, items, given[0], jinja_integer(jinja_spells(by, "value")));
    return jinja_collection(JINJA_LIST, rmt_jinja_sort(context, items, keys, rmt_jinja_truth(given[2])));
}

/* "a,b" sorts by a, then by b: which is a stable sort by b, then one by a. */
JINJA_BUILTIN(sort) {
    jinja_list items = rmt_jinja_items(context, self);
    jinja_value paths = given[2];
    for (size_t comma = 0; comma != SIZE_MAX;) {
        jinja_value path = paths;
        comma = paths.kind == JINJA_STRING ? rmt_jinja_find_last(context, paths.string, jinja_literal(",")) : SIZE_MAX;
        if (comma != SIZE_MAX) {
            path.string = jinja_cut(paths.string, comma + 1, paths.string.size);
            paths.string = jinja_cut(paths.string, 0, comma);
        }
        items = rmt_jinja_sort(context, items, keys_of(context, items, given[1], path), rmt_jinja_truth(given[0]));
    }
    return jinja_collection(JINJA_LIST, items);
}

JINJA_BUILTIN(unique) {
    jinja_list items = rmt_jinja_items(context, self), keys = keys_of(context, items, given[0], given[1]), seen = {0},
               kept = {0};
    for (size_t i = 0; i < items.count; i++) {
        rmt_jinja_store(context, &seen, keys.items[i], jinja_none());
        if (seen.count / 2 > kept.count) rmt_jinja_push(context, &kept, items.items[i]);
    }
    return rmt_jinja_share(context, JINJA_ITERATOR, kept);
}

static jinja_value extreme(jinja_context *context, jinja_value self, const jinja_value *given, int better) {
    jinja_list items = rmt_jinja_items(context, self), keys = keys_of(context, items, given[0], given[1]);
    if (!items.count) return jinja_undefined(jinja_literal("the least or greatest item of nothing"));
    size_t best = 0;
    for (size_t i = 1; i < items.count; i++)
        if (rmt_jinja_order(context, keys.items[i], keys.items[best]) == better) best = i;
    return items.items[best];
}

JINJA_BUILTIN(least) { return extreme(context, self, given, -1); }
JINJA_BUILTIN(greatest) { return extreme(context, self, given, 1); }

JINJA_BUILTIN(sum) {
    jinja_list items = follow_each(context, rmt_jinja_items(context, self), given[0], jinja_none());
    jinja_value total = jinja_or(given[1], jinja_integer(0));
    for (size_t i = 0; i < items.count; i++) total = rmt_jinja_operate(context, JINJA_ADD, total, items.items[i]);
    return total;
}

JINJA_BUILTIN(batch) {
    jinja_list items = rmt_jinja_items(context, self), batches = {0};
    int64_t size = rmt_jinja_as_integer(context, given[0]);
    if (size < 1) jinja_fail(context, "a batch needs at least one item");
    for (size_t begin = 0; begin < items.count; begin += (size_t)size) {
        jinja_list row = jinja_sublist(items, begin, rmt_min(begin + (size_t)size, items.count));
        while (jinja_is_given(given[1]) && row.count < (size_t)size) rmt_jinja_push(context, &row, given[1]);
        rmt_jinja_push(context, &batches, jinja_collection(JINJA_LIST, row));
    }
    return rmt_jinja_share(context, JINJA_ITERATOR, batches);
}

/* The filter or test that argument `at` names. It gets the arguments after that one. */
static const jinja_builtin *delegate(jinja_context *context, const jinja_value *given, size_t at, bool test,
                                     jinja_arguments *arguments) {
    jinja_list positional = given[0].list;
    jinja_string name = rmt_jinja_as_string(context, positional.items[at]);
    const jinja_builtin *builtin = test ? rmt_jinja_find_builtin(rmt_jinja_tests, name) : rmt_jinja_find_filter(name);
    if (!builtin) jinja_fail(context, "no %s named '%.*s'", test ? "test" : "filter", JINJA_SHOW(name));
    *arguments = (jinja_arguments){jinja_sublist(positional, at + 1, positional.count), given[1].list};
    return builtin;
}

JINJA_BUILTIN(map) {
    jinja_list items = rmt_jinja_truth(self) ? rmt_jinja_items(context, self) : (jinja_list){0}, mapped = {0};
    if (!given[0].list.count) {
        const jinja_value *path = rmt_jinja_lookup(context, given[1].list, jinja_word("attribute")),
                          *fallback = rmt_jinja_lookup(context, given[1].list, jinja_word("default"));
        if (!path) jinja_fail(context, "map needs a filter or an attribute");
        return rmt_jinja_share(context, JINJA_ITERATOR,
                               follow_each(context, items, *path, fallback ? *fallback : jinja_none()));
    }
    jinja_arguments arguments;
    const jinja_builtin *filter = delegate(context, given, 0, false, &arguments);
    jinja_enter(context); /* The filter may be map. */
    for (size_t i = 0; i < items.count; i++)
        rmt_jinja_push(context, &mapped, rmt_jinja_invoke(context, filter, items.items[i], arguments));
    jinja_leave(context);
    return rmt_jinja_share(context, JINJA_ITERATOR, mapped);
}

static jinja_value choose(jinja_context *context, jinja_value self, const jinja_value *given, bool by_attribute,
                          bool wanted) {
    jinja_list items = rmt_jinja_truth(self) ? rmt_jinja_items(context, self) : (jinja_list){0},
               positional = given[0].list, chosen = {0};
    if (by_attribute && !positional.count) jinja_fail(context, "selectattr and rejectattr need an attribute");
    jinja_arguments arguments = {0};
    const jinja_builtin *test =
        positional.count > by_attribute ? delegate(context, given, by_attribute, true, &arguments) : NULL;
    jinja_spend(context, items.count);
    for (size_t i = 0; i < items.count; i++) {
        jinja_value subject =
            by_attribute ? follow(context, items.items[i], positional.items[0], jinja_none()) : items.items[i];
        if (rmt_jinja_truth(test ? rmt_jinja_invoke(context, test, subject, arguments) : subject) == wanted)
            rmt_jinja_push(context, &chosen, items.items[i]);
    }
    return rmt_jinja_share(context, JINJA_ITERATOR, chosen);
}

JINJA_BUILTIN(select_items) { return choose(context, self, given, false, true); }
JINJA_BUILTIN(reject_items) { return choose(context, self, given, false, false); }
JINJA_BUILTIN(selectattr) { return choose(context, self, given, true, true); }
JINJA_BUILTIN(rejectattr) { return choose(context, self, given, true, false); }

const jinja_builtin rmt_jinja_sequence_filters[] = {
    {"batch", batch, "linecount fill_with", 1},
    {"count", length, NULL, 0},
    {"dictsort", dictsort, "case_sensitive by reverse", 0},
    {"first", first, NULL, 0},
    {"items", pairs, NULL, 0},
    {"join", join, "d attribute", 0},
    {"last", last, NULL, 0},
    {"length", length, NULL, 0},
    {"list", list, NULL, 0},
    {"map", map, "*", 0},
    {"max", greatest, "case_sensitive attribute", 0},
    {"min", least, "case_sensitive attribute", 0},
    {"reject", reject_items, "*", 0},
    {"rejectattr", rejectattr, "*", 0},
    {"reverse", reverse, NULL, 0},
    {"select", select_items, "*", 0},
    {"selectattr", selectattr, "*", 0},
    {"sort", sort, "reverse case_sensitive attribute", 0},
    {"sum", sum, "attribute start", 0},
    {"unique", unique, "case_sensitive attribute", 0},
    {0},
};
