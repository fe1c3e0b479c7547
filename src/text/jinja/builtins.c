/* Finding a builtin, and matching a call's arguments to its parameters. */
#include "text/jinja/builtins.h"

enum { MAX_PARAMETERS = 4 };

const jinja_builtin *rmt_jinja_find_builtin(const jinja_builtin *table, jinja_string name) {
    for (; name.size && table->name; table++)
        if (table->name[0] == name.bytes[0] && jinja_spells(name, table->name)) return table;
    return NULL;
}

const jinja_builtin *rmt_jinja_find_filter(jinja_string name) {
    const jinja_builtin *filter = rmt_jinja_find_builtin(rmt_jinja_value_filters, name);
    return filter ? filter : rmt_jinja_find_builtin(rmt_jinja_sequence_filters, name);
}

static size_t list_parameters(const char *names, jinja_string *parameters) {
    size_t count = 0;
    while (names && *names) {
        size_t size = strcspn(names, " ");
        parameters[count++] = jinja_borrow(names, size, 0);
        names += size + (names[size] == ' ');
    }
    return count;
}

jinja_value rmt_jinja_invoke(jinja_context *context, const jinja_builtin *builtin, jinja_value self,
                             jinja_arguments arguments) {
    jinja_list positional = arguments.positional, keywords = arguments.keywords;
    jinja_spend(context, 2);
    if (!builtin->run)
        jinja_fail(context, "a template may not call %s(), which changes %s", builtin->name, rmt_jinja_type_name(self));
    if (builtin->parameters && builtin->parameters[0] == '*')
        return builtin->run(
            context, self,
            (jinja_value[]){jinja_collection(JINJA_TUPLE, positional), jinja_collection(JINJA_DICT, keywords)});

    jinja_string parameters[MAX_PARAMETERS];
    jinja_value given[MAX_PARAMETERS] = {0};
    size_t count = list_parameters(builtin->parameters, parameters);
    if (positional.count > count)
        jinja_fail(context, "%s takes at most %zu arguments, not %zu", builtin->name, count, positional.count);
    for (size_t i = 0; i < positional.count; i++) given[i] = positional.items[i];
    for (size_t k = 0; k < keywords.count; k += 2) {
        jinja_string name = keywords.items[k].string;
        size_t i = positional.count;
        while (i < count && !jinja_same_text(parameters[i], name)) i++;
        if (i == count) jinja_fail(context, "%s got an unexpected argument '%.*s'", builtin->name, JINJA_SHOW(name));
        given[i] = keywords.items[k + 1];
    }
    for (size_t i = 0; i < count && i < builtin->required; i++)
        if (given[i].kind == JINJA_ABSENT)
            jinja_fail(context, "%s needs the argument '%.*s'", builtin->name, JINJA_SHOW(parameters[i]));
    return builtin->run(context, self, given);
}
