#include "kernels/fourier.h"

const rmt_fourier_kernels *rmt_fourier_kernels_for(ramet_dtype dtype) {
#if defined(__x86_64__)
    if (rmt_cpu_has(RMT_ISA_AVX2)) return dtype == RAMET_C64 ? &rmt_fourier_c64_avx2 : &rmt_fourier_c128_avx2;
#endif
    return dtype == RAMET_C64 ? &rmt_fourier_c64 : &rmt_fourier_c128;
}
