/* A model on disk: which files it is made of, what its configs say, and the graph that its weights describe. */
#ifndef RMT_FORMATS_PACKAGE_H
#define RMT_FORMATS_PACKAGE_H

#include "base/file.h"
#include "base/json.h"
#include "ramet/text.h"
#include "tensor/graph.h"

enum { RMT_MAX_CONTEXT = 1 << 24 };

typedef enum { RMT_FORMAT_SAFETENSORS, RMT_FORMAT_ONNX, RMT_FORMAT_GGUF } rmt_format_kind;
const char *rmt_format_name(rmt_format_kind format);

typedef struct {
    char *path;        /* The .onnx or .safetensors file, the index of its shards, or the first .gguf file. */
    char *folder;      /* Where the configs are. */
    char *config_path; /* What to blame for `config`: config.json, or the GGUF file. */
    const char *text;  /* Where the tokenizer and the template are: `folder`, or the GGUF file. */
    rmt_format_kind format;
    json_object *config, *genai_config; /* Each NULL if there is none. A GGUF file's metadata makes the first. */
    const char *architecture;           /* The configs' model type, or "unknown". */
    size_t context;                     /* The trained length; 0 if no config gives it. */

    /* Generation defaults. A model that does not ask for sampling has a temperature of 0. */
    float temperature, top_p, min_p, typical_p, repetition_penalty;
    int32_t top_k;
    RMT_VECTOR(ramet_token) end_tokens;

    RMT_VECTOR(rmt_file) files; /* Mapped. The constants of the graph point into them. */
    json_object *file_indices;  /* Of those, by name. NULL while there are none. */
} rmt_package;

/* package->text for a model's file or folder, which need have no weights. Free *text. */
ramet_status rmt_package_find_text(const char *path, char **text, ramet_error *err);

/* Finds `model` as ramet_model_locate does and reads its configs, but no weights. Where a folder has several formats,
 * `prefer` decides. Close the package even if this fails. */
ramet_status rmt_package_open(const char *model, rmt_format_kind prefer, rmt_package *package, ramet_error *err);
void rmt_package_close(rmt_package *package);

/* Builds the decoder in an empty graph: from RMT_INPUT_TOKENS and RMT_INPUT_POSITIONS to graph->output, the logits of
 * every row. Errors go to graph->err, and name the file. */
ramet_status rmt_package_read_graph(rmt_package *package, rmt_graph *graph);

#endif
