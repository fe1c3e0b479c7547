/* The strided iterator. */
#include "tensor/core/tensor.h"

/* Axes of length 1 are dropped, and a size that fits in memory has fewer than 64 others. */
enum { MOST_AXES = 64, WORK_PER_TASK = 1 << 16 };

typedef struct {
    size_t length;
    ptrdiff_t steps[RMT_MAX_OPERANDS];
} axis;

typedef struct {
    size_t count, rank;
    char *data[RMT_MAX_OPERANDS];
    rmt_loop *loop;
    const void *context;
    size_t split, tasks;  /* Each task takes a share of one axis. */
    axis axes[MOST_AXES]; /* The innermost first. */
} walk;

/* Describes the axis that is `back` from the end. */
static inline void read_axis(axis *out, const ramet_tensor *const *operands, size_t count, size_t back) {
    out->length = 1;
    for (size_t i = 0; i < count; i++) {
        const ramet_tensor *x = operands[i];
        bool moves = back <= x->rank && x->shape[x->rank - back] != 1;
        out->steps[i] = moves ? x->strides[x->rank - back] * (ptrdiff_t)rmt_dtype_size(x->dtype) : 0;
        if (moves) out->length = (size_t)x->shape[x->rank - back];
    }
}

static bool continues(const axis *inner, const axis *outer, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (outer->steps[i] != inner->steps[i] * (ptrdiff_t)inner->length) return false;
    return true;
}

static void run_share(const void *context, size_t task, size_t thread) {
    (void)thread;
    const walk *w = context;
    size_t lengths[MOST_AXES], places[MOST_AXES], rank = w->rank, whole = w->axes[w->split].length;
    for (size_t a = 0; a < rank; a++) lengths[a] = w->axes[a].length, places[a] = 0;
    size_t first = task * (whole / w->tasks) + rmt_min(task, whole % w->tasks);
    lengths[w->split] = whole / w->tasks + (task < whole % w->tasks);
    char *data[RMT_MAX_OPERANDS];
    for (size_t i = 0; i < w->count; i++) data[i] = w->data[i] + (ptrdiff_t)first * w->axes[w->split].steps[i];
    for (;;) {
        w->loop(data, w->axes[0].steps, w->split ? w->axes[0].length : lengths[w->split], w->context);
        size_t a = 1;
        for (; a < rank && ++places[a] == lengths[a]; places[a++] = 0)
            for (size_t i = 0; i < w->count; i++) data[i] -= (ptrdiff_t)(lengths[a] - 1) * w->axes[a].steps[i];
        if (a >= rank) return;
        for (size_t i = 0; i < w->count; i++) data[i] += w->axes[a].steps[i];
    }
}

void rmt_iterate(ramet_exec *exec, const ramet_tensor *const *operands, size_t count, size_t cost, rmt_loop *loop,
                 const void *context) {
    walk w; /* Too large to clear for every small op. */
    size_t rank = 0, size = 1, work = 0;
    w.count = count, w.rank = 0, w.loop = loop, w.context = context, w.split = 0, w.tasks = 1;
    for (size_t i = 0; i < count; i++) {
        w.data[i] = operands[i]->data;
        rank = rmt_max(rank, operands[i]->rank);
    }
    for (size_t back = 1; back <= rank; back++) {
        axis *next = &w.axes[w.rank];
        read_axis(next, operands, count, back);
        if (!(size *= next->length)) return;
        if (next->length == 1) continue;
        if (w.rank && continues(next - 1, next, count)) next[-1].length *= next->length;
        else w.rank++;
    }
    if (!w.rank) read_axis(&w.axes[w.rank++], operands, count, rank + 1);
    if (rmt_mul(size, cost, &work) && work < 2 * WORK_PER_TASK) {
        if (w.rank == 1) loop(w.data, w.axes[0].steps, size, context);
        else run_share(&w, 0, 0);
        return;
    }
    for (size_t a = 0; a < w.rank && rmt_thread_count(exec) > 1; a++) {
        size_t tasks = rmt_min(w.axes[a].length, rmt_min(work / WORK_PER_TASK, 4 * rmt_thread_count(exec)));
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): there is always a first operand. */
        if (w.axes[a].steps[0] && tasks >= w.tasks) w.split = a, w.tasks = tasks;
    }
    rmt_parallel_for(exec, w.tasks, run_share, &w);
}
