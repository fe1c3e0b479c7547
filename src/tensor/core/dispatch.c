/* The one way in which a row of the table runs on tensors. */
#include "tensor/autodiff/tape.h"
#include "tensor/core/trace.h"
#include "tensor/device/rows.h"

ramet_status ramet_call_fail(const ramet_call *call, ramet_status status, const char *message) {
    return rmt_call_fail(call, status, "%s", message);
}

ramet_tensor *rmt_result(ramet_call *call, ramet_dtype dtype, size_t rank) {
    if (call->result_count == RAMET_MAX_RESULTS)
        return rmt_refuse(call->exec, RAMET_ERR_LIMIT, call->op->name, "it has more than %d results",
                          RAMET_MAX_RESULTS);
    return call->results[call->result_count++] = rmt_header(call->exec, dtype, rank);
}

ramet_status ramet_call_result(ramet_call *call, ramet_dtype dtype, const int64_t *shape, size_t rank) {
    ramet_tensor *y = rmt_result(call, dtype, rank);
    for (size_t i = 0; y && i < rank; i++) y->shape[i] = shape[i];
    return call->exec->status;
}

ramet_tensor *rmt_broadcast_result(ramet_call *call, ramet_dtype dtype, size_t skipped, size_t trailing) {
    size_t rank = 0;
    for (size_t i = 0; i < call->input_count; i++) rank = rmt_max(rank, call->inputs[i]->rank - skipped);
    ramet_tensor *y = rmt_result(call, dtype, rank + trailing);
    for (size_t back = 1; y && back <= rank; back++) {
        const ramet_tensor *source = NULL;
        int64_t length = 1;
        for (size_t i = 0; i < call->input_count; i++) {
            const ramet_tensor *x = call->inputs[i];
            int64_t own = back + skipped <= x->rank ? x->shape[x->rank - skipped - back] : 1;
            if (own == 1 || own == length) continue;
            if (source)
                return rmt_refuse(call->exec, RAMET_ERR_SHAPE, call->op->name, "the shapes %s and %s do not broadcast",
                                  RMT_SHAPE_TEXT(source), RMT_SHAPE_TEXT(x));
            source = x, length = own;
        }
        y->shape[rank - back] = length;
    }
    return y;
}

static ramet_status validate(const ramet_call *call) {
    rmt_op op = call->op;
    if (op->runtime && op->runtime != call->exec->runtime)
        return rmt_call_fail(call, RAMET_ERR_FOREIGN, "the op is of another runtime");
    if (!op->shape || (op->runtime && !call->exec->device && !(op->devices >> RAMET_DEVICE_CPU & 1)))
        return rmt_call_fail(call, RAMET_ERR_UNSUPPORTED, "it has no kernel for tensors on the %s",
                             call->exec->device ? rmt_device_kind_name(call->exec->device->kind) : "CPU");
    if (call->input_count < op->least_inputs || call->input_count > op->most_inputs)
        return rmt_call_fail(call, RAMET_ERR_ARGUMENT, "it does not take %zu inputs", call->input_count);
    if (call->param_count && !call->params)
        return rmt_call_fail(call, RAMET_ERR_ARGUMENT, "a list of %zu numbers is NULL", call->param_count);
    if (call->input_count && !rmt_dtype_in(call->inputs[0]->dtype, op->dtypes))
        return rmt_call_fail(call, RAMET_ERR_DTYPE, "it does not take %s", rmt_dtype_name(call->inputs[0]->dtype));
    return RAMET_OK;
}

/* An extension's rule may return a status without a message, or overlook that an op failed. */
static ramet_status run_rule(ramet_call *call, ramet_rule *rule) {
    ramet_status status = rule(call);
    if (status != RAMET_OK) rmt_exec_report(call->exec, status, call->op->name, "it failed");
    return call->exec->status;
}

static bool has_narrow(ramet_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (rmt_wide_dtype(tensors[i]->dtype) != tensors[i]->dtype) return true;
    return false;
}

