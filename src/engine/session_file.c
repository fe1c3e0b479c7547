/* Saving and loading sessions. The tokens are the truth here too: a file's KV only saves time, and is used only where
 * it is what this engine would compute. */
#include "engine/policy.h"
#include "engine/sections.h"

enum { TOKENS, MESSAGES, METADATA, KV, SECTION_COUNT };
static const char *const TAGS[SECTION_COUNT] = {"tokens  ", "messages", "metadata", "kv pages"};

_Static_assert(sizeof(rmt_span) == 2 * sizeof(uint64_t), "spans are written as they are");

typedef struct {
    uint64_t identity, tokens;
} kv_heading;

static uint64_t tokenizer_fingerprint(const ramet_engine *engine) {
    return rmt_tokenizer_fingerprint(rmt_chat_tokenizer(engine->model->tokenizer));
}

/* All that decides the bytes of a page, given its tokens. The release stands for our arithmetic and the page's layout.
 */
static uint64_t kv_identity(const ramet_engine *engine) {
    const rmt_kv_format *kv = &engine->cache.kv;
    const char *backend = engine->model->backend->name;
    uint64_t facts[] = {engine->model->facts.identity,
                        XXH3_64bits(backend, strlen(backend)),
                        XXH3_64bits(RMT_VERSION, sizeof RMT_VERSION),
                        kv->dtype,
                        kv->heads,
                        kv->head_size};
    return XXH3_64bits(facts, sizeof facts);
}

