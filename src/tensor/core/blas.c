#include "tensor/core/blas.h"

static rmt_function find(ramet_exec *exec, const char *library, const char *name) {
    size_t scope = ramet_scope_begin(exec);
    rmt_function function = NULL;
    ramet_error cause;
    const ramet_tensor *known = rmt_cache_find(exec, name, strlen(name));
    if (known) memcpy(&function, known->data, sizeof function);
    else if (rmt_library_function(library, name, &function, &cause) == RAMET_OK)
        rmt_cache_store(exec, name, strlen(name),
                        ramet_from_data(exec, RAMET_U8, RAMET_LIST(sizeof function), &function));
    else rmt_exec_report(exec, RAMET_ERR_NOT_FOUND, name, "it needs OpenBLAS and LAPACKE: %s", cause.message);
    return rmt_scope_end_keeping(exec, scope, NULL, 0) == RAMET_OK ? function : NULL;
}

static const char openblas[] = "libopenblas.so.0";

static bool set_threads(ramet_exec *exec) {
    rmt_function set = find(exec, openblas, "openblas_set_num_threads");
    if (set) ((void (*)(int))set)((int)rmt_thread_count(exec));
    return set;
}

rmt_function rmt_blas_function(ramet_exec *exec, const char *name) {
    return set_threads(exec) ? find(exec, openblas, name) : NULL;
}

rmt_function rmt_lapacke_function(ramet_exec *exec, const char *name) {
    return set_threads(exec) ? find(exec, "liblapacke.so.3", name) : NULL;
}
