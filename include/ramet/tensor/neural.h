/* Softmax, norms and activations, as PyTorch defines them. They take floats, and compute halves in f32. */
#ifndef RAMET_TENSOR_NEURAL_H
#define RAMET_TENSOR_NEURAL_H

#include "ramet/tensor/tensors.h"

RAMET_API ramet_tensor *ramet_softmax(ramet_exec *exec, ramet_tensor *x, int64_t axis);
RAMET_API ramet_tensor *ramet_log_softmax(ramet_exec *exec, ramet_tensor *x, int64_t axis);

/* They normalise over `axes` (NULL: all). Multiply by a weight and add a bias yourself. */
RAMET_API ramet_tensor *ramet_layer_norm(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                         double epsilon);
RAMET_API ramet_tensor *ramet_rms_norm(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                       double epsilon);

RAMET_API ramet_tensor *ramet_relu(ramet_exec *exec, ramet_tensor *x); /* It takes integers too. */
RAMET_API ramet_tensor *ramet_leaky_relu(ramet_exec *exec, ramet_tensor *x, double slope);
RAMET_API ramet_tensor *ramet_elu(ramet_exec *exec, ramet_tensor *x, double alpha);
RAMET_API ramet_tensor *ramet_gelu(ramet_exec *exec, ramet_tensor *x);
RAMET_API ramet_tensor *ramet_gelu_tanh(ramet_exec *exec, ramet_tensor *x); /* The approximation by tanh. */
RAMET_API ramet_tensor *ramet_silu(ramet_exec *exec, ramet_tensor *x);
RAMET_API ramet_tensor *ramet_softplus(ramet_exec *exec, ramet_tensor *x);

#endif
