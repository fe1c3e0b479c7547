#include "program/adaptation.h"

#include <xxhash.h>

/* NULL unless the node is a product. */
static const rmt_packed *matrix_of(const rmt_node *node) {
    return node->op == RMT_OP_PACKED_LINEAR ? &node->inputs[1]->attributes.packed : NULL;
}

static const char *without_wrappers(const char *name) {
    static const char *const wrappers[] = {"model.", "language_model.", "transformer."};
    for (size_t i = 0; i < RMT_COUNT(wrappers);)
        if (strncmp(name, wrappers[i], strlen(wrappers[i])) == 0) name += strlen(wrappers[i]), i = 0;
        else i++;
    return name;
}

static bool are_weights_of(const char *name, const char *module) {
    name = without_wrappers(name);
    return strncmp(name, module, strlen(module)) == 0 && strcmp(name + strlen(module), ".weight") == 0;
}

const rmt_origin *rmt_program_find_weights(const rmt_program *program, const char *module, size_t *depth) {
    module = without_wrappers(module);
    for (size_t n = 0; n < program->graph.order.count; n++) {
        const rmt_packed *matrix = matrix_of(program->graph.order.items[n]);
        for (size_t i = 0; matrix && i < matrix->part_count; i++) {
            *depth = matrix->layout.depth;
            if (matrix->origins[i].name && are_weights_of(matrix->origins[i].name, module)) return &matrix->origins[i];
        }
    }
    return NULL;
}

static const rmt_update *find_update(const rmt_update *updates, size_t count, const rmt_origin *origin) {
    for (size_t i = 0; origin->name && i < count; i++)
        if (strcmp(updates[i].name, origin->name) == 0) return &updates[i];
    return NULL;
}

static float weight_at(const rmt_stored *stored, size_t row, size_t k) {
    return rmt_load_float(stored->dtype, stored->data, rmt_stored_index(stored, row, k));
}

/* Where a part's row is among the columns of all the matrix's panels. */
static size_t column_of(const rmt_packed *matrix, size_t part, size_t row) {
    size_t width = rmt_packed_panel_width(matrix);
    if (matrix->gated) return row / width * RMT_PANEL + part * width + row % width;
    while (part--) row += matrix->origins[part].rows;
    return row;
}

static float *place_in(float *panels, size_t depth, size_t column, size_t k) {
    return &panels[(column / RMT_PANEL * depth + k) * RMT_PANEL + column % RMT_PANEL];
}

typedef struct {
    rmt_arena *arena;
    uint64_t hash;
} maker;

static bool pack_expansion(maker *m, const rmt_packed *matrix, size_t part, const rmt_update *update,
                           rmt_expansion *b) {
    const rmt_origin *origin = &matrix->origins[part];
    b->rank = update->a.rows;
    b->first_panel = column_of(matrix, part, 0) / RMT_PANEL;
    b->panel_count = column_of(matrix, part, origin->rows - 1) / RMT_PANEL + 1 - b->first_panel;
    if (!(b->panels = rmt_arena_alloc(m->arena, b->panel_count * b->rank, sizeof(float[RMT_PANEL])))) return false;
    for (size_t row = 0; row < origin->rows; row++) {
        size_t column = column_of(matrix, part, row) - b->first_panel * RMT_PANEL;
        for (size_t k = 0; k < b->rank; k++)
            *place_in(b->panels, b->rank, column, k) = update->scale * weight_at(&update->b, origin->first + row, k);
    }
    m->hash = XXH3_64bits_withSeed(b->panels, b->panel_count * b->rank * sizeof(float[RMT_PANEL]), m->hash + part);
    return true;
}

/* `updates` has one for each part, or NULL. */
static bool pack_change(maker *m, const rmt_packed *matrix, const rmt_update *const *updates, rmt_low_rank *change) {
    size_t depth = matrix->layout.depth, columns = rmt_round_up(change->rank, RMT_PANEL);
    if (!(change->shrink = rmt_arena_alloc(m->arena, columns * depth, sizeof(float)))) return false;
    for (size_t part = 0, column = 0; part < matrix->part_count; part++) {
        if (!updates[part]) continue;
        change->expansions[part].start = column;
        if (!pack_expansion(m, matrix, part, updates[part], &change->expansions[part])) return false;
        for (size_t row = 0; row < updates[part]->a.rows; row++, column++)
            for (size_t k = 0; k < depth; k++)
                *place_in(change->shrink, depth, column, k) = weight_at(&updates[part]->a, row, k);
    }
    m->hash = XXH3_64bits_withSeed(change->shrink, columns * depth * sizeof(float), m->hash);
    return true;
}

bool rmt_adaptation_make(const rmt_program *program, const rmt_update *updates, size_t count, rmt_arena *arena,
                         rmt_adaptation *out) {
    const rmt_graph *graph = &program->graph;
    maker m = {arena, 0};
    if (!(out->by_node = rmt_arena_alloc(arena, graph->order.count, sizeof *out->by_node))) return false;
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_packed *matrix = matrix_of(graph->order.items[n]);
        const rmt_update *by_part[RMT_MAX_PARTS] = {0};
        rmt_low_rank *change = &out->by_node[n];
        for (size_t i = 0; matrix && i < matrix->part_count; i++)
            if ((by_part[i] = find_update(updates, count, &matrix->origins[i]))) change->rank += by_part[i]->a.rows;
        m.hash = XXH3_64bits_withSeed(&change->rank, sizeof change->rank, m.hash);
        if (matrix && change->rank && !pack_change(&m, matrix, by_part, change)) return false;
    }
    out->identity = m.hash | 1;
    return true;
}
