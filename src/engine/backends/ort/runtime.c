#include "engine/backends/ort/runtime.h"

#include "base/library.h"
#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

ramet_status rmt_ort_check(const rmt_ort *ort, OrtStatus *status, ramet_error *err) {
    if (!status) return RAMET_OK;
    unsigned code = ort->GetErrorCode(status);
    rmt_error_write(err, "ONNX Runtime: %s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    if (code == RMT_ORT_INVALID_PROTOBUF || code == RMT_ORT_INVALID_GRAPH) return RAMET_ERR_FORMAT;
    return code == RMT_ORT_NOT_IMPLEMENTED ? RAMET_ERR_UNSUPPORTED : RAMET_ERR_BACKEND;
}

static ramet_status find_library(const rmt_ort_base **base, ramet_error *err) {
    static const char entry_name[] = "OrtGetApiBase";
    const char *named = getenv("RAMET_ORT_LIBRARY");
    if (named && !*named) named = NULL;
    rmt_function entry = NULL;
    ramet_error cause; /* Of the first try: a library that is there but cannot load says more than one that is not. */
    if (rmt_library_function(named ? named : "libonnxruntime.so.1", entry_name, &entry, &cause) != RAMET_OK &&
        (named || rmt_library_function("libonnxruntime.so", entry_name, &entry, NULL) != RAMET_OK))
        return rmt_fail(err, RAMET_ERR_BACKEND,
                        "cannot load ONNX Runtime; to get it, run 'pip install onnxruntime' and set RAMET_ORT_LIBRARY "
                        "to that package's capi/libonnxruntime.so.*: %s",
                        cause.message);
    *base = ((const rmt_ort_base *(*)(void))entry)();
    return RAMET_OK;
}

/* Release 1.N has API version N. The library prints when it is asked for a later one, so we must know first. */
static bool is_too_old(const char *version) {
    return strncmp(version, "1.", 2) == 0 && strtol(version + 2, NULL, 10) < RMT_ORT_API_VERSION;
}

/* Without a logger of ours the library writes to standard error. What matters also comes back as a status. */
static void log_nothing(void *user, unsigned severity, const char *category, const char *name, const char *place,
                        const char *message) {
    (void)user, (void)severity, (void)category, (void)name, (void)place, (void)message;
}

ramet_status rmt_ort_open(rmt_ort *ort, ramet_error *err) {
    const rmt_ort_base *base = NULL;
    RMT_TRY(find_library(&base, err));
    ort->version = base->GetVersionString();
    const rmt_function *table = is_too_old(ort->version) ? NULL : (const void *)base->GetApi(RMT_ORT_API_VERSION);
    if (!table)
        return rmt_fail(err, RAMET_ERR_BACKEND, "ONNX Runtime is release %s, and 1.%d or later is needed", ort->version,
                        RMT_ORT_API_VERSION);
#define TAKE_SLOT(slot, result, name, ...) memcpy(&ort->name, &table[slot], sizeof ort->name);
    RMT_ORT_FUNCTIONS(TAKE_SLOT)

    RMT_TRY(rmt_ort_call(ort, err, CreateEnvWithCustomLogger, log_nothing, NULL, RMT_ORT_LOG_FATAL, "ramet",
                         &ort->environment));
    RMT_TRY(rmt_ort_call(ort, err, DisableTelemetryEvents, ort->environment));
    return rmt_ort_call(ort, err, CreateCpuMemoryInfo, RMT_ORT_DEVICE_ALLOCATOR, RMT_ORT_DEFAULT_MEMORY,
                        &ort->host_memory);
}

void rmt_ort_close(rmt_ort *ort) {
    if (ort->session) ort->ReleaseSession(ort->session);
    if (ort->host_memory) ort->ReleaseMemoryInfo(ort->host_memory);
    if (ort->environment) ort->ReleaseEnv(ort->environment);
    *ort = (rmt_ort){0};
}

/* CUDA has a call of its own. Any other name is the library's to judge. */
static ramet_status add_provider(const rmt_ort *ort, OrtSessionOptions *options, const char *name, ramet_error *err) {
    if (strcmp(name, "cuda") != 0)
        return rmt_ort_call(ort, err, SessionOptionsAppendExecutionProvider, options, name, NULL, NULL, 0);
    OrtCUDAProviderOptionsV2 *defaults = NULL;
    RMT_TRY(rmt_ort_call(ort, err, CreateCUDAProviderOptions, &defaults));
    ramet_status status = rmt_ort_call(ort, err, SessionOptionsAppendExecutionProvider_CUDA_V2, options, defaults);
    ort->ReleaseCUDAProviderOptions(defaults);
    return status;
}

static ramet_status configure(const rmt_ort *ort, OrtSessionOptions *options, const char *provider, size_t threads,
                              ramet_error *err) {
    RMT_TRY(rmt_ort_call(ort, err, SetIntraOpNumThreads, options, (int)rmt_min(threads, INT_MAX)));
    /* The host program may have made the process's environment before us, with a logger that prints. */
    RMT_TRY(rmt_ort_call(ort, err, SetSessionLogSeverityLevel, options, RMT_ORT_LOG_FATAL));
    /* A memory pattern is kept for each set of input shapes, and ours change at every step. */
    RMT_TRY(rmt_ort_call(ort, err, DisableMemPattern, options));
    ramet_status status = provider ? add_provider(ort, options, provider, err) : RAMET_OK;
    return rmt_within(err, status, "provider '%s'", provider);
}

ramet_status rmt_ort_open_graph(rmt_ort *ort, const char *path, const char *provider, size_t threads,
                                ramet_error *err) {
    OrtSessionOptions *options = NULL;
    RMT_TRY(rmt_ort_call(ort, err, CreateSessionOptions, &options));
    ramet_status status = configure(ort, options, provider, threads, err);
    if (status == RAMET_OK)
        status = rmt_ort_call(ort, err, CreateSession, ort->environment, path, options, &ort->session);
    ort->ReleaseSessionOptions(options);
    return status;
}
