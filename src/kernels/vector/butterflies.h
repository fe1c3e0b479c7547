/* The passes of a forward transform, in place on an array of packs. Include packs.h first. */
#include "kernels/fourier.h"

INLINE void butterfly_2(pack *a, pack *b) {
    pack sum = plus(*a, *b);
    *b = minus(*a, *b), *a = sum;
}

INLINE void butterfly_4(pack *y, pack a, pack b, pack c, pack d) {
    butterfly_2(&a, &c), butterfly_2(&b, &d);
    y[0] = plus(a, b), y[1] = plus(c, over_i(d)), y[2] = minus(a, b), y[3] = minus(c, over_i(d));
}

INLINE void butterfly_8(pack *y, const pack *x, size_t step) {
    const real root_half = (real)0.70710678118654752440;
    pack even[4], odd[4];
    butterfly_4(even, x[0], x[2 * step], x[4 * step], x[6 * step]);
    butterfly_4(odd, x[step], x[3 * step], x[5 * step], x[7 * step]);
    odd[1] = scaled(plus(over_i(odd[1]), odd[1]), root_half);
    odd[2] = over_i(odd[2]);
    odd[3] = scaled(minus(over_i(odd[3]), odd[3]), root_half);
    RMT_UNROLL
    for (size_t k = 0; k < 4; k++) y[k] = plus(even[k], odd[k]), y[k + 4] = minus(even[k], odd[k]);
}

/* Frequencies k and radix - k share their products. `roots` are the radix's own. */
INLINE void butterfly_odd(pack *y, const pack *x, size_t step, size_t radix, const real *roots) {
    pack sums[RMT_FOURIER_MOST_RADIX / 2], differences[RMT_FOURIER_MOST_RADIX / 2];
    y[0] = x[0];
    for (size_t j = 0; j < radix / 2; j++) {
        sums[j] = x[(j + 1) * step], differences[j] = x[(radix - 1 - j) * step];
        butterfly_2(&sums[j], &differences[j]);
        y[0] = plus(y[0], sums[j]);
    }
    for (size_t k = 1; k <= radix / 2; k++) {
        pack cosines = plus(x[0], scaled(sums[0], roots[2 * k])), sines = scaled(differences[0], roots[2 * k + 1]);
        for (size_t j = 1, turn = k; j < radix / 2; j++) {
            turn = turn + k < radix ? turn + k : turn + k - radix;
            cosines = plus(cosines, scaled(sums[j], roots[2 * turn]));
            sines = plus(sines, scaled(differences[j], roots[2 * turn + 1]));
        }
        y[k] = minus(cosines, over_i(sines)), y[radix - k] = plus(cosines, over_i(sines));
    }
}

INLINE void butterfly(pack *y, const pack *x, size_t step, size_t radix, const real *roots) {
    if (radix == 8) butterfly_8(y, x, step);
    else if (radix == 4) butterfly_4(y, x[0], x[step], x[2 * step], x[3 * step]);
    else if (radix == 2) y[0] = plus(x[0], x[step]), y[1] = minus(x[0], x[step]);
    else butterfly_odd(y, x, step, radix, roots);
}

/* Splits each of `blocks` transforms into `radix` of length `step`. */
INLINE void split(pack *x, size_t blocks, size_t step, size_t radix, const real *roots) {
    real own_roots[2 * RMT_FOURIER_MOST_RADIX];
    for (size_t k = 0; radix % 2 && k < radix; k++)
        memcpy(own_roots + 2 * k, roots + 2 * k * blocks * step, 2 * sizeof(real));
    pack y[RMT_FOURIER_MOST_RADIX];
    for (size_t block = 0; block < blocks; block++, x += radix * step) {
        butterfly(y, x, step, radix, own_roots);
        for (size_t k = 0; k < radix; k++) x[k * step] = y[k];
        for (size_t j = 1; j < step; j++) {
            butterfly(y, x + j, step, radix, own_roots);
            x[j] = y[0];
            for (size_t k = 1; k < radix; k++) x[j + k * step] = turned(y[k], roots + 2 * j * k * blocks);
        }
    }
}

static void run_passes(pack *x, const rmt_fourier_passes *passes) {
    for (size_t i = 0, blocks = 1, step = passes->length; i < passes->count; blocks *= passes->radices[i++]) {
        size_t radix = passes->radices[i];
        step /= radix;
        switch (radix) { /* The common ones are compiled for their constant. */
        case 2: split(x, blocks, step, 2, passes->roots); break;
        case 3: split(x, blocks, step, 3, passes->roots); break;
        case 4: split(x, blocks, step, 4, passes->roots); break;
        case 5: split(x, blocks, step, 5, passes->roots); break;
        case 8: split(x, blocks, step, 8, passes->roots); break;
        default: split(x, blocks, step, radix | 1, passes->roots);
        }
    }
}
