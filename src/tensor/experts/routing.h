/* Which experts the rows of a batch go to. A visit is one row's to one expert. Visits are put in order of their
 * experts, so that each expert's matrices meet all their rows at once. */
#ifndef RMT_TENSOR_EXPERTS_ROUTING_H
#define RMT_TENSOR_EXPERTS_ROUTING_H

#include "tensor/call.h"

typedef struct {
    uint32_t expert;
    float weight;
    size_t visit; /* Its place in the order. */
} rmt_expert_choice;

typedef struct {
    uint32_t row;
    float weight;
} rmt_visit;

/* Consecutive visits to one expert, at most RMT_BAND. */
typedef struct {
    size_t expert, first, count;
} rmt_visit_band;

typedef struct {
    rmt_expert_choice *choices; /* [rows][chosen], each row's in order of their ids. */
    rmt_visit *visits;
    rmt_visit_band *bands; /* In order of their experts. Those without visits have none. */
    size_t band_count;
} rmt_routing;

static inline size_t rmt_most_bands(size_t experts, size_t visits) { return experts + visits / RMT_BAND; }

/* Gives one row its choices, but for their places. */
void rmt_choose_experts(const rmt_call *call, const rmt_routing *routing, size_t row);

/* Once all rows have chosen, fills in the rest. */
void rmt_order_visits(const rmt_call *call, rmt_routing *routing);

/* Of packed_experts. */
rmt_op_kernel rmt_run_experts;
rmt_scratch_rule rmt_scratch_experts;

#endif
