/* The session calls that involve no position: making one, adding to it and reading it. */
#include "engine/policy.h"

ramet_status ramet_session_create(ramet_engine *engine, const ramet_session_options *options, ramet_session *out,
                                  ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = (ramet_session){0};
    RMT_REQUIRE(engine, err);
    rmt_session contents;
    RMT_TRY(rmt_session_contents(engine, options, &contents, err));
    rmt_engine_lock(engine);
    ramet_status status = rmt_session_add(engine, &contents, out, err);
    rmt_engine_unlock(engine);
    return status;
}

static ramet_status append(const ramet_model *model, rmt_conversation *conversation, const ramet_token *ids,
                           size_t count, ramet_error *err) {
    RMT_TRY(rmt_model_check_tokens(model, conversation->length, ids, count, err));
    return rmt_conversation_append(conversation, ids, count) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status ramet_session_append(ramet_session session, const ramet_token *ids, size_t count, ramet_error *err) {
    rmt_session *found = NULL;
    RMT_TRY(rmt_session_lock(session, RMT_TO_CHANGE, &found, err));
    ramet_status status = append(session.engine->model, &found->conversation, ids, count, err);
    rmt_engine_unlock(session.engine);
    return status;
}

/* A turn, because a long text takes too long to encode under the engine's lock. */
ramet_status ramet_session_append_text(ramet_session session, const char *text, size_t size, uint32_t flags,
                                       ramet_error *err) {
    rmt_turn turn;
    RMT_TRY(rmt_turn_begin(&turn, session, err));
    const ramet_model *model = session.engine->model;
    ramet_token *ids = NULL;
    size_t count = 0;
    if (turn.draft.length) flags |= RAMET_TEXT_NO_SPECIAL;
    ramet_status status = ramet_tokenizer_encode(model->tokenizer, text, size, flags, &ids, &count, err);
    if (status == RAMET_OK) status = append(model, &turn.draft, ids, count, err);
    rmt_turn_end(&turn, status == RAMET_OK);
    rmt_free(ids);
    return status;
}

ramet_status ramet_session_set_metadata(ramet_session session, const void *data, size_t size, ramet_error *err) {
    if (size) RMT_REQUIRE(data, err);
    rmt_session *found = NULL;
    RMT_TRY(rmt_session_lock(session, RMT_TO_CHANGE, &found, err));
    bool ok = rmt_conversation_set_metadata(&found->conversation, data, size);
    rmt_engine_unlock(session.engine);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status ramet_session_token_count(ramet_session session, size_t *count, ramet_error *err) {
    RMT_REQUIRE(count, err);
    rmt_conversation now = {0};
    ramet_status status = rmt_session_snapshot(session, &now, err);
    *count = now.length;
    rmt_conversation_free(&now);
    return status;
}

ramet_status ramet_session_tokens(ramet_session session, ramet_token **ids, size_t *count, ramet_error *err) {
    RMT_REQUIRE(ids, err);
    *ids = NULL;
    RMT_REQUIRE(count, err);
    rmt_conversation now;
    RMT_TRY(rmt_session_snapshot(session, &now, err));
    *ids = rmt_copy(now.tokens, now.length, sizeof **ids);
    *count = *ids ? now.length : 0;
    rmt_conversation_free(&now);
    return *ids ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status ramet_session_messages(ramet_session session, ramet_messages **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    rmt_conversation now;
    RMT_TRY(rmt_session_snapshot(session, &now, err));
    ramet_status status = rmt_conversation_messages(&now, out, err);
    rmt_conversation_free(&now);
    return status;
}

ramet_status ramet_session_metadata(ramet_session session, void **data, size_t *size, ramet_error *err) {
    RMT_REQUIRE(data, err);
    *data = NULL;
    RMT_REQUIRE(size, err);
    rmt_conversation now;
    RMT_TRY(rmt_session_snapshot(session, &now, err));
    rmt_bytes copy = {0};
    bool ok = rmt_bytes_append(&copy, now.metadata, now.metadata_size);
    rmt_conversation_free(&now);
    *data = copy.items;
    *size = copy.count;
    return ok ? RAMET_OK : rmt_fail_memory(err);
}
