/* The FFT's kernels in single precision, for AVX2. */
typedef float real;
#define LANES 8
#include "kernels/vector/fourier.h"

const rmt_fourier_kernels rmt_fourier_c64_avx2 = {RAMET_C64, LANES, transform, multiply, untangle};
