/* A model's chat template with its special tokens: from a conversation to text. Immutable once loaded. */
#ifndef RMT_TEXT_TEMPLATE_H
#define RMT_TEXT_TEMPLATE_H

#include "text/jinja/jinja.h"
#include "text/tokenizer.h"

typedef struct {
    char *source;
    rmt_jinja *compiled;
    const char *file;    /* The name of the one that it came from. NULL if the model has no template. */
    ramet_status status; /* Why there is nothing compiled, which matters only once a chat is rendered. */
    ramet_error error;
} rmt_template_variant;

static inline bool rmt_template_exists(const rmt_template_variant *variant) {
    return variant->compiled || variant->status != RAMET_OK;
}

typedef struct {
    json_object *special_tokens; /* From "bos_token" and its kin to their spellings. */
    rmt_template_variant usual, for_tools;
} rmt_template;

/* Both fill a zeroed `template`, which you free also after a failure. */
ramet_status rmt_template_load(const char *folder, rmt_template *template, ramet_error *err);
ramet_status rmt_template_from_gguf(const rmt_gguf *gguf, const rmt_tokenizer *tokenizer, rmt_template *template,
                                    ramet_error *err);
void rmt_template_free(rmt_template *template);

/* Where a run of rendered text came from. Message i is RMT_ORIGIN_MESSAGE + i. */
enum { RMT_ORIGIN_TEMPLATE, RMT_ORIGIN_VARIABLE, RMT_ORIGIN_MESSAGE };

/* Fills an empty `output`, which you free also after a failure. */
ramet_status rmt_template_render(const rmt_template *template, const ramet_messages *messages, bool generation_prompt,
                                 rmt_jinja_output *output, ramet_error *err);

#endif
