/* Walks a tape from its end, applying each op's derivative rule. The tape itself is only read. */
#include "tensor/autodiff/tape.h"
#include "tensor/core/map.h"

typedef struct visit {
    rmt_step *step;
    struct visit *next; /* On the stack, and then in the order. */
    size_t inputs_seen;
    bool reached, is_target, leads_to_target;
    ramet_tensor *gradients[RAMET_MAX_RESULTS]; /* Each is held. */
} visit;

typedef struct {
    ramet_exec *exec;
    bool to_leaves; /* They are the targets. */
    rmt_map visits; /* By step. */
    visit *order;   /* Each before the steps that made its inputs. */
    visit *spare;
    size_t spare_count;
} pass;

static visit *visit_of(pass *p, rmt_step *step) {
    visit *v = rmt_map_get(&p->visits, step);
    if (v) return v;
    if (!p->spare_count) {
        if (!(p->spare = rmt_scratch(p->exec, p->visits.count + 8, sizeof *v))) return NULL;
        p->spare_count = p->visits.count + 8;
    }
    v = &p->spare[--p->spare_count];
    *v = (visit){.step = step, .is_target = p->to_leaves && !step->op};
    return rmt_map_add(p->exec, &p->visits, step, v) ? v : NULL;
}

static bool is_wanted(const visit *v) { return v && (v->is_target || v->leads_to_target); }

static void reach(pass *p, rmt_step *root) {
    visit *top = visit_of(p, root);
    if (!top || top->reached) return;
    top->reached = true;
    while (top) {
        if (top->inputs_seen == top->step->input_count) {
            visit *done = top;
            top = done->next;
            done->next = p->order;
            p->order = done;
            continue;
        }
        rmt_step *earlier = top->step->saved[top->inputs_seen].tensor->step;
        visit *v = earlier ? visit_of(p, earlier) : NULL;
        if (v && !v->reached) {
            v->reached = true;
            v->next = top;
            top = v;
        } else {
            top->leads_to_target |= is_wanted(v);
            top->inputs_seen++;
        }
    }
}

static void replace(ramet_tensor **held, ramet_tensor *x) {
    ramet_retain(x);
    ramet_release(*held);
    *held = x;
}

static void accumulate(pass *p, const ramet_tensor *x, ramet_tensor *gradient) {
    visit *v = rmt_map_get(&p->visits, x->step);
    if (!v || !gradient) return;
    gradient = ramet_cast(p->exec, rmt_sum_to(p->exec, gradient, x->shape, x->rank), x->dtype);
    ramet_tensor **sum = &v->gradients[x->result];
    replace(sum, *sum ? ramet_add(p->exec, *sum, gradient) : gradient);
}

/* A saved value as a rule sees it. Being overwritten matters only if the rule goes on to read it. */
static ramet_tensor *restore(ramet_exec *exec, rmt_step *step, size_t index) {
    ramet_tensor *x = step->saved[index].tensor;
    bool stale = x->storage->version != step->saved[index].version;
    bool tracked_result = index >= step->input_count && !exec->no_grad && rmt_dtype_in(x->dtype, RAMET_INEXACT);
    if (!stale && !tracked_result) return x;
    if (!(x = rmt_alias(exec, x))) return NULL;
    x->is_stale = stale;
    if (tracked_result) rmt_attach(x, step, index - step->input_count);
    return x;
}

static void apply_rule(pass *p, const visit *v) {
    ramet_exec *exec = p->exec;
    rmt_step *step = v->step;
    rmt_op op = step->op;
    ramet_tensor *few[4],
        **inputs = step->input_count <= RMT_COUNT(few) ? few : rmt_scratch(exec, step->input_count, sizeof *inputs);
    ramet_call call = {exec,
                       op,
                       op->user,
                       inputs,
                       step->input_count,
                       step->params,
                       step->param_count,
                       .result_count = step->result_count};
    for (size_t i = 0; inputs && i < step->input_count; i++) inputs[i] = restore(exec, step, i);
    for (size_t i = 0; i < step->result_count; i++) call.results[i] = restore(exec, step, step->input_count + i);
    if (!op->derivative) rmt_exec_report(exec, RAMET_ERR_NO_DERIVATIVE, op->name, "it has no derivative");
    if (!op->derivative || exec->status != RAMET_OK) return;
    for (size_t i = 0; i < step->input_count && exec->status == RAMET_OK; i++) {
        const ramet_tensor *x = step->saved[i].tensor;
        if (x->step && is_wanted(rmt_map_get(&p->visits, x->step)))
            accumulate(p, x, op->derivative(&call, v->gradients, i));
    }
    if (exec->status != RAMET_OK) rmt_error_prefix(&exec->error, "the derivative of %s", op->name);
}

