/* Constants in the kernels' layout, and the products of rows with panels of them. */
#ifndef RMT_TENSOR_PACKED_H
#define RMT_TENSOR_PACKED_H

#include "kernels/kernels.h"
#include "kernels/pack.h"

enum { RMT_MAX_PARTS = 3, RMT_BAND = 128 /* The most rows that meet a panel at once. */ };

/* Which rows of which of a checkpoint's tensors a constant is. */
typedef struct {
    const char *name; /* NULL if the file does not tell. */
    size_t first, rows, all_rows;
} rmt_origin;

/* Constants side by side as the columns of one matrix. If it is `gated` there are two, and each panel is half of the
 * first and half of the second. */
typedef struct {
    const rmt_stored *parts[RMT_MAX_PARTS];
    size_t part_count, columns;
    size_t stacked; /* How many such matrices follow one another. Each part is an array of so many. */
    bool gated;
    rmt_layout layout;
    const uint8_t *panels;
    rmt_origin origins[RMT_MAX_PARTS]; /* Unlike the parts, these outlast the loading. */
} rmt_packed;

/* How many of the result's columns a panel gives. */
static inline size_t rmt_packed_panel_width(const rmt_packed *matrix) {
    return matrix->gated ? RMT_PANEL / 2 : RMT_PANEL;
}
/* Of each matrix of a stack. */
static inline size_t rmt_packed_panels(const rmt_packed *matrix) {
    return rmt_div_up(matrix->columns, rmt_packed_panel_width(matrix));
}

/* Counted through the whole stack. */
static inline const uint8_t *rmt_packed_panel(const rmt_packed *matrix, size_t panel) {
    return matrix->panels + panel * rmt_panel_bytes(&matrix->layout);
}

enum { RMT_FEW_ROWS = 3 }; /* Products with so few are made side by side: see RMT_MOST_SIDE_BY_SIDE. */

/* The rows are `stride` bytes apart: floats, or quantised and without gaps if the layout is quantised. */
void rmt_multiply_panels(const rmt_kernels *kernels, const rmt_layout *layout, const rmt_product *products, size_t n,
                         size_t stride);

#endif
