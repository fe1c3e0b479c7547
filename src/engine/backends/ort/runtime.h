/* ONNX Runtime itself: finding the library, opening a graph in it, and turning its failures into ours. */
#ifndef RMT_ENGINE_BACKENDS_ORT_RUNTIME_H
#define RMT_ENGINE_BACKENDS_ORT_RUNTIME_H

#include "base/error.h"
#include "engine/backends/ort/abi.h"

#define RMT_ORT_AS_ENUMERATOR(name, value, theirs) name = (value),
enum { RMT_ORT_CONSTANTS(RMT_ORT_AS_ENUMERATOR) };

/* Zeroed, it is closed. Once its graph is open nothing here changes, so workers share it. */
typedef struct {
#define RMT_ORT_AS_MEMBER(slot, result, name, ...)                                                                     \
    result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses)                                                 \
                                  */
    RMT_ORT_FUNCTIONS(RMT_ORT_AS_MEMBER)
    const char *version;
    OrtEnv *environment;
    OrtMemoryInfo *host_memory;
    OrtSession *session;
} rmt_ort;

/* Opens the library that RAMET_ORT_LIBRARY names, or else the system's. */
ramet_status rmt_ort_open(rmt_ort *ort, ramet_error *err);
void rmt_ort_close(rmt_ort *ort);

/* A NULL `provider` is the CPU's. `threads` counts a run's caller, so the shared pool has one less. */
ramet_status rmt_ort_open_graph(rmt_ort *ort, const char *path, const char *provider, size_t threads, ramet_error *err);

/* Takes what a call to the library returned, and frees it. */
ramet_status rmt_ort_check(const rmt_ort *ort, OrtStatus *status, ramet_error *err);
#define rmt_ort_call(ort, err, function, ...) rmt_ort_check((ort), (ort)->function(__VA_ARGS__), (err))

#endif
