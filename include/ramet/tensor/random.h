/* Random numbers without state. An element depends on the key and on its place in row-major order alone, so the same
 * key gives the same tensor, also in each run of a program. The generator is Philox4x64-10. */
#ifndef RAMET_TENSOR_RANDOM_H
#define RAMET_TENSOR_RANDOM_H

#include "ramet/tensor/tensors.h"

/* Take another stream, such as the number of the step, for each independent draw. */
typedef struct {
    uint64_t seed, stream;
} ramet_random_key;

/* Floats in [0, 1), and standard normal ones. */
RAMET_API ramet_tensor *ramet_random_uniform(ramet_exec *exec, ramet_random_key key, ramet_dtype dtype,
                                             const int64_t *shape, size_t rank);
RAMET_API ramet_tensor *ramet_random_normal(ramet_exec *exec, ramet_random_key key, ramet_dtype dtype,
                                            const int64_t *shape, size_t rank);
/* i64 in [low, high). The chance of each is within 2^-64 of an equal share. */
RAMET_API ramet_tensor *ramet_random_integers(ramet_exec *exec, ramet_random_key key, int64_t low, int64_t high,
                                              const int64_t *shape, size_t rank);

#endif
