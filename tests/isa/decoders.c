#include "isa/isa_check.h"
#include "program/executor.h"

#include <inttypes.h>
#include <xxhash.h>

/* No width is a whole number of panels, and the context crosses 17 pages and three of attention's chunks. */
enum { VOCABULARY = 70, HEADS = 3, HEAD_SIZE = 24, HIDDEN = HEADS * HEAD_SIZE, INNER = 88, LAYERS = 2 };
enum { CONTEXT = 540, PAGES = CONTEXT / RMT_PAGE_TOKENS + 1, MOST_ROWS = 200 };

typedef struct {
    const char *name;
    rmt_dtype stored, kv;
    unsigned bits;
    size_t window; /* Of the second layer. */
} variant;

typedef struct {
    rmt_graph *graph;
    rmt_dtype dtype;
    uint64_t seed;
    rmt_node *cos, *sin;
} builder;

static rmt_node *constant(builder *b, size_t rows, size_t depth, float middle, float range) {
    size_t size = rmt_dtype_size(b->dtype);
    uint8_t *data = rmt_arena_alloc(&b->graph->arena, rows * depth, size);
    for (size_t i = 0; i < rows * depth; i++) {
        float value = middle + range * test_real(&b->seed);
        uint32_t bits = b->dtype == RMT_F16 ? rmt_to_f16(value) : rmt_float_bits(value) >> (32 - 8 * size);
        memcpy(data + i * size, &bits, size);
    }
    rmt_stored stored = {.rows = rows, .depth = depth, .data = data, .dtype = b->dtype};
    return rmt_emit(b->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
}

static rmt_node *apply(builder *b, rmt_op op, rmt_node *x, rmt_node *y) {
    return rmt_emit(b->graph, op, .inputs = {x, y});
}

static rmt_node *linear(builder *b, rmt_node *x, size_t depth, size_t outputs) {
    return apply(b, RMT_OP_LINEAR, x, constant(b, outputs, depth, 0, 0.3F));
}

static rmt_node *norm(builder *b, rmt_op op, rmt_node *x) {
    rmt_node *gain = constant(b, 1, HIDDEN, 1, 0.2F);
    rmt_node *bias = op == RMT_OP_LAYER_NORM ? constant(b, 1, HIDDEN, 0, 0.2F) : NULL;
    return rmt_emit(b->graph, op, .inputs = {x, gain, bias}, .attributes.norm.epsilon = 1e-5F);
}

static rmt_node *attend(builder *b, rmt_node *x, rmt_attention how, rmt_node *sinks) {
    rmt_node *qkv[3];
    for (size_t i = 0; i < 3; i++) {
        qkv[i] = linear(b, x, HIDDEN, i ? HEAD_SIZE : HIDDEN);
        if (i < 2)
            qkv[i] = rmt_emit(b->graph, RMT_OP_ROTARY, .inputs = {qkv[i], b->cos, b->sin},
                              .attributes.rotary.head_size = HEAD_SIZE);
    }
    how.heads = HEADS;
    how.kv_heads = 1;
    x = rmt_emit(b->graph, RMT_OP_ATTENTION, .inputs = {qkv[0], qkv[1], qkv[2], sinks}, .attributes.attention = how);
    return linear(b, x, HIDDEN, HIDDEN);
}

static rmt_node *usual_layer(builder *b, rmt_node *x, rmt_attention how) {
    x = apply(b, RMT_OP_ADD, x, attend(b, norm(b, RMT_OP_RMS_NORM, x), how, NULL));
    rmt_node *normed = norm(b, RMT_OP_RMS_NORM, x);
    rmt_node *gate = linear(b, normed, HIDDEN, INNER), *up = linear(b, normed, HIDDEN, INNER);
    rmt_node *sigmoid = rmt_emit(b->graph, RMT_OP_ACTIVATE, .inputs = {gate}, .attributes.activation = RMT_SIGMOID);
    rmt_node *silu = apply(b, RMT_OP_MUL, gate, sigmoid);
    return apply(b, RMT_OP_ADD, x, linear(b, apply(b, RMT_OP_MUL, silu, up), INNER, HIDDEN));
}

/* With sinks, a soft cap, layer norms and GELU. */
static rmt_node *other_layer(builder *b, rmt_node *x, rmt_attention how) {
    rmt_node *sinks = constant(b, 1, HEADS, 1, 2);
    how.soft_cap = 5;
    x = apply(b, RMT_OP_ADD, x, attend(b, norm(b, RMT_OP_LAYER_NORM, x), how, sinks));
    rmt_node *up = linear(b, norm(b, RMT_OP_LAYER_NORM, x), HIDDEN, INNER);
    up = apply(b, RMT_OP_ADD, up, constant(b, 1, INNER, 0, 1));
    up = rmt_emit(b->graph, RMT_OP_ACTIVATE, .inputs = {up}, .attributes.activation = RMT_GELU);
    return apply(b, RMT_OP_ADD, x, linear(b, up, INNER, HIDDEN));
}

static void build(rmt_graph *graph, const variant *v, bool is_encoder) {
    builder b = {.graph = graph, .dtype = v->stored, .seed = 1};
    rmt_node *tokens = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_TOKENS);
    rmt_node *positions = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    rmt_node *rates = constant(&b, 1, HEAD_SIZE / 2, 0.5F, 0.5F), *table = constant(&b, VOCABULARY, HIDDEN, 0, 1);
    b.cos = rmt_emit(graph, RMT_OP_SINUSOID, .inputs = {positions, rates});
    b.sin = rmt_emit(graph, RMT_OP_SINUSOID, .inputs = {positions, rates}, .attributes.is_sine = true);
    rmt_node *x = apply(&b, RMT_OP_GATHER, table, tokens);
    x = usual_layer(&b, x, (rmt_attention){.is_bidirectional = is_encoder});
    x = other_layer(&b, x, (rmt_attention){.is_bidirectional = is_encoder, .window = v->window});
    x = norm(&b, RMT_OP_RMS_NORM, x);
    if (is_encoder) graph->output = graph->hidden = x;
    else graph->output = apply(&b, RMT_OP_LINEAR, x, table);
}

