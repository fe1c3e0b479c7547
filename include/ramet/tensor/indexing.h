/* Choosing elements by the values of other tensors, and putting them in order. Indices are of any integer type, and a
 * negative one counts from the end. One that is out of bounds gives RAMET_ERR_RANGE. */
#ifndef RAMET_TENSOR_INDEXING_H
#define RAMET_TENSOR_INDEXING_H

#include "ramet/tensor/tensors.h"

/* NumPy's take_along_axis: `indices` has the rank of `x`, and their other axes broadcast. */
RAMET_API ramet_tensor *ramet_take_along_axis(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, int64_t axis);
/* NumPy's take: the axes of `indices` stand in place of `axis`. */
RAMET_API ramet_tensor *ramet_take(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, int64_t axis);

/* A copy of `x` with `updates` put at, or added to, the places that ramet_take_along_axis would read. Where a place is
 * put twice, the later update stays. */
RAMET_API ramet_tensor *ramet_scatter(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, ramet_tensor *updates,
                                      int64_t axis);
RAMET_API ramet_tensor *ramet_scatter_add(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices,
                                          ramet_tensor *updates, int64_t axis);

/* Copies of a stretch of `axis`, and of `x` with a stretch replaced. `start` is a tensor of one integer, so that it can
 * differ between the runs of a program. The whole stretch must be in bounds. */
RAMET_API ramet_tensor *ramet_dynamic_slice(ramet_exec *exec, ramet_tensor *x, ramet_tensor *start, int64_t length,
                                            int64_t axis);
RAMET_API ramet_tensor *ramet_dynamic_update(ramet_exec *exec, ramet_tensor *x, ramet_tensor *start,
                                             ramet_tensor *update, int64_t axis);

/* Sorts are stable in both directions, and take NaN as the largest. Positions are i64. */
RAMET_API ramet_tensor *ramet_sort(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool descending);
RAMET_API ramet_tensor *ramet_argsort(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool descending);
/* The position of the first NaN, or else of the first extreme. */
RAMET_API ramet_tensor *ramet_argmax(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool keep);
RAMET_API ramet_tensor *ramet_argmin(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool keep);

#endif
