/* Copies between tensors whose axes lie in different orders. They go by tiles, which span the axes that are nearest in
 * the destination and those that are nearest in the source, so that both sides use whole cache lines. */
#include "tensor/core/tensor.h"

#include <stdlib.h>

/* Axes of length 1 are dropped, and a size that fits in memory has fewer than 64 others. */
enum { MOST_AXES = 64, TO = 0, FROM = 1, LEAST_SIZE = 1 << 14, LEAST_SIDE = 16, MOST_SIDE = 64, BAND = 8 };

typedef struct {
    size_t rank;
    char *data[2];
    int64_t shape[MOST_AXES], strides[2][MOST_AXES];
} layout;

/* The byte offsets of the elements along one side of a tile. */
typedef struct {
    size_t count;
    ptrdiff_t offsets[2][MOST_SIDE];
} side;

/* It reads from a few lines at a time, because strides of a power of two put them all in one set of the cache. */
static inline __attribute__((always_inline)) void copy_tile(char *to, const char *from, const side *sides,
                                                            size_t size) {
    const side *inner = &sides[TO], *outer = &sides[FROM];
    size_t j = 0;
    for (; j + BAND <= inner->count; j += BAND) {
        ptrdiff_t band[BAND];
        memcpy(band, inner->offsets[FROM] + j, sizeof band);
        for (size_t i = 0; i < outer->count; i++) {
            char *line = to + outer->offsets[TO][i] + j * size;
            const char *column = from + outer->offsets[FROM][i];
#pragma GCC unroll 8
            for (size_t k = 0; k < BAND; k++) memcpy(line + k * size, column + band[k], size);
        }
    }
    for (; j < inner->count; j++)
        for (size_t i = 0; i < outer->count; i++)
            memcpy(to + outer->offsets[TO][i] + j * size, from + outer->offsets[FROM][i] + inner->offsets[FROM][j],
                   size);
}

#define DEFINE_TILES(bytes)                                                                                            \
    static void tiles_##bytes(char *const *data, const ptrdiff_t *steps, size_t count, const void *sides) {            \
        for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++)                                                               \
            copy_tile(data[TO] + n * steps[TO], data[FROM] + n * steps[FROM], sides, bytes);                           \
    }
DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(4)
DEFINE_TILES(8)
DEFINE_TILES(16)

/* Of the axes that are left, the one with the shortest stride on that side; `rank` if there is none. */
static size_t nearest_axis(const layout *l, int which) {
    size_t best = l->rank;
    for (size_t a = 0; a < l->rank; a++)
        if (l->shape[a] > 1 && (best == l->rank || llabs(l->strides[which][a]) <= llabs(l->strides[which][best])))
            best = a;
    return best;
}

/* Moves `length` steps of an axis, whose own length is a multiple of that, from the layout into the side. */
static void extend(side *s, layout *l, size_t axis, int64_t length, size_t size) {
    for (int which = TO; which <= FROM; which++) {
        for (size_t i = s->count; i < s->count * (size_t)length; i++)
            s->offsets[which][i] = s->offsets[which][i - s->count] + l->strides[which][axis] * (ptrdiff_t)size;
        l->strides[which][axis] *= length;
    }
    s->count *= (size_t)length;
    l->shape[axis] /= length;
}

static void copy_tiles(ramet_exec *exec, layout *l, const side *sides, ramet_dtype dtype) {
    static rmt_loop *const loops[] = {[1] = tiles_1, [2] = tiles_2, [4] = tiles_4, [8] = tiles_8, [16] = tiles_16};
    ramet_tensor to = {
        .data = l->data[TO], .dtype = dtype, .rank = l->rank, .shape = l->shape, .strides = l->strides[TO]};
    ramet_tensor from = to;
    from.data = l->data[FROM], from.strides = l->strides[FROM];
    rmt_iterate(exec, (const ramet_tensor *[]){&to, &from}, 2, sides[TO].count * sides[FROM].count,
                loops[rmt_dtype_size(dtype)], sides);
}

/* Grows the sides, starting with `which`, and copies. What whole tiles leave of an axis gets narrower ones. */
static void tile(ramet_exec *exec, layout *l, side *sides, int which, ramet_dtype dtype) {
    size_t size = rmt_dtype_size(dtype);
    while (which <= FROM) {
        side *s = &sides[which];
        size_t axis = nearest_axis(l, which);
        if (axis == l->rank || s->count >= LEAST_SIDE || (which == TO && l->strides[TO][axis] != (int64_t)s->count)) {
            which++;
            continue;
        }
        int64_t room = MOST_SIDE / (int64_t)s->count, length = l->shape[axis] <= room ? l->shape[axis] : room / 2;
        int64_t rest = l->shape[axis] % length;
        l->shape[axis] -= rest;
        if (rest) {
            layout edge = *l;
            edge.shape[axis] = rest;
            for (int i = TO; i <= FROM; i++) edge.data[i] += l->shape[axis] * l->strides[i][axis] * (int64_t)size;
            tile(exec, &edge, (side[]){sides[TO], sides[FROM]}, which, dtype);
        }
        extend(s, l, axis, length, size);
    }
    copy_tiles(exec, l, sides, dtype);
}

bool rmt_transpose(ramet_exec *exec, const ramet_tensor *out, const ramet_tensor *x) {
    if (x->size < LEAST_SIZE || out->dtype != x->dtype || !rmt_has_shape(out, x->shape, x->rank)) return false;
    layout l = {.data = {out->data, x->data}};
    for (size_t a = 0; a < x->rank; a++) {
        if (x->shape[a] == 1) continue;
        if (!x->strides[a]) return false;
        l.shape[l.rank] = x->shape[a], l.strides[TO][l.rank] = out->strides[a],
        l.strides[FROM][l.rank++] = x->strides[a];
    }
    size_t inner = nearest_axis(&l, TO);
    int64_t run = 1; /* How many elements follow each other on both sides. */
    for (size_t a = l.rank; a-- && l.strides[TO][a] == run && l.strides[FROM][a] == run;) run *= l.shape[a];
    if (l.strides[TO][inner] != 1 || run >= LEAST_SIDE ||
        (inner == nearest_axis(&l, FROM) && l.shape[inner] >= LEAST_SIDE))
        return false;
    tile(exec, &l, (side[]){{.count = 1}, {.count = 1}}, TO, x->dtype);
    return true;
}
