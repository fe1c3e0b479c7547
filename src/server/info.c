/* The routes by which the server tells of itself. */
#include "routes.h"

ramet_status serve_health(http_exchange *exchange, ramet_error *err) {
    (void)err;
    reply_json(exchange, OBJECT({"status", string("ok")}));
    return RAMET_OK;
}

/* OpenAI and Anthropic have the same route for this, so it has the fields of both. */
static json_object *describe_model(const model_list *models, const served_model *model) {
    const ramet_model_info *info = model->loaded.info;
    return OBJECT(
        {"id", string(model->name)}, {"object", string("model")}, {"created", integer((uint64_t)models->loaded_at)},
        {"owned_by", string("ramet")}, {"type", string("model")}, {"display_name", string(model->name)},
        {"created_at", date(models->loaded_at)}, {"lifecycle", string("active")}, {"context", integer(info->context)},
        {"max_input_tokens", integer(info->context - !info->embedding_width)},
        {"embedding_width", integer(info->embedding_width)}, {"architecture", string(info->architecture)},
        {"weights", string(info->weights)}, {"backend", string(info->backend)});
}

ramet_status serve_models(http_exchange *exchange, ramet_error *err) {
    (void)err;
    const model_list *models = &exchange->server->models;
    json_object *list = array();
    for (size_t i = 0; i < models->count; i++) push(list, describe_model(models, &models->items[i]));
    reply_json(exchange, OBJECT({"object", string("list")}, {"data", list}, {"has_more", boolean(false)},
                                {"first_id", string(models->items[0].name)},
                                {"last_id", string(models->items[models->count - 1].name)}));
    return RAMET_OK;
}

ramet_status serve_model(http_exchange *exchange, ramet_error *err) {
    const served_model *model = NULL;
    TRY(models_find(&exchange->server->models, exchange->parameter, MODEL_TO_DESCRIBE, &model, err));
    reply_json(exchange, describe_model(&exchange->server->models, model));
    return RAMET_OK;
}
