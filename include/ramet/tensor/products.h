/* Matrix products. Large ones of floats need OpenBLAS, which is opened at the first. */
#ifndef RAMET_TENSOR_PRODUCTS_H
#define RAMET_TENSOR_PRODUCTS_H

#include "ramet/tensor/tensors.h"

/* As NumPy's: leading axes broadcast, and either side may be a vector. The _into form takes no vectors. */
RAMET_API ramet_tensor *ramet_matmul(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b);
RAMET_API ramet_tensor *ramet_matmul_into(ramet_exec *exec, ramet_tensor *out, ramet_tensor *a, ramet_tensor *b);

/* Pairs `a_axes[i]` with `b_axes[i]`. The first `batch` pairs are kept, and the next `summed` are summed over. The
 * result has the batch axes, then the rest of a's, then the rest of b's, and any strides. */
RAMET_API ramet_tensor *ramet_contract(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, const int64_t *a_axes,
                                       const int64_t *b_axes, size_t batch, size_t summed);

#endif
