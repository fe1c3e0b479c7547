/* The tensor library. It needs none of the model code.
 *
 *     ramet_exec_enter(exec, &err);
 *     ramet_tensor *w = ramet_track(exec, weights);
 *     ramet_backward(exec, ramet_sum(exec, ramet_tanh(exec, ramet_matmul(exec, x, w)), RAMET_ALL_AXES, false));
 *     ramet_tensor *slope = ramet_retain(ramet_gradient(exec, w));
 *     if (ramet_exec_leave(exec, &err) != RAMET_OK) puts(err.message);
 *
 * An op that fails gives NULL and leaves its status in the exec, where later ops do nothing until it is collected. So
 * calls nest, and one check serves them all. What an op gives belongs to the exec's innermost scope. */
#ifndef RAMET_TENSOR_H
#define RAMET_TENSOR_H

#include "ramet/tensor/autodiff.h"
#include "ramet/tensor/einsum.h"
#include "ramet/tensor/elementwise.h"
#include "ramet/tensor/exec.h"
#include "ramet/tensor/extension.h"
#include "ramet/tensor/fft.h"
#include "ramet/tensor/indexing.h"
#include "ramet/tensor/linalg.h"
#include "ramet/tensor/neural.h"
#include "ramet/tensor/products.h"
#include "ramet/tensor/program.h"
#include "ramet/tensor/random.h"
#include "ramet/tensor/reductions.h"
#include "ramet/tensor/structure.h"
#include "ramet/tensor/tensors.h"

#endif
