/* Microbenchmarks: see docs/performance.md. It prints the name of each case, and the microseconds of a call. */
#include "micro.h"

#include <fnmatch.h>
#include <getopt.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] = "usage: micro [--list] [--seconds 0.05] [--model MODEL] [--isa NAME] [PATTERN... | -]\n"
                            "A pattern is like product/q4_0 or '*/all'. With - they are read from standard input.\n";

enum { COLD_BYTES = 256 << 20, MOST_SAMPLES = 64, FILLING = 0x3C };

void check(ramet_status status, const ramet_error *err) {
    if (status == RAMET_OK) return;
    fprintf(stderr, "micro: %s\n", err->message);
    exit(EXIT_FAILURE);
}

void *must(void *memory) {
    if (memory) return memory;
    fputs("micro: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void refill_cold_memory(micro *m) { memset(m->cold, FILLING, COLD_BYTES); }

uint8_t *cold_memory(micro *m, size_t size) {
    if (!m->cold) {
        rmt_prefer_huge_pages(m->cold = must(rmt_aligned(COLD_BYTES, 1)), COLD_BYTES);
        refill_cold_memory(m);
    }
    size = rmt_round_up(size, 64);
    m->cold_used = size + (m->cold_used + size > COLD_BYTES ? 0 : m->cold_used);
    return m->cold + m->cold_used - size;
}

/* ---- Threads ---- */

static void note_core(const void *context, size_t index, size_t thread) {
    (void)index;
    atomic_int *const *cores = context;
    for (double start = rmt_seconds(); rmt_seconds() < start + 5e-4;) (*cores)[thread] = sched_getcpu() + 1;
}

/* The system may start or wake a thread on its caller's core, and take longer to move it than a case lasts. */
static void spread_out(rmt_pool *pool) {
    size_t threads = rmt_pool_size(pool), apart = 1;
    for (double start = rmt_seconds(); apart < threads && rmt_seconds() < start + 0.25;) {
        atomic_int cores[RMT_MAX_THREADS] = {0};
        rmt_pool_for(pool, threads, note_core, &(atomic_int *){cores});
        cpu_set_t seen;
        CPU_ZERO(&seen);
        for (size_t i = 0; i < threads; i++)
            if (cores[i]) CPU_SET((size_t)cores[i] - 1, &seen);
        apart = (size_t)CPU_COUNT(&seen);
    }
}

/* ---- Timing ---- */

typedef struct {
    work *call;
    void *context;
    size_t calls;
} sample;

static void repeat(const void *context, size_t index, size_t thread) {
    (void)thread;
    const sample *s = context;
    for (size_t i = 0; i < s->calls; i++) s->call(s->context, index);
}

/* On each thread of a pool, or without one on this thread. */
static double seconds_of(rmt_pool *pool, const sample *s) {
    double start = rmt_seconds();
    if (pool) rmt_pool_for(pool, rmt_pool_size(pool), repeat, s);
    else repeat(s, 0, 0);
    return rmt_seconds() - start;
}

static int ascending(const void *a, const void *b) {
    const double *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

/* Finding how many calls make a sample is also the warm-up. */
static void measure_on(micro *m, rmt_pool *pool, work *call, void *context) {
    sample s = {call, context, 1};
    seconds_of(pool, &s);
    spread_out(m->pool);
    while (seconds_of(pool, &s) < m->seconds / MOST_SAMPLES * 2) s.calls *= 2;
    double samples[MOST_SAMPLES], total = 0;
    size_t count = 0;
    for (; count < MOST_SAMPLES && total < m->seconds; count++) total += samples[count] = seconds_of(pool, &s);
    qsort(samples, count, sizeof *samples, ascending);
    printf("%-44s %12.3f\n", m->name, 1e6 * samples[(count - 1) / 2] / (double)s.calls);
    fflush(stdout);
}

void measure(micro *m, work *call, void *context) { measure_on(m, NULL, call, context); }
void measure_on_each_thread(micro *m, work *call, void *context) { measure_on(m, m->pool, call, context); }

/* ---- Choosing ---- */

bool wanted(micro *m, const char *format, ...) {
    char own[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(own, sizeof own, format, arguments);
    va_end(arguments);
    snprintf(m->name, sizeof m->name, "%s/%s", own, m->uses_all ? "all" : "one");
    if (fnmatch(m->pattern, m->name, FNM_LEADING_DIR) != 0) return false;
    m->matches++;
    m->seed = 1;
    if (m->seconds == 0) puts(m->name);
    return m->seconds > 0;
}

static void run(micro *m, rmt_pool *const pools[2], const char *pattern) {
    static family *const families[] = {bench_decoder_ops, bench_tensor_ops, bench_sampling, bench_text, bench_pages};
    m->pattern = pattern;
    m->matches = 0;
    for (size_t i = 0; i < 2 * RMT_COUNT(families); i++) {
        m->uses_all = i % 2;
        m->threads = rmt_pool_size(pools[m->uses_all]);
        m->pool = pools[m->uses_all];
        families[i / 2](m);
    }
    if (!m->matches) check(rmt_fail(&m->err, RAMET_ERR_ARGUMENT, "no case is like '%s'; see --list", pattern), &m->err);
}

static bool read_flags(micro *m, int count, char **words) {
    static const struct option flags[] = {{"list", no_argument, NULL, 'l'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"model", required_argument, NULL, 'm'},
                                          {"isa", required_argument, NULL, 'i'},
                                          {0}};
    const char *isa_name = NULL;
    bool lists = false;
    for (int flag = 0; (flag = getopt_long(count, words, "", flags, NULL)) != -1;) {
        if (flag == 'l') lists = true;
        else if (flag == 'm') m->model_name = optarg;
        else if (flag == 'i') isa_name = optarg;
        else if (flag != 's' || !((m->seconds = strtod(optarg, NULL)) > 0)) return false;
    }
    if (lists) m->seconds = 0;
    rmt_isa isa = RMT_ISA_SCALAR;
    check(rmt_isa_choose(isa_name, &isa, &m->err), &m->err);
    m->kernels = rmt_kernels_for(isa);
    return true;
}

int main(int count, char **words) {
    micro m = {.model_name = "HuggingFaceTB/SmolLM2-135M-Instruct", .seconds = 0.05};
    if (!read_flags(&m, count, words)) {
        fputs(USAGE, stderr);
        return 2;
    }
    rmt_pool *pools[2] = {0};
    for (size_t i = 0; i < 2; i++) check(rmt_pool_create(i ? rmt_cpu_cores() : 1, &pools[i], &m.err), &m.err);
    if (optind == count) run(&m, pools, "*");
    for (char **word = words + optind, line[256]; *word; word++) {
        if (strcmp(*word, "-") != 0) run(&m, pools, *word);
        else
            while (scanf("%255s", line) == 1) run(&m, pools, line);
    }
    for (size_t i = 0; i < 2; i++) rmt_pool_free(pools[i]);
    rmt_free(m.cold);
    return 0;
}
