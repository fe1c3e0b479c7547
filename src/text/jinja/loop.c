/* The `for` statement and its `loop` variable. */
#include "text/jinja/machine.h"

struct jinja_loop {
    const jinja_node *statement;
    jinja_scope *scope; /* The one around the statement. */
    jinja_value source; /* A range or a list. */
    size_t source_count;
    /* A condition is tested as late as Jinja tests it, since the body may change a namespace that it reads. */
    size_t tested;
    jinja_list passed;
    size_t index, depth;
    jinja_value last_seen; /* By loop.changed. */
};

static jinja_value source_item(const jinja_loop *loop, size_t index) {
    return loop->source.kind == JINJA_RANGE ? jinja_range_item(loop->source, index) : loop->source.list.items[index];
}

/* How many turns the loop has, counting no further than `wanted` if that takes work. */
static size_t count_turns(jinja_context *context, jinja_loop *loop, size_t wanted) {
    if (!loop->statement->condition) return loop->source_count;
    while (loop->passed.count < wanted && loop->tested < loop->source_count) {
        jinja_value item = source_item(loop, loop->tested++);
        rmt_jinja_open_scope(context, loop->scope);
        rmt_jinja_assign(context, loop->statement->left, item);
        if (rmt_jinja_truth(rmt_jinja_evaluate(context, loop->statement->condition)))
            rmt_jinja_push(context, &loop->passed, item);
        rmt_jinja_close_scope(context);
    }
    return loop->passed.count;
}

static bool has_turn(jinja_context *context, jinja_loop *loop, size_t index) {
    return index < count_turns(context, loop, index + 1);
}

static jinja_value turn_item(const jinja_loop *loop, size_t index) {
    return loop->statement->condition ? loop->passed.items[index] : source_item(loop, index);
}

static jinja_flow run(jinja_context *context, const jinja_node *statement, jinja_scope *scope, jinja_value source,
                      size_t depth) {
    jinja_loop local; /* Real templates start millions of inner loops over a long conversation. */
    jinja_loop *loop = statement->loop.escapes ? rmt_jinja_allocate(context, 1, sizeof *loop) : &local;
    if (source.kind != JINJA_RANGE) source = jinja_collection(JINJA_LIST, rmt_jinja_items(context, source));
    *loop = (jinja_loop){.statement = statement,
                         .scope = scope,
                         .source = source,
                         .source_count = rmt_jinja_length(context, source),
                         .depth = depth};
    bool completed = false; /* Jinja runs the `else` unless some turn reached the end of the body. */
    jinja_flow flow = JINJA_FLOW_NEXT;
    for (size_t index = 0; flow != JINJA_FLOW_BREAK && has_turn(context, loop, index); index++) {
        loop->index = index;
        rmt_jinja_open_scope(context, scope);
        rmt_jinja_set_variable(context, JINJA_VARIABLE_LOOP, (jinja_value){.kind = JINJA_LOOP, .loop = loop});
        rmt_jinja_assign(context, statement->left, turn_item(loop, index));
        flow = rmt_jinja_execute(context, statement->body);
        completed |= flow == JINJA_FLOW_NEXT;
        rmt_jinja_close_scope(context);
    }
    return completed ? JINJA_FLOW_NEXT : rmt_jinja_execute_scoped(context, scope, statement->list);
}

jinja_flow rmt_jinja_execute_for(jinja_context *context, const jinja_node *statement) {
    jinja_value source = rmt_jinja_evaluate(context, statement->right);
    return run(context, statement, statement->loop.escapes ? rmt_jinja_keep_scope(context) : context->machine->scope,
               source, 0);
}

jinja_value rmt_jinja_loop_recurse(jinja_context *context, const jinja_loop *loop, jinja_arguments arguments) {
    if (!loop->statement->loop.recursive) jinja_fail(context, "only a loop marked 'recursive' can be called");
    if (arguments.positional.count != 1 || arguments.keywords.count)
        jinja_fail(context, "a loop is called with one argument");
    jinja_string outer = rmt_jinja_begin_capture(context);
    run(context, loop->statement, loop->scope, arguments.positional.items[0], loop->depth + 1);
    return rmt_jinja_end_capture(context, outer);
}

static jinja_value number(size_t count) { return jinja_integer((int64_t)count); }

jinja_value rmt_jinja_loop_attribute(jinja_context *context, jinja_loop *loop, jinja_string name) {
    size_t index = loop->index;
    if (jinja_spells(name, "index0")) return number(index);
    if (jinja_spells(name, "index")) return number(index + 1);
    if (jinja_spells(name, "first")) return jinja_boolean(!index);
    if (jinja_spells(name, "last")) return jinja_boolean(!has_turn(context, loop, index + 1));
    if (jinja_spells(name, "length")) return number(count_turns(context, loop, SIZE_MAX));
    if (jinja_spells(name, "revindex")) return number(count_turns(context, loop, SIZE_MAX) - index);
    if (jinja_spells(name, "revindex0")) return number(count_turns(context, loop, SIZE_MAX) - index - 1);
    if (jinja_spells(name, "depth0")) return number(loop->depth);
    if (jinja_spells(name, "depth")) return number(loop->depth + 1);
    if (jinja_spells(name, "previtem") && index) return turn_item(loop, index - 1);
    if (jinja_spells(name, "nextitem") && has_turn(context, loop, index + 1)) return turn_item(loop, index + 1);
    return jinja_undefined(name);
}

JINJA_BUILTIN(cycle) {
    jinja_list choices = given[0].list;
    if (!choices.count) jinja_fail(context, "loop.cycle needs something to cycle through");
    return choices.items[self.loop->index % choices.count];
}

JINJA_BUILTIN(changed) {
    if (rmt_jinja_equal(context, self.loop->last_seen, given[0])) return jinja_boolean(false);
    jinja_list copy = {0};
    rmt_jinja_extend(context, &copy, given[0].list);
    self.loop->last_seen = jinja_collection(JINJA_TUPLE, copy);
    return jinja_boolean(true);
}

const jinja_builtin rmt_jinja_loop_methods[] = {{"cycle", cycle, "*", 0}, {"changed", changed, "*", 0}, {0}};