static size_t count_of(const rmt_program *program, rmt_op op) {
    size_t count = 0;
    for (size_t n = 0; n < program->graph.order.count; n++) count += program->graph.order.items[n]->op == op;
    return count;
}

/* A fusion that is never reached changes no result, so only counting shows it. */
static void expect_fused(const rmt_program *program) {
    REQUIRE(
        count_of(program, RMT_OP_PACKED_LINEAR) == 4 * LAYERS + 1 && count_of(program, RMT_OP_PACKED) == 4 * LAYERS + 1,
        "%zu products of %zu matrices\n", count_of(program, RMT_OP_PACKED_LINEAR), count_of(program, RMT_OP_PACKED));
    REQUIRE(!count_of(program, RMT_OP_ADD) && !count_of(program, RMT_OP_MUL) && !count_of(program, RMT_OP_ACTIVATE) &&
                count_of(program, RMT_OP_QUANTIZE) <= 2 * LAYERS,
            "an op was not fused\n");
}

static void put_row(rmt_executor *executor, size_t row, size_t sequence, size_t position) {
    executor->inputs[RMT_INPUT_TOKENS][row] = (int32_t)test_below(&(uint64_t){2 * position + sequence}, VOCABULARY);
    executor->inputs[RMT_INPUT_POSITIONS][row] = (int32_t)position;
}

static uint64_t hash_rows(const float *row, size_t count, size_t width, uint64_t hash) {
    for (; count--; row += width) {
        REQUIRE(row[0] > -1e3F && row[0] < 1e3F, "a result is %g\n", row[0]);
        hash = XXH3_64bits_withSeed(row, width * sizeof *row, hash);
    }
    return hash;
}

/* A table of only the pages that the windows of the rows [begin, end) reach. */
static uint8_t *const *within_reach(uint8_t **table, uint8_t *const *pages, size_t begin, size_t end, size_t window) {
    for (size_t p = 0; p < PAGES; p++)
        table[p] = (p + 1) * RMT_PAGE_TOKENS + window > begin + 1 && p * RMT_PAGE_TOKENS < end ? pages[p] : NULL;
    return table;
}

/* Runs two sequences to the end of the context, and hashes the first one's logits. Seed 0 gives it whole steps alone.
 */
