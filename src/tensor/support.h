/* What the library's public ops take. */
#ifndef RMT_TENSOR_SUPPORT_H
#define RMT_TENSOR_SUPPORT_H

#include "ramet/tensor/dtype.h"

/* Whether ramet_<name> is an op, and takes tensors of this type or, if it takes none, makes them. */
bool rmt_public_op_takes(const char *name, ramet_dtype dtype);

#endif
