/* An ONNX file, in each of its uses: as a program, as a model, and as the ort backend surveys it. ONNX Runtime itself
 * never sees it. */
#include "engine/backends/ort/survey.h"
#include "formats/onnx/program/graph.h"
#include "fuzz.h"
#include "ramet/ramet.h"

#include <stdlib.h>

enum { WORK_LIMIT = 1 << 20, OPEN_LENGTH = 2, MOST_EXAMPLE = 1 << 12, MOST_PORTS = 16, CONTEXT = 8 };
static const char PATH[] = "model.onnx";

static bool succeeded(ramet_status status, const ramet_error *err) {
    FUZZ_REQUIRE(status == RAMET_OK || *err->message);
    return status == RAMET_OK;
}

/* ---- As a program ---- */

static ramet_tensor *example_for(ramet_exec *exec, const rmt_onnx_input *input) {
    int64_t shape[RMT_ONNX_MAX_RANK];
    size_t rank = rmt_min(input->rank, RMT_ONNX_MAX_RANK), size = 1;
    for (size_t i = 0; i < rank; i++) {
        shape[i] = input->shape[i] && (size_t)input->shape[i] <= MOST_EXAMPLE / size ? input->shape[i] : OPEN_LENGTH;
        size *= (size_t)shape[i];
    }
    ramet_tensor *counted = ramet_reshape(exec, ramet_arange(exec, RAMET_I64, (int64_t)size), shape, rank);
    return ramet_cast(exec, counted, rmt_onnx_dtype(input->type));
}

static void compile_and_run(ramet_exec *exec, const ramet_onnx *graph) {
    ramet_tensor *examples[MOST_PORTS], *arguments[MOST_PORTS], *results[MOST_PORTS];
    size_t inputs = rmt_min(graph->inputs.count, MOST_PORTS), outputs = graph->model.outputs.count, count = 0;
    for (size_t i = 0; i < inputs; i++) {
        examples[i] = example_for(exec, graph->inputs.items[i]);
        if (!ramet_onnx_input_is_fixed(graph, i)) arguments[count++] = examples[i];
    }
    ramet_program *program = ramet_onnx_compile(exec, graph, examples, inputs);
    FUZZ_REQUIRE(!program == (exec->status != RAMET_OK));
    if (program && outputs <= MOST_PORTS) /* It has run on these once already. */
        FUZZ_REQUIRE(ramet_program_run(exec, program, arguments, count, results, outputs) == RAMET_OK);
    ramet_program_free(program);
}

static bool as_program(void) {
    ramet_error err = {""};
    ramet_onnx *graph = NULL;
    if (!succeeded(ramet_onnx_open(PATH, &(ramet_onnx_options){sizeof(ramet_onnx_options), WORK_LIMIT}, &graph, &err),
                   &err))
        return false;
    ramet_runtime *runtime = NULL;
    ramet_exec *exec = NULL;
    ramet_runtime_create(&(ramet_runtime_options){sizeof(ramet_runtime_options), .threads = 1}, &runtime, NULL);
    FUZZ_REQUIRE(ramet_exec_create(runtime, &exec, NULL) == RAMET_OK && ramet_exec_enter(exec, NULL) == RAMET_OK);
    compile_and_run(exec, graph);
    bool taken = succeeded(ramet_exec_leave(exec, &err), &err);
    ramet_exec_free(exec);
    ramet_runtime_free(runtime);
    ramet_onnx_close(graph);
    return taken;
}

/* ---- As a model ---- */

static const ramet_token TOKENS[] = {1, 0, 2, 1};

static bool embed(ramet_model *model) {
    ramet_error err = {""};
    ramet_embedder *embedder = NULL;
    size_t width = ramet_model_describe(model)->embedding_width;
    float *vector = calloc(width, sizeof *vector);
    ramet_status status = ramet_embedder_open(model, NULL, &embedder, &err);
    if (status == RAMET_OK)
        status = ramet_embed(embedder, &(ramet_embed_input){NULL, TOKENS, RMT_COUNT(TOKENS)}, 1, NULL, vector, width,
                             NULL, &err);
    ramet_embedder_close(embedder);
    free(vector);
    return succeeded(status, &err);
}

/* In a step of three tokens, and one of one. */
static bool decode(ramet_model *model) {
    ramet_error err = {""};
    ramet_engine *engine = NULL;
    ramet_session session = {0};
    size_t vocabulary = ramet_model_describe(model)->vocabulary;
    float *logits = calloc(vocabulary, sizeof *logits);
    ramet_engine_options options = {sizeof options, .chunk = 3, .kv_memory = 1 << 20};
    ramet_status status = ramet_engine_open(model, &options, &engine, &err);
    if (status == RAMET_OK) status = ramet_session_create(engine, NULL, &session, &err);
    if (status == RAMET_OK) status = ramet_session_append(session, TOKENS, RMT_COUNT(TOKENS), &err);
    if (status == RAMET_OK) status = ramet_session_logits(session, logits, vocabulary, &err);
    ramet_session_close(session, NULL);
    ramet_engine_close(engine);
    free(logits);
    return succeeded(status, &err);
}

