/* Copies a graph's weights into one block, packed, in the order in which a step reads them. */
#include "base/cpu.h"
#include "program/program.h"

#include <stdatomic.h>
#include <xxhash.h>

/* Weights packed between two calls of `progress`. It bounds how much of the source is in memory beside its copy. */
enum { WEIGHTS_PER_ROUND = 4 << 20 };

static size_t all_panels(const rmt_packed *matrix) { return matrix->stacked * rmt_packed_panels(matrix); }

/* What a node has yet to take of the block. */
static size_t bytes_of(const rmt_node *node) {
    const rmt_packed *matrix = &node->attributes.packed;
    if (node->op == RMT_OP_PACKED) return matrix->panels ? 0 : all_panels(matrix) * rmt_panel_bytes(&matrix->layout);
    return node->op == RMT_OP_CONSTANT ? rmt_round_up(node->type.width * sizeof(float), 64) : 0;
}

typedef struct {
    rmt_program *program;
    const rmt_packed *matrix;
    size_t offset;      /* Of the matrix in the block. */
    size_t first_panel; /* Of this round. */
    _Atomic uint64_t *hash;
} packing;

/* A sum of hashes does not depend on which thread came first. */
static void hash_piece(const packing *job, size_t offset, size_t size) {
    *job->hash += XXH3_64bits_withSeed(job->program->weights + offset, size, offset);
}

static void pack_panel(const void *context, size_t index, size_t thread) {
    (void)thread;
    const packing *job = context;
    const rmt_packed *matrix = job->matrix;
    size_t place = job->first_panel + index, panels = rmt_packed_panels(matrix);
    size_t size = rmt_panel_bytes(&matrix->layout), offset = job->offset + place * size;
    size_t width = rmt_packed_panel_width(matrix), begin = place % panels * width;
    uint8_t *panel = memset(job->program->weights + offset, 0, size);
    for (size_t i = 0, start = 0; i < matrix->part_count; i++) {
        const rmt_stored *part = &matrix->parts[i][place / panels]; /* It holds the columns [start, start + rows). */
        size_t from = rmt_max(begin, start), to = rmt_min(begin + width, start + part->rows);
        if (from < to)
            rmt_pack(&matrix->layout, panel, matrix->gated ? i * width : from - begin, part, from - start, to - from);
        start += matrix->gated ? 0 : part->rows;
    }
    hash_piece(job, offset, size);
}

static ramet_status load_matrix(packing *job, rmt_packed *matrix, rmt_pool *pool, const rmt_compile_options *options) {
    size_t panels = all_panels(matrix), size = rmt_panel_bytes(&matrix->layout);
    size_t per_round = rmt_max(options->threads, WEIGHTS_PER_ROUND / RMT_PANEL / matrix->layout.depth);
    job->matrix = matrix;
    for (job->first_panel = 0; job->first_panel < panels;) {
        size_t count = rmt_min(per_round, panels - job->first_panel);
        rmt_pool_for(pool, count, pack_panel, job);
        job->first_panel += count;
        double done = (double)(job->offset + job->first_panel * size) / (double)job->program->weight_bytes;
        if (options->progress && !options->progress(options->user, done))
            return rmt_fail(job->program->graph.err, RAMET_ERR_CANCELLED, "loading was cancelled");
    }
    matrix->panels = job->program->weights + job->offset;
    return RAMET_OK;
}

static void load_vector(const packing *job, rmt_stored *vector) {
    float *copy = (float *)(job->program->weights + job->offset);
    for (size_t i = 0; i < vector->depth; i++) copy[i] = rmt_load_float(vector->dtype, vector->data, i);
    hash_piece(job, job->offset, vector->depth * sizeof *copy);
    vector->data = copy;
    vector->dtype = RMT_F32;
}

/* The model's weight type is the one that most of its matrices' weights have. */
static void count_weights(rmt_program *program) {
    uint64_t by_type[RMT_BF16 + 1 + 8] = {0}, most = 0; /* The float types, and then each number of bits. */
    for (size_t n = 0; n < program->graph.order.count; n++) {
        const rmt_node *node = program->graph.order.items[n];
        program->weight_bytes += bytes_of(node);
        if (node->op == RMT_OP_CONSTANT) program->parameters += node->type.width;
        if (node->op != RMT_OP_PACKED || node->attributes.packed.panels) continue;
        const rmt_packed *matrix = &node->attributes.packed;
        const rmt_layout *layout = &matrix->layout;
        uint64_t count = matrix->stacked * (matrix->gated ? 2 : 1) * matrix->columns * layout->depth;
        uint64_t *alike = &by_type[layout->bits ? (unsigned)RMT_BF16 + layout->bits : layout->dtype];
        program->parameters += count;
        if ((*alike += count) <= most) continue;
        most = *alike;
        program->weight_type = rmt_layout_name(layout);
    }
}

/* Of one source, the layouts differ only if the bits do. */
static bool are_packed_alike(const rmt_packed *a, const rmt_packed *b) {
    bool alike = a->part_count == b->part_count && a->stacked == b->stacked && a->gated == b->gated &&
                 a->layout.bits == b->layout.bits;
    for (size_t i = 0; alike && i < a->part_count * a->stacked; i++) {
        rmt_stored_key keys[] = {rmt_stored_key_of(&a->parts[i / a->stacked][i % a->stacked]),
                                 rmt_stored_key_of(&b->parts[i / a->stacked][i % a->stacked])};
        alike = memcmp(&keys[0], &keys[1], sizeof *keys) == 0;
    }
    return alike;
}

static void borrow_matrices(const rmt_graph *graph, const rmt_graph *donor) {
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        for (size_t d = 0; node->op == RMT_OP_PACKED && d < donor->order.count; d++) {
            const rmt_node *other = donor->order.items[d];
            if (other->op == RMT_OP_PACKED && are_packed_alike(&node->attributes.packed, &other->attributes.packed))
                node->attributes.packed.panels = other->attributes.packed.panels;
        }
    }
}

ramet_status rmt_program_load_weights(rmt_program *program, const rmt_compile_options *options) {
    rmt_graph *graph = &program->graph;
    if (options->donor) borrow_matrices(graph, &options->donor->graph);
    count_weights(program);
    if (program->weight_bytes > rmt_memory_limit() || !(program->weights = rmt_aligned(program->weight_bytes, 1)))
        return rmt_fail(graph->err, RAMET_ERR_MEMORY, "no memory for %zu bytes of weights", program->weight_bytes);
    rmt_prefer_huge_pages(program->weights, program->weight_bytes);

    rmt_pool *pool = NULL;
    _Atomic uint64_t hash = options->donor ? options->donor->identity : 0;
    packing job = {.program = program, .hash = &hash};
    ramet_status status = rmt_pool_create(options->threads, &pool, graph->err);
    for (size_t n = 0; n < graph->order.count && status == RAMET_OK; n++) {
        rmt_node *node = graph->order.items[n];
        size_t bytes = bytes_of(node);
        if (node->op == RMT_OP_PACKED && bytes) status = load_matrix(&job, &node->attributes.packed, pool, options);
        if (node->op == RMT_OP_CONSTANT) load_vector(&job, &node->attributes.stored);
        job.offset += bytes;
    }
    rmt_pool_free(pool);
    program->identity = hash;
    return status;
}
