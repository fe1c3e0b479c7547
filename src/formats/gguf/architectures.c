/* The architectures that GGUF files name. Another one is a row here, and rows for any new keys and tensors in config.c
 * and tensors.c. */
#include "formats/gguf/model.h"

static const rmt_gguf_architecture architectures[] = {
    {"llama", "llama", true, NULL},
    {"granite", "granite", true, NULL},
    {"granitemoe", "granitemoe", true, NULL},
    {"qwen2", "qwen2", false, NULL},
    {"qwen2moe", "qwen2_moe", false, NULL},
    {"qwen3", "qwen3", false, NULL},
    {"qwen3moe", "qwen3_moe", false, "{\"norm_topk_prob\": true}"},
    {"qwen35", "qwen3_5_text", false, "{\"value_heads_are_tiled\": true}"},
    {"qwen35moe", "qwen3_5_moe_text", false, "{\"value_heads_are_tiled\": true}"},
    {"gemma2", "gemma2", false, NULL},
    {"gemma3", "gemma3_text", false, NULL},
    {"phi3", "phi3", false, NULL},
    {"gpt2", "gpt2", false, NULL},
    {"gpt-oss", "gpt_oss", false, "{\"rope_scaling\": {\"truncate\": false}}"}, /* Its first files do not say so. */
    {"lfm2", "lfm2", false, "{\"block_auto_adjust_ff_dim\": false}"},
};

ramet_status rmt_gguf_architecture_of(const rmt_gguf *metadata, const rmt_gguf_architecture **out, ramet_error *err) {
    static const rmt_gguf_architecture llama_with_experts = {"llama", "mixtral", true, NULL};
    rmt_gguf_text name = rmt_gguf_find_text(metadata, "general.architecture");
    if (!name.data) return rmt_fail(err, RAMET_ERR_FORMAT, "'general.architecture' is missing");
    if (rmt_gguf_text_is(rmt_gguf_find_text(metadata, "general.type"), "adapter"))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "it is an adapter, not a model");
    for (size_t i = 0; i < RMT_COUNT(architectures); i++) {
        if (!rmt_gguf_text_is(name, architectures[i].name)) continue;
        bool has_experts =
            rmt_gguf_text_is(name, "llama") && rmt_gguf_find_integer(metadata, "llama.expert_count", 0) > 0;
        *out = has_experts ? &llama_with_experts : &architectures[i];
        return RAMET_OK;
    }
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "architecture '%.*s' is not supported", RMT_GGUF_SHOWN(name));
}
