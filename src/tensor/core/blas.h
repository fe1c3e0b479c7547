/* OpenBLAS and LAPACKE. They are opened at first use, because opening them takes time and starts threads.
 *
 *     __typeof__(LAPACKE_dgesv_work) *solve = RMT_LAPACKE(exec, LAPACKE_dgesv_work);
 *
 * Each gives NULL if the exec has failed, and otherwise sets OpenBLAS to the runtime's number of threads. */
#ifndef RMT_TENSOR_CORE_BLAS_H
#define RMT_TENSOR_CORE_BLAS_H

#include "base/library.h"
#include "tensor/core/tensor.h"

rmt_function rmt_blas_function(ramet_exec *exec, const char *name);
rmt_function rmt_lapacke_function(ramet_exec *exec, const char *name);

#define RMT_BLAS(exec, name) ((__typeof__(name) *)rmt_blas_function((exec), #name))
#define RMT_LAPACKE(exec, name) ((__typeof__(name) *)rmt_lapacke_function((exec), #name))

#endif
