#include "tenants.h"

#include "cli/files.h"

#include <nettle/base16.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <sys/param.h>

static tenant tenant_of(const char *key) {
    tenant made = {0};
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(key), (const uint8_t *)key);
    sha256_digest(&hash, sizeof made.digest, made.digest);
    base16_encode_update(made.name, sizeof made.name / 2, made.digest);
    memcpy(&made.salt, made.digest + sizeof made.name / 2, sizeof made.salt);
    return made;
}

/* Digests are compared, so the time that this takes tells nothing about a key. */
tenant *tenants_find(const tenant_list *tenants, const char *key) {
    if (!tenants->keyed) return tenants->items;
    if (!key) return NULL;
    tenant wanted = tenant_of(key);
    for (size_t i = 0; i < tenants->count; i++)
        if (memeql_sec(tenants->items[i].digest, wanted.digest, sizeof wanted.digest)) return &tenants->items[i];
    return NULL;
}

static void add_tenant(tenant_list *tenants, const char *key) {
    if (tenants_find(tenants, key)) return;
    tenants->items = must(reallocarray(tenants->items, tenants->count + 1, sizeof *tenants->items));
    tenants->items[tenants->count++] = tenant_of(key);
}

/* Anything else is a mistake, such as two keys on a line or one in quotes, and nobody could log in with it. */
static const char KEY_RULE[] =
    "a key is made of ASCII letters, digits and punctuation, without spaces, commas or quotes";

static bool is_key(const char *text) {
    for (; *text; text++)
        if (*text <= ' ' || *text > '~' || strchr(",\"'", *text)) return false;
    return true;
}

static char *trim(char *line) {
    line += strspn(line, " \t");
    for (size_t size = strlen(line); size && strchr(" \t", line[size - 1]);) line[--size] = '\0';
    return line;
}

static ramet_status read_key_file(const char *path, tenant_list *tenants, ramet_error *err) {
    SCOPED(text) text_buffer text = {0};
    TRY(text_read(path, &text, err));
    if (strlen(text.bytes) != text.size)
        return fail(err, RAMET_ERR_FORMAT, "%s: has a NUL byte; save it as UTF-8", path);
    text_unify_line_ends(&text);
    size_t keys = 0, number = 1;
    for (char *rest = text.bytes; rest; number++) {
        const char *key = trim(strsep(&rest, "\n\r"));
        if (!*key || *key == '#') continue;
        if (!is_key(key)) return fail(err, RAMET_ERR_FORMAT, "%s, line %zu: %s", path, number, KEY_RULE);
        add_tenant(tenants, key);
        keys++;
    }
    return keys ? RAMET_OK : fail(err, RAMET_ERR_FORMAT, "%s: holds no key", path);
}

ramet_status tenants_open(const serve_settings *settings, tenant_list *tenants, ramet_error *err) {
    pthread_mutex_init(&tenants->lock, NULL);
    tenants->most_queued = settings->max_requests;
    tenants->keyed = settings->keys.count || settings->key_file;
    if (!tenants->keyed) add_tenant(tenants, "");
    for (size_t i = 0; i < settings->keys.count; i++) {
        if (!is_key(settings->keys.items[i])) return fail(err, RAMET_ERR_ARGUMENT, "--api-key: %s", KEY_RULE);
        add_tenant(tenants, settings->keys.items[i]);
    }
    return settings->key_file ? read_key_file(settings->key_file, tenants, err) : RAMET_OK;
}

void tenants_close(tenant_list *tenants) {
    free(tenants->items);
    pthread_mutex_destroy(&tenants->lock);
}

bool queue_enter(tenant_list *tenants, tenant *owner, size_t answers, queue_place *place) {
    size_t share = MAX(1, tenants->most_queued / tenants->count);
    size_t size = MIN(answers, share); /* Or else a large request could never get in. */
    HOLD(&tenants->lock);
    if (owner->queued + size > share || tenants->queued + size > tenants->most_queued) return false;
    owner->queued += size;
    tenants->queued += size;
    *place = (queue_place){tenants, owner, size};
    return true;
}

void release_place(const queue_place *place) {
    if (!place->size) return;
    HOLD(&place->tenants->lock);
    place->owner->queued -= place->size;
    place->tenants->queued -= place->size;
}
