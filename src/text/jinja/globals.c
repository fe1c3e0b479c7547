/* The functions that every template can call. */
#include "text/jinja/builtins.h"

#include "text/utf8.h"

#include <time.h>

jinja_value rmt_jinja_range(int64_t start, int64_t stop, int64_t step) {
    jinja_value range = {.kind = JINJA_RANGE, .range = {start, step, 0}};
    if (step > 0 && start < stop) range.range.count = rmt_div_up((uint64_t)stop - (uint64_t)start, (uint64_t)step);
    if (step < 0 && start > stop) range.range.count = rmt_div_up((uint64_t)start - (uint64_t)stop, -(uint64_t)step);
    return range;
}

JINJA_BUILTIN(make_range) {
    int64_t first = rmt_jinja_as_integer(context, given[0]),
            step = rmt_jinja_as_integer(context, jinja_or(given[2], jinja_integer(1)));
    if (!step) jinja_fail(context, "a range's step cannot be zero");
    jinja_value range = given[1].kind == JINJA_ABSENT
                            ? rmt_jinja_range(0, first, step)
                            : rmt_jinja_range(first, rmt_jinja_as_integer(context, given[1]), step);
    if (range.range.count > JINJA_MAX_RANGE)
        rmt_jinja_raise(context, RAMET_ERR_LIMIT, "a range has %zu items; the limit is %d", range.range.count,
                        JINJA_MAX_RANGE);
    return range;
}

/* From a dict or from pairs, and then from keywords. */
JINJA_BUILTIN(make_dict) {
    jinja_list positional = given[0].list, keywords = given[1].list, dict = {0};
    if (positional.count > 1)
        jinja_fail(context, "a dict is made from at most one argument, not %zu", positional.count);
    if (positional.count && positional.items[0].kind == JINJA_DICT) {
        rmt_jinja_extend(context, &dict, positional.items[0].list);
    } else if (positional.count) {
        rmt_jinja_require_defined(context, positional.items[0]);
        jinja_list pairs = rmt_jinja_items(context, positional.items[0]);
        for (size_t i = 0; i < pairs.count; i++) {
            jinja_list pair = rmt_jinja_items(context, pairs.items[i]);
            if (pair.count != 2) jinja_fail(context, "a dict is made from pairs, not from %zu items each", pair.count);
            rmt_jinja_store(context, &dict, pair.items[0], pair.items[1]);
        }
    }
    rmt_jinja_reserve(context, &dict, keywords.count);
    for (size_t i = 0; i < keywords.count; i += 2)
        rmt_jinja_store(context, &dict, keywords.items[i], keywords.items[i + 1]);
    return jinja_collection(JINJA_DICT, dict);
}

JINJA_BUILTIN(make_namespace) {
    return rmt_jinja_share(context, JINJA_NAMESPACE, make_dict(context, self, given).list);
}

/* A joiner is a method of an iterator over "" and the separator, which stays at its last item. */
JINJA_BUILTIN(next_joint) {
    jinja_list *joints = self.shared;
    jinja_value joint = joints->items[0];
    *joints = jinja_sublist(*joints, joints->count - 1, joints->count);
    return joint;
}

JINJA_BUILTIN(make_joiner) {
    static const jinja_builtin method = {"joiner", next_joint, NULL, 0};
    return rmt_jinja_bind_method(
        context,
        rmt_jinja_share(context, JINJA_ITERATOR,
                        rmt_jinja_pair(context, jinja_word(""), jinja_or(given[0], jinja_word(", "))).list),
        &method);
}

JINJA_BUILTIN(raise_exception) {
    jinja_string message = rmt_jinja_str(context, given[0]);
    rmt_jinja_raise(context, RAMET_ERR_ARGUMENT, "%.*s", JINJA_SHOW(message));
}

JINJA_BUILTIN(strftime_now) {
    enum { MAX_DATE = 1024 };
    jinja_string format = rmt_jinja_as_string(context, given[0]);
    char *date = rmt_jinja_allocate(context, MAX_DATE, 1);
    struct tm now;
    if (!localtime_r(&(time_t){time(NULL)}, &now)) jinja_fail(context, "the local time is unknown");
        /* No format makes strftime read an argument that is not there. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    size_t size = strftime(date, MAX_DATE, rmt_jinja_terminated(context, format), &now);
#pragma GCC diagnostic pop
    if (!size && format.size)
        rmt_jinja_raise(context, RAMET_ERR_LIMIT, "a date takes more than %d bytes", MAX_DATE - 1);
    if (!rmt_utf8_is_valid(date, size)) jinja_fail(context, "the date is not valid UTF-8");
    return jinja_text(jinja_borrow(date, size, rmt_jinja_origin(format)));
}

const jinja_builtin rmt_jinja_globals[] = {
    {"dict", make_dict, "*", 0},
    {"joiner", make_joiner, "sep", 0},
    {"namespace", make_namespace, "*", 0},
    {"raise_exception", raise_exception, "message", 1},
    {"range", make_range, "start stop step", 1},
    {"strftime_now", strftime_now, "format", 1},
    {0},
};
