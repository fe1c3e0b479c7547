/* The kernels of kernels/fourier.h, for any precision and width of vector. */
#include "base/memory.h"
#include "kernels/vector/packs.h"

#include "kernels/vector/butterflies.h"

/* These two move `packs` packs of `count` lines each, from line `first` on. An inverse transform is the forward one
 * with real and imaginary parts swapped before and after. */

INLINE void gather(pack *x, const rmt_fourier_tile tile, size_t first, size_t packs, size_t count, size_t next) {
    size_t length = tile.passes->length;
    const real *from = (const real *)tile.in.data + 2 * first * next;
    for (size_t k = 0; k < length; k++, from += 2 * tile.in.step)
        for (size_t p = 0; p < packs; p++) {
            pack value = load(from + 2 * p * LANES * next, (ptrdiff_t)next, count);
            x[(first / LANES + p) * length + k] = tile.inverse ? swapped(value) : value;
        }
}

INLINE void scatter(const pack *x, const rmt_fourier_tile tile, size_t first, size_t packs, size_t count, size_t next) {
    size_t length = tile.passes->length;
    const size_t *places = tile.passes->places;
    real *to = (real *)tile.out.data + 2 * first * next;
    for (size_t k = 0; k < length; k++, to += 2 * tile.out.step)
        for (size_t p = 0; p < packs; p++) {
            size_t start = (first / LANES + p) * length;
            pack value = x[start + places[k]];
            if (tile.twiddles)
                value = times(value, load((const real *)tile.twiddles + 2 * LANES * (start + k), 1, LANES));
            else value = scaled(value, (real)tile.scale);
            store(to + 2 * p * LANES * next, (ptrdiff_t)next, count, tile.inverse ? swapped(value) : value);
        }
}

/* Lines that lie side by side are moved together, and others a pack at a time: either way memory is met in order. */
static void transform(const rmt_fourier_tile *tile, void *scratch) {
    pack *x = scratch;
    size_t packs = tile->lines / LANES, rest = tile->lines % LANES;
    if (tile->in.next == 1) gather(x, *tile, 0, packs, LANES, 1);
    else
        for (size_t p = 0; p < packs; p++) gather(x, *tile, p * LANES, 1, LANES, tile->in.next);
    if (rest) gather(x, *tile, packs * LANES, 1, rest, tile->in.next);

    for (size_t p = 0; p < packs + (rest != 0); p++) run_passes(x + p * tile->passes->length, tile->passes);

    if (tile->out.next == 1) scatter(x, *tile, 0, packs, LANES, 1);
    else
        for (size_t p = 0; p < packs; p++) scatter(x, *tile, p * LANES, 1, LANES, tile->out.next);
    if (rest) scatter(x, *tile, packs * LANES, 1, rest, tile->out.next);
}

INLINE pack times_factors(pack x, const real *factors, size_t count, bool inverse) {
    pack factor = load(factors, 1, count);
    return times(x, inverse ? conjugate(factor) : factor);
}

INLINE void multiply_pack(real *out, const real *x, const real *factors, size_t k, size_t count, bool inverse) {
    store(out + 2 * k, 1, count, times_factors(load(x + 2 * k, 1, count), factors + 2 * k, count, inverse));
}

static void multiply(void *out, const void *x, const void *factors, size_t count, bool inverse) {
    size_t k = 0;
    for (; k + LANES <= count; k += LANES) multiply_pack(out, x, factors, k, LANES, inverse);
    if (k < count) multiply_pack(out, x, factors, k, count - k, inverse);
}

INLINE void untangle_pack(real *out, const real *x, const real *factors, size_t half, size_t k, size_t count,
                          bool inverse) {
    pack mirror = conjugate(load(x + 2 * (half - k), -1, count));
    pack difference = minus(load(x + 2 * k, 1, count), mirror);
    store(out + 2 * k, 1, count, plus(mirror, times_factors(difference, factors + 2 * k, count, inverse)));
}

static void untangle(void *out, const void *x, const void *factors, size_t half, bool inverse) {
    size_t k = 1;
    for (; k + LANES <= half; k += LANES) untangle_pack(out, x, factors, half, k, LANES, inverse);
    if (k < half) untangle_pack(out, x, factors, half, k, half - k, inverse);
    /* The first and the last frequency are real, and share one number. */
    const real *from = x;
    real *to = out;
    if (inverse) to[0] = (from[0] + from[2 * half]) / 2, to[1] = (from[0] - from[2 * half]) / 2;
    else to[0] = from[0] + from[1], to[2 * half] = from[0] - from[1], to[1] = to[2 * half + 1] = 0;
}
