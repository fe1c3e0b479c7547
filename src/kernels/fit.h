/* Quantising float weights: the choice of a block's scale. */
#ifndef RMT_KERNELS_FIT_H
#define RMT_KERNELS_FIT_H

#include "kernels/matrix.h"

/* Writes signed `bits`-bit integers, and gives the scale, exact in f16, that brings them closest to `weights`. */
float rmt_fit_block(int8_t q[RMT_BLOCK], const float weights[RMT_BLOCK], unsigned bits);

#endif
