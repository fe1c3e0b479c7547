/* POST /v1/embeddings, as OpenAI has it. */
#include "guards.h"
#include "request.h"
#include "routes.h"

#include <nettle/base64.h>
#include <stdlib.h>

enum { MOST_INPUTS = 2048 }; /* OpenAI's limit too. */

/* Declare it SCOPED(inputs) and zeroed. Texts are borrowed from the body. */
typedef struct {
    ramet_embed_input *items;
    size_t count;
} input_list;

static void release_inputs(const input_list *inputs) {
    for (size_t i = 0; i < inputs->count; i++) free((void *)inputs->items[i].ids);
    free(inputs->items);
}

static ramet_embed_input read_input(field given) {
    if (is_string(given))
        return (ramet_embed_input){.text = json_object_get_string(given.value),
                                   .size = (size_t)json_object_get_string_len(given.value)};
    if (!is_array(given)) field_refuse(given, "must be a string or a list of token ids");
    json_object *ids = is_array(given) ? read_token_ids(given) : NULL;
    return (ramet_embed_input){.ids = tokens_of(ids), .size = length_of(ids)};
}

/* A text, a list of ids, or a list of either. */
static void read_inputs(field given, input_list *inputs) {
    bool is_one = !is_array(given) || json_object_is_type(item_of(given.value, 0), json_type_int);
    size_t count = is_one ? 1 : as_length(given);
    if (!count || count > MOST_INPUTS) {
        field_refuse(given, "has %zu items; it must have 1 to %d", count, MOST_INPUTS);
        return;
    }
    *inputs = (input_list){must(calloc(count, sizeof *inputs->items)), count};
    for (size_t i = 0; i < count; i++) inputs->items[i] = read_input(is_one ? given : item(given, i));
}

static ramet_embed_options read_options(field body) {
    ramet_embed_options options = RAMET_EMBED_OPTIONS_INIT;
    field normalize = at(body, "normalize");
    options.dimensions = (uint32_t)as_integer(at(body, "dimensions"), 1, INT32_MAX, 0);
    options.truncate = as_flag(at(body, "truncate"), false);
    options.prompt_name = as_text(at(body, "prompt_name"));
    if (normalize.value) options.normalize = as_flag(normalize, true);
    return options;
}

static json_object *write_vector(const float *vector, size_t width, bool as_base64) {
    if (as_base64) {
        size_t size = BASE64_ENCODE_RAW_LENGTH(width * sizeof *vector);
        SCOPED(heap) char *text = must(malloc(size));
        base64_encode_raw(text, width * sizeof *vector, (const uint8_t *)vector);
        return string_sized(text, size);
    }
    json_object *numbers = array();
    for (size_t i = 0; i < width; i++) push(numbers, real(vector[i]));
    return numbers;
}

static bool client_waits(void *link, double fraction) {
    (void)fraction;
    return !outlet_client_left(link);
}

ramet_status serve_embeddings(http_exchange *exchange, ramet_error *err) {
    SCOPED(reader) field_reader reader = {0};
    SCOPED(inputs) input_list inputs = {0};
    field body = fields_open(&reader, exchange->body);
    const char *name = as_text(at(body, "model"));
    bool as_base64 = strcmp(as_choice(at(body, "encoding_format"), "float, base64"), "base64") == 0;
    ramet_embed_options options = read_options(body);
    read_inputs(required(at(body, "input")), &inputs);
    fields_ignore(body, "user");
    TRY(fields_close(body, err));

    const served_model *model = NULL;
    TRY(models_find(&exchange->server->models, name, MODEL_TO_EMBED, &model, err));
    SCOPED(place) queue_place place = {0};
    TRY(guard_queue(exchange, 1, &place, err));
    size_t width = ramet_model_describe(model->loaded.model)->embedding_width, tokens = 0;
    SCOPED(heap) float *vectors = must(calloc(inputs.count + 1, width * sizeof *vectors));
    options.progress = client_waits;
    options.progress_user = &exchange->outlet;
    TRY(ramet_embed(model->loaded.embedder, inputs.items, inputs.count, &options, vectors, inputs.count * width,
                    &tokens, err));

    put(exchange->record, "model", string(model->name));
    put(exchange->record, "prompt_tokens", integer(tokens));
    if (options.dimensions) width = options.dimensions;
    json_object *data = array();
    for (size_t i = 0; i < inputs.count; i++)
        push(data, OBJECT({"object", string("embedding")}, {"index", integer(i)},
                          {"embedding", write_vector(vectors + i * width, width, as_base64)}));
    reply_json(exchange,
               OBJECT({"object", string("list")}, {"data", data}, {"model", string(model->name)},
                      {"usage", OBJECT({"prompt_tokens", integer(tokens)}, {"total_tokens", integer(tokens)})}));
    return RAMET_OK;
}
