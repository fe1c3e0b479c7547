/* Gaussian elimination where LAPACK will not do: systems so small that calling it costs more than solving them, and
 * complete pivoting, which it has only for square matrices and with small pivots altered. */
#include "tensor/families/elementwise.h"
#include "tensor/linalg/linalg.h"

#define DEFINE_SWAP(type)                                                                                              \
    static void swap_##type(rmt_##type *a, rmt_##type *b, int64_t count, int64_t step) {                               \
        for (int64_t i = 0; i < count * step; i += step) {                                                             \
            rmt_##type kept = a[i];                                                                                    \
            a[i] = b[i], b[i] = kept;                                                                                  \
        }                                                                                                              \
    }
DEFINE_SWAP(i64)

#define DEFINE_ELIMINATION(type)                                                                                       \
    DEFINE_SWAP(type)                                                                                                  \
    static void subtract_##type(rmt_##type *restrict y, const rmt_##type *x, rmt_##type factor, int64_t count) {       \
        for (int64_t i = 0; i < count; i++) y[i] -= factor * x[i];                                                     \
    }                                                                                                                  \
    /* The place of the largest element from row and column k on, before column `end`. */                              \
    static int64_t pivot_##type(const rmt_##type *a, int64_t m, int64_t n, int64_t k, int64_t end) {                   \
        int64_t best = k * n + k;                                                                                      \
        double largest = 0;                                                                                            \
        for (int64_t i = k; i < m; i++)                                                                                \
            for (int64_t j = i * n + k; j < i * n + end; j++)                                                          \
                if (fabs(a[j]) > largest) largest = fabs(a[j]), best = j;                                              \
        return best;                                                                                                   \
    }                                                                                                                  \
    static int64_t eliminate_##type(rmt_##type *a, rmt_##type *b, int64_t n, int64_t width) {                          \
        for (int64_t k = 0; k < n; k++) {                                                                              \
            int64_t row = pivot_##type(a, n, n, k, k + 1) / n;                                                         \
            if (a[row * n + k] == 0) return k;                                                                         \
            swap_##type(a + k * n, a + row * n, n, 1);                                                                 \
            swap_##type(b + k * width, b + row * width, width, 1);                                                     \
            for (int64_t i = k + 1; i < n; i++) {                                                                      \
                rmt_##type factor = a[i * n + k] / a[k * n + k];                                                       \
                subtract_##type(a + i * n + k + 1, a + k * n + k + 1, factor, n - k - 1);                              \
                subtract_##type(b + i * width, b + k * width, factor, width);                                          \
            }                                                                                                          \
        }                                                                                                              \
        for (int64_t k = n; k--;) {                                                                                    \
            for (int64_t j = 0; j < width; j++) b[k * width + j] /= a[k * n + k];                                      \
            for (int64_t i = 0; i < k; i++) subtract_##type(b + i * width, b + k * width, a[i * n + k], width);        \
        }                                                                                                              \
        return n;                                                                                                      \
    }                                                                                                                  \
    static void pivot_completely_##type(rmt_##type *a, int64_t m, int64_t n, int64_t *rows, int64_t *columns) {        \
        for (int64_t k = 0; k < m && k < n; k++) {                                                                     \
            int64_t pivot = pivot_##type(a, m, n, k, n), row = pivot / n, column = pivot % n;                          \
            if (a[pivot] == 0) return;                                                                                 \
            swap_##type(a + k * n, a + row * n, n, 1), swap_i64(rows + k, rows + row, 1, 1);                           \
            swap_##type(a + k, a + column, m, n), swap_i64(columns + k, columns + column, 1, 1);                       \
            for (int64_t i = k + 1; i < m; i++) {                                                                      \
                a[i * n + k] /= a[k * n + k];                                                                          \
                subtract_##type(a + i * n + k + 1, a + k * n + k + 1, a[i * n + k], n - k - 1);                        \
            }                                                                                                          \
        }                                                                                                              \
    }
DEFINE_ELIMINATION(f32)
DEFINE_ELIMINATION(f64)
DEFINE_ELIMINATION(c64)
DEFINE_ELIMINATION(c128)

#define BY_TYPE(name, ...)                                                                                             \
    (dtype == RAMET_F32   ? name##_f32(__VA_ARGS__)                                                                    \
     : dtype == RAMET_F64 ? name##_f64(__VA_ARGS__)                                                                    \
     : dtype == RAMET_C64 ? name##_c64(__VA_ARGS__)                                                                    \
                          : name##_c128(__VA_ARGS__))

int64_t rmt_eliminate(ramet_dtype dtype, void *a, void *b, int64_t order, int64_t width) {
    return BY_TYPE(eliminate, a, b, order, width);
}

void rmt_pivot_completely(ramet_dtype dtype, void *a, int64_t height, int64_t width, int64_t *rows, int64_t *columns) {
    BY_TYPE(pivot_completely, a, height, width, rows, columns);
}
