/* From a matrix as a file stores it to the panels that the kernels read. */
#ifndef RMT_KERNELS_PACK_H
#define RMT_KERNELS_PACK_H

#include "kernels/stored.h"

/* The layout that holds `stored` without loss. If it is float and `bits` is 4 or 8, the one that quantises it. */
rmt_layout rmt_layout_for(const rmt_stored *stored, unsigned bits);

/* Makes `layout` hold what `other` does too. False if they differ in more than having f16 or f32 scales. */
bool rmt_layout_merge(rmt_layout *layout, const rmt_layout *other);

/* Packs `count` rows of `stored`, from `row`, as the columns from `column` of a zeroed panel. */
void rmt_pack(const rmt_layout *layout, uint8_t *panel, size_t column, const rmt_stored *stored, size_t row,
              size_t count);

#endif
