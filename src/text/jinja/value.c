/* The type, truth, equality and order of values. */
#include "text/jinja/value.h"

#include <math.h>

const char *rmt_jinja_type_name(jinja_value value) {
    static const char *const names[] = {
        [JINJA_ABSENT] = "nothing",
        [JINJA_UNDEFINED] = "undefined",
        [JINJA_NONE] = "none",
        [JINJA_BOOLEAN] = "a boolean",
        [JINJA_INTEGER] = "an integer",
        [JINJA_REAL] = "a float",
        [JINJA_STRING] = "a string",
        [JINJA_LIST] = "a list",
        [JINJA_TUPLE] = "a tuple",
        [JINJA_VIEW] = "a dict view",
        [JINJA_ITERATOR] = "an iterator",
        [JINJA_RANGE] = "a range",
        [JINJA_DICT] = "a dict",
        [JINJA_NAMESPACE] = "a namespace",
        [JINJA_LOOP] = "a loop",
        [JINJA_MACRO] = "a macro",
        [JINJA_FUNCTION] = "a function",
        [JINJA_LONG_INTEGER] = "an integer past 64 bits",
    };
    return names[value.kind];
}

void rmt_jinja_require_defined(jinja_context *context, jinja_value value) {
    if (value.kind == JINJA_UNDEFINED) jinja_fail(context, "'%.*s' is undefined", JINJA_SHOW(value.string));
}

void rmt_jinja_fail_type(jinja_context *context, jinja_value value, const char *wanted) {
    rmt_jinja_require_defined(context, value);
    jinja_fail(context, "expected %s, not %s", wanted, rmt_jinja_type_name(value));
}

int64_t rmt_jinja_as_integer(jinja_context *context, jinja_value value) {
    if (!jinja_is_whole(value)) rmt_jinja_fail_type(context, value, "an integer");
    return value.integer;
}

double rmt_jinja_as_real(jinja_context *context, jinja_value value) {
    if (!jinja_is_number(value)) rmt_jinja_fail_type(context, value, "a number");
    return value.kind == JINJA_REAL ? value.real : (double)value.integer;
}

jinja_string rmt_jinja_as_string(jinja_context *context, jinja_value value) {
    if (value.kind != JINJA_STRING) rmt_jinja_fail_type(context, value, "a string");
    return value.string;
}

bool rmt_jinja_truth(jinja_value value) {
    switch (value.kind) {
    case JINJA_ABSENT:
    case JINJA_UNDEFINED:
    case JINJA_NONE: return false;
    case JINJA_BOOLEAN:
    case JINJA_INTEGER: return value.integer;
    case JINJA_REAL: return value.real != 0;
    case JINJA_STRING: return value.string.size;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW:
    case JINJA_DICT: return value.list.count;
    case JINJA_RANGE: return value.range.count;
    default: return true;
    }
}

static int order_numbers(jinja_context *context, jinja_value a, jinja_value b) {
    if (jinja_is_whole(a) && jinja_is_whole(b)) return (a.integer > b.integer) - (a.integer < b.integer);
    double x = rmt_jinja_as_real(context, a), y = rmt_jinja_as_real(context, b);
    return isunordered(x, y) ? JINJA_UNORDERED : (x > y) - (x < y);
}

/* How many items at the start of both lists are equal. */
static size_t common_prefix(jinja_context *context, jinja_list a, jinja_list b) {
    jinja_enter(context);
    size_t count = 0;
    while (count < a.count && count < b.count && rmt_jinja_equal(context, a.items[count], b.items[count])) count++;
    jinja_leave(context);
    return count;
}

static bool equal_lists(jinja_context *context, jinja_list a, jinja_list b) {
    return a.count == b.count && common_prefix(context, a, b) == a.count;
}

static bool equal_dicts(jinja_context *context, jinja_list a, jinja_list b) {
    jinja_enter(context);
    bool equal = a.count == b.count;
    for (size_t i = 0; equal && i < a.count; i += 2) {
        const jinja_value *other = rmt_jinja_lookup(context, b, a.items[i]);
        equal = other && rmt_jinja_equal(context, a.items[i + 1], *other);
    }
    jinja_leave(context);
    return equal;
}

bool rmt_jinja_equal(jinja_context *context, jinja_value a, jinja_value b) {
    jinja_spend(context, 1);
    if (jinja_is_number(a) && jinja_is_number(b)) return order_numbers(context, a, b) == 0;
    if (a.kind != b.kind) return false;
    switch (a.kind) {
    case JINJA_LONG_INTEGER:
    case JINJA_STRING:
        if (a.string.size == b.string.size) jinja_spend(context, a.string.size / 64);
        return jinja_same_text(a.string, b.string);
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW: return equal_lists(context, a.list, b.list);
    case JINJA_RANGE: return equal_lists(context, rmt_jinja_items(context, a), rmt_jinja_items(context, b));
    case JINJA_DICT: return equal_dicts(context, a.list, b.list);
    case JINJA_ITERATOR:
    case JINJA_NAMESPACE: return a.shared == b.shared;
    case JINJA_LOOP: return a.loop == b.loop;
    case JINJA_MACRO: return a.macro.node == b.macro.node;
    case JINJA_FUNCTION: return a.function.builtin == b.function.builtin;
    default: return true;
    }
}

static int order_sizes(size_t a, size_t b) { return (a > b) - (a < b); }

int rmt_jinja_order(jinja_context *context, jinja_value a, jinja_value b) {
    jinja_spend(context, 1);
    if (jinja_is_number(a) && jinja_is_number(b)) return order_numbers(context, a, b);
    if (a.kind == JINJA_STRING && b.kind == JINJA_STRING) {
        size_t size = rmt_min(a.string.size, b.string.size);
        jinja_spend_bytes(context, size);
        int order = memcmp(a.string.bytes, b.string.bytes, size); /* UTF-8 sorts as its code points do. */
        return order ? (order > 0) - (order < 0) : order_sizes(a.string.size, b.string.size);
    }
    if (jinja_is_array(a) && a.kind == b.kind) {
        size_t same = common_prefix(context, a.list, b.list);
        if (same == a.list.count || same == b.list.count) return order_sizes(a.list.count, b.list.count);
        jinja_enter(context);
        int order = rmt_jinja_order(context, a.list.items[same], b.list.items[same]);
        jinja_leave(context);
        return order;
    }
    rmt_jinja_require_defined(context, a);
    rmt_jinja_require_defined(context, b);
    jinja_fail(context, "cannot order %s and %s", rmt_jinja_type_name(a), rmt_jinja_type_name(b));
}
