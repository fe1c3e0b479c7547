/* Quantising float weights: the choice of each block's scale. */
#ifndef RMT_KERNELS_FIT_H
#define RMT_KERNELS_FIT_H

#include "kernels/matrix.h"

enum { RMT_FIT_LANES = 16 };

/* Takes several blocks side by side. Replaces each weight by a signed integer of `bits` bits, and gives each block the
 * scale, exact in f16, that brings those closest to the weights. */
void rmt_fit_blocks(float weights[RMT_BLOCK][RMT_FIT_LANES], unsigned bits, float scales[RMT_FIT_LANES]);

#endif
