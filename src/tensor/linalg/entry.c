/* What every public function of linear algebra does first and last. */
#include "tensor/linalg/linalg.h"

#include "base/error.h"

bool rmt_entry_open(rmt_entry *entry, ramet_exec *exec, const char *name, ramet_tensor **inputs, size_t count) {
    *entry = (rmt_entry){exec, name, ramet_scope_begin(exec), rmt_ready(exec, name, inputs, count)};
    if (!entry->is_open) return false;
    if (inputs[0]->rank < 2)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, name, "%s is not a matrix", RMT_SHAPE_TEXT(inputs[0]));
    ramet_dtype dtype = inputs[0]->dtype;
    for (size_t i = 1; i < count; i++) dtype = ramet_promote(dtype, inputs[i]->dtype);
    for (size_t i = 0; i < count; i++) inputs[i] = ramet_cast(exec, inputs[i], rmt_lapack_type(dtype));
    return exec->status == RAMET_OK;
}

static void sign_failure(const rmt_entry *entry) {
    if (!entry->is_open || entry->exec->status == RAMET_OK) return;
    ramet_error *error = &entry->exec->error;
    size_t length = strlen(entry->name);
    if (strncmp(error->message, entry->name, length) != 0 || error->message[length] != ':')
        rmt_error_prefix(error, "%s", entry->name);
}

ramet_status rmt_entry_close(const rmt_entry *entry, ramet_tensor **results, ramet_tensor **const *outs, size_t count) {
    sign_failure(entry);
    for (size_t i = 0; i < count; i++)
        if (!outs[i]) results[i] = NULL;
    ramet_status status = rmt_scope_end_keeping(entry->exec, entry->scope, results, count);
    for (size_t i = 0; i < count; i++)
        if (outs[i]) *outs[i] = results[i];
    return status;
}

ramet_tensor *rmt_entry_give(const rmt_entry *entry, ramet_tensor *result) {
    sign_failure(entry);
    return ramet_scope_end(entry->exec, entry->scope, result);
}
