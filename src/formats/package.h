/* A model on disk: which files it is made of, what its configs say, and the graph that its weights describe. */
#ifndef RMT_FORMATS_PACKAGE_H
#define RMT_FORMATS_PACKAGE_H

#include "base/file.h"
#include "base/json.h"
#include "ramet/text.h"
#include "tensor/graph.h"

enum { RMT_MAX_CONTEXT = 1 << 24 };

typedef enum { RMT_FORMAT_SAFETENSORS, RMT_FORMAT_ONNX } rmt_format_kind;

typedef struct {
    char *folder; /* Where the tokenizer and the configs are. */
    char *path;   /* The .onnx file, the .safetensors file, or the index of its shards. */
    rmt_format_kind format;
    json_object *config, *genai_config; /* Each NULL if the folder has none. */
    const char *architecture;           /* The configs' model type, or "unknown". */
    size_t context;                     /* The trained length; 0 if no config gives it. */

    /* Generation defaults. A model that does not ask for sampling has a temperature of 0. */
    float temperature, top_p, min_p, typical_p, repetition_penalty;
    int32_t top_k;
    RMT_VECTOR(ramet_token) end_tokens;

    RMT_VECTOR(rmt_file) files; /* Mapped by rmt_package_read_graph, whose constants point into them. */
} rmt_package;

/* Where the tokenizer and the configs of a model's file or folder are. A string to free; NULL without memory. */
char *rmt_package_folder(const char *path);

/* Finds `model` as ramet_model_locate does and reads its configs, but no weights. Where a folder has both formats,
 * `prefer` decides. Close the package even if this fails. */
ramet_status rmt_package_open(const char *model, rmt_format_kind prefer, rmt_package *package, ramet_error *err);
void rmt_package_close(rmt_package *package);

/* Builds the decoder in an empty graph: from RMT_INPUT_TOKENS and RMT_INPUT_POSITIONS to graph->output, the logits of
 * every row. Errors go to graph->err, and name the file. */
ramet_status rmt_package_read_graph(rmt_package *package, rmt_graph *graph);

#endif
