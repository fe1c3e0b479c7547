/* Calls of macros, functions, methods, filters and tests. */
#include "text/jinja/machine.h"

static void push(jinja_context *context, jinja_value value) {
    jinja_machine *machine = context->machine;
    jinja_spend(context, 1);
    machine->stack =
        rmt_jinja_grow(context, machine->stack, machine->stack_count, &machine->stack_capacity, sizeof *machine->stack);
    machine->stack[machine->stack_count++] = value;
}

static void push_argument(jinja_context *context, const jinja_node *argument) {
    if (argument->kind == JINJA_NODE_KEYWORD) {
        push(context, argument->value);
        push(context, rmt_jinja_evaluate(context, argument->left));
    } else if (argument->kind == JINJA_NODE_SPREAD) {
        jinja_list items = rmt_jinja_items(context, rmt_jinja_evaluate(context, argument->left));
        for (size_t i = 0; i < items.count; i++) push(context, items.items[i]);
    } else if (argument->kind == JINJA_NODE_SPREAD_KEYWORDS) {
        jinja_value dict = rmt_jinja_evaluate(context, argument->left);
        if (dict.kind != JINJA_DICT) rmt_jinja_fail_type(context, dict, "a dict of arguments");
        for (size_t i = 0; i < dict.list.count; i++)
            push(context, i % 2 ? dict.list.items[i] : jinja_text(rmt_jinja_as_string(context, dict.list.items[i])));
    } else {
        push(context, rmt_jinja_evaluate(context, argument));
    }
}

/* They stay readable until they are popped, even if the stack moves: the arena keeps its old place. */
static jinja_arguments push_arguments(jinja_context *context, const jinja_node *argument) {
    jinja_machine *machine = context->machine;
    size_t base = machine->stack_count;
    for (; argument && !jinja_is_keyword(argument); argument = argument->next) push_argument(context, argument);
    size_t keywords = machine->stack_count;
    for (; argument; argument = argument->next) push_argument(context, argument);
    jinja_list stack = {machine->stack, machine->stack_count, NULL};
    return (jinja_arguments){jinja_sublist(stack, base, keywords), jinja_sublist(stack, keywords, stack.count)};
}

static void pop_arguments(jinja_context *context, jinja_arguments arguments) {
    context->machine->stack_count -= arguments.positional.count + arguments.keywords.count;
}

static bool mentions(const jinja_node *macro, size_t special) { return macro->specials >> special & 1; }

/* Whether a keyword names one of the parameters from `parameter` on. */
static bool names_parameter(jinja_context *context, jinja_value keyword, const jinja_node *parameter) {
    while (parameter && !rmt_jinja_equal(context, parameter->value, keyword)) parameter = parameter->next;
    return parameter;
}

/* A macro takes a caller and further arguments only if its body mentions `caller`, `varargs` or `kwargs`. */
static void bind_extras(jinja_context *context, const jinja_node *macro, jinja_list more, jinja_list keywords,
                        const jinja_node *unfilled) {
    jinja_string name = macro->value.string;
    jinja_list varargs = {0}, kwargs = {0};
    jinja_value caller = jinja_undefined(jinja_literal("caller"));
    rmt_jinja_extend(context, &varargs, more);
    for (size_t i = 0; i < keywords.count; i += 2) {
        jinja_value keyword = keywords.items[i];
        if (names_parameter(context, keyword, unfilled)) continue;
        if (mentions(macro, JINJA_VARIABLE_CALLER) && jinja_spells(keyword.string, "caller"))
            caller = keywords.items[i + 1];
        else if (mentions(macro, JINJA_VARIABLE_KWARGS))
            rmt_jinja_store(context, &kwargs, keyword, keywords.items[i + 1]);
        else
            jinja_fail(context, "%.*s got an unexpected argument '%.*s'", JINJA_SHOW(name), JINJA_SHOW(keyword.string));
    }
    if (mentions(macro, JINJA_VARIABLE_VARARGS))
        rmt_jinja_set_variable(context, JINJA_VARIABLE_VARARGS, jinja_collection(JINJA_TUPLE, varargs));
    else if (more.count) jinja_fail(context, "%.*s got %zu arguments too many", JINJA_SHOW(name), more.count);
    if (mentions(macro, JINJA_VARIABLE_KWARGS))
        rmt_jinja_set_variable(context, JINJA_VARIABLE_KWARGS, jinja_collection(JINJA_DICT, kwargs));
    if (mentions(macro, JINJA_VARIABLE_CALLER)) rmt_jinja_set_variable(context, JINJA_VARIABLE_CALLER, caller);
}

static void bind_parameters(jinja_context *context, const jinja_node *macro, jinja_arguments arguments) {
    jinja_list positional = arguments.positional;
    const jinja_node *parameter = macro->list;
    size_t used = 0;
    for (; parameter && used < positional.count; parameter = parameter->next)
        rmt_jinja_assign(context, parameter, positional.items[used++]);
    bind_extras(context, macro, jinja_sublist(positional, used, positional.count), arguments.keywords, parameter);
    for (; parameter; parameter = parameter->next) {
        const jinja_value *named = rmt_jinja_lookup(context, arguments.keywords, parameter->value);
        rmt_jinja_assign(context, parameter,
                         named              ? *named
                         : parameter->right ? rmt_jinja_evaluate(context, parameter->right)
                                            : jinja_undefined(parameter->value.string));
    }
}

static jinja_value call_macro(jinja_context *context, jinja_value macro, jinja_arguments arguments) {
    rmt_jinja_open_scope(context, macro.macro.scope);
    bind_parameters(context, macro.macro.node, arguments);
    jinja_string outer = rmt_jinja_begin_capture(context);
    rmt_jinja_execute(context, macro.macro.node->body);
    rmt_jinja_close_scope(context);
    return rmt_jinja_end_capture(context, outer);
}

static jinja_value call_value(jinja_context *context, jinja_value callee, jinja_arguments arguments) {
    switch (callee.kind) {
    case JINJA_MACRO: return call_macro(context, callee, arguments);
    case JINJA_LOOP: return rmt_jinja_loop_recurse(context, callee.loop, arguments);
    case JINJA_FUNCTION:
        return rmt_jinja_invoke(context, callee.function.builtin,
                                callee.function.self ? *callee.function.self : jinja_none(), arguments);
    default: rmt_jinja_fail_type(context, callee, "something to call");
    }
}

jinja_value rmt_jinja_evaluate_call(jinja_context *context, const jinja_node *call) {
    bool dotted = call->left->kind == JINJA_NODE_ATTRIBUTE;
    jinja_value callee = rmt_jinja_evaluate(context, dotted ? call->left->left : call->left);
    /* A method that is called at once needs no memory to hold its object. */
    const jinja_builtin *method = dotted ? rmt_jinja_find_method(callee, call->left->value.string) : NULL;
    if (dotted && !method) callee = rmt_jinja_attribute(context, callee, call->left->value.string);
    jinja_arguments arguments = push_arguments(context, call->list);
    jinja_value result =
        method ? rmt_jinja_invoke(context, method, callee, arguments) : call_value(context, callee, arguments);
    pop_arguments(context, arguments);
    return result;
}

jinja_value rmt_jinja_evaluate_builtin(jinja_context *context, const jinja_node *filter_or_test) {
    jinja_value subject = rmt_jinja_evaluate(context, filter_or_test->left);
    jinja_arguments arguments = push_arguments(context, filter_or_test->list);
    jinja_value result = rmt_jinja_invoke(context, rmt_jinja_builtin_of(context, filter_or_test), subject, arguments);
    pop_arguments(context, arguments);
    return result;
}
