#include "text/tokenizer/frame.h"

#include <string.h>

typedef struct {
    rmt_frame *frame;
    const rmt_vocabulary *vocabulary;
} reader;

/* Each processor wraps what the earlier ones made, so its leading tokens go in at the front. */
static ramet_status insert(const reader *r, size_t at, bool before, json_object *id, ramet_error *err) {
    rmt_frame *frame = r->frame;
    ramet_token token = json_object_is_type(id, json_type_int) ? json_object_get_int(id) : -1;
    if (!rmt_vocabulary_at(r->vocabulary, token))
        return rmt_fail(err, RAMET_ERR_FORMAT, "no token has the id %.60s", json_object_to_json_string(id));
    if (frame->count == RMT_FRAME_MAX_TOKENS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "it adds more than %d tokens", RMT_FRAME_MAX_TOKENS);
    memmove(frame->ids + at + 1, frame->ids + at, (frame->count++ - at) * sizeof *frame->ids);
    frame->ids[at] = token;
    frame->before += before;
    return RAMET_OK;
}

static ramet_status read_template(void *builder, const json_object *settings, ramet_error *err) {
    const reader *r = builder;
    json_object *items = NULL, *ids = NULL;
    size_t item_count = 0, id_count = 0, texts = 0, leading = 0;
    RMT_TRY(rmt_settings_list(settings, "single", &items, &item_count, err));
    for (size_t i = 0; i < item_count; i++) {
        const json_object *item = json_object_array_get_idx(items, i);
        if (rmt_json_get(item, "Sequence")) {
            texts++;
            continue;
        }
        const char *name = rmt_json_text(rmt_json_get(item, "SpecialToken"), "id");
        const json_object *special = name ? rmt_json_get(rmt_json_get(settings, "special_tokens"), name) : NULL;
        if (!special) return rmt_fail(err, RAMET_ERR_FORMAT, "item %zu of \"single\" is none of its special tokens", i);
        RMT_TRY(rmt_settings_list(special, "ids", &ids, &id_count, err));
        for (size_t j = 0; j < id_count; j++)
            RMT_TRY(insert(r, texts ? r->frame->count : leading++, !texts, json_object_array_get_idx(ids, j), err));
    }
    if (texts == 1) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "a template that holds the text %zu times is not supported", texts);
}

static ramet_status read_enclosing(void *builder, const json_object *settings, ramet_error *err) {
    const reader *r = builder;
    json_object *opening = NULL, *closing = NULL; /* Each is [spelling, id]. */
    size_t count = 0;
    RMT_TRY(rmt_settings_list(settings, "cls", &opening, &count, err));
    RMT_TRY(rmt_settings_list(settings, "sep", &closing, &count, err));
    RMT_TRY(insert(r, 0, true, json_object_array_get_idx(opening, 1), err));
    return insert(r, r->frame->count, false, json_object_array_get_idx(closing, 1), err);
}

ramet_status rmt_frame_read(rmt_frame *frame, const json_object *root, const rmt_vocabulary *vocabulary,
                            ramet_error *err) {
    static const rmt_component components[] = {
        {"TemplateProcessing", read_template},
        {"RobertaProcessing", read_enclosing},
        {"BertProcessing", read_enclosing},
        {"ByteLevel", NULL}, /* It only trims offsets. */
    };
    static const rmt_section section = {"post_processor", "processors", components, RMT_COUNT(components)};
    return rmt_settings_section(root, &section, &(reader){frame, vocabulary}, err);
}
