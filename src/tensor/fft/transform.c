#include "tensor/fft/transform.h"

#include "tensor/fft/sweeps.h"

static ramet_status begin_job(rmt_fft_job *job, ramet_exec *exec, const rmt_fourier_kernels *kernels, rmt_fft fft,
                              size_t lines, bool of_pairs) {
    *job =
        (rmt_fft_job){exec, rmt_fft_plan_for(exec, kernels, fft.length, lines, of_pairs), NULL, fft.inverse, fft.scale};
    return job->plan && (job->tiles = rmt_fft_tiles(exec, job->plan, lines)) ? RAMET_OK : rmt_failure(exec);
}

/* The filter is even, so the inverse transform needs only the conjugates of the same tables. */
static ramet_status convolve_with_chirp(const rmt_fft_job *job, char *out, const char *x, size_t rows) {
    const rmt_fft_plan *plan = job->plan;
    size_t size = rmt_dtype_size(plan->kernels->dtype), row = plan->length * size, padded_row = plan->padded * size;
    char *signal = rmt_scratch(job->exec, rows, padded_row), *spectrum = rmt_scratch(job->exec, rows, padded_row);
    if (!signal || !spectrum) return rmt_failure(job->exec);
    for (size_t i = 0; i < rows; i++) {
        plan->kernels->multiply(signal + i * padded_row, x + i * row, plan->chirp, plan->length, job->inverse);
        memset(signal + i * padded_row + row, 0, padded_row - row);
    }
    rmt_fft_sweep_rows(&(rmt_fft_job){job->exec, plan, job->tiles, false, 1}, spectrum, signal, rows);
    for (char *line = spectrum; line < spectrum + rows * padded_row; line += padded_row)
        plan->kernels->multiply(line, line, plan->chirp_spectrum, plan->padded, job->inverse);
    rmt_fft_sweep_rows(&(rmt_fft_job){job->exec, plan, job->tiles, true, job->scale}, signal, spectrum, rows);
    for (size_t i = 0; i < rows; i++)
        plan->kernels->multiply(out + i * row, signal + i * padded_row, plan->chirp, plan->length, job->inverse);
    return RAMET_OK;
}

static ramet_status transform_rows(const rmt_fft_job *job, char *out, char *x, size_t rows) {
    if (job->plan->chirp) return convolve_with_chirp(job, out, x, rows);
    if (out == x && job->plan->twiddles) {
        size_t row = job->plan->length * rmt_dtype_size(job->plan->kernels->dtype);
        if (!(x = rmt_scratch(job->exec, rows, row))) return rmt_failure(job->exec);
        memcpy(x, out, rows * row);
    }
    rmt_fft_sweep_rows(job, out, x, rows);
    return RAMET_OK;
}

/* A real signal of even length is transformed as a complex one of half that. */
static ramet_status transform_pairs(ramet_exec *exec, const rmt_fourier_kernels *kernels, char *out, char *x,
                                    size_t rows, rmt_fft fft) {
    size_t half = fft.length /= 2, size = rmt_dtype_size(kernels->dtype);
    if (fft.inverse) fft.scale *= 2;
    rmt_fft_job job;
    RMT_TRY(begin_job(&job, exec, kernels, fft, rows, true));
    char *tangled = rmt_scratch(exec, rows, half * size);
    if (!tangled) return rmt_failure(exec);
    if (!fft.inverse) RMT_TRY(transform_rows(&job, tangled, x, rows));
    for (size_t i = 0; i < rows; i++) {
        char *row = tangled + i * half * size;
        size_t start = i * (half + 1) * size;
        if (fft.inverse) kernels->untangle(row, x + start, job.plan->untangling, half, true);
        else kernels->untangle(out + start, row, job.plan->untangling, half, false);
    }
    return fft.inverse ? transform_rows(&job, out, tangled, rows) : RAMET_OK;
}

/* A real signal of odd length is transformed as a complex one, with the frequencies that its symmetry leaves out. */
static ramet_status transform_odd(ramet_exec *exec, const rmt_fourier_kernels *kernels, ramet_tensor *out,
                                  ramet_tensor *x, rmt_fft fft) {
    int64_t axis = (int64_t)fft.axis;
    ramet_tensor *whole = NULL;
    if (fft.inverse) {
        ramet_tensor *mirror = ramet_conj(exec, ramet_slice(exec, x, axis, -1, 0, -1));
        whole = ramet_concat(exec, RMT_TENSORS(x, mirror), axis);
    } else whole = ramet_cast(exec, x, kernels->dtype);
    ramet_tensor *kept = ramet_slice(exec, whole, axis, 0, out->shape[axis], 1);
    if (!kept) return rmt_failure(exec);
    RMT_TRY(rmt_fft_run(exec, kernels, whole, whole, fft));
    rmt_convert(exec, out, kept);
    return RAMET_OK;
}

/* Both tensors are row-major. */
static ramet_status transform_lines(ramet_exec *exec, const rmt_fourier_kernels *kernels, const ramet_tensor *out,
                                    const ramet_tensor *x, rmt_fft fft) {
    size_t lines = x->size / (size_t)x->shape[fft.axis], columns = 1;
    if (x->dtype != out->dtype) return transform_pairs(exec, kernels, out->data, x->data, lines, fft);
    for (size_t i = fft.axis + 1; i < x->rank; i++) columns *= (size_t)x->shape[i];
    rmt_fft_job job;
    RMT_TRY(begin_job(&job, exec, kernels, fft, lines, false));
    if (columns == 1) return transform_rows(&job, out->data, x->data, lines);
    rmt_fft_sweep_columns(&job, out->data, x->data, lines / columns, columns);
    return RAMET_OK;
}

ramet_status rmt_fft_run(ramet_exec *exec, const rmt_fourier_kernels *kernels, ramet_tensor *out, ramet_tensor *x,
                         rmt_fft fft) {
    if (!out->size) return RAMET_OK;
    bool is_real = x->dtype != out->dtype;
    if (is_real && fft.length % 2) return transform_odd(exec, kernels, out, x, fft);
    if (fft.axis + 1 < x->rank && (is_real || !rmt_fft_is_direct(fft.length, x->size / fft.length))) {
        out = ramet_swap_axes(exec, out, (int64_t)fft.axis, -1);
        x = ramet_swap_axes(exec, x, (int64_t)fft.axis, -1);
        if (!out || !x) return rmt_failure(exec);
        fft.axis = x->rank - 1;
    }
    ramet_tensor *result = rmt_is_contiguous(out) ? out : rmt_empty(exec, out->dtype, out->shape, out->rank);
    if (!result || !(x = ramet_contiguous(exec, x))) return rmt_failure(exec);
    RMT_TRY(transform_lines(exec, kernels, result, x, fft));
    if (result != out) rmt_convert(exec, out, result);
    return RAMET_OK;
}