static void run_widened(const ramet_call *call, ramet_rule *kernel) {
    ramet_exec *exec = call->exec;
    ramet_call wide = *call;
    ramet_tensor **inputs = rmt_scratch(exec, call->input_count, sizeof *inputs);
    for (size_t i = 0; inputs && i < call->input_count; i++)
        inputs[i] = ramet_cast(exec, call->inputs[i], rmt_wide_dtype(call->inputs[i]->dtype));
    wide.inputs = inputs;
    for (size_t i = 0; i < call->result_count; i++) {
        const ramet_tensor *y = call->results[i];
        wide.results[i] = rmt_empty(exec, rmt_wide_dtype(y->dtype), y->shape, y->rank);
    }
    if (exec->status != RAMET_OK || run_rule(&wide, kernel) != RAMET_OK) return;
    for (size_t i = 0; i < call->result_count; i++) rmt_convert(exec, call->results[i], wide.results[i]);
}

static ramet_status run_kernel(ramet_call *call, rmt_chosen_kernel chosen) {
    ramet_exec *exec = call->exec;
    rmt_trace *trace = exec->trace;
    exec->trace = NULL, exec->no_grad++;
    if (chosen.widens && (has_narrow(call->inputs, call->input_count) || has_narrow(call->results, call->result_count)))
        run_widened(call, chosen.kernel);
    else run_rule(call, chosen.kernel);
    exec->trace = trace, exec->no_grad--;
    return exec->status;
}

static bool is_recorded(const ramet_call *call) {
    for (size_t i = 0; !call->exec->no_grad && i < call->input_count; i++)
        if (call->inputs[i]->step) return true;
    return false;
}

static ramet_status check_destination(const ramet_call *call, ramet_tensor *out) {
    const ramet_tensor *y = call->results[0];
    if (!rmt_ready(call->exec, call->op->name, &out, 1)) return rmt_failure(call->exec);
    if (call->exec->trace || is_recorded(call) || (out->step && !call->exec->no_grad))
        return rmt_call_fail(call, RAMET_ERR_UNSUPPORTED,
                             "a write into a tensor cannot be traced, or tracked outside no_grad");
    if (out->dtype != y->dtype)
        return rmt_call_fail(call, RAMET_ERR_DTYPE, "it gives %s, and the destination is %s", rmt_dtype_name(y->dtype),
                             rmt_dtype_name(out->dtype));
    RMT_EXPECT(call, rmt_has_shape(out, y->shape, y->rank), "it gives %s, and the destination is %s", RMT_SHAPE_TEXT(y),
               RMT_SHAPE_TEXT(out));
    for (size_t i = 0; i < out->rank; i++)
        RMT_EXPECT(call, out->shape[i] < 2 || out->strides[i], "the destination is broadcast along axis %zu", i);
    return RAMET_OK;
}

/* Whether `x` reaches into the row-major `out`. Storages cannot tell, because any memory may be borrowed. */
static bool overlaps(const ramet_tensor *x, const ramet_tensor *out) {
    uintptr_t size = rmt_dtype_size(x->dtype), low = (uintptr_t)x->data, high = low + size;
    for (size_t i = 0; i < x->rank; i++)
        *(x->strides[i] < 0 ? &low : &high) += (uintptr_t)x->strides[i] * (uintptr_t)(x->shape[i] - 1) * size;
    return low < (uintptr_t)out->data + out->size * rmt_dtype_size(out->dtype) && (uintptr_t)out->data < high;
}

/* Whether the kernel can write straight into `out`. */
static bool is_safe_destination(const ramet_call *call, const ramet_tensor *out) {
    for (size_t i = 0; i < call->input_count; i++) {
        const ramet_tensor *x = call->inputs[i];
        if (!(x == out && call->op->loops) && overlaps(x, out)) return false;
    }
    return rmt_is_contiguous(out);
}

/* A kernel may walk the other axes of an empty tensor. */
static size_t places_in(const ramet_tensor *x) {
    size_t places = 1;
    for (size_t i = 0; i < x->rank; i++) places *= rmt_max(1, (size_t)x->shape[i]);
    return places;
}

