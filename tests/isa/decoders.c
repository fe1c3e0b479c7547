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
} variant;

typedef struct {
    rmt_graph *graph;
    rmt_dtype dtype;
    uint64_t seed;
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

static rmt_node *norm(builder *b, rmt_node *x) {
    rmt_node *gain = constant(b, 1, HIDDEN, 1, 0.2F);
    return rmt_emit(b->graph, RMT_OP_RMS_NORM, .inputs = {x, gain}, .attributes.norm.epsilon = 1e-5F);
}

static rmt_node *layer(builder *b, rmt_node *x, rmt_node *cos, rmt_node *sin) {
    rmt_node *normed = norm(b, x), *qkv[3];
    for (size_t i = 0; i < 3; i++) {
        qkv[i] = linear(b, normed, HIDDEN, i ? HEAD_SIZE : HIDDEN);
        if (i < 2)
            qkv[i] = rmt_emit(b->graph, RMT_OP_ROTARY, .inputs = {qkv[i], cos, sin},
                              .attributes.rotary.head_size = HEAD_SIZE);
    }
    rmt_node *attended = rmt_emit(b->graph, RMT_OP_ATTENTION, .inputs = {qkv[0], qkv[1], qkv[2]},
                                  .attributes.attention = {.heads = HEADS, .kv_heads = 1});
    x = apply(b, RMT_OP_ADD, x, linear(b, attended, HIDDEN, HIDDEN));
    normed = norm(b, x);
    rmt_node *gate = linear(b, normed, HIDDEN, INNER), *up = linear(b, normed, HIDDEN, INNER);
    rmt_node *silu = apply(b, RMT_OP_MUL, gate, apply(b, RMT_OP_SIGMOID, gate, NULL));
    return apply(b, RMT_OP_ADD, x, linear(b, apply(b, RMT_OP_MUL, silu, up), INNER, HIDDEN));
}

static void build(rmt_graph *graph, rmt_dtype dtype) {
    builder b = {graph, dtype, 1};
    rmt_node *tokens = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_TOKENS);
    rmt_node *positions = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    rmt_node *rates = constant(&b, 1, HEAD_SIZE / 2, 0.5F, 0.5F), *table = constant(&b, VOCABULARY, HIDDEN, 0, 1);
    rmt_node *cos = rmt_emit(graph, RMT_OP_SINUSOID, .inputs = {positions, rates});
    rmt_node *sin = rmt_emit(graph, RMT_OP_SINUSOID, .inputs = {positions, rates}, .attributes.is_sine = true);
    rmt_node *x = apply(&b, RMT_OP_GATHER, table, tokens);
    for (size_t i = 0; i < LAYERS; i++) x = layer(&b, x, cos, sin);
    graph->output = apply(&b, RMT_OP_LINEAR, norm(&b, x), table);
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
    REQUIRE(!count_of(program, RMT_OP_ADD) && !count_of(program, RMT_OP_MUL) &&
                count_of(program, RMT_OP_QUANTIZE) <= 2 * LAYERS,
            "an op was not fused\n");
}

/* Runs two sequences to the end of the context, and hashes the first one's logits. Seed 0 gives it whole steps alone.
 */
static uint64_t hash_logits(rmt_executor *executor, const rmt_kv_format *kv, uint64_t seed) {
    uint8_t *pages[2][PAGES];
    for (size_t i = 0; i < 2 * PAGES; i++) /* Whatever is in a slot that was not written must not matter. */
        pages[i % 2][i / 2] = memset(rmt_aligned(rmt_kv_page_bytes(kv), 1), seed ? 0xFF : 0, rmt_kv_page_bytes(kv));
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
            sequences[count++] =
                (rmt_sequence){.rows = end - begin, .position = begin, .stored = stored[s], .pages = pages[s]};
            for (size_t position = begin; position < end; position++, rows++) {
                executor->inputs[RMT_INPUT_TOKENS][rows] =
                    (int32_t)test_below(&(uint64_t){2 * position + s}, VOCABULARY);
                executor->inputs[RMT_INPUT_POSITIONS][rows] = (int32_t)position;
                if (s == 0 && position >= stored[0]) executor->inputs[RMT_INPUT_WANTED][wanted++] = (int32_t)rows;
            }
            stored[s] = end;
        }
        rmt_executor_run(executor, &(rmt_batch){sequences, count, {.full = *kv}}, rows, wanted);
        for (const float *row = executor->logits; wanted--; row += VOCABULARY) {
            REQUIRE(row[0] > -1e3F && row[0] < 1e3F, "a logit is %g\n", row[0]);
            hash = XXH3_64bits_withSeed(row, VOCABULARY * sizeof *row, hash);
        }
    }
    for (size_t i = 0; i < 2 * PAGES; i++) rmt_free(pages[i % 2][i / 2]);
    return hash;
}

void print_decoder_hashes(const rmt_kernels *kernels, uint64_t seed) {
    static const variant variants[] = {
        {"f32", RMT_F32, RMT_F32, 0}, {"f16", RMT_F16, RMT_I8, 0}, {"bf16", RMT_BF16, RMT_F16, 0},
        {"q8", RMT_BF16, RMT_F16, 8}, {"q4", RMT_F32, RMT_F16, 4},
    };
    for (const variant *v = variants; v < variants + RMT_COUNT(variants); v++) {
        ramet_error err;
        rmt_program program = {.graph.err = &err};
        rmt_executor executor = {0};
        rmt_limits limits = {.rows = MOST_ROWS, .context = CONTEXT, .threads = 1 + seed % 4};
        build(&program.graph, v->stored);
        REQUIRE(rmt_program_compile(&program, &(rmt_compile_options){.bits = v->bits, .threads = limits.threads}) ==
                        RAMET_OK &&
                    rmt_executor_open(&executor, &program, kernels, &limits, &err) == RAMET_OK,
                "%s\n", err.message);
        REQUIRE(strcmp(program.weight_type, v->name) == 0, "%s runs as %s\n", v->name, program.weight_type);
        expect_fused(&program);
        rmt_kv_format kv = {v->kv, program.layout.full.heads, program.layout.full.head_size};
        printf("%s %016" PRIx64 " %016" PRIx64 "\n", v->name, program.identity, hash_logits(&executor, &kv, seed));
        rmt_executor_close(&executor);
        rmt_program_free(&program);
    }
}