static uint64_t hash_logits(rmt_executor *executor, const rmt_memory_layout *layout, uint64_t seed) {
    uint8_t *pages[4][PAGES], *reached[2][PAGES]; /* Each sequence's full pages, and then their window pages. */
    size_t page_bytes = rmt_kv_page_bytes(&layout->full);
    for (size_t i = 0; i < 4 * PAGES; i++) /* Whatever is in a slot that was not written must not matter. */
        pages[i % 4][i / 4] = memset(rmt_aligned(page_bytes, 1), seed ? 0xFF : 0, page_bytes);
    bool alone = !seed;
    uint64_t hash = 0;
    for (size_t stored[2] = {0, 0}; stored[0] < CONTEXT;) {
        rmt_sequence sequences[2];
        size_t count = 0, rows = 0, wanted = 0;
        for (size_t s = alone ? 1 : 1 + test_below(&seed, 2); s--;) {
            size_t fresh = alone ? MOST_ROWS : 1 + test_below(&seed, test_below(&seed, 4) ? 5 : MOST_ROWS / 2 - 3);
            size_t again = alone ? 0 : rmt_min(stored[s], test_below(&seed, 3)); /* Rows whose KV is there already. */
            size_t begin = stored[s] - again, end = rmt_min(CONTEXT, stored[s] + fresh);
            if (begin == end) continue;
            sequences[count++] = (rmt_sequence){
                .rows = end - begin,
                .position = begin,
                .stored = stored[s],
                .pages = pages[s],
                .window_pages = within_reach(reached[s], pages[2 + s], begin, end, layout->window_tokens)};
            for (size_t position = begin; position < end; position++, rows++) {
                put_row(executor, rows, s, position);
                if (s == 0 && position >= stored[0]) executor->inputs[RMT_INPUT_WANTED][wanted++] = (int32_t)rows;
            }
            stored[s] = end;
        }
        rmt_executor_run(executor, &(rmt_batch){sequences, count, .layout = *layout}, rows, wanted);
        hash = hash_rows(executor->logits, wanted, VOCABULARY, hash);
    }
    for (size_t i = 0; i < 4 * PAGES; i++) rmt_free(pages[i % 4][i / 4]);
    return hash;
}

/* Hashes an encoder's rows for one sequence. Any seed but 0 puts another before it in the batch. */
static uint64_t hash_hidden(rmt_executor *executor, uint64_t seed) {
    rmt_sequence sequences[] = {{.rows = seed ? 1 + test_below(&seed, 60) : 0}, {.rows = 50}};
    size_t before = sequences[0].rows, rows = 0;
    for (size_t s = 0; s < 2; s++)
        for (size_t position = 0; position < sequences[s].rows; position++) put_row(executor, rows++, s, position);
    rmt_executor_run(executor, &(rmt_batch){.sequences = sequences + !before, .count = before ? 2 : 1}, rows, 0);
    return hash_rows(executor->hidden + before * HIDDEN, sequences[1].rows, HIDDEN, 0);
}

static void print_hash(const variant *v, bool is_encoder, const rmt_kernels *kernels, uint64_t seed) {
    ramet_error err;
    rmt_program program = {.graph.err = &err};
    rmt_executor executor = {0};
    rmt_limits limits = {.rows = MOST_ROWS, .context = CONTEXT, .threads = 1 + seed % 4};
    build(&program.graph, v, is_encoder);
    REQUIRE(rmt_program_compile(&program, &(rmt_compile_options){.bits = v->bits, .threads = limits.threads}) ==
                    RAMET_OK &&
                rmt_executor_open(&executor, &program, kernels, &limits, &err) == RAMET_OK,
            "%s\n", err.message);
    REQUIRE(strcmp(program.weight_type, v->name) == 0, "%s runs as %s\n", v->name, program.weight_type);
    if (!is_encoder) expect_fused(&program);
    rmt_memory_layout layout = program.layout;
    layout.full.dtype = layout.window.dtype = v->kv;
    printf(" %016" PRIx64 " %016" PRIx64, program.identity,
           is_encoder ? hash_hidden(&executor, seed) : hash_logits(&executor, &layout, seed));
    rmt_executor_close(&executor);
    rmt_program_free(&program);
}

void print_decoder_hashes(const rmt_kernels *kernels, uint64_t seed) {
    static const variant variants[] = {
        {"f32", RMT_F32, RMT_F32, 0, 290}, {"f16", RMT_F16, RMT_I8, 0, 45}, {"bf16", RMT_BF16, RMT_F16, 0, 3},
        {"q8", RMT_BF16, RMT_F16, 8, 32},  {"q4", RMT_F32, RMT_F16, 4, 1},
    };
    for (const variant *v = variants; v < variants + RMT_COUNT(variants); v++) {
        printf("%s", v->name);
        print_hash(v, true, kernels, seed);
        print_hash(v, false, kernels, seed);
        printf("\n");
    }
}
