/* Runs a plan's sweeps over row-major data, tile by tile, on several threads if there is enough. Nothing here fails but
 * rmt_fft_tiles, and the results do not depend on the number of threads. */
#ifndef RMT_TENSOR_FFT_SWEEPS_H
#define RMT_TENSOR_FFT_SWEEPS_H

#include "tensor/fft/plan.h"

typedef struct {
    ramet_exec *exec;
    const rmt_fft_plan *plan;
    char *tiles;
    bool inverse;
    double scale;
} rmt_fft_job;

/* Scratch for a job on that many lines. */
char *rmt_fft_tiles(ramet_exec *exec, const rmt_fft_plan *plan, size_t lines);

/* Transforms rows of the plan's padded length. `out` may be `x` only if the plan has one sweep. */
void rmt_fft_sweep_rows(const rmt_fft_job *job, char *out, char *x, size_t rows);

/* Transforms the columns of matrices, in place or not, with a plan of one sweep. */
void rmt_fft_sweep_columns(const rmt_fft_job *job, char *out, char *x, size_t matrices, size_t columns);

#endif
