/* The values of a template, which behave as Python's do. They are small, passed by value, and live in the context's
 * arena. Only namespaces, loops and iterators ever change. */
#ifndef RMT_TEXT_JINJA_VALUE_H
#define RMT_TEXT_JINJA_VALUE_H

#include "base/json.h"
#include "text/jinja/text.h"

typedef struct jinja_value jinja_value;

/* An immutable view that grows in place as a string does. Zeroed, it is empty. A dict is one too, of keys and values in
 * turn. */
typedef struct {
    jinja_value *items;
    size_t count;
    struct jinja_room *room; /* What is free after the newest item. NULL for borrowed items. */
} jinja_list;

typedef enum {
    JINJA_ABSENT, /* An argument that was not given, or a variable that is not set. Templates never see it. */
    JINJA_UNDEFINED,
    JINJA_NONE,
    JINJA_BOOLEAN,
    JINJA_INTEGER,
    JINJA_REAL,
    JINJA_LONG_INTEGER, /* From JSON, and past 64 bits. It prints as it came, and takes part in no arithmetic. */
    JINJA_STRING,
    JINJA_LIST,
    JINJA_TUPLE,
    JINJA_VIEW,     /* What a dict's items(), keys() and values() give. */
    JINJA_ITERATOR, /* What map, select and their kin give: always true, without a length, and used up by reading. */
    JINJA_RANGE,
    JINJA_DICT,
    JINJA_NAMESPACE,
    JINJA_LOOP,
    JINJA_MACRO,
    JINJA_FUNCTION,
} jinja_kind;

struct jinja_value {
    jinja_kind kind;
    bool markup; /* A string from `safe` or `escape`, which escapes what is added to it. */
    union {
        int64_t integer; /* Also a boolean. */
        double real;
        jinja_string string; /* Also a long integer's digits, and the name of what is undefined. */
        jinja_list list;     /* A list, tuple, view or dict. */
        jinja_list *shared;  /* An iterator's remaining items, or a namespace's dict. */
        struct jinja_loop *loop;
        struct {
            int64_t start, step;
            size_t count;
        } range;
        struct {
            const struct jinja_node *node;
            struct jinja_scope *scope;
        } macro;
        struct {
            const struct jinja_builtin *builtin;
            const jinja_value *self; /* Of a method. */
        } function;
    };
};

static inline jinja_value jinja_undefined(jinja_string name) {
    return (jinja_value){.kind = JINJA_UNDEFINED, .string = name};
}
static inline jinja_value jinja_none(void) { return (jinja_value){.kind = JINJA_NONE}; }
static inline jinja_value jinja_boolean(bool truth) { return (jinja_value){.kind = JINJA_BOOLEAN, .integer = truth}; }
static inline jinja_value jinja_integer(int64_t integer) {
    return (jinja_value){.kind = JINJA_INTEGER, .integer = integer};
}
static inline jinja_value jinja_real(double real) { return (jinja_value){.kind = JINJA_REAL, .real = real}; }
static inline jinja_value jinja_text(jinja_string string) {
    return (jinja_value){.kind = JINJA_STRING, .string = string};
}
static inline jinja_value jinja_word(const char *literal) { return jinja_text(jinja_literal(literal)); }
static inline jinja_value jinja_collection(jinja_kind kind, jinja_list list) {
    return (jinja_value){.kind = kind, .list = list};
}

static inline bool jinja_is_whole(jinja_value value) {
    return value.kind == JINJA_BOOLEAN || value.kind == JINJA_INTEGER;
}
static inline bool jinja_is_number(jinja_value value) { return jinja_is_whole(value) || value.kind == JINJA_REAL; }
static inline bool jinja_is_array(jinja_value value) { return value.kind == JINJA_LIST || value.kind == JINJA_TUPLE; }
static inline bool jinja_is_hashable(jinja_value value) { return value.kind != JINJA_LIST && value.kind != JINJA_DICT; }
static inline bool jinja_is_given(jinja_value value) { return value.kind != JINJA_ABSENT && value.kind != JINJA_NONE; }
static inline jinja_value jinja_or(jinja_value value, jinja_value fallback) {
    return value.kind == JINJA_ABSENT ? fallback : value;
}
static inline jinja_list jinja_sublist(jinja_list list, size_t begin, size_t end) {
    return begin < end ? (jinja_list){list.items + begin, end - begin, list.room} : (jinja_list){0};
}
static inline jinja_value jinja_range_item(jinja_value range, size_t index) {
    return jinja_integer((int64_t)((uint64_t)range.range.start + (uint64_t)range.range.step * index));
}

/* ---- value.c: types, truth and comparison ---- */

const char *rmt_jinja_type_name(jinja_value value);

