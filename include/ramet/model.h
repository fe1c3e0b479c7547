/* Models: finding one, opening it, and asking what it is. */
#ifndef RAMET_MODEL_H
#define RAMET_MODEL_H

#include "ramet/status.h"
#include "ramet/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Weights, tokenizer and template. Immutable and reference-counted: threads and engines share one, and it may be closed
 * before or after the engines that use it. */
typedef struct ramet_model ramet_model;

/* Told how far the loading is, from 0 to 1, on the thread that called. Returning false cancels it. */
typedef bool (*ramet_progress_fn)(void *user, double fraction);

typedef struct {
    uint32_t struct_size;
    uint32_t context;    /* Most tokens in a conversation. 0: the length that the model was trained with. */
    uint32_t threads;    /* Used while loading, and by ONNX Runtime afterwards. 0: one for each core that we may use. */
    uint32_t workers;    /* How many you will give its engines, so that ONNX Runtime leaves them threads. 0: one. */
    const char *weights; /* "stored" (also NULL), or "q8" or "q4" to quantise float weights while loading. */
    const char *backend; /* "native" (also NULL), or "ort" for ONNX Runtime. */
    const char *device;  /* "cpu" (also NULL), "cuda" or "webgpu", for the native backend. */
    const char *provider; /* ONNX Runtime's execution provider, such as "cuda". NULL: its CPU provider. */
    const char *isa;      /* "scalar", "avx2", "avx512" or "neon". NULL: the best that this processor has. */
    /* What guesses tokens for the model to check, which changes time and never the answer: "lookup" in the conversation
     * so far, "mtp" for the model's own head, or a draft model or head, named as `model` is. NULL: nothing. */
    const char *draft;
    /* The folder in which packed weights are kept for the next time, or "off". NULL: what RAMET_WEIGHT_CACHE says, or
     * else ramet/weights in the user's cache. */
    const char *weight_cache;
    ramet_progress_fn progress;
    void *progress_user;
} ramet_model_options;
#define RAMET_MODEL_OPTIONS_INIT                                                                                       \
    { sizeof(ramet_model_options), 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }

/* Opens a folder, a weights file, or a Hugging Face name (owner/name[@revision]) that is already in the cache: the
 * library never downloads. Borrows `model` and `options` (NULL: defaults) for this call only. */
RAMET_API ramet_status ramet_model_open(const char *model, const ramet_model_options *options, ramet_model **out,
                                        ramet_error *err);
RAMET_API void ramet_model_close(ramet_model *model); /* Drops your reference. Accepts NULL. */

/* What a model is and how it runs. The library owns this struct and may add fields at its end. */
typedef struct {
    uint32_t struct_size;
    uint32_t vocabulary; /* The length of a row of logits, which may exceed the tokenizer's size. */
    uint32_t context;
    uint32_t layers;
    size_t embedding_width; /* The length of an encoder's vectors; 0 for a model that generates text. */
    uint64_t parameters;    /* With rotary tables; 0 where the backend does not tell. */
    uint64_t weight_bytes;  /* In memory, as they run; on ONNX Runtime, on disk. */
    const char *path;       /* The file that the weights were found through. */
    const char *format;     /* "safetensors", "onnx" or "gguf". */
    const char *architecture;
    const char *weights; /* The type that most weights run in: "q2" to "q8", "f16", "bf16" or "f32"; or "stored". */
    const char *backend;
    const char *isa; /* Of our kernels. */
    const char *device;
    const char *device_name; /* The maker's name for a GPU; empty on the CPU. */
    /* "found", "found by content" (the model had to be read), "stored", "unused", or "failed: " and the cause. */
    const char *weight_cache;

    /* The model's own generation defaults, which apply to options that you leave unset. */
    float temperature, top_p, min_p, typical_p, repetition_penalty;
    int32_t top_k;
    const ramet_token *end_tokens;
    size_t end_token_count;
} ramet_model_info;

/* Both are borrowed, and valid for as long as the model or an engine that uses it is open. */
RAMET_API const ramet_model_info *ramet_model_describe(const ramet_model *model);
RAMET_API const ramet_tokenizer *ramet_model_tokenizer(const ramet_model *model);

/* The file or folder that `model` stands for: itself if it exists, else the snapshot of a Hugging Face name in the
 * cache. With :NAME after it, the one file there that has that name. RAMET_ERR_NOT_FOUND if there is none. Give *path
 * to ramet_free. */
RAMET_API ramet_status ramet_model_locate(const char *model, char **path, ramet_error *err);

/* The Hugging Face cache folder, from HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME or HOME. Give *path to ramet_free. */
RAMET_API ramet_status ramet_hub_folder(char **path, ramet_error *err);

#endif