static bool has_gradient(const visit *v) {
    for (size_t i = 0; i < v->step->result_count; i++)
        if (v->gradients[i]) return true;
    return false;
}

static void drop_gradients(visit *v) {
    for (size_t i = 0; i < rmt_max(1, v->step->result_count); i++) replace(&v->gradients[i], NULL);
}

static void propagate(pass *p, ramet_tensor *const *outputs, ramet_tensor *const *cotangents, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (outputs[i]->step) reach(p, outputs[i]->step);
    for (size_t i = 0; i < count && p->exec->status == RAMET_OK; i++)
        if (outputs[i]->step) accumulate(p, outputs[i], cotangents[i]);
    for (visit *v = p->order; v && p->exec->status == RAMET_OK; v = v->next) {
        size_t scope = ramet_scope_begin(p->exec);
        if (v->leads_to_target && has_gradient(v)) apply_rule(p, v);
        if (!v->is_target) drop_gradients(v);
        ramet_scope_end(p->exec, scope, NULL);
    }
}

static void end_pass(pass *p) {
    for (visit *v = p->order; v; v = v->next) drop_gradients(v);
    rmt_map_free(p->exec, &p->visits);
}

static ramet_tensor *seed_for(ramet_exec *exec, const char *op, ramet_tensor *loss) {
    if (!rmt_ready(exec, op, &loss, 1)) return NULL;
    if (loss->size != 1 || !rmt_dtype_in(loss->dtype, RAMET_FLOATS))
        return rmt_refuse(exec, RAMET_ERR_SHAPE, op, "the loss is %s %s, not one float", rmt_dtype_name(loss->dtype),
                          RMT_SHAPE_TEXT(loss));
    return ramet_full(exec, loss->dtype, loss->shape, loss->rank, 1);
}

/* A leaf's gradient may be written into, so it shares no memory. */
static ramet_tensor *total_for_leaf(ramet_exec *exec, const visit *v) {
    ramet_tensor *g = v->gradients[0];
    if (v->step->gradient) return ramet_add(exec, v->step->gradient, g);
    return g->references == 1 && g->storage->references == 1 && !g->storage->is_borrowed && rmt_is_contiguous(g)
               ? g
               : ramet_copy(exec, g);
}

ramet_status ramet_backward(ramet_exec *exec, ramet_tensor *loss) {
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *seed = seed_for(exec, "backward", loss);
    if (!seed) return rmt_failure(exec);
    if (!loss->step) rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "backward", "the loss depends on no tracked tensor");
    pass p = {.exec = exec, .to_leaves = true};
    exec->no_grad++;
    propagate(&p, &loss, &seed, 1);
    for (visit *v = p.order; v; v = v->next)
        if (v->is_target && v->gradients[0]) replace(&v->gradients[0], total_for_leaf(exec, v));
    for (visit *v = p.order; v && exec->status == RAMET_OK; v = v->next)
        if (v->is_target && v->gradients[0]) replace(&v->step->gradient, v->gradients[0]);
    exec->no_grad--;
    end_pass(&p);
    return rmt_scope_end_keeping(exec, scope, NULL, 0);
}

bool ramet_has_other_leaves(ramet_exec *exec, ramet_tensor *x, ramet_tensor *const *leaves, size_t count) {
    if (!rmt_ready(exec, "leaves", &x, 1) || !rmt_ready(exec, "leaves", leaves, count) || !x->step) return false;
    size_t scope = ramet_scope_begin(exec);
    pass p = {.exec = exec, .to_leaves = true};
    for (size_t i = 0; i < count; i++) {
        visit *v = leaves[i]->step ? visit_of(&p, leaves[i]->step) : NULL;
        if (v) v->is_target = false;
    }
    reach(&p, x->step);
    bool found = is_wanted(rmt_map_get(&p.visits, x->step));
    end_pass(&p);
    ramet_scope_end(exec, scope, NULL);
    return found;
}

