/* The FFT's kernels in double precision, for AVX2. */
typedef double real;
#define LANES 4
#include "kernels/vector/fourier.h"

const rmt_fourier_kernels rmt_fourier_c128_avx2 = {RAMET_C128, LANES, transform, multiply, untangle};
