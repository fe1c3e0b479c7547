/* Discrete Fourier transforms of any length, with NumPy's conventions. Plans are cached in the runtime. */
#ifndef RAMET_TENSOR_FFT_H
#define RAMET_TENSOR_FFT_H

#include "ramet/tensor/tensors.h"

/* Which direction is divided by the length. With ORTHO, both are divided by its root. */
typedef enum { RAMET_FFT_BACKWARD, RAMET_FFT_ORTHO, RAMET_FFT_FORWARD } ramet_fft_norm;

/* NULL `axes` means all of them. `lengths` is NULL, or has the signal's length for each of the axes; `x` is cut or
 * padded with zeros to fit. Halves are taken as f32, and integers as f64.
 *
 *     ramet_fft(exec, x, RAMET_LIST(-1), NULL, RAMET_FFT_BACKWARD) */
RAMET_API ramet_tensor *ramet_fft(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                  const int64_t *lengths, ramet_fft_norm norm);
RAMET_API ramet_tensor *ramet_ifft(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                   const int64_t *lengths, ramet_fft_norm norm);

/* From a real signal and back. Along the last of `axes`, a length of n has only frequencies 0 to n / 2. Without
 * `lengths`, the way back takes n to be even. */
RAMET_API ramet_tensor *ramet_rfft(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                   const int64_t *lengths, ramet_fft_norm norm);
RAMET_API ramet_tensor *ramet_irfft(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                    const int64_t *lengths, ramet_fft_norm norm);

/* These overwrite a complex `x` and return it; a failure leaves it as it was. They give RAMET_ERR_UNSUPPORTED inside a
 * trace, and if `x` is tracked, borrowed or shared: with a view, a tape, or a ramet_retain beside its scope's hold. */
RAMET_API ramet_tensor *ramet_fft_in_place(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                           ramet_fft_norm norm);
RAMET_API ramet_tensor *ramet_ifft_in_place(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                            ramet_fft_norm norm);

#endif
