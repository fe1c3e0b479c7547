#include "tensor/fft/sweeps.h"

enum { LEAST_SHARED = 1 << 15, TASKS_PER_THREAD = 4 };

/* The same lines in each of several matrices. */
typedef struct {
    const rmt_fft_job *job;
    rmt_fourier_tile whole; /* The first matrix, as though a tile could hold it. */
    size_t matrices, tasks;
} sweep;

static size_t tile_lines(const rmt_fft_plan *plan) { return plan->kernels->lanes * RMT_FOURIER_PACKS; }

static size_t tile_bytes(const rmt_fft_plan *plan) {
    return plan->first.length * tile_lines(plan) * rmt_dtype_size(plan->kernels->dtype);
}

static size_t threads_for(const ramet_exec *exec, size_t elements) {
    return elements < LEAST_SHARED ? 1 : rmt_thread_count(exec);
}

char *rmt_fft_tiles(ramet_exec *exec, const rmt_fft_plan *plan, size_t lines) {
    return rmt_scratch(exec, threads_for(exec, lines * plan->padded), tile_bytes(plan));
}

static void run_share(const void *context, size_t task, size_t thread) {
    const sweep *s = context;
    const rmt_fft_plan *plan = s->job->plan;
    size_t size = rmt_dtype_size(plan->kernels->dtype), length = s->whole.passes->length;
    size_t across = rmt_div_up(s->whole.lines, tile_lines(plan)), count = across * s->matrices;
    for (size_t i = count * task / s->tasks; i < count * (task + 1) / s->tasks; i++) {
        size_t start = i / across * s->whole.lines * length, line = i % across * tile_lines(plan);
        rmt_fourier_tile tile = s->whole;
        tile.lines = rmt_min(tile.lines - line, tile_lines(plan));
        tile.in.data += (start + line * tile.in.next) * size;
        tile.out.data += (start + line * tile.out.next) * size;
        if (tile.twiddles) tile.twiddles += line * length * size;
        plan->kernels->transform(&tile, s->job->tiles + thread * tile_bytes(plan));
    }
}

static void run_sweep(const rmt_fft_job *job, size_t matrices, rmt_fourier_tile whole) {
    whole.scale = job->scale, whole.inverse = job->inverse;
    size_t threads = threads_for(job->exec, matrices * whole.lines * whole.passes->length);
    sweep s = {job, whole, matrices, threads > 1 ? threads * TASKS_PER_THREAD : 1};
    rmt_parallel_for(job->exec, s.tasks, run_share, &s);
}

static void sweep_columns(const rmt_fft_job *job, const rmt_fourier_passes *passes, char *out, char *x, size_t matrices,
                          size_t columns) {
    run_sweep(job, matrices, (rmt_fourier_tile){passes, {out, columns, 1}, {x, columns, 1}, .lines = columns});
}

void rmt_fft_sweep_columns(const rmt_fft_job *job, char *out, char *x, size_t matrices, size_t columns) {
    sweep_columns(job, &job->plan->first, out, x, matrices, columns);
}

void rmt_fft_sweep_rows(const rmt_fft_job *job, char *out, char *x, size_t rows) {
    const rmt_fft_plan *plan = job->plan;
    size_t height = plan->first.length, width = plan->second.length;
    if (!plan->twiddles) {
        run_sweep(job, 1, (rmt_fourier_tile){&plan->first, {out, 1, height}, {x, 1, height}, .lines = rows});
        return;
    }
    run_sweep(job, rows,
              (rmt_fourier_tile){&plan->first, {out, 1, height}, {x, width, 1}, width, .twiddles = plan->twiddles});
    sweep_columns(job, &plan->second, out, out, rows, height);
}
