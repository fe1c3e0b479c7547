/* The FFT's kernels in double precision, for any processor. */
typedef double real;
#define LANES 2
#include "kernels/vector/fourier.h"

const rmt_fourier_kernels rmt_fourier_c128 = {RAMET_C128, LANES, transform, multiply, untangle};
