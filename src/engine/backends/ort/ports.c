#include "engine/backends/ort/ports.h"

#include <string.h>

/* The library has the same three calls for inputs and for outputs. */
typedef struct {
    OrtStatus *(*count)(const OrtSession *, size_t *);
    OrtStatus *(*name)(const OrtSession *, size_t, OrtAllocator *, char **);
    OrtStatus *(*type)(const OrtSession *, size_t, OrtTypeInfo **);
} side_calls;

static ramet_status read_type(const rmt_ort *ort, const OrtTypeInfo *type, rmt_ort_port *port, ramet_error *err) {
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    size_t rank = 0;
    RMT_TRY(rmt_ort_call(ort, err, CastTypeInfoToTensorInfo, type, &tensor));
    if (tensor) RMT_TRY(rmt_ort_call(ort, err, GetDimensionsCount, tensor, &rank));
    if (!tensor || rank > RMT_ORT_MAX_RANK) return RAMET_OK;
    port->rank = rank;
    RMT_TRY(rmt_ort_call(ort, err, GetDimensions, tensor, port->shape, rank));
    return rmt_ort_call(ort, err, GetTensorElementType, tensor, &port->type);
}

static ramet_status read_port(const rmt_ort *ort, const side_calls *side, size_t index, rmt_arena *arena,
                              rmt_ort_port *port, ramet_error *err) {
    OrtAllocator *allocator = NULL;
    char *name = NULL;
    RMT_TRY(rmt_ort_call(ort, err, GetAllocatorWithDefaultOptions, &allocator));
    RMT_TRY(rmt_ort_check(ort, side->name(ort->session, index, allocator, &name), err));
    port->name = rmt_arena_text(arena, name, strlen(name));
    RMT_TRY(rmt_ort_call(ort, err, AllocatorFree, allocator, name));
    if (!port->name) return rmt_fail_memory(err);

    OrtTypeInfo *type = NULL;
    RMT_TRY(rmt_ort_check(ort, side->type(ort->session, index, &type), err));
    ramet_status status = read_type(ort, type, port, err);
    ort->ReleaseTypeInfo(type);
    return status;
}

static ramet_status read_side(const rmt_ort *ort, const side_calls *side, rmt_arena *arena, rmt_ort_ports *ports,
                              ramet_error *err) {
    RMT_TRY(rmt_ort_check(ort, side->count(ort->session, &ports->count), err));
    if (!(ports->items = rmt_arena_alloc(arena, ports->count, sizeof *ports->items))) return rmt_fail_memory(err);
    for (size_t i = 0; i < ports->count; i++) RMT_TRY(read_port(ort, side, i, arena, &ports->items[i], err));
    return RAMET_OK;
}

ramet_status rmt_ort_ports_read(const rmt_ort *ort, rmt_arena *arena, rmt_ort_ports *inputs, rmt_ort_ports *outputs,
                                ramet_error *err) {
    side_calls in = {ort->SessionGetInputCount, ort->SessionGetInputName, ort->SessionGetInputTypeInfo};
    side_calls out = {ort->SessionGetOutputCount, ort->SessionGetOutputName, ort->SessionGetOutputTypeInfo};
    RMT_TRY(read_side(ort, &in, arena, inputs, err));
    return read_side(ort, &out, arena, outputs, err);
}

const rmt_ort_port *rmt_ort_ports_find(const rmt_ort_ports *ports, const char *name) {
    for (size_t i = 0; i < ports->count; i++)
        if (strcmp(ports->items[i].name, name) == 0) return &ports->items[i];
    return NULL;
}