static void end_claim(ramet_engine *engine, rmt_claim *claim) {
    rmt_claim_release(&engine->cache, claim);
    rmt_claim_free(claim);
    pthread_cond_broadcast(&engine->changed);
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

/* The last page goes through `spare`, since its later slots may hold another session's KV. */
static void write_kv(rmt_section_writer *writer, const ramet_engine *engine, const rmt_claim *claim, uint8_t *spare) {
    kv_heading heading = {kv_identity(engine), claim->stored};
    size_t page_bytes = engine->cache.page_bytes, last = claim->pages.count - 1;
    rmt_kv_copy_page(&engine->cache.kv, spare, claim->memory.items[last], claim->stored - last * RMT_PAGE_TOKENS);
    rmt_section_begin(writer, TAGS[KV], sizeof heading + claim->pages.count * page_bytes);
    rmt_section_put(writer, &heading, sizeof heading);
    for (size_t i = 0; i <= last; i++) rmt_section_put(writer, i < last ? claim->memory.items[i] : spare, page_bytes);
    rmt_section_end(writer);
}

static ramet_status write_file(const ramet_engine *engine, const rmt_conversation *c, const rmt_claim *claim,
                               const char *path, ramet_error *err) {
    ramet_messages *messages = NULL;
    char *json = NULL;
    rmt_section_writer writer;
    uint8_t *spare = rmt_aligned(claim->stored ? engine->cache.page_bytes : 0, 1);
    ramet_status status = spare ? rmt_conversation_messages(c, &messages, err) : rmt_fail_memory(err);
    if (status == RAMET_OK) status = ramet_messages_json(messages, &json, err);
    if (status == RAMET_OK) status = rmt_sections_create(&writer, path, err);
    if (status == RAMET_OK) {
        uint64_t fingerprint = tokenizer_fingerprint(engine), message_count = c->message_count;
        write_section(&writer, TOKENS, &fingerprint, c->tokens, c->length * sizeof *c->tokens, "");
        write_section(&writer, MESSAGES, &message_count, c->spans, c->message_count * sizeof *c->spans, json);
        write_section(&writer, METADATA, NULL, c->metadata, c->metadata_size, "");
        if (claim->stored) write_kv(&writer, engine, claim, spare);
        status = rmt_sections_finish(&writer, err);
    }
    rmt_free(spare);
    rmt_free(json);
    ramet_messages_free(messages);
    return status;
}

static bool uses_kv(const ramet_engine *engine, uint32_t flags) {
    return !(flags & RAMET_FILE_NO_KV) && engine->cache.page_bytes;
}

ramet_status ramet_session_save(ramet_session session, const char *path, uint32_t flags, ramet_error *err) {
    RMT_REQUIRE(path, err);
    ramet_engine *engine = session.engine;
    rmt_session *found = NULL;
    RMT_TRY(rmt_session_lock(session, RMT_TO_READ, &found, err));
    rmt_conversation now = rmt_conversation_share(&found->conversation);
    rmt_claim claim = {.tokens = now.tokens, .length = now.length, .salt = found->salt, .owner = &claim};
    ramet_status status = RAMET_OK;
    if (uses_kv(engine, flags) && now.length) status = rmt_claim_cached(&engine->cache, &claim, &found->pages, err);
    engine->references++; /* The session may be closed while the file is written. */
    rmt_engine_unlock(engine);

    if (status == RAMET_OK) status = write_file(engine, &now, &claim, path, err);

    rmt_engine_lock(engine);
    end_claim(engine, &claim);
    rmt_engine_unlock(engine);
    rmt_conversation_free(&now);
    ramet_engine_close(engine);
    return status;
}

/* ---- Loading ---- */

static ramet_status malformed(const rmt_section *section, ramet_error *err) {
    return rmt_fail(err, RAMET_ERR_FORMAT, "the section \"%s\" is missing or malformed", section->tag);
}

static ramet_status read_tokens(const ramet_engine *engine, const rmt_section *section, rmt_conversation *c,
                                ramet_error *err) {
    const uint64_t *fingerprint = (const uint64_t *)section->data;
    if (section->size < sizeof *fingerprint || section->size % sizeof(ramet_token)) return malformed(section, err);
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
        return malformed(section, err);
    const rmt_span *spans = (const rmt_span *)(count + 1);
    for (size_t i = 0; i < *count; i++)
        if (spans[i].begin > spans[i].end || spans[i].end > (i + 1 < *count ? spans[i + 1].end : c->length))
            return malformed(section, err);
    ramet_messages *messages = NULL;
    size_t before = sizeof *count + *count * sizeof *spans;
    RMT_TRY(ramet_messages_parse((const char *)section->data + before, section->size - before, &messages, err));
    if (ramet_messages_count(messages) == *count)
        return rmt_conversation_set_messages(c, messages, spans) ? RAMET_OK : rmt_fail_memory(err);
    ramet_messages_free(messages);
    return malformed(section, err);
}

/* Copies in the pages that the cache lacks, as far as there is room. The rest will be computed when it is needed. */
static ramet_status read_kv(ramet_engine *engine, const rmt_section *section, rmt_session *session, ramet_error *err) {
    rmt_cache *cache = &engine->cache;
    const kv_heading *heading = (const kv_heading *)section->data;
    if (section->size < sizeof *heading || heading->identity != kv_identity(engine)) return RAMET_OK;
    if (!heading->tokens || heading->tokens > session->conversation.length ||
        section->size != sizeof *heading + rmt_div_up(heading->tokens, RMT_PAGE_TOKENS) * cache->page_bytes)
        return malformed(section, err);

    rmt_claim claim = {.tokens = session->conversation.tokens, .salt = session->salt, .owner = &claim};
    rmt_engine_lock(engine);
    claim.length = rmt_min(heading->tokens, (cache->budget - cache->claimed) * RMT_PAGE_TOKENS);
    ramet_status status = rmt_claim_all(cache, &claim, &session->pages, err);
    rmt_engine_unlock(engine);

    bool lacks = status == RAMET_OK && claim.stored < claim.length;
    for (size_t i = claim.stored / RMT_PAGE_TOKENS; lacks && i < claim.pages.count; i++)
        memcpy(claim.memory.items[i], (const uint8_t *)(heading + 1) + i * cache->page_bytes, cache->page_bytes);

    rmt_engine_lock(engine);
    if (status == RAMET_OK) {
        rmt_claim_advance(&claim, claim.length);
        rmt_claim_hold(cache, &claim, &session->pages);
    }
    end_claim(engine, &claim);
    rmt_engine_unlock(engine);
    return status;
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
    return uses_kv(engine, flags) ? read_kv(engine, &sections[KV], session, err) : RAMET_OK;
}

ramet_status ramet_session_load(ramet_engine *engine, const char *path, uint32_t flags,
                                const ramet_session_options *options, ramet_session *out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = (ramet_session){0};
    RMT_REQUIRE(engine, err);
    RMT_REQUIRE(path, err);
    ramet_session_options given = RAMET_SESSION_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&given, sizeof given, options, err));
    rmt_file file;
    RMT_TRY(rmt_file_map(path, &file, err));
    rmt_session contents = {.salt = given.salt};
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
