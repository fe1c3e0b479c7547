/* Reads the model on each line of standard input into a graph, and answers with a line of JSON: the error, or what the
 * package says. Aborts if a constant reaches outside the mapped files, which no sanitizer would see.
 *
 * With --fail-allocations, each model is first read with every allocation failing in turn. */
#include "formats/package.h"
#include "support/faults.h"

#include <stdio.h>
#include <stdlib.h>

static void expect_within_its_file(const rmt_package *package, const void *data, size_t size) {
    for (size_t i = 0; i < package->files.count; i++) {
        const rmt_file *file = &package->files.items[i];
        size_t offset = (uintptr_t)data - (uintptr_t)file->data;
        if (offset < file->size && size > file->size - offset) abort();
    }
}

static void check_constant(const rmt_package *package, const rmt_stored *stored) {
    size_t item_size = rmt_dtype_size(stored->dtype);
    expect_within_its_file(package, stored->data,
                           stored->rows * (stored->bits ? stored->row_bytes : stored->depth * item_size));
    if (stored->bits)
        expect_within_its_file(package, stored->scales,
                               stored->rows * rmt_div_up(stored->depth, stored->block) * item_size);
}

static bool same(const rmt_stored *a, const rmt_stored *b) {
    return a->rows == b->rows && a->depth == b->depth && a->data == b->data && a->dtype == b->dtype &&
           a->transposed == b->transposed && a->bits == b->bits && a->is_signed == b->is_signed &&
           a->block == b->block && a->row_bytes == b->row_bytes && a->scales == b->scales && a->zeros == b->zeros;
}

static bool head_is_embedding(const rmt_graph *graph) {
    const rmt_node *head = graph->output;
    for (size_t i = 0; head->op == RMT_OP_LINEAR && i < graph->order.count; i++) {
        const rmt_node *node = graph->order.items[i];
        if (node->op == RMT_OP_GATHER && same(&node->inputs[0]->attributes.stored, &head->inputs[1]->attributes.stored))
            return true;
    }
    return false;
}

static void describe(const rmt_package *package, const rmt_graph *graph, json_object *out) {
    json_object *end_tokens = json_object_new_array();
    for (size_t i = 0; i < package->end_tokens.count; i++)
        json_object_array_add(end_tokens, json_object_new_int(package->end_tokens.items[i]));
    json_object_object_add(out, "end_tokens", end_tokens);
    json_object_object_add(out, "path", json_object_new_string(package->path));
    json_object_object_add(out, "folder", json_object_new_string(package->folder));
    json_object_object_add(out, "architecture", json_object_new_string(package->architecture));
    json_object_object_add(out, "context", json_object_new_uint64(package->context));
    json_object_object_add(out, "temperature", json_object_new_double(package->temperature));
    json_object_object_add(out, "top_k", json_object_new_int(package->top_k));
    json_object_object_add(out, "top_p", json_object_new_double(package->top_p));
    json_object_object_add(out, "repetition_penalty", json_object_new_double(package->repetition_penalty));
    json_object_object_add(out, "tied", json_object_new_boolean(head_is_embedding(graph)));
}

static ramet_status read_model(const char *model, json_object *out) {
    ramet_error err = {""};
    rmt_package package;
    rmt_graph graph = {.err = &err};
    ramet_status status = rmt_package_open(model, RMT_FORMAT_SAFETENSORS, &package, &err);
    if (status == RAMET_OK) status = rmt_package_read_graph(&package, &graph);
    if (status == RAMET_OK) status = rmt_graph_sort(&graph);
    for (size_t i = 0; status == RAMET_OK && i < graph.order.count; i++)
        if (graph.order.items[i]->op == RMT_OP_CONSTANT)
            check_constant(&package, &graph.order.items[i]->attributes.stored);
    if (out && status == RAMET_OK) describe(&package, &graph, out);
    else if (out) json_object_object_add(out, "error", json_object_new_string(err.message));
    rmt_graph_free(&graph);
    rmt_package_close(&package);
    return status;
}

static long fail_each_allocation(const char *model) {
    for (long count = 0;; count++) {
        test_fail_allocation(count);
        ramet_status status = read_model(model, NULL);
        if (!test_allocation_failed()) return count;
        if (status != RAMET_ERR_MEMORY) abort();
    }
}

int main(int argc, char **argv) {
    bool faults = argc > 1 && strcmp(argv[1], "--fail-allocations") == 0;
    for (char model[4096]; fgets(model, sizeof model, stdin);) {
        model[strcspn(model, "\n")] = 0;
        json_object *out = json_object_new_object();
        if (faults) json_object_object_add(out, "allocations", json_object_new_int64(fail_each_allocation(model)));
        read_model(model, out);
        puts(json_object_to_json_string(out));
        fflush(stdout);
        json_object_put(out);
    }
    return 0;
}