static bool check_pairs(ramet_exec *exec, const char *op, ramet_tensor *const *values, ramet_tensor *const *directions,
                        size_t count) {
    if (!rmt_ready(exec, op, values, count) || !rmt_ready(exec, op, directions, count)) return false;
    for (size_t i = 0; i < count; i++)
        if (!rmt_has_shape(directions[i], values[i]->shape, values[i]->rank))
            return rmt_refuse(exec, RAMET_ERR_SHAPE, op, "direction %zu is %s, for a tensor of %s", i,
                              RMT_SHAPE_TEXT(directions[i]), RMT_SHAPE_TEXT(values[i]));
    return true;
}

ramet_status ramet_vjp(ramet_exec *exec, ramet_tensor *const *outputs, ramet_tensor *const *cotangents,
                       size_t output_count, ramet_tensor *const *inputs, size_t input_count, ramet_tensor **gradients) {
    if (!gradients) return rmt_exec_fail(exec, RAMET_ERR_ARGUMENT, "vjp", "gradients is NULL");
    size_t scope = ramet_scope_begin(exec);
    if (!check_pairs(exec, "vjp", outputs, cotangents, output_count) || !rmt_ready(exec, "vjp", inputs, input_count))
        return rmt_scope_end_keeping(exec, scope, gradients, input_count);
    pass p = {.exec = exec};
    for (size_t i = 0; i < input_count; i++) {
        visit *v = inputs[i]->step ? visit_of(&p, inputs[i]->step) : NULL;
        if (v) v->is_target = true;
        else rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "vjp", "input %zu is not tracked", i);
    }
    propagate(&p, outputs, cotangents, output_count);
    for (size_t i = 0; i < input_count && exec->status == RAMET_OK; i++) {
        const ramet_tensor *x = inputs[i];
        ramet_tensor *found = ((visit *)rmt_map_get(&p.visits, x->step))->gradients[x->result];
        gradients[i] = found ? rmt_own(exec, ramet_retain(found)) : ramet_zeros(exec, x->dtype, x->shape, x->rank);
    }
    end_pass(&p);
    return rmt_scope_end_keeping(exec, scope, gradients, input_count);
}

ramet_tensor *ramet_grad(ramet_exec *exec, ramet_tensor *loss, ramet_tensor *input) {
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *seed = seed_for(exec, "grad", loss), *gradient = NULL;
    ramet_vjp(exec, &loss, &seed, 1, &input, 1, &gradient);
    return ramet_scope_end(exec, scope, gradient);
}

/* A tracked cotangent. That of an integer or a bool is a float which nothing reads, so its gradient is zero. */
static ramet_tensor *probe_for(ramet_exec *exec, const ramet_tensor *y) {
    ramet_dtype dtype = rmt_dtype_in(y->dtype, RAMET_INEXACT) ? y->dtype : RAMET_F32;
    return ramet_track(exec, ramet_zeros(exec, dtype, y->shape, y->rank));
}

/* A vjp is linear in its cotangents, and the vjp of that linear map is the jvp. So an op needs only one rule. */
ramet_status ramet_jvp(ramet_exec *exec, ramet_tensor *const *inputs, ramet_tensor *const *tangents, size_t input_count,
                       ramet_tensor *const *outputs, size_t output_count, ramet_tensor **output_tangents) {
    if (!output_tangents) return rmt_exec_fail(exec, RAMET_ERR_ARGUMENT, "jvp", "output_tangents is NULL");
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor **probes = NULL;
    if (check_pairs(exec, "jvp", inputs, tangents, input_count) && rmt_ready(exec, "jvp", outputs, output_count) &&
        (probes = rmt_scratch(exec, output_count + input_count, sizeof *probes))) {
        size_t no_grad = exec->no_grad;
        exec->no_grad = 0;
        for (size_t i = 0; i < output_count; i++) probes[i] = probe_for(exec, outputs[i]);
        ramet_vjp(exec, outputs, probes, output_count, inputs, input_count, probes + output_count);
        exec->no_grad = no_grad;
        ramet_vjp(exec, probes + output_count, tangents, input_count, probes, output_count, output_tangents);
        for (size_t i = 0; i < output_count; i++)
            output_tangents[i] = ramet_cast(exec, output_tangents[i], outputs[i]->dtype);
    }
    return rmt_scope_end_keeping(exec, scope, output_tangents, output_count);
}
