/* Ramet's side of tensors.py, which owns the cases:
 *
 *     tensors WORK TEXT SECONDS [TYPE RANK LENGTH...]... < elements
 *
 * It repeats the work for about SECONDS on one thread, and prints the best time and the sum of the result's magnitudes.
 * The time includes freeing the result. */
#include "ramet/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_INPUTS = 1024, MOST_AXES = 32 };

typedef struct {
    ramet_exec *exec, *idle;
    const char *text;
    ramet_tensor *x[MOST_INPUTS];
    size_t count;
    ramet_program *program;
} bench;

static ramet_tensor *add(bench *b) { return ramet_add(b->exec, b->x[0], b->x[1]); }
static ramet_tensor *matmul(bench *b) { return ramet_matmul(b->exec, b->x[0], b->x[1]); }
static ramet_tensor *einsum(bench *b) { return ramet_einsum(b->exec, b->text, b->x, b->count); }

static ramet_tensor *enter(bench *b) {
    ramet_exec_enter(b->idle, NULL);
    return ramet_exec_leave(b->idle, NULL) == RAMET_OK ? b->x[0] : NULL;
}

static ramet_tensor *matmul_backward(bench *b) {
    ramet_tensor *left = ramet_track(b->exec, b->x[0]), *right = ramet_track(b->exec, b->x[1]);
    ramet_backward(b->exec, ramet_sum(b->exec, ramet_matmul(b->exec, left, right), RAMET_ALL_AXES, false));
    return ramet_gradient(b->exec, left);
}

/* The text has a letter for each axis, from 'a'. */
static ramet_tensor *permute(bench *b) {
    int64_t axes[MOST_AXES];
    size_t rank = ramet_tensor_rank(b->x[0]);
    for (size_t i = 0; i < rank; i++) axes[i] = b->text[i] - 'a';
    return ramet_copy(b->exec, ramet_permute_dims(b->exec, b->x[0], axes, rank));
}

static ramet_tensor *fft(bench *b) { return ramet_fft(b->exec, b->x[0], RAMET_ALL_AXES, NULL, RAMET_FFT_BACKWARD); }
static ramet_tensor *rfft(bench *b) { return ramet_rfft(b->exec, b->x[0], RAMET_ALL_AXES, NULL, RAMET_FFT_BACKWARD); }

/* The first call traces it. */
static ramet_tensor *compiled_chain(bench *b) {
    ramet_tensor *x[] = {b->x[0], b->x[1]}, *y = NULL;
    if (!b->program && ramet_trace_begin(b->exec, x, 2) == RAMET_OK) {
        y = x[0];
        for (int i = 0; i < 8; i++) y = ramet_add(b->exec, ramet_multiply(b->exec, y, x[0]), x[1]);
        b->program = ramet_trace_end(b->exec, &y, 1);
    }
    ramet_program_run(b->exec, b->program, b->x, 2, &y, 1);
    return y;
}

static ramet_tensor *solve(bench *b) { return ramet_solve(b->exec, b->x[0], b->x[1]); }

/* The text names a function. This is the gradient of the sum of the magnitudes of its results. */
static ramet_tensor *decompose(bench *b) {
    ramet_exec *exec = b->exec;
    ramet_tensor *a = ramet_track(exec, b->x[0]), *y[3] = {0}, *loss = ramet_scalar(exec, RAMET_F64, 0);
    if (strcmp(b->text, "solve") == 0) y[0] = ramet_solve(exec, a, b->x[1]);
    if (strcmp(b->text, "inv") == 0) y[0] = ramet_inv(exec, a);
    if (strcmp(b->text, "slogdet") == 0) ramet_slogdet(exec, a, NULL, y);
    if (strcmp(b->text, "cholesky") == 0) y[0] = ramet_cholesky(exec, a);
    if (strcmp(b->text, "lu") == 0) ramet_lu(exec, a, y, y + 1, NULL, NULL);
    if (strcmp(b->text, "qr") == 0) ramet_qr(exec, a, false, y, y + 1, NULL);
    if (strcmp(b->text, "svd") == 0) ramet_svd(exec, a, false, y, y + 1, y + 2);
    if (strcmp(b->text, "eigh") == 0) ramet_eigh(exec, a, INT64_MAX, y, y + 1);
    if (strcmp(b->text, "eig") == 0) ramet_eig(exec, a, y, y + 1);
    for (size_t i = 0; i < 3 && y[i]; i++)
        loss = ramet_add(exec, loss, ramet_sum(exec, ramet_abs(exec, y[i]), RAMET_ALL_AXES, false));
    ramet_backward(exec, loss);
    return ramet_gradient(exec, a);
}

