/* Variables. A loop's turn, a macro and a block each have a scope, and an assignment never reaches out of it. */
#include "text/jinja/machine.h"

typedef struct {
    size_t variable;
    jinja_value value;
} binding;

struct jinja_scope {
    jinja_scope *parent;   /* Where a name is looked for next. */
    jinja_scope *previous; /* The scope to return to, or the next spare one. */
    binding *bindings;
    size_t count, capacity;
    bool kept;
};

void rmt_jinja_define_globals(jinja_context *context, jinja_list names, jinja_list variables) {
    jinja_value *globals = context->machine->globals = rmt_jinja_allocate(context, names.count / 2, sizeof *globals);
    for (const jinja_builtin *function = rmt_jinja_globals; function->name; function++) {
        const jinja_value *number = rmt_jinja_lookup(context, names, jinja_word(function->name));
        if (number) globals[number->integer] = (jinja_value){.kind = JINJA_FUNCTION, .function = {function, NULL}};
    }
    for (size_t i = 0; i < variables.count; i += 2) {
        const jinja_value *number = rmt_jinja_lookup(context, names, variables.items[i]);
        if (number) globals[number->integer] = variables.items[i + 1];
    }
}

void rmt_jinja_open_scope(jinja_context *context, jinja_scope *parent) {
    jinja_machine *machine = context->machine;
    jinja_scope *scope = machine->spare_scopes;
    if (scope) machine->spare_scopes = scope->previous;
    else scope = rmt_jinja_allocate(context, 1, sizeof *scope);
    scope->parent = parent;
    scope->previous = machine->scope;
    scope->count = 0;
    machine->scope = scope;
}

void rmt_jinja_close_scope(jinja_context *context) {
    jinja_machine *machine = context->machine;
    jinja_scope *scope = machine->scope;
    machine->scope = scope->previous;
    if (scope->kept) return;
    scope->previous = machine->spare_scopes;
    machine->spare_scopes = scope;
}

jinja_scope *rmt_jinja_keep_scope(jinja_context *context) {
    for (jinja_scope *scope = context->machine->scope; scope && !scope->kept; scope = scope->parent) scope->kept = true;
    return context->machine->scope;
}

static jinja_value *find(jinja_context *context, const jinja_scope *scope, size_t variable) {
    jinja_spend(context, scope->count / 8);
    for (size_t i = 0; i < scope->count; i++)
        if (scope->bindings[i].variable == variable) return &scope->bindings[i].value;
    return NULL;
}

jinja_value rmt_jinja_get_variable(jinja_context *context, const jinja_node *variable) {
    const jinja_value *value = NULL;
    size_t searched = 0;
    for (const jinja_scope *scope = context->machine->scope; scope && !value; scope = scope->parent, searched++)
        value = find(context, scope, variable->variable);
    jinja_spend(context, searched / 4);
    return jinja_or(value ? *value : context->machine->globals[variable->variable],
                    jinja_undefined(variable->value.string));
}

void rmt_jinja_set_variable(jinja_context *context, size_t variable, jinja_value value) {
    jinja_scope *scope = context->machine->scope;
    jinja_value *place = scope ? find(context, scope, variable) : &context->machine->globals[variable];
    if (place) {
        *place = value;
    } else if (scope) {
        scope->bindings =
            rmt_jinja_grow(context, scope->bindings, scope->count, &scope->capacity, sizeof *scope->bindings);
        scope->bindings[scope->count++] = (binding){variable, value};
    }
}

static void unpack(jinja_context *context, const jinja_node *targets, jinja_list items) {
    size_t count = 0;
    for (const jinja_node *target = targets; target; target = target->next) count++;
    if (count != items.count) jinja_fail(context, "cannot unpack %zu values into %zu names", items.count, count);
    for (size_t i = 0; targets; targets = targets->next) rmt_jinja_assign(context, targets, items.items[i++]);
}

void rmt_jinja_assign(jinja_context *context, const jinja_node *target, jinja_value value) {
    jinja_enter(context);
    if (target->kind == JINJA_NODE_VARIABLE) {
        rmt_jinja_set_variable(context, target->variable, value);
    } else if (target->kind == JINJA_NODE_COLLECTION) {
        unpack(context, target->list, rmt_jinja_items(context, value));
    } else {
        jinja_value object = rmt_jinja_evaluate(context, target->left);
        if (object.kind != JINJA_NAMESPACE) rmt_jinja_fail_type(context, object, "a namespace to assign to");
        rmt_jinja_store(context, object.shared, target->value, value);
    }
    jinja_leave(context);
}
