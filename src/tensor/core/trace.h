/* Trace capture, and the program that it gives. Besides the ops that ran, its graph has these nodes:
 *
 *   argument        input params[0] of the program
 *   captured        captured.items[params[0]]
 *   result(node)    result params[0] of a node that has several
 *   tuple(...)      the graph's output, whose inputs are the program's outputs */
#ifndef RMT_TENSOR_CORE_TRACE_H
#define RMT_TENSOR_CORE_TRACE_H

#include "tensor/core/tensor.h"
#include "tensor/graph.h"

struct ramet_program {
    rmt_graph graph; /* Sorted. */
    RMT_VECTOR(ramet_tensor *) captured;
    RMT_VECTOR(rmt_node *) arguments;
    size_t output_count;
};

/* These write to every trace that is open. */
void rmt_trace_record(const ramet_call *call);
bool rmt_trace_alias(ramet_exec *exec, ramet_tensor *alias, ramet_tensor *x);

void rmt_trace_drop(ramet_exec *exec); /* Ends the innermost. */

#endif