typedef ramet_tensor *work(bench *b);
static const struct {
    const char *name;
    work *run;
} works[] = {
    /* clang-format off */
    {"add", add},
    {"matmul", matmul},
    {"einsum", einsum},
    {"enter", enter},
    {"fft", fft},
    {"rfft", rfft},
    {"matmul_backward", matmul_backward},
    {"permute", permute},
    {"compiled_chain", compiled_chain},
    {"solve", solve},
    {"decompose", decompose},
    /* clang-format on */
};

static work *work_named(const char *name) {
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        if (strcmp(works[i].name, name) == 0) return works[i].run;
    return NULL;
}

static bool read_inputs(bench *b, char **words) {
    while (words[0] && words[1] && b->count < MOST_INPUTS) {
        ramet_dtype dtype = strcmp(*words++, "complex128") == 0 ? RAMET_C128 : RAMET_F64;
        int64_t shape[MOST_AXES];
        size_t rank = 0;
        for (long left = strtol(*words++, NULL, 10); left && *words && rank < MOST_AXES; left--)
            shape[rank++] = strtol(*words++, NULL, 10);
        ramet_tensor *x = b->x[b->count++] = ramet_zeros(b->exec, dtype, shape, rank);
        if (!x) return false;
        size_t size = ramet_tensor_size(x);
        if (fread(ramet_tensor_data(x), ramet_dtype_size(dtype), size, stdin) != size) return false;
    }
    return b->count && !*words;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double time_calls(bench *b, work *run, size_t calls) {
    double start = now();
    for (size_t i = 0; i < calls; i++) {
        size_t scope = ramet_scope_begin(b->exec);
        run(b);
        ramet_scope_end(b->exec, scope, NULL);
    }
    return now() - start;
}

/* Batches last a millisecond or more, so that reading the clock does not show. */
static double best_time(bench *b, work *run, double seconds) {
    size_t calls = 1;
    double best, end = now() + seconds;
    while ((best = time_calls(b, run, calls)) < 1e-3) calls *= 2;
    do {
        double time = time_calls(b, run, calls);
        if (time < best) best = time;
    } while (now() < end);
    return best / (double)calls;
}

int main(int count, char **words) {
    static bench b;
    ramet_error err = {"usage: tensors WORK TEXT SECONDS [TYPE RANK LENGTH...]... < elements"};
    ramet_runtime_options options = RAMET_RUNTIME_OPTIONS_INIT;
    options.threads = 1;
    ramet_runtime *runtime = NULL;
    work *run = count > 3 ? work_named(words[1]) : NULL;
    bool ok = run && ramet_runtime_create(&options, &runtime, &err) == RAMET_OK &&
              ramet_exec_create(runtime, &b.exec, &err) == RAMET_OK &&
              ramet_exec_create(runtime, &b.idle, &err) == RAMET_OK && ramet_exec_enter(b.exec, &err) == RAMET_OK &&
              read_inputs(&b, words + 4);
    if (ok) {
        b.text = words[2];
        double check = ramet_item(b.exec, ramet_sum(b.exec, ramet_abs(b.exec, run(&b)), RAMET_ALL_AXES, false));
        double seconds = best_time(&b, run, strtod(words[3], NULL));
        ok = ramet_exec_leave(b.exec, &err) == RAMET_OK;
        if (ok) printf("{\"seconds\": %.6g, \"check\": %.17g}\n", seconds, check);
    }
    if (!ok) fprintf(stderr, "%s\n", err.message);
    ramet_program_free(b.program);
    ramet_exec_free(b.exec);
    ramet_exec_free(b.idle);
    ramet_runtime_free(runtime);
    return !ok;
}
