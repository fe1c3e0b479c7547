/* The FFT's kernels in single precision, for any processor. */
typedef float real;
#define LANES 4
#include "kernels/vector/fourier.h"

const rmt_fourier_kernels rmt_fourier_c64 = {RAMET_C64, LANES, transform, multiply, untangle};
