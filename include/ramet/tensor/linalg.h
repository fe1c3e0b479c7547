/* Linear algebra on the last two axes; leading axes are a batch, and broadcast. It needs OpenBLAS.
 *
 * Halves are taken as f32 and integers as f64. A NaN or an infinity in a matrix gives RAMET_ERR_NUMERIC. Where there
 * are several results, pass NULL for those that you do not want; on failure all become NULL. */
#ifndef RAMET_TENSOR_LINALG_H
#define RAMET_TENSOR_LINALG_H

#include "ramet/tensor/tensors.h"

/* The x with a x = b. A `b` of rank 1 is a vector. A pivot of zero gives RAMET_ERR_NUMERIC. */
RAMET_API ramet_tensor *ramet_solve(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b);
RAMET_API ramet_tensor *ramet_solve_triangular(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, bool upper,
                                               bool unit_diagonal);
RAMET_API ramet_tensor *ramet_inv(ramet_exec *exec, ramet_tensor *a);

/* Singular values up to `cutoff` times the largest count as zero. It is below 1; if it is negative, it is the type's
 * epsilon times the longer side. Least squares gives the solution of least norm, and the rank of `a`. */
RAMET_API ramet_status ramet_lstsq(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, double cutoff,
                                   ramet_tensor **solution, ramet_tensor **rank);
RAMET_API ramet_tensor *ramet_pinv(ramet_exec *exec, ramet_tensor *a, double cutoff);

RAMET_API ramet_tensor *ramet_det(ramet_exec *exec, ramet_tensor *a);
RAMET_API ramet_status ramet_slogdet(ramet_exec *exec, ramet_tensor *a, ramet_tensor **sign, ramet_tensor **log_abs);

/* The lower l with a = l l^H. It uses the lower triangle of `a`. */
RAMET_API ramet_tensor *ramet_cholesky(ramet_exec *exec, ramet_tensor *a);

/* a[rows][:, columns] = l u, where l has a unit diagonal. Pivoting is complete if you ask for `columns`. */
RAMET_API ramet_status ramet_lu(ramet_exec *exec, ramet_tensor *a, ramet_tensor **l, ramet_tensor **u,
                                ramet_tensor **rows, ramet_tensor **columns);

/* a[:, columns] = q r. It pivots if you ask for `columns`. With `full`, q is square. */
RAMET_API ramet_status ramet_qr(ramet_exec *exec, ramet_tensor *a, bool full, ramet_tensor **q, ramet_tensor **r,
                                ramet_tensor **columns);

/* QR in LAPACK's form: `packed` has r in its upper triangle and the reflectors below, each with one of `scales`. */
RAMET_API ramet_status ramet_householder(ramet_exec *exec, ramet_tensor *a, ramet_tensor **packed,
                                         ramet_tensor **scales);
/* The form of the same matrix with more columns, for the cost of those alone. */
RAMET_API ramet_status ramet_householder_append(ramet_exec *exec, ramet_tensor *packed, ramet_tensor *scales,
                                                ramet_tensor *columns, ramet_tensor **new_packed,
                                                ramet_tensor **new_scales);
/* The square q, or its adjoint, times the matrix `b`. */
RAMET_API ramet_tensor *ramet_householder_multiply(ramet_exec *exec, ramet_tensor *packed, ramet_tensor *scales,
                                                   ramet_tensor *b, bool adjoint);

/* a = u diag(s) vh, with s descending. With `full`, u and vh are square. */
RAMET_API ramet_status ramet_svd(ramet_exec *exec, ramet_tensor *a, bool full, ramet_tensor **u, ramet_tensor **s,
                                 ramet_tensor **vh);
/* Keeps at most `rank` values. Unless `cutoff` is negative, it keeps only as many as some matrix of the batch has above
 * `cutoff` times its largest, and cannot be traced. `discarded` is the sum of the squares of the others. */
RAMET_API ramet_status ramet_svd_truncated(ramet_exec *exec, ramet_tensor *a, int64_t rank, double cutoff,
                                           ramet_tensor **u, ramet_tensor **s, ramet_tensor **vh,
                                           ramet_tensor **discarded);

/* Eigenvectors are columns of length 1. A Hermitian matrix is given by its lower triangle, and its values ascend; the
 * first `count` are kept, so INT64_MAX keeps all. The results of ramet_eig are complex, and in no order. */
RAMET_API ramet_status ramet_eigh(ramet_exec *exec, ramet_tensor *a, int64_t count, ramet_tensor **values,
                                  ramet_tensor **vectors);
RAMET_API ramet_status ramet_eig(ramet_exec *exec, ramet_tensor *a, ramet_tensor **values, ramet_tensor **vectors);

/* `order` may be infinite or negative; 0 counts the elements that are not zero. Axes are as for ramet_sum. */
RAMET_API ramet_tensor *ramet_vector_norm(ramet_exec *exec, ramet_tensor *x, double order, const int64_t *axes,
                                          size_t count, bool keep);

typedef enum {
    RAMET_NORM_FROBENIUS,
    RAMET_NORM_NUCLEAR,
    RAMET_NORM_MAX_SINGULAR_VALUE,
    RAMET_NORM_MIN_SINGULAR_VALUE,
    RAMET_NORM_MAX_COLUMN_SUM,
    RAMET_NORM_MIN_COLUMN_SUM,
    RAMET_NORM_MAX_ROW_SUM,
    RAMET_NORM_MIN_ROW_SUM,
} ramet_norm;
RAMET_API ramet_tensor *ramet_matrix_norm(ramet_exec *exec, ramet_tensor *a, ramet_norm norm);

#endif