static bool as_model(void) {
    ramet_error err = {""};
    ramet_model *model = NULL;
    ramet_model_options options = {sizeof options, .context = CONTEXT, .threads = 1, .weight_cache = "off"};
    if (!succeeded(ramet_model_open(PATH, &options, &model, &err), &err)) return false;
    bool taken = ramet_model_describe(model)->embedding_width ? embed(model) : decode(model);
    ramet_model_close(model);
    return taken;
}

static void survey(void) {
    ramet_error err = {""};
    rmt_package package = {.path = rmt_format("%s", PATH), .folder = rmt_path_folder(PATH)};
    succeeded(rmt_ort_survey_read(&package, &(rmt_ort_survey){0}, &err), &err);
    rmt_package_close(&package);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    fuzz_write(PATH, data, size);
    survey();
    bool is_program = as_program();
    return as_model() || is_program;
}

/* ---- Mutations ---- */

/* Nearly any change of a field's length spoils the messages around it, so these change one field and mend those. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t most, unsigned seed);

typedef struct {
    rmt_proto_field field;
    rmt_proto whole; /* With its tag. NULL if there is no field. */
} choice;

/* Any field, or any of that number. A longer one has more to change, and is the likelier. */
static choice choose(rmt_proto message, uint32_t number, unsigned *seed) {
    choice chosen = {0};
    size_t total = 0;
    rmt_proto_field field;
    for (const uint8_t *start = message.data; rmt_proto_next(&message, &field); start = message.data) {
        size_t weight = 16 + field.bytes.size;
        if ((!number || field.number == number) && (size_t)rand_r(seed) % (total += weight) < weight)
            chosen = (choice){field, {start, (size_t)(message.data - start)}};
    }
    return message.size ? (choice){0} : chosen;
}

static void put(rmt_bytes *out, const void *data, size_t size) { FUZZ_REQUIRE(rmt_bytes_append(out, data, size)); }

static void put_varint(rmt_bytes *out, uint64_t value) {
    do put(out, &(uint8_t){(uint8_t)(value > 127 ? value | 128 : value)}, 1);
    while (value >>= 7);
}

static uint64_t edgy_number(uint64_t old, unsigned *seed) {
    uint64_t small = (uint64_t)(rand_r(seed) % 9 - 4), power = UINT64_C(1) << rand_r(seed) % 64;
    return (uint64_t[]){small, small, old + small, 2 * old, power, power - 1}[rand_r(seed) % 6];
}

static void change_bytes(rmt_proto bytes, unsigned *seed, rmt_bytes *out) {
    enum { GROWTH = 24 };
    put(out, bytes.data, bytes.size);
    FUZZ_REQUIRE(rmt_vector_reserve(out, bytes.size + GROWTH));
    if (!bytes.size || bytes.size % sizeof(uint64_t) || rand_r(seed) % 4 == 0) {
        out->count = LLVMFuzzerMutate((uint8_t *)out->items, bytes.size, bytes.size + GROWTH);
        return;
    }
    uint64_t *number = (uint64_t *)out->items + (size_t)rand_r(seed) % (bytes.size / sizeof *number);
    *number = edgy_number(*number, seed);
}

/* Writes the message with a field changed, dropped, or replaced by or joined by its like in `other`. */
static void change(rmt_proto message, rmt_proto other, bool only_crosses, unsigned *seed, rmt_bytes *out) {
    enum { DROP, JOIN, REPLACE, WAYS = 16 };
    choice ours = choose(message, 0, seed), theirs = choose(other, ours.field.number, seed);
    if (!ours.whole.data) {
        if (only_crosses && other.data) put(out, other.data, other.size);
        else change_bytes(message, seed, out);
        return;
    }
    const uint8_t *after = ours.whole.data + ours.whole.size;
    int way = rand_r(seed) % WAYS;
    put(out, message.data, (size_t)((way == JOIN ? after : ours.whole.data) - message.data));
    if (way == JOIN || way == REPLACE) put(out, theirs.whole.data, theirs.whole.size);
    else if (way != DROP && ours.field.bytes.data) {
        rmt_bytes inner = {0};
        change(ours.field.bytes, theirs.field.bytes, only_crosses, seed, &inner);
        put_varint(out, (uint64_t)ours.field.number << 3 | 2);
        put_varint(out, inner.count);
        put(out, inner.items, inner.count);
        rmt_free(inner.items);
    } else if (way != DROP) {
        put_varint(out, (uint64_t)ours.field.number << 3);
        put_varint(out, edgy_number(ours.field.integer, seed));
    }
    put(out, after, (size_t)(message.data + message.size - after));
}

static size_t write_changed(rmt_proto model, rmt_proto other, bool only_crosses, uint8_t *to, size_t most,
                            unsigned seed) {
    rmt_bytes changed = {0};
    change(model, other, only_crosses, &seed, &changed);
    size_t size = rmt_min(changed.count, most);
    memcpy(to, changed.items, size);
    rmt_free(changed.items);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (seed % 8 == 0) return LLVMFuzzerMutate(data, size, most);
    return write_changed((rmt_proto){data, size}, (rmt_proto){data, size}, seed % 8 < 3, data, most, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t most, unsigned seed) {
    return write_changed((rmt_proto){data, size}, (rmt_proto){other, other_size}, true, out, most, seed);
}
