/* OpenBLAS, which has LAPACK in it. It is opened at first use, because opening it takes time and starts threads. */
#ifndef RMT_TENSOR_CORE_BLAS_H
#define RMT_TENSOR_CORE_BLAS_H

#include "base/library.h"
#include "tensor/core/tensor.h"

/* Gives NULL if the exec has failed, and otherwise sets OpenBLAS to the runtime's number of threads. */
rmt_function rmt_blas_function(ramet_exec *exec, const char *name);

#endif
