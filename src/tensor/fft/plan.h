/* How a transform of one length is done, with the tables that it needs.
 *
 * The kernels take lengths with small prime factors, many lines at a time. A line that is long or alone is seen as a
 * matrix, and takes two sweeps: one down its columns and, after a twiddle and a transposition, one more. A length with
 * a large prime factor becomes a convolution with a chirp (Bluestein's method), padded to a length without one. */
#ifndef RMT_TENSOR_FFT_PLAN_H
#define RMT_TENSOR_FFT_PLAN_H

#include "kernels/fourier.h"
#include "tensor/core/tensor.h"

typedef struct {
    const rmt_fourier_kernels *kernels;
    size_t length, padded;            /* The same unless there is a chirp. */
    rmt_fourier_passes first, second; /* The product of their lengths is `padded`. */
    char *twiddles;                   /* NULL if the first sweep is the only one. */
    char *chirp, *chirp_spectrum;     /* May be NULL. */
    char *untangling;                 /* Of a plan for pairs of reals. */
} rmt_fft_plan;

/* Whether that many lines take just one sweep, which can also run along an axis that is not the last. */
bool rmt_fft_is_direct(size_t length, size_t lines);

/* From the cache if it is there. It lasts as long as the innermost scope. */
const rmt_fft_plan *rmt_fft_plan_for(ramet_exec *exec, const rmt_fourier_kernels *kernels, size_t length, size_t lines,
                                     bool of_pairs);

#endif