/* Fails with "expected <wanted>, not <type>", or with the name of what is undefined. */
_Noreturn void rmt_jinja_fail_type(jinja_context *context, jinja_value value, const char *wanted);
void rmt_jinja_require_defined(jinja_context *context, jinja_value value);
int64_t rmt_jinja_as_integer(jinja_context *context, jinja_value value);
double rmt_jinja_as_real(jinja_context *context, jinja_value value);
jinja_string rmt_jinja_as_string(jinja_context *context, jinja_value value);

bool rmt_jinja_truth(jinja_value value);
bool rmt_jinja_equal(jinja_context *context, jinja_value a, jinja_value b);

/* -1, 0 or 1; or JINJA_UNORDERED beside a NaN. */
enum { JINJA_UNORDERED = 2 };
int rmt_jinja_order(jinja_context *context, jinja_value a, jinja_value b);

/* ---- collection.c: lists, dicts and iteration ---- */

void rmt_jinja_reserve(jinja_context *context, jinja_list *list, size_t more);
void rmt_jinja_push(jinja_context *context, jinja_list *list, jinja_value item);
void rmt_jinja_extend(jinja_context *context, jinja_list *list, jinja_list more);
jinja_value rmt_jinja_collect(jinja_context *context, jinja_kind kind,
                              jinja_list items); /* As written in a template: a dict may repeat a key. */
jinja_value rmt_jinja_pair(jinja_context *context, jinja_value first, jinja_value second);
jinja_value rmt_jinja_share(jinja_context *context, jinja_kind kind,
                            jinja_list list); /* Makes an iterator or a namespace. */

jinja_value *rmt_jinja_lookup(jinja_context *context, jinja_list dict, jinja_value key); /* NULL if it is not there. */
void rmt_jinja_store(jinja_context *context, jinja_list *dict, jinja_value key,
                     jinja_value value); /* Only for a dict that nothing else views yet, or a namespace's. */
jinja_list rmt_jinja_pairs(jinja_context *context, jinja_list dict);

bool rmt_jinja_is_iterable(jinja_value value);
jinja_list rmt_jinja_items(jinja_context *context, jinja_value value); /* What a `for` over the value visits. */
size_t rmt_jinja_length(jinja_context *context, jinja_value value);

/* The items in the order of their keys, of which there is one for each. Stable, also in reverse. */
jinja_list rmt_jinja_sort(jinja_context *context, jinja_list items, jinja_list keys, bool reverse);

/* ---- number.c ---- */

/* Both give false for text that is no number. */
bool rmt_jinja_parse_integer(jinja_context *context, jinja_string text, int base, int64_t *integer);
bool rmt_jinja_parse_real(jinja_context *context, jinja_string text, double *real);
int64_t rmt_jinja_truncate(jinja_context *context, double real);
void rmt_jinja_refuse_overflow(jinja_context *context, bool overflowed);

/* ---- operators.c ---- */

typedef enum {
    JINJA_ADD,
    JINJA_SUBTRACT,
    JINJA_MULTIPLY,
    JINJA_DIVIDE,
    JINJA_FLOOR_DIVIDE,
    JINJA_MODULO,
    JINJA_POWER,
    JINJA_CONCATENATE,
    JINJA_EQUAL,
    JINJA_UNEQUAL,
    JINJA_LESS,
    JINJA_LESS_OR_EQUAL,
    JINJA_GREATER,
    JINJA_GREATER_OR_EQUAL,
    JINJA_IN,
    JINJA_NOT_IN,
} jinja_operator;
jinja_value rmt_jinja_operate(jinja_context *context, jinja_operator operation, jinja_value a, jinja_value b);
jinja_value rmt_jinja_negate(jinja_context *context, jinja_value value);

/* ---- access.c: a.b, a[b] and a[b:c:d] ---- */

jinja_value rmt_jinja_attribute(jinja_context *context, jinja_value object, jinja_string name);
jinja_value rmt_jinja_item(jinja_context *context, jinja_value object, jinja_value key);
jinja_value rmt_jinja_slice(jinja_context *context, jinja_value object, jinja_value start, jinja_value stop,
                            jinja_value step);

/* ---- print.c and format.c: values as text ---- */

jinja_string rmt_jinja_str(jinja_context *context, jinja_value value);
void rmt_jinja_repr(jinja_context *context, jinja_string *out, jinja_value value);
jinja_string rmt_jinja_real_repr(jinja_context *context, double real);
jinja_value rmt_jinja_escape(jinja_context *context, jinja_value value); /* For HTML, unless it is markup already. */

jinja_string rmt_jinja_percent_format(jinja_context *context, jinja_string format, jinja_value arguments);
jinja_string rmt_jinja_brace_format(jinja_context *context, jinja_string format, jinja_list positional,
                                    jinja_list keywords);

/* ---- json.c ---- */

/* Borrows the strings and keys, and gives them `origin`. Only reads, so threads may share `json`. */
jinja_value rmt_jinja_from_json(jinja_context *context, json_object *json, uint32_t origin);

#endif
