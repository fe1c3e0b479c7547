/* Running a syntax tree. */
#ifndef RMT_TEXT_JINJA_MACHINE_H
#define RMT_TEXT_JINJA_MACHINE_H

#include "text/jinja/syntax.h"

typedef struct jinja_scope jinja_scope;
typedef struct jinja_loop jinja_loop;

typedef struct jinja_machine {
    jinja_string output;
    jinja_value *globals; /* The outermost scope, by the number of the variable. */
    jinja_scope *scope;   /* The innermost; NULL in the outermost. */
    /* Scopes and arguments use their memory again, so that a loop takes none for its turns. */
    jinja_scope *spare_scopes;
    jinja_value *stack;
    size_t stack_count, stack_capacity;
} jinja_machine;

/* ---- scope.c ---- */

void rmt_jinja_define_globals(jinja_context *context, jinja_list names, jinja_list variables);

/* Opens a scope inside `parent`, which for a macro is not the current one. Closing returns to the current one. */
void rmt_jinja_open_scope(jinja_context *context, jinja_scope *parent);
void rmt_jinja_close_scope(jinja_context *context);
jinja_scope *rmt_jinja_keep_scope(jinja_context *context); /* The current one, which from now on outlives its block. */

jinja_value rmt_jinja_get_variable(jinja_context *context, const jinja_node *variable);
void rmt_jinja_set_variable(jinja_context *context, size_t variable, jinja_value value);
void rmt_jinja_assign(jinja_context *context, const jinja_node *target, jinja_value value);

/* ---- evaluate.c and execute.c ---- */

jinja_value rmt_jinja_evaluate(jinja_context *context, const jinja_node *expression);

typedef enum { JINJA_FLOW_NEXT, JINJA_FLOW_BREAK, JINJA_FLOW_CONTINUE } jinja_flow;
jinja_flow rmt_jinja_execute(jinja_context *context, const jinja_node *statements);
jinja_flow rmt_jinja_execute_scoped(jinja_context *context, jinja_scope *parent, const jinja_node *statements);

/* What is printed between these two becomes a value. The second takes what the first gave. */
jinja_string rmt_jinja_begin_capture(jinja_context *context);
jinja_value rmt_jinja_end_capture(jinja_context *context, jinja_string outer);

/* ---- call.c ---- */

jinja_value rmt_jinja_evaluate_call(jinja_context *context, const jinja_node *call);
jinja_value rmt_jinja_evaluate_builtin(jinja_context *context, const jinja_node *filter_or_test);

/* ---- loop.c ---- */

jinja_flow rmt_jinja_execute_for(jinja_context *context, const jinja_node *statement);
jinja_value rmt_jinja_loop_attribute(jinja_context *context, jinja_loop *loop, jinja_string name);
jinja_value rmt_jinja_loop_recurse(jinja_context *context, const jinja_loop *loop, jinja_arguments arguments);

#endif
