/* Ops that rearrange elements. A negative axis counts from the end. */
#ifndef RAMET_TENSOR_STRUCTURE_H
#define RAMET_TENSOR_STRUCTURE_H

#include "ramet/tensor/tensors.h"

/* These give views, except for a reshape that no strides can express. One length of a reshape may be -1. */
RAMET_API ramet_tensor *ramet_reshape(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank);
RAMET_API ramet_tensor *ramet_broadcast_to(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank);
RAMET_API ramet_tensor *ramet_permute_dims(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count);
RAMET_API ramet_tensor *ramet_swap_axes(ramet_exec *exec, ramet_tensor *x, int64_t a, int64_t b);
RAMET_API ramet_tensor *ramet_expand_dims(ramet_exec *exec, ramet_tensor *x, int64_t axis);
RAMET_API ramet_tensor *ramet_squeeze(ramet_exec *exec, ramet_tensor *x, int64_t axis);
/* Python's x[start:stop:step] along one axis. INT64_MIN and INT64_MAX reach past either end. */
RAMET_API ramet_tensor *ramet_slice(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t start, int64_t stop,
                                    int64_t step);
RAMET_API ramet_tensor *ramet_flip(ramet_exec *exec, ramet_tensor *x, const int64_t *axes,
                                   size_t count); /* NULL: all. */

RAMET_API ramet_tensor *ramet_concat(ramet_exec *exec, ramet_tensor *const *parts, size_t count, int64_t axis);
RAMET_API ramet_tensor *ramet_pad(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t before,
                                  int64_t after); /* With zeros. */
RAMET_API ramet_tensor *ramet_pad_with(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t before, int64_t after,
                                       ramet_tensor *value);
RAMET_API ramet_tensor *ramet_stack(ramet_exec *exec, ramet_tensor *const *parts, size_t count, int64_t axis);

/* These work on the last two axes. A positive offset is above the main diagonal. A diagonal is a view, and
 * ramet_embed_diagonal puts one into matrices of zeros. */
RAMET_API ramet_tensor *ramet_matrix_transpose(ramet_exec *exec, ramet_tensor *x);
RAMET_API ramet_tensor *ramet_adjoint(ramet_exec *exec, ramet_tensor *x); /* The conjugate transpose. */
RAMET_API ramet_tensor *ramet_tril(ramet_exec *exec, ramet_tensor *x, int64_t offset);
RAMET_API ramet_tensor *ramet_triu(ramet_exec *exec, ramet_tensor *x, int64_t offset);
RAMET_API ramet_tensor *ramet_diagonal(ramet_exec *exec, ramet_tensor *x, int64_t offset);
RAMET_API ramet_tensor *ramet_embed_diagonal(ramet_exec *exec, ramet_tensor *x, int64_t offset, int64_t rows,
                                             int64_t columns);

#endif
