/* An input is a byte that chooses a model and its engine's budget, and then a session file. Its checksums are mended,
 * and a fingerprint or an identity of 0 is replaced by the engine's own. */
#include "engine/sections.h"
#include "models.h"

#include <string.h>

/* The first has windows, and the second recurrent layers. */
static const char *const MODELS[] = {"gemma3", "lfm2"};

typedef struct {
    ramet_model *model;
    uint64_t fingerprint, identity;
} subject;

/* In place of libc's: the disk would take most of the time. */
int fsync(int descriptor);
int fsync(int descriptor) { return descriptor < 0 ? -1 : 0; }

static ramet_engine *open_engine(const subject *s, bool is_tight) {
    ramet_engine *engine = NULL;
    ramet_engine_options options = {sizeof options, .chunk = 32, .kv_memory = is_tight ? 24 << 10 : 1 << 20};
    FUZZ_REQUIRE(ramet_engine_open(s->model, &options, &engine, NULL) == RAMET_OK);
    return engine;
}

static void meet(const char *name, subject *s) {
    ramet_session session;
    rmt_file file;
    rmt_section sections[] = {{.tag = "tokens  "}, {.tag = "kv pages"}};
    ramet_model_options options = {sizeof options, .threads = 1};
    FUZZ_REQUIRE(ramet_model_open(name, &options, &s->model, NULL) == RAMET_OK);
    ramet_engine *engine = open_engine(s, false);
    FUZZ_REQUIRE(ramet_session_create(engine, NULL, &session, NULL) == RAMET_OK && fuzz_generate(session));
    FUZZ_REQUIRE(ramet_session_save(session, "saved", 0, NULL) == RAMET_OK);
    FUZZ_REQUIRE(rmt_file_map("saved", &file, NULL) == RAMET_OK);
    FUZZ_REQUIRE(rmt_sections_read(&file, sections, 2, NULL) == RAMET_OK && sections[1].data);
    s->fingerprint = *(const uint64_t *)sections[0].data;
    s->identity = *(const uint64_t *)sections[1].data;
    rmt_file_close(&file);
    ramet_session_close(session, NULL);
    ramet_engine_close(engine);
}

static void mend(const subject *s, uint64_t *words, size_t count) {
    for (uint64_t at = 2, checksum = 0; at + 3 <= count && rmt_div_up(words[at + 1], 8) <= count - at - 3;) {
        size_t size = 2 + rmt_div_up(words[at + 1], 8);
        if (!words[at + 2] && memcmp(&words[at], "tokens  ", 8) == 0) words[at + 2] = s->fingerprint;
        if (!words[at + 2] && memcmp(&words[at], "kv pages", 8) == 0) words[at + 2] = s->identity;
        words[at + size] = checksum = XXH3_64bits_withSeed(&words[at], 8 * size, checksum);
        at += size + 1;
    }
}

static bool are_same_files(const char *first, const char *second) {
    rmt_file a, b;
    FUZZ_REQUIRE(rmt_file_map(first, &a, NULL) == RAMET_OK && rmt_file_map(second, &b, NULL) == RAMET_OK);
    bool same = a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    rmt_file_close(&a);
    rmt_file_close(&b);
    return same;
}

/* What was loaded can be saved, and that file can be loaded and gives itself again. */
static void save_twice(ramet_session session, uint32_t flags) {
    ramet_session again;
    FUZZ_REQUIRE(ramet_session_save(session, "saved", flags, NULL) == RAMET_OK);
    FUZZ_REQUIRE(ramet_session_load(session.engine, "saved", 0, NULL, &again, NULL) == RAMET_OK);
    FUZZ_REQUIRE(ramet_session_save(again, "saved again", flags, NULL) == RAMET_OK);
    FUZZ_REQUIRE(!flags || are_same_files("saved", "saved again"));
    ramet_session_close(again, NULL);
}

static void use(ramet_session session, size_t rewound) {
    ramet_error err = {""};
    float logits[8];
    save_twice(session, RAMET_FILE_NO_KV);
    fuzz_succeeded(ramet_session_logits(session, logits, RMT_COUNT(logits), &err), &err);
    fuzz_succeeded(ramet_session_rewind_by(session, rewound, &err), &err);
    fuzz_generate(session);
    save_twice(session, 0);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    static subject subjects[RMT_COUNT(MODELS)];
    if (!size) return false;
    subject *s = &subjects[*data & 1];
    if (!s->model) meet(MODELS[*data & 1], s);
    uint64_t *words = rmt_copy(data + 1, size - 1, 1);
    mend(s, words, (size - 1) / 8);
    fuzz_write("input", words, size - 1);
    rmt_free(words);

    ramet_error err = {""};
    ramet_session session;
    ramet_engine *engine = open_engine(s, *data & 2);
    bool taken = fuzz_succeeded(ramet_session_load(engine, "input", 0, NULL, &session, &err), &err);
    if (taken) use(session, *data >> 2);
    ramet_session_close(session, NULL);
    ramet_engine_stats stats = RAMET_ENGINE_STATS_INIT;
    FUZZ_REQUIRE(ramet_engine_get_stats(engine, &stats, NULL) == RAMET_OK);
    FUZZ_REQUIRE(!stats.sessions && !stats.kv_held_bytes && !stats.kv_running_bytes);
    ramet_engine_close(engine);
    return taken;
}