/* Results are paid for as they are allocated, and a view reads nothing. */
__attribute__((noinline)) static bool pay_for(const ramet_call *call) {
    enum { RECORD_BYTES = 512 }; /* About what a result's header and a trace keep of any op. */
    const ramet_tensor *y = call->results[0];
    bool paid = rmt_spend(call->exec, call->op->name, 1 + call->input_count, RECORD_BYTES);
    for (size_t i = 0; paid && !y->storage && i < call->input_count; i++)
        paid = rmt_spend(call->exec, call->op->name, places_in(call->inputs[i]), 1);
    if (!paid || call->op != RMT_OP_MATMUL) return paid;
    return rmt_spend(call->exec, call->op->name, y->size, (size_t)call->inputs[0]->shape[call->inputs[0]->rank - 1]);
}

static ramet_status compute(ramet_call *call, ramet_tensor *out) {
    ramet_exec *exec = call->exec;
    RMT_TRY(validate(call));
    RMT_TRY(run_rule(call, call->op->shape));
    if (!call->result_count) return rmt_call_fail(call, RAMET_ERR_ARGUMENT, "its shape rule declared no result");
    for (size_t i = 0; i < call->result_count; i++)
        if (!rmt_measure(exec, call->op->name, call->results[i])) return exec->status;
    if (out) RMT_TRY(check_destination(call, out));
    if (exec->budget.limit && !pay_for(call)) return exec->status;
    if (call->results[0]->storage) return RAMET_OK;
    rmt_chosen_kernel chosen = {call->op->kernel, call->op->widens};
    if (exec->device && !(chosen = rmt_device_kernel_for(call)).kernel) return rmt_failure(exec);
    if (out && is_safe_destination(call, out)) {
        rmt_view_of(call->results[0], out);
        rmt_set_row_major(call->results[0]);
    }
    for (size_t i = 0; i < call->result_count; i++)
        if (!call->results[i]->storage && !rmt_allocate(exec, call->results[i])) return exec->status;
    return run_kernel(call, chosen);
}

ramet_tensor *rmt_dispatch(ramet_call *call, ramet_tensor *out) {
    ramet_exec *exec = call->exec;
    if (!rmt_ready(exec, call->op->name, call->inputs, call->input_count)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    if (compute(call, out) != RAMET_OK) return ramet_scope_end(exec, scope, NULL);
    if (out) {
        if (call->results[0]->storage != out->storage) rmt_convert(exec, out, call->results[0]);
        out->storage->version++;
        ramet_scope_end(exec, scope, NULL);
        return exec->status == RAMET_OK ? out : NULL;
    }
    if (exec->trace) rmt_trace_record(call);
    if (!call->op->is_flat && is_recorded(call)) rmt_tape_record(call);
    if (exec->status == RAMET_OK && exec->owned.count == scope + call->result_count) return call->results[0];
    rmt_scope_end_keeping(exec, scope, call->results, call->result_count);
    return call->results[0];
}

static void begin_call(ramet_call *call, ramet_exec *exec, rmt_op op, ramet_tensor *const *inputs, size_t count) {
    call->exec = exec, call->op = op, call->user = op->user, call->inputs = inputs, call->input_count = count;
    call->params = NULL, call->param_count = 0, call->result_count = 0;
}

ramet_tensor *rmt_apply_into(ramet_exec *exec, rmt_op op, ramet_tensor *out, ramet_tensor *const *inputs,
                             size_t count) {
    ramet_call call;
    begin_call(&call, exec, op, inputs, count);
    return rmt_dispatch(&call, out);
}

ramet_tensor *ramet_apply(ramet_exec *exec, const ramet_op *op, ramet_tensor *const *inputs, size_t input_count,
                          const int64_t *params, size_t param_count, ramet_tensor **results) {
    if (!op) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "apply", "the op is NULL");
    ramet_call call;
    begin_call(&call, exec, op, inputs, input_count);
    call.params = params, call.param_count = param_count;
    ramet_tensor *first = rmt_dispatch(&call, NULL);
    for (size_t i = 0; first && results && i < call.result_count; i++) results[i] = call.results[i];
    return first;
}
