#include "kernels/arithmetic.h"

#include <assert.h>

const rmt_kernels *rmt_kernels_for(rmt_isa isa) {
    assert(rmt_cpu_has(isa));
#if defined(__x86_64__)
    if (isa == RMT_ISA_AVX2) return &rmt_kernels_avx2;
    if (isa == RMT_ISA_AVX512) return &rmt_kernels_avx512;
#elif defined(__aarch64__)
    if (isa == RMT_ISA_NEON) return &rmt_kernels_neon;
#endif
    return &rmt_kernels_scalar;
}
