/* A stored response is a note in the session store, with the response as it was sent and the conversation up to its
 * end. It holds no tokens: the prefix cache has them if anything does. */
#include "responses.h"
#include "server/routes.h"
#include "server/transcript.h"

static ramet_status read_note(http_exchange *exchange, const char *id, unique_id *read_id, json_object **note,
                              ramet_error *err) {
    SCOPED(copy) session_copy copy = {0};
    TRY(store_get(exchange, RESPONSE_PREFIX, id, STORE_TO_READ, &copy, err));
    *read_id = copy.id;
    return store_note(&copy, note, err);
}

/* Many templates take only one system message, so the instructions and one that starts the history are joined. */
static json_object *with_instructions(json_object *instructions, json_object *history) {
    json_object *messages = array(),
                *system = instructions ? add_message(messages, "system", share(instructions)) : NULL;
    for (size_t i = 0; i < length_of(history); i++) {
        json_object *message = item_of(history, i);
        if (system && i == 0 && member_is(message, "role", "system"))
            extend_text(system, "content", share(member(message, "content")));
        else push(messages, share(message));
    }
    return messages;
}

ramet_status responses_recall(http_exchange *exchange, model_request *request, ramet_error *err) {
    SCOPED(json) json_object *note = NULL;
    ramet_status status =
        request->previous_id ? read_note(exchange, request->previous_id, &request->previous, &note, err) : RAMET_OK;
    if (status == RAMET_ERR_NOT_FOUND)
        return refuse(exchange, MHD_HTTP_NOT_FOUND, "previous_response_not_found", err,
                      "'previous_response_id' is wrong: %s", err->message);
    TRY(status);
    json_object *history = put(request->dialect_state, "history", note ? share(member(note, "history")) : array());
    join_texts(request->messages);
    for (size_t i = 0; i < length_of(request->messages); i++) push(history, share(item_of(request->messages, i)));
    json_object_put(request->messages);
    request->messages = with_instructions(member(request->reader.body, "instructions"), history);
    return RAMET_OK;
}

/* A call that was cut off has no arguments that a template could take, and is left out, as it is in a session. */
static void add_output(json_object *history, const json_object *output) {
    SCOPED(json) json_object *kept = array();
    for (size_t i = 0; i < length_of(output); i++) {
        json_object *made = item_of(output, i);
        if (!member(made, "call_id") || member_is(made, "status", "completed")) push(kept, share(made));
    }
    add_message(history, "assistant", NULL);
    responses_read_items((field){kept, &(field_reader){0}, "output"}, history);
    join_texts(history);
}

ramet_status responses_remember(model_answer *answer, ramet_error *err) {
    json_object *store = member(answer->request->reader.body, "store");
    if (store && !json_object_get_boolean(store)) return RAMET_OK;
    json_object *response = responses_dialect.whole(answer),
                *history = member(answer->request->dialect_state, "history");
    json_object_object_del(member(response, "ramet"), "session"); /* Its turn is not committed yet. */
    add_output(history, member(response, "output"));
    SCOPED(copy) session_copy copy = {.exchange = answer->exchange, .id = answer->id, .model = answer->model};
    return store_add(&copy, OBJECT({"history", share(history)}, {"response", response}), err);
}

ramet_status serve_stored_response(http_exchange *exchange, ramet_error *err) {
    const char *stream = exchange_query(exchange, "stream");
    if (stream && strcmp(stream, "false") != 0)
        return fail(err, RAMET_ERR_UNSUPPORTED, "'stream' is not supported for a stored response");
    SCOPED(json) json_object *note = NULL;
    TRY(read_note(exchange, exchange->parameter, &(unique_id){0}, &note, err));
    reply_json(exchange, share(member(note, "response")));
    return RAMET_OK;
}

ramet_status serve_response_deletion(http_exchange *exchange, ramet_error *err) {
    TRY(store_delete(exchange, RESPONSE_PREFIX, exchange->parameter, err));
    reply_json(exchange,
               OBJECT({"id", string(exchange->parameter)}, {"object", string("response")}, {"deleted", boolean(true)}));
    return RAMET_OK;
}
