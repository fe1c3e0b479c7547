/* Filters, tests, methods and global functions. Each is a row in a table that ends with a row of zeros. */
#ifndef RMT_TEXT_JINJA_BUILTINS_H
#define RMT_TEXT_JINJA_BUILTINS_H

#include "text/jinja/value.h"

/* Borrowed for one call: what outlives the call must copy them. */
typedef struct {
    jinja_list positional, keywords;
} jinja_arguments;

typedef struct jinja_builtin {
    const char *name;
    /* `self` is what is filtered or tested, or the object of a method. `given` has a value for each parameter, which is
     * absent if the call left it out. NULL for a method that would change its object, which the sandbox forbids. */
    jinja_value (*run)(jinja_context *context, jinja_value self, const jinja_value *given);
    /* Names with spaces between them; NULL for none. "*" takes any arguments, as a tuple and a dict. */
    const char *parameters;
    unsigned required;
} jinja_builtin;

/* Defines a builtin, few of which need all three arguments. */
#define JINJA_BUILTIN(name)                                                                                            \
    static jinja_value name(jinja_context *context __attribute__((unused)), jinja_value self __attribute__((unused)),  \
                            const jinja_value *given __attribute__((unused)))

extern const jinja_builtin rmt_jinja_value_filters[], rmt_jinja_sequence_filters[], rmt_jinja_tests[],
    rmt_jinja_globals[];
extern const jinja_builtin rmt_jinja_string_methods[], rmt_jinja_loop_methods[];

/* ---- builtins.c. The searches give NULL for an unknown name. ---- */

const jinja_builtin *rmt_jinja_find_builtin(const jinja_builtin *table, jinja_string name);
const jinja_builtin *rmt_jinja_find_filter(jinja_string name);
jinja_value rmt_jinja_invoke(jinja_context *context, const jinja_builtin *builtin, jinja_value self,
                             jinja_arguments arguments);

/* ---- methods.c ---- */

const jinja_builtin *rmt_jinja_find_method(jinja_value object, jinja_string name);
jinja_value rmt_jinja_bind_method(jinja_context *context, jinja_value object, const jinja_builtin *method);

/* ---- What builtins share ---- */

jinja_value rmt_jinja_tojson(jinja_context *context, jinja_value self, const jinja_value *given);
jinja_value rmt_jinja_range(int64_t start, int64_t stop, int64_t step);
jinja_string rmt_jinja_join(jinja_context *context, jinja_list items, jinja_string separator); /* Of each item's str. */
jinja_string rmt_jinja_replace(jinja_context *context, jinja_string string, jinja_string old, jinja_string new,
                               jinja_value limit);
jinja_list rmt_jinja_split_lines(jinja_context *context, jinja_string string, bool keep_ends);
jinja_string rmt_jinja_indentation(jinja_context *context,
                                   jinja_value width); /* A string as it is, or so many spaces. */

#endif
