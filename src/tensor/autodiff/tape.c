#include "tensor/autodiff/tape.h"

#include "tensor/core/runtime.h"

static rmt_step *new_step(ramet_exec *exec, rmt_op op, size_t inputs, size_t results, size_t params) {
    rmt_step *step =
        rmt_block_take(exec->runtime, sizeof *step + (inputs + results) * sizeof(rmt_saved) + params * sizeof(int64_t));
    if (!step) return rmt_exec_report(exec, RAMET_ERR_MEMORY, "tape", "out of memory"), NULL;
    *step = (rmt_step){.references = 1,
                       .runtime = exec->runtime,
                       .op = op,
                       .input_count = inputs,
                       .result_count = results,
                       .param_count = params};
    step->params = (int64_t *)(step->saved + inputs + results);
    return step;
}

static rmt_saved save(ramet_tensor *x) { return (rmt_saved){ramet_retain(x), x ? x->storage->version : 0}; }

void rmt_attach(ramet_tensor *x, rmt_step *step, size_t result) {
    if (step) atomic_fetch_add_explicit(&step->references, 1, memory_order_relaxed);
    x->step = step;
    x->result = result;
}

void rmt_tape_record(const ramet_call *call) {
    rmt_step *step = new_step(call->exec, call->op, call->input_count, call->result_count, call->param_count);
    if (!step) return;
    for (size_t i = 0; i < call->param_count; i++) step->params[i] = call->params[i];
    for (size_t i = 0; i < call->input_count; i++) step->saved[i] = save(call->inputs[i]);
    for (size_t i = 0; i < call->result_count; i++) {
        step->saved[call->input_count + i] = save(rmt_alias(call->exec, call->results[i]));
        if (rmt_dtype_in(call->results[i]->dtype, RAMET_INEXACT)) rmt_attach(call->results[i], step, i);
    }
    rmt_step_release(step);
}

/* Steps that die wait in a list, so that a long tape needs no deep stack. */
void rmt_step_release(rmt_step *step) {
    for (rmt_step *dead = rmt_drop_reference(&step->references) ? step : NULL; dead;) {
        step = dead;
        dead = step->next_to_free;
        for (size_t i = 0; i <= step->input_count + step->result_count; i++) {
            rmt_step *earlier = rmt_release_but_step(i ? step->saved[i - 1].tensor : step->gradient);
            if (!earlier || !rmt_drop_reference(&earlier->references)) continue;
            earlier->next_to_free = dead;
            dead = earlier;
        }
        rmt_block_give(step->runtime, step);
    }
}

bool ramet_tensor_is_tracked(const ramet_tensor *x) { return x->step; }

ramet_tensor *ramet_track(ramet_exec *exec, ramet_tensor *x) {
    if (!rmt_ready(exec, "track", &x, 1)) return NULL;
    if (!rmt_dtype_in(x->dtype, RAMET_INEXACT))
        return rmt_refuse(exec, RAMET_ERR_DTYPE, "track", "%s has no gradient", rmt_dtype_name(x->dtype));
    if (x->step && !exec->no_grad) return ramet_apply(exec, RMT_OP_BROADCAST, &x, 1, x->shape, x->rank, NULL);
    ramet_tensor *leaf = rmt_alias(exec, x);
    if (!leaf || !(leaf->step = new_step(exec, NULL, 0, 0, 0))) return NULL;
    return leaf;
}

ramet_tensor *ramet_gradient(ramet_exec *exec, ramet_tensor *leaf) {
    if (!rmt_ready(exec, "gradient", &leaf, 1)) return NULL;
    if (!leaf->step || leaf->step->op)
        return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "gradient", "the tensor is not a tracked leaf");
    ramet_tensor *gradient = leaf->step->gradient;
    return gradient ? rmt_own(exec, ramet_retain(gradient)) : ramet_zeros(exec, leaf->dtype, leaf->shape, leaf->rank);
}

void ramet_clear_gradient(ramet_tensor *leaf) {
    if (!leaf || !leaf->step) return;
    ramet_release(leaf->step->gradient);
    leaf->step->gradient = NULL;
}
