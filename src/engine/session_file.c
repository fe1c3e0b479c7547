/* Saving and loading sessions. The tokens are the truth here too: a file's KV only saves time, and is used only where
 * it is what this engine would compute. */
#include "engine/session_kv.h"

enum { TOKENS, MESSAGES, METADATA, KV, SECTION_COUNT };
static const char *const TAGS[SECTION_COUNT] = {"tokens  ", "messages", "metadata", RMT_KV_SECTION};

_Static_assert(sizeof(rmt_span) == 2 * sizeof(uint64_t), "spans are written as they are");

static uint64_t tokenizer_fingerprint(const ramet_engine *engine) {
    return rmt_tokenizer_fingerprint(rmt_chat_tokenizer(engine->model->tokenizer));
}

/* ---- Saving ---- */

/* A section of a number and two arrays, any of which may be left out. */
static void write_section(rmt_section_writer *writer, size_t tag, const uint64_t *number, const void *first,
                          size_t first_size, const char *text) {
    size_t number_size = number ? sizeof *number : 0;
    rmt_section_begin(writer, TAGS[tag], number_size + first_size + strlen(text));
    rmt_section_put(writer, number, number_size);
    rmt_section_put(writer, first, first_size);
    rmt_section_put(writer, text, strlen(text));
    rmt_section_end(writer);
}

/* Messages that were added one by one can exceed what may be parsed at once. A file that would not load is not to
 * replace one that does. Free *json even if this fails. */
static ramet_status spell_messages(const rmt_conversation *c, char **json, ramet_error *err) {
    ramet_messages *messages = NULL;
    RMT_TRY(rmt_conversation_messages(c, &messages, err));
    ramet_status status = ramet_messages_json(messages, json, err);
    ramet_messages_free(messages);
    RMT_TRY(status);
    status = ramet_messages_parse(*json, strlen(*json), &messages, err);
    ramet_messages_free(messages);
    return rmt_within(err, status, "the session's messages could not be loaded again");
}

static ramet_status write_file(ramet_engine *engine, const rmt_conversation *c, const rmt_kv_export *kv,
                               const char *path, ramet_error *err) {
    char *json = NULL;
    rmt_section_writer writer;
    ramet_status status = spell_messages(c, &json, err);
    if (status == RAMET_OK) status = rmt_sections_create(&writer, path, err);
    if (status == RAMET_OK) {
        uint64_t fingerprint = tokenizer_fingerprint(engine), message_count = c->message_count;
        write_section(&writer, TOKENS, &fingerprint, c->tokens, c->length * sizeof *c->tokens, "");
        write_section(&writer, MESSAGES, &message_count, c->spans, c->message_count * sizeof *c->spans, json);
        write_section(&writer, METADATA, NULL, c->metadata, c->metadata_size, "");
        status = rmt_kv_export_write(engine, kv, &writer, err);
        if (status == RAMET_OK) status = rmt_sections_finish(&writer, err);
        else ramet_writer_close(writer.file);
    }
    rmt_free(json);
    return status;
}

ramet_status ramet_session_save(ramet_session session, const char *path, uint32_t flags, ramet_error *err) {
    RMT_REQUIRE(path, err);
    RMT_TRY(rmt_flags_check(flags, RAMET_FILE_NO_KV, err));
    ramet_engine *engine = session.engine;
    rmt_session *found = NULL;
    RMT_TRY(rmt_session_lock(session, RMT_TO_READ, &found, err));
    rmt_conversation now = rmt_conversation_share(&found->conversation);
    rmt_kv_export kv = {0};
    ramet_status status = flags & RAMET_FILE_NO_KV ? RAMET_OK : rmt_kv_export_begin(engine, found, &kv, err);
    engine->references++; /* The session may be closed while the file is written. */
    rmt_engine_unlock(engine);

    if (status == RAMET_OK) status = write_file(engine, &now, &kv, path, err);
    /* A conversation outlives a GPU that is lost. */
    if (status == RAMET_ERR_DEVICE) status = write_file(engine, &now, &(rmt_kv_export){0}, path, err);

    rmt_kv_export_end(engine, &kv);
    rmt_conversation_free(&now);
    ramet_engine_close(engine);
    return status;
}

