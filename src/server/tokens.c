/* The routes that need a tokenizer and no model. */
#include "dialects/openai.h"
#include "routes.h"

static ramet_status read_request(http_exchange *exchange, model_request *request, const served_model **model,
                                 ramet_error *err) {
    TRY(request_read(exchange, request, err));
    if (request->append) return fail(err, RAMET_ERR_ARGUMENT, "'append' is not supported here; send the whole history");
    return models_find(&exchange->server->models, request->model, MODEL_TO_DESCRIBE, model, err);
}

static ramet_status reply_tokens(http_exchange *exchange, const char *text, size_t size, const ramet_token *ids,
                                 size_t count, ramet_error *err) {
    if (count > JSON_MOST_VALUES)
        return fail(err, RAMET_ERR_LIMIT, "the text has %zu tokens; the limit is %d", count, JSON_MOST_VALUES);
    json_object *list = array();
    for (size_t i = 0; i < count; i++) push(list, integer((uint64_t)ids[i]));
    reply_json(exchange, OBJECT({"token_ids", list}, {"count", integer(count)}, {"text", string_sized(text, size)}));
    return RAMET_OK;
}

static ramet_status tokenize_chat(http_exchange *exchange, const model_request *request, const served_model *model,
                                  ramet_error *err) {
    SCOPED(messages) ramet_messages *conversation = NULL;
    SCOPED(library) char *text = NULL;
    SCOPED(library) ramet_token *ids = NULL;
    size_t size = 0, count = 0;
    TRY(request_conversation(request, NULL, &conversation, err));
    TRY(ramet_tokenizer_render(model->loaded.tokenizer, conversation, request_text_flags(request), &text, &size, &ids,
                               &count, err));
    return reply_tokens(exchange, text, size, ids, count, err);
}

/* Other servers call the text "prompt" or "content". */
static void read_tokenize(field body, model_request *request) {
    field text = either(at(body, "text"), either(at(body, "prompt"), at(body, "content")));
    if (!text.value && at(body, "messages").value) chat_dialect.read(body, request);
    else request->prompts = array_of(share(as_string(required(text))));
}

const dialect tokenize_dialect = {.read = read_tokenize, .error = openai_error};

ramet_status serve_tokenize(http_exchange *exchange, ramet_error *err) {
    SCOPED(request) model_request request = {0};
    const served_model *model = NULL;
    TRY(read_request(exchange, &request, &model, err));
    if (!request.prompts) return tokenize_chat(exchange, &request, model, err);
    json_object *given = item_of(request.prompts, 0);
    SCOPED(library) ramet_token *ids = NULL;
    size_t size = (size_t)json_object_get_string_len(given), count = 0;
    TRY(ramet_tokenizer_encode(model->loaded.tokenizer, json_object_get_string(given), size, 0, &ids, &count, err));
    return reply_tokens(exchange, json_object_get_string(given), size, ids, count, err);
}

ramet_status serve_detokenize(http_exchange *exchange, ramet_error *err) {
    SCOPED(reader) field_reader reader = {0};
    field body = fields_open(&reader, exchange->body);
    const char *name = as_text(at(body, "model"));
    json_object *list = read_token_ids(required(at(body, "token_ids")));
    TRY(fields_close(body, err));
    const served_model *model = NULL;
    SCOPED(heap) ramet_token *ids = tokens_of(list);
    SCOPED(library) char *text = NULL;
    size_t size = 0;
    TRY(models_find(&exchange->server->models, name, MODEL_TO_DESCRIBE, &model, err));
    TRY(ramet_tokenizer_decode(model->loaded.tokenizer, ids, length_of(list), 0, &text, &size, err));
    return reply_tokens(exchange, text, size, ids, length_of(list), err);
}

ramet_status serve_token_count(http_exchange *exchange, ramet_error *err) {
    SCOPED(request) model_request request = {0};
    SCOPED(messages) ramet_messages *conversation = NULL;
    const served_model *model = NULL;
    size_t count = 0;
    TRY(read_request(exchange, &request, &model, err));
    TRY(request_conversation(&request, NULL, &conversation, err));
    TRY(request_count_tokens(&request, model, conversation, &count, err));
    json_object *reply = OBJECT({"input_tokens", integer(count)});
    if (exchange->route->dialect == &responses_dialect) put(reply, "object", string("response.input_tokens"));
    reply_json(exchange, reply);
    return RAMET_OK;
}
