/* Low-rank changes to the weights of packed_linear, which may differ for each sequence of a batch.
 *
 * A part W of a matrix acts as W + B A. A row x is first shrunk to A x, for all parts at once, and B A x is then added
 * to its product, before any activation. Where the product takes quantised rows, so does A. */
#ifndef RMT_TENSOR_LOW_RANK_H
#define RMT_TENSOR_LOW_RANK_H

#include "tensor/call.h"

enum { RMT_MAX_LOW_RANK = 512 };

/* The B of one part, laid out as those panels of the matrix that the part has columns in. */
typedef struct {
    size_t start, rank; /* Its features of a shrunk row. */
    size_t first_panel, panel_count;
    float *panels; /* [panel_count][rank][RMT_PANEL] */
} rmt_expansion;

typedef struct {
    size_t rank;   /* Of all parts together. 0 if the product is unchanged. */
    float *shrink; /* Their A side by side, as float panels. */
    rmt_expansion expansions[RMT_MAX_PARTS];
} rmt_low_rank;

/* What an adapter does to a program. */
struct rmt_adaptation {
    rmt_low_rank *by_node;
    uint64_t identity; /* A hash of it, never 0. */
};

/* Shrinks the call's adapted rows into its scratch. */
void rmt_shrink_rows(const rmt_call *call);

/* After that, adds their changes to tile[count][RMT_PANEL], the product of some rows with a panel. */
void rmt_expand_rows(const rmt_call *call, size_t panel, size_t first_row, size_t count, float *tile);

#endif
