/* Derivatives. Ops on tracked tensors are recorded on a tape, which lasts as long as their results do.
 * The gradient of a real loss L at a complex z is dL/dRe(z) + i dL/dIm(z), as in PyTorch. */
#ifndef RAMET_TENSOR_AUTODIFF_H
#define RAMET_TENSOR_AUTODIFF_H

#include "ramet/tensor/tensors.h"

/* A view of `x` to differentiate with respect to. It is a leaf, unless `x` is tracked already. */
RAMET_API ramet_tensor *ramet_track(ramet_exec *exec, ramet_tensor *x);
RAMET_API ramet_tensor *ramet_detach(ramet_exec *exec, ramet_tensor *x); /* A view that is not tracked. */
RAMET_API bool ramet_tensor_is_tracked(const ramet_tensor *x);

/* Nothing is recorded on the tape between these. They nest. */
RAMET_API void ramet_no_grad_begin(ramet_exec *exec);
RAMET_API void ramet_no_grad_end(ramet_exec *exec);

/* Adds the gradient of a real `loss` of one element to every leaf under it, or on failure to none. RAMET_ERR_STALE says
 * that a value which it needs was overwritten. One thread at a time may use a leaf's gradient. */
RAMET_API ramet_status ramet_backward(ramet_exec *exec, ramet_tensor *loss);
RAMET_API ramet_tensor *ramet_gradient(ramet_exec *exec, ramet_tensor *leaf); /* Zeros if it has none. */
RAMET_API void ramet_clear_gradient(ramet_tensor *leaf);

/* These leave the leaves alone. Outside no_grad their results are tracked, and so can be differentiated again.
 * `inputs` are tracked tensors from which the outputs were computed. An integer or bool output has a tangent of zeros.
 */
RAMET_API ramet_tensor *ramet_grad(ramet_exec *exec, ramet_tensor *loss, ramet_tensor *input);
RAMET_API ramet_status ramet_vjp(ramet_exec *exec, ramet_tensor *const *outputs, ramet_tensor *const *cotangents,
                                 size_t output_count, ramet_tensor *const *inputs, size_t input_count,
                                 ramet_tensor **gradients);
RAMET_API ramet_status ramet_jvp(ramet_exec *exec, ramet_tensor *const *inputs, ramet_tensor *const *tangents,
                                 size_t input_count, ramet_tensor *const *outputs, size_t output_count,
                                 ramet_tensor **output_tangents);

/* Whether the tape under `x` leads to a leaf that is not among `leaves`. If not, and you are done with those, detaching
 * `x` frees the tape and loses nothing. */
RAMET_API bool ramet_has_other_leaves(ramet_exec *exec, ramet_tensor *x, ramet_tensor *const *leaves, size_t count);

#endif
