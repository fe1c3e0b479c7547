/* Programs of tensors: the passes that only they have, and the machine that runs them. */
#ifndef RMT_PROGRAM_TRACED_H
#define RMT_PROGRAM_TRACED_H

#include "program/schedule.h"
#include "tensor/core/trace.h"

struct ramet_program {
    rmt_recording recording;
    /* A tape or a trace needs the values inside a chain, so a run that is recorded takes the plain schedule. */
    rmt_schedule plain, fused;
};

/* Computes what depends on constants alone, and makes it a captured tensor. */
ramet_status rmt_pass_fold(ramet_exec *exec, rmt_recording *recording);

/* Replaces each chain of elementwise ops by one node that makes no tensor but its result. No bit changes. */
ramet_status rmt_pass_fuse_chains(rmt_graph *graph);

/* Gives the inputs of the schedule's tuple, which belong to the innermost scope. A decoder's plain graph runs too: its
 * inputs are `arguments`, and its constants `captured`, by node index. */
ramet_status rmt_run_on_tensors(ramet_exec *exec, const rmt_schedule *schedule, ramet_tensor *const *arguments,
                                ramet_tensor *const *captured, ramet_tensor **outputs, size_t output_count);

#endif
