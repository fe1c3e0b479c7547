/* The kernels of the FFT. They work on several lines at once, one in each lane of a vector, so butterflies need no
 * shuffles. Arrays hold complex numbers of one precision, aligned as their parts are, and steps count those numbers.
 * Every instruction set rounds alike. */
#ifndef RMT_KERNELS_FOURIER_H
#define RMT_KERNELS_FOURIER_H

#include "base/cpu.h"
#include "base/dtype.h"

enum {
    RMT_FOURIER_MOST_RADIX = 61,
    RMT_FOURIER_PACKS = 4, /* A tile is this many vectors wide, so that it takes a few cache lines from each row. */
};

/* A transform by decimation in frequency. Each radix is 2, 4, 8 or odd. */
typedef struct {
    size_t length, count;
    uint8_t radices[64];
    void *roots;    /* exp(-2 pi i k / length) */
    size_t *places; /* Where the passes leave each frequency. */
} rmt_fourier_passes;

typedef struct {
    char *data;
    size_t step, next; /* To the next element of a line, and to the next line. */
} rmt_fourier_lines;

/* As many lines as fit a tile, or fewer. `out` may be the same as `in`. */
typedef struct {
    const rmt_fourier_passes *passes;
    rmt_fourier_lines out, in;
    size_t lines;
    const char *twiddles; /* NULL, or a factor for each result, as [line / lanes][frequency][line % lanes]. */
    double scale;         /* Used where there are no twiddles. */
    bool inverse;         /* Roots and twiddles are conjugated. */
} rmt_fourier_tile;

typedef struct {
    ramet_dtype dtype;
    size_t lanes;
    /* `scratch` starts a cache line, and has room for length * lanes * RMT_FOURIER_PACKS numbers. */
    void (*transform)(const rmt_fourier_tile *tile, void *scratch);
    /* out[k] = x[k] * factors[k], in place or not. The inverse conjugates the factors, here and below. */
    void (*multiply)(void *out, const void *x, const void *factors, size_t count, bool inverse);
    /* From the transform of `half` pairs of reals, taken as complex numbers, to frequencies 0 to `half` of the reals
     * themselves; or back. factors[k] = (1 - i exp(-pi i k / half)) / 2. */
    void (*untangle)(void *out, const void *x, const void *factors, size_t half, bool inverse);
} rmt_fourier_kernels;

extern const rmt_fourier_kernels rmt_fourier_c64, rmt_fourier_c128, rmt_fourier_c64_avx2, rmt_fourier_c128_avx2;
const rmt_fourier_kernels *rmt_fourier_kernels_for(ramet_dtype dtype); /* The best that this processor has. */

#endif
