/* Python's operators. Its integers have no bound; ours have 64 bits, and fail rather than wrap. */
#include "text/jinja/value.h"

#include <math.h>

static int64_t integer_power(jinja_context *context, int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent; exponent /= 2) {
        if (exponent % 2) rmt_jinja_refuse_overflow(context, __builtin_mul_overflow(result, base, &result));
        if (exponent > 1) rmt_jinja_refuse_overflow(context, __builtin_mul_overflow(base, base, &base));
    }
    return result;
}

static int64_t integer_arithmetic(jinja_context *context, jinja_operator operation, int64_t a, int64_t b) {
    int64_t result = 0;
    switch (operation) {
    case JINJA_ADD: rmt_jinja_refuse_overflow(context, __builtin_add_overflow(a, b, &result)); return result;
    case JINJA_SUBTRACT: rmt_jinja_refuse_overflow(context, __builtin_sub_overflow(a, b, &result)); return result;
    case JINJA_MULTIPLY: rmt_jinja_refuse_overflow(context, __builtin_mul_overflow(a, b, &result)); return result;
    case JINJA_POWER: return integer_power(context, a, b);
    default: break;
    }
    if (!b) jinja_fail(context, "division by zero");
    if (b == -1)
        return operation == JINJA_MODULO
                   ? 0
                   : integer_arithmetic(context, JINJA_SUBTRACT, 0, a); /* INT64_MIN / -1 traps. */
    bool rounded_up = a % b && (a < 0) != (b < 0);
    return operation == JINJA_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
}

static double real_arithmetic(jinja_context *context, jinja_operator operation, double a, double b) {
    if (operation == JINJA_ADD) return a + b;
    if (operation == JINJA_SUBTRACT) return a - b;
    if (operation == JINJA_MULTIPLY) return a * b;
    if (operation == JINJA_POWER) {
        if (!isfinite(pow(a, b))) jinja_fail(context, "%g ** %g is not a finite number", a, b);
        return pow(a, b);
    }
    if (b == 0) jinja_fail(context, "division by zero");
    if (operation == JINJA_DIVIDE) return a / b;
    jinja_spend(context, 64); /* fmod is slow on numbers far apart. */
    double rest = fmod(a, b);
    if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
    return operation == JINJA_MODULO ? copysign(rest, b) : round((a - rest) / b);
}

static jinja_value concatenate(jinja_context *context, jinja_string a, jinja_string b) {
    if (!a.size) return jinja_text(b);
    rmt_jinja_append(context, &a, b);
    return jinja_text(a);
}

static jinja_value add_strings(jinja_context *context, jinja_value a, jinja_value b) {
    if (!a.markup && !b.markup) return concatenate(context, a.string, b.string);
    jinja_value sum = concatenate(context, rmt_jinja_escape(context, a).string, rmt_jinja_escape(context, b).string);
    sum.markup = true;
    return sum;
}

static jinja_value repeat(jinja_context *context, jinja_value sequence, int64_t times) {
    if (sequence.kind == JINJA_STRING) {
        jinja_string text = jinja_literal("");
        rmt_jinja_append_repeated(context, &text, sequence.string, times);
        return jinja_text(text);
    }
    jinja_list list = {0};
    if (times > 0 && sequence.list.count) {
        rmt_jinja_reserve(context, &list, rmt_min((size_t)times, JINJA_MAX_MEMORY) * sequence.list.count);
        while (times--) rmt_jinja_extend(context, &list, sequence.list);
    }
    return jinja_collection(sequence.kind, list);
}

static bool repeats(jinja_value value) { return value.kind == JINJA_STRING || jinja_is_array(value); }

static jinja_value arithmetic(jinja_context *context, jinja_operator operation, jinja_value a, jinja_value b) {
    if (jinja_is_whole(a) && jinja_is_whole(b) && operation != JINJA_DIVIDE &&
        (operation != JINJA_POWER || b.integer >= 0))
        return jinja_integer(integer_arithmetic(context, operation, a.integer, b.integer));
    if (jinja_is_number(a) && jinja_is_number(b))
        return jinja_real(
            real_arithmetic(context, operation, rmt_jinja_as_real(context, a), rmt_jinja_as_real(context, b)));
    if (operation == JINJA_ADD && a.kind == JINJA_STRING && b.kind == JINJA_STRING) return add_strings(context, a, b);
    if (operation == JINJA_ADD && jinja_is_array(a) && a.kind == b.kind) {
        rmt_jinja_extend(context, &a.list, b.list);
        return a;
    }
    if (operation == JINJA_MULTIPLY && repeats(a) && jinja_is_whole(b)) return repeat(context, a, b.integer);
    if (operation == JINJA_MULTIPLY && repeats(b) && jinja_is_whole(a)) return repeat(context, b, a.integer);
    if (operation == JINJA_MODULO && a.kind == JINJA_STRING)
        return jinja_text(rmt_jinja_percent_format(context, a.string, b));

    static const char *const symbols[] = {"+", "-", "*", "/", "//", "%", "**"};
    rmt_jinja_require_defined(context, a);
    rmt_jinja_require_defined(context, b);
    jinja_fail(context, "cannot apply %s to %s and %s", symbols[operation], rmt_jinja_type_name(a),
               rmt_jinja_type_name(b));
}

static bool contains(jinja_context *context, jinja_value container, jinja_value item) {
    if (container.kind == JINJA_STRING)
        return rmt_jinja_find(context, container.string, rmt_jinja_as_string(context, item), 0) != SIZE_MAX;
    if (container.kind == JINJA_DICT) return rmt_jinja_lookup(context, container.list, item);
    jinja_list items = rmt_jinja_items(context, container);
    for (size_t i = 0; i < items.count; i++)
        if (rmt_jinja_equal(context, items.items[i], item)) return true;
    return false;
}

jinja_value rmt_jinja_operate(jinja_context *context, jinja_operator operation, jinja_value a, jinja_value b) {
    switch (operation) {
    case JINJA_CONCATENATE: return concatenate(context, rmt_jinja_str(context, a), rmt_jinja_str(context, b));
    case JINJA_EQUAL: return jinja_boolean(rmt_jinja_equal(context, a, b));
    case JINJA_UNEQUAL: return jinja_boolean(!rmt_jinja_equal(context, a, b));
    case JINJA_LESS: return jinja_boolean(rmt_jinja_order(context, a, b) < 0);
    case JINJA_LESS_OR_EQUAL: return jinja_boolean(rmt_jinja_order(context, a, b) <= 0);
    case JINJA_GREATER: return jinja_boolean(rmt_jinja_order(context, b, a) < 0);
    case JINJA_GREATER_OR_EQUAL: return jinja_boolean(rmt_jinja_order(context, b, a) <= 0);
    case JINJA_IN: return jinja_boolean(contains(context, b, a));
    case JINJA_NOT_IN: return jinja_boolean(!contains(context, b, a));
    default: return arithmetic(context, operation, a, b);
    }
}

jinja_value rmt_jinja_negate(jinja_context *context, jinja_value value) {
    if (jinja_is_whole(value)) return jinja_integer(integer_arithmetic(context, JINJA_SUBTRACT, 0, value.integer));
    return jinja_real(-rmt_jinja_as_real(context, value));
}
