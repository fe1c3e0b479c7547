/* Reductions. NULL `axes` means all of them. */
#ifndef RAMET_TENSOR_REDUCTIONS_H
#define RAMET_TENSOR_REDUCTIONS_H

#include "ramet/tensor/tensors.h"

#define RAMET_ALL_AXES NULL, 0

/* With `keep`, reduced axes stay with length 1. Sums and products of integers have 64 bits; their mean is f64. */
RAMET_API ramet_tensor *ramet_sum(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_prod(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_mean(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_max(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_min(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_any(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
RAMET_API ramet_tensor *ramet_all(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep);
/* It divides by the number of terms less `correction`, which is 1 for the variance of a sample. */
RAMET_API ramet_tensor *ramet_var(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep,
                                  double correction);

RAMET_API ramet_tensor *ramet_cumulative_sum(ramet_exec *exec, ramet_tensor *x, int64_t axis);
RAMET_API ramet_tensor *ramet_cumulative_prod(ramet_exec *exec, ramet_tensor *x, int64_t axis);

#endif
