/* An exec: entering and leaving it, its scopes and its status. */
#include "tensor/core/runtime.h"
#include "tensor/core/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

ramet_status ramet_exec_create(ramet_runtime *runtime, ramet_exec **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(runtime, err);
    if (!(*out = rmt_block_take(runtime, sizeof **out))) return rmt_fail_memory(err);
    **out = (ramet_exec){.runtime = runtime, .device = runtime->device};
    return RAMET_OK;
}

void ramet_exec_free(ramet_exec *exec) {
    if (!exec) return;
    ramet_exec_leave(exec, NULL);
    rmt_free(exec->owned.items);
    rmt_block_give(exec->runtime, exec);
}

ramet_status ramet_exec_enter(ramet_exec *exec, ramet_error *err) {
    RMT_REQUIRE(exec, err);
    if (atomic_exchange(&exec->entered, true)) return rmt_fail(err, RAMET_ERR_BUSY, "the exec is in use");
    exec->runtime->entries++;
    exec->status = RAMET_OK;
    exec->no_grad = 0;
    return RAMET_OK;
}

ramet_status ramet_exec_collect(ramet_exec *exec, ramet_error *err) {
    RMT_REQUIRE(exec, err);
    ramet_status status = exec->status;
    if (status != RAMET_OK && err) *err = exec->error;
    exec->status = RAMET_OK;
    return status;
}

ramet_status ramet_exec_leave(ramet_exec *exec, ramet_error *err) {
    RMT_REQUIRE(exec, err);
    if (!exec->entered) return rmt_fail(err, RAMET_ERR_ENDED, "the exec has ended, or was never entered");
    while (exec->trace) rmt_trace_drop(exec);
    ramet_scope_end(exec, 0, NULL);
    ramet_status status = ramet_exec_collect(exec, err);
    atomic_store_explicit(&exec->entered, false, memory_order_release);
    return status;
}

void rmt_exec_report(ramet_exec *exec, ramet_status status, const char *op, const char *format, ...) {
    if (!exec || exec->status != RAMET_OK) return;
    char cause[sizeof exec->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    exec->status = rmt_fail(&exec->error, status, "%s: %s", op, cause);
}

bool rmt_spend(ramet_exec *exec, const char *op, size_t count, size_t cost_of_each) {
    rmt_budget *budget = &exec->budget;
    size_t total = 0;
    if (!budget->limit) return true;
    if (!rmt_mul(count, cost_of_each, &total) || !rmt_add(total, budget->spent, &total) || total > budget->limit)
        return rmt_refuse(exec, RAMET_ERR_LIMIT, op, "the file asks for more work than the limit of %zu",
                          budget->limit);
    budget->spent = total;
    return true;
}

rmt_list_text rmt_list_to_text(const int64_t *items, size_t count) {
    rmt_list_text list = {"["};
    size_t used = 1, i = 0;
    for (; i < count && used + 32 < sizeof list.text; i++)
        used += (size_t)snprintf(list.text + used, 24, "%s%" PRId64, i ? ", " : "", items[i]);
    snprintf(list.text + used, 8, "%s]", i < count ? ", ..." : "");
    return list;
}

void rmt_refuse_input(ramet_exec *exec, const char *op, const ramet_tensor *x, size_t index) {
    if (!x) rmt_exec_report(exec, RAMET_ERR_ARGUMENT, op, "tensor %zu is NULL", index);
    else if (x->runtime != exec->runtime)
        rmt_exec_report(exec, RAMET_ERR_FOREIGN, op, "tensor %zu is of another runtime", index);
    else
        rmt_exec_report(exec, RAMET_ERR_STALE, op, "a saved value of shape %s has been overwritten", RMT_SHAPE_TEXT(x));
}

bool rmt_axis(ramet_exec *exec, const char *op, int64_t *axis, size_t rank) {
    if (*axis < -(int64_t)rank || *axis >= (int64_t)rank)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, op, "there is no axis %" PRId64 " among %zu", *axis, rank);
    if (*axis < 0) *axis += (int64_t)rank;
    return true;
}

ramet_tensor *rmt_own(ramet_exec *exec, ramet_tensor *x) {
    if (!x || rmt_vector_push(&exec->owned, x)) return x;
    ramet_release(x);
    return rmt_refuse(exec, RAMET_ERR_MEMORY, "scope", "out of memory");
}

size_t ramet_scope_begin(ramet_exec *exec) { return exec ? exec->owned.count : 0; }

ramet_tensor *ramet_scope_end(ramet_exec *exec, size_t scope, ramet_tensor *keep) {
    if (!exec) return NULL;
    if (keep && exec->owned.count == scope + 1 && exec->owned.items[scope] == keep) return keep;
    ramet_retain(keep);
    while (exec->owned.count > scope) ramet_release(exec->owned.items[--exec->owned.count]);
    return rmt_own(exec, keep);
}

ramet_status rmt_scope_end_keeping(ramet_exec *exec, size_t scope, ramet_tensor **kept, size_t count) {
    if (!exec) return RAMET_ERR_ARGUMENT;
    if (!rmt_vector_reserve(&exec->owned, scope + count))
        rmt_exec_report(exec, RAMET_ERR_MEMORY, "scope", "out of memory");
    for (size_t i = 0; i < count; i++) kept[i] = exec->status == RAMET_OK ? ramet_retain(kept[i]) : NULL;
    ramet_scope_end(exec, scope, NULL);
    for (size_t i = 0; i < count; i++) rmt_own(exec, kept[i]);
    return exec->status;
}

void ramet_no_grad_begin(ramet_exec *exec) {
    if (exec) exec->no_grad++;
}

void ramet_no_grad_end(ramet_exec *exec) {
    if (exec && exec->no_grad) exec->no_grad--;
    else rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "no_grad", "no such scope is open");
}
