/* A graph's inputs and outputs, as ONNX Runtime declares them. */
#ifndef RMT_ENGINE_BACKENDS_ORT_PORTS_H
#define RMT_ENGINE_BACKENDS_ORT_PORTS_H

#include "base/memory.h"
#include "engine/backends/ort/runtime.h"

enum { RMT_ORT_MAX_RANK = 6 };

typedef struct {
    const char *name;
    unsigned type; /* RMT_ORT_F32 and so on; 0 for what is no tensor, or has more axes than fit here. */
    size_t rank;
    int64_t shape[RMT_ORT_MAX_RANK]; /* Negative where the graph leaves it open. */
} rmt_ort_port;

typedef struct {
    rmt_ort_port *items;
    size_t count;
} rmt_ort_ports;

/* Both lists, with their names, are in the arena. */
ramet_status rmt_ort_ports_read(const rmt_ort *ort, rmt_arena *arena, rmt_ort_ports *inputs, rmt_ort_ports *outputs,
                                ramet_error *err);
const rmt_ort_port *rmt_ort_ports_find(const rmt_ort_ports *ports, const char *name);

#endif
