/* Trace capture, and the recording that it gives. Besides the ops that ran, its graph has these nodes:
 *
 *   argument        input params[0] of the program
 *   captured        captured.items[params[0]]
 *   result(node)    result params[0] of a node that has several
 *   tuple(...)      the graph's output, whose inputs are the program's outputs */
#ifndef RMT_TENSOR_CORE_TRACE_H
#define RMT_TENSOR_CORE_TRACE_H

#include "tensor/core/tensor.h"
#include "tensor/graph.h"

typedef struct {
    rmt_graph graph;
    RMT_VECTOR(ramet_tensor *) captured; /* Each is held, or NULL if no node reads it. */
    RMT_VECTOR(rmt_node *) arguments;
    size_t output_count;
} rmt_recording;

rmt_node *rmt_recording_capture(rmt_recording *recording, ramet_tensor *x); /* NULL without memory. */
void rmt_recording_free(rmt_recording *recording);

/* These write to every trace that is open. */
void rmt_trace_record(const ramet_call *call);
bool rmt_trace_alias(ramet_exec *exec, ramet_tensor *alias, ramet_tensor *x);

/* These end the innermost. If the first gives true, the recording is the caller's. */
bool rmt_trace_finish(ramet_exec *exec, ramet_tensor *const *outputs, size_t count, rmt_recording *recording);
void rmt_trace_drop(ramet_exec *exec);

#endif
