/* What the whole and the truncated singular value decomposition share. */
#ifndef RMT_TENSOR_LINALG_SVD_H
#define RMT_TENSOR_LINALG_SVD_H

#include "tensor/linalg/linalg.h"

enum { VALUES_ONLY, THIN, FULL }; /* The parameter of svd. */
enum { S, U, VH };                /* Its results. */

/* The gradient of a matrix from `g`, those of its thin factors `y`, where only the first `used` vectors have any. */
ramet_tensor *rmt_svd_gradient(ramet_exec *exec, ramet_tensor *const *y, ramet_tensor *const *g, int64_t used);

/* For samples: replaces u and vh by forms that do not depend on the phase that each pair of vectors shares. */
void rmt_remove_svd_phases(ramet_exec *exec, ramet_tensor **vectors);

#endif