/* ---- Loading ---- */

static ramet_status read_tokens(const ramet_engine *engine, const rmt_section *section, rmt_conversation *c,
                                ramet_error *err) {
    const uint64_t *fingerprint = (const uint64_t *)section->data;
    if (section->size < sizeof *fingerprint || section->size % sizeof(ramet_token))
        return rmt_section_malformed(section, err);
    if (*fingerprint != tokenizer_fingerprint(engine))
        return rmt_fail(err, RAMET_ERR_FORMAT, "it was saved with another tokenizer than this model's");
    const ramet_token *ids = (const ramet_token *)(fingerprint + 1);
    size_t count = (section->size - sizeof *fingerprint) / sizeof *ids;
    RMT_TRY(rmt_model_check_tokens(engine->model, 0, ids, count, err));
    return rmt_conversation_append(c, ids, count) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status read_messages(const rmt_section *section, rmt_conversation *c, ramet_error *err) {
    const uint64_t *count = (const uint64_t *)section->data;
    if (!count) return RAMET_OK;
    if (section->size < sizeof *count || *count > (section->size - sizeof *count) / sizeof(rmt_span))
        return rmt_section_malformed(section, err);
    const rmt_span *spans = (const rmt_span *)(count + 1);
    for (size_t i = 0; i < *count; i++)
        if (spans[i].begin > spans[i].end || spans[i].end > (i + 1 < *count ? spans[i + 1].end : c->length))
            return rmt_section_malformed(section, err);
    ramet_messages *messages = NULL;
    size_t before = sizeof *count + *count * sizeof *spans;
    RMT_TRY(ramet_messages_parse((const char *)section->data + before, section->size - before, &messages, err));
    if (ramet_messages_count(messages) == *count)
        return rmt_conversation_set_messages(c, messages, spans) ? RAMET_OK : rmt_fail_memory(err);
    ramet_messages_free(messages);
    return rmt_section_malformed(section, err);
}

static ramet_status read_file(ramet_engine *engine, const rmt_file *file, uint32_t flags, rmt_session *session,
                              ramet_error *err) {
    rmt_section sections[SECTION_COUNT];
    for (size_t i = 0; i < SECTION_COUNT; i++) sections[i] = (rmt_section){.tag = TAGS[i]};
    RMT_TRY(rmt_sections_read(file, sections, SECTION_COUNT, err));
    RMT_TRY(read_tokens(engine, &sections[TOKENS], &session->conversation, err));
    RMT_TRY(read_messages(&sections[MESSAGES], &session->conversation, err));
    if (!rmt_conversation_set_metadata(&session->conversation, sections[METADATA].data, sections[METADATA].size))
        return rmt_fail_memory(err);
    return flags & RAMET_FILE_NO_KV ? RAMET_OK : rmt_kv_import(engine, &sections[KV], session, err);
}

ramet_status ramet_session_load(ramet_engine *engine, const char *path, uint32_t flags,
                                const ramet_session_options *options, ramet_session *out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = (ramet_session){0};
    RMT_REQUIRE(engine, err);
    RMT_REQUIRE(path, err);
    RMT_TRY(rmt_flags_check(flags, RAMET_FILE_NO_KV, err));
    rmt_session contents;
    RMT_TRY(rmt_session_contents(engine, options, &contents, err));
    rmt_file file;
    RMT_TRY(rmt_file_map(path, &file, err));
    ramet_status status = read_file(engine, &file, flags, &contents, err);
    rmt_file_close(&file);
    if (status != RAMET_OK) {
        rmt_conversation_free(&contents.conversation);
        return rmt_within(err, status, "%s", path);
    }
    rmt_engine_lock(engine);
    status = rmt_session_add(engine, &contents, out, err);
    rmt_engine_unlock(engine);
    return status;
}
