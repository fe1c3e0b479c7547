/* What may follow `is`. */
#include "text/jinja/builtins.h"

JINJA_BUILTIN(is_defined) { return jinja_boolean(self.kind != JINJA_UNDEFINED); }
JINJA_BUILTIN(is_undefined) { return jinja_boolean(self.kind == JINJA_UNDEFINED); }
JINJA_BUILTIN(is_none) { return jinja_boolean(self.kind == JINJA_NONE); }
JINJA_BUILTIN(is_boolean) { return jinja_boolean(self.kind == JINJA_BOOLEAN); }
JINJA_BUILTIN(is_true) { return jinja_boolean(self.kind == JINJA_BOOLEAN && self.integer); }
JINJA_BUILTIN(is_false) { return jinja_boolean(self.kind == JINJA_BOOLEAN && !self.integer); }
JINJA_BUILTIN(is_integer) { return jinja_boolean(self.kind == JINJA_INTEGER || self.kind == JINJA_LONG_INTEGER); }
JINJA_BUILTIN(is_float) { return jinja_boolean(self.kind == JINJA_REAL); }
JINJA_BUILTIN(is_number) { return jinja_boolean(jinja_is_number(self) || self.kind == JINJA_LONG_INTEGER); }
JINJA_BUILTIN(is_string) { return jinja_boolean(self.kind == JINJA_STRING); }
JINJA_BUILTIN(is_mapping) { return jinja_boolean(self.kind == JINJA_DICT); }
JINJA_BUILTIN(is_escaped) { return jinja_boolean(self.markup); }
JINJA_BUILTIN(is_iterable) { return jinja_boolean(rmt_jinja_is_iterable(self)); }
JINJA_BUILTIN(is_sequence) {
    return jinja_boolean(rmt_jinja_is_iterable(self) && self.kind != JINJA_VIEW && self.kind != JINJA_ITERATOR);
}
JINJA_BUILTIN(is_callable) {
    return jinja_boolean(self.kind == JINJA_UNDEFINED || self.kind == JINJA_LOOP || self.kind == JINJA_MACRO ||
                         self.kind == JINJA_FUNCTION);
}
JINJA_BUILTIN(is_lower) {
    return jinja_boolean(rmt_jinja_is_all(context, rmt_jinja_str(context, self), JINJA_ALL_LOWER));
}
JINJA_BUILTIN(is_upper) {
    return jinja_boolean(rmt_jinja_is_all(context, rmt_jinja_str(context, self), JINJA_ALL_UPPER));
}
JINJA_BUILTIN(is_filter) { return jinja_boolean(self.kind == JINJA_STRING && rmt_jinja_find_filter(self.string)); }
JINJA_BUILTIN(is_test) {
    return jinja_boolean(self.kind == JINJA_STRING && rmt_jinja_find_builtin(rmt_jinja_tests, self.string));
}

static jinja_value leaves(jinja_context *context, jinja_value number, jinja_value divisor, int64_t rest) {
    return jinja_boolean(
        rmt_jinja_equal(context, rmt_jinja_operate(context, JINJA_MODULO, number, divisor), jinja_integer(rest)));
}

JINJA_BUILTIN(is_odd) { return leaves(context, self, jinja_integer(2), 1); }
JINJA_BUILTIN(is_even) { return leaves(context, self, jinja_integer(2), 0); }
JINJA_BUILTIN(is_divisible) { return leaves(context, self, given[0], 0); }

/* Python's `is`. Values have no address, so two collections are one if they view the same items. */
JINJA_BUILTIN(is_same) {
    jinja_value other = given[0];
    if (self.kind != other.kind || self.kind == JINJA_UNDEFINED) return jinja_boolean(false);
    if (jinja_is_array(self) || self.kind == JINJA_DICT)
        return jinja_boolean(self.list.items == other.list.items && self.list.count == other.list.count);
    return jinja_boolean(rmt_jinja_equal(context, self, other));
}

JINJA_BUILTIN(is_equal) { return rmt_jinja_operate(context, JINJA_EQUAL, self, given[0]); }
JINJA_BUILTIN(is_unequal) { return rmt_jinja_operate(context, JINJA_UNEQUAL, self, given[0]); }
JINJA_BUILTIN(is_less) { return rmt_jinja_operate(context, JINJA_LESS, self, given[0]); }
JINJA_BUILTIN(is_at_most) { return rmt_jinja_operate(context, JINJA_LESS_OR_EQUAL, self, given[0]); }
JINJA_BUILTIN(is_greater) { return rmt_jinja_operate(context, JINJA_GREATER, self, given[0]); }
JINJA_BUILTIN(is_at_least) { return rmt_jinja_operate(context, JINJA_GREATER_OR_EQUAL, self, given[0]); }
JINJA_BUILTIN(is_in) { return rmt_jinja_operate(context, JINJA_IN, self, given[0]); }

const jinja_builtin rmt_jinja_tests[] = {
    {"!=", is_unequal, "other", 1},
    {"<", is_less, "other", 1},
    {"<=", is_at_most, "other", 1},
    {"==", is_equal, "other", 1},
    {">", is_greater, "other", 1},
    {">=", is_at_least, "other", 1},
    {"boolean", is_boolean, NULL, 0},
    {"callable", is_callable, NULL, 0},
    {"defined", is_defined, NULL, 0},
    {"divisibleby", is_divisible, "num", 1},
    {"eq", is_equal, "other", 1},
    {"equalto", is_equal, "other", 1},
    {"escaped", is_escaped, NULL, 0},
    {"even", is_even, NULL, 0},
    {"false", is_false, NULL, 0},
    {"filter", is_filter, NULL, 0},
    {"float", is_float, NULL, 0},
    {"ge", is_at_least, "other", 1},
    {"greaterthan", is_greater, "other", 1},
    {"gt", is_greater, "other", 1},
    {"in", is_in, "seq", 1},
    {"integer", is_integer, NULL, 0},
    {"iterable", is_iterable, NULL, 0},
    {"le", is_at_most, "other", 1},
    {"lessthan", is_less, "other", 1},
    {"lower", is_lower, NULL, 0},
    {"lt", is_less, "other", 1},
    {"mapping", is_mapping, NULL, 0},
    {"ne", is_unequal, "other", 1},
    {"none", is_none, NULL, 0},
    {"number", is_number, NULL, 0},
    {"odd", is_odd, NULL, 0},
    {"sameas", is_same, "other", 1},
    {"sequence", is_sequence, NULL, 0},
    {"string", is_string, NULL, 0},
    {"test", is_test, NULL, 0},
    {"true", is_true, NULL, 0},
    {"undefined", is_undefined, NULL, 0},
    {"upper", is_upper, NULL, 0},
    {0},
};
