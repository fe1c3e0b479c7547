/* The server, with libcurl for its client. Each line of an input is a request: a letter that chooses the route, which
 * is a capital if it is to run in the input's session, and then the body. "$ID" stands for the last reply's id. */
#include "fuzz.h"

#include "cli/arguments.h"
#include "server/daemon.h"
#include "server/sessions/store.h"

#include <ctype.h>
#include <curl/curl.h>
#include <sched.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

enum { MOST_REQUESTS = 4 };

static const struct {
    const char *path, *action; /* The session's id goes between them. */
    const char *last_event;    /* Of a stream that ends well. */
} routes[] = {
    {"/v1/chat/completions", NULL, "data: [DONE]"}, /* a */
    {"/v1/completions", NULL, "data: [DONE]"},      /* b */
    {"/v1/responses", NULL, "complete"},            /* c: "response.completed" or "response.incomplete" */
    {"/v1/messages", NULL, "event: message_stop"},  /* d */
    {"/v1/responses/input_tokens", NULL, NULL},     /* e */
    {"/v1/messages/count_tokens", NULL, NULL},      /* f */
    {"/v1/embeddings", NULL, NULL},                 /* g */
    {"/tokenize", NULL, NULL},                      /* h */
    {"/detokenize", NULL, NULL},                    /* i */
    {"/v1/sessions", NULL, NULL},                   /* j */
    {"/v1/sessions/", "/checkpoints", NULL},        /* k */
    {"/v1/sessions/", "/rewind", NULL},             /* l */
    {"/v1/sessions/", "/reset", NULL},              /* m */
    {"/v1/sessions/", "/fork", NULL},               /* n */
};

typedef struct {
    command_line line;
    http_server server;
    listener bound;
    struct MHD_Daemon *daemon;
    CURL *client;
    char session[64], last_id[64];
} fixture;

static void start(fixture *world) {
    static const command serve = {.most_operands = 2, .groups = FLAGS_SERVE | FLAGS_LOADING | FLAGS_ENGINE};
    static char *const words[] = {"decoder", "encoder", "--port", "0", "--threads", "1", "--kv-memory", "256K", NULL};
    ramet_error err;
    FUZZ_REQUIRE(arguments_parse(&serve, words, &world->line, &err) == RAMET_OK);
    FUZZ_REQUIRE(listener_bind(&world->line.serve, &world->bound, &err) == RAMET_OK);
    FUZZ_REQUIRE(server_open(&world->line, must(fopen("/dev/null", "w")), &world->server, &err) == RAMET_OK);
    FUZZ_REQUIRE(daemon_start(&world->server, &world->bound, &world->daemon, &err) == RAMET_OK);
    world->client = must(curl_easy_init());
    curl_easy_setopt(world->client, CURLOPT_PROXY, "");
}

/* ---- What a reply must be ---- */

/* json-c alone would take what is not JSON, such as NaN. */
static json_object *strict_json(const char *text) {
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    FUZZ_REQUIRE(yajl_parse(parser, (const uint8_t *)text, strlen(text)) == yajl_status_ok);
    FUZZ_REQUIRE(yajl_complete_parse(parser) == yajl_status_ok);
    yajl_free(parser);
    json_object *value = json_reread(text);
    FUZZ_REQUIRE(json_object_is_type(value, json_type_object));
    return value;
}

static void check_error(const json_object *error) {
    FUZZ_REQUIRE(member_text(error, "message") && *member_text(error, "message") && member_text(error, "type"));
    FUZZ_REQUIRE(!member_is(error, "type", "server_error") && !member_is(error, "type", "api_error") &&
                 !member_is(error, "type", "overloaded_error"));
}

/* Whether it ends well. */
static bool check_stream(char *text, const char *last_event) {
    bool failed = false, ended = false;
    for (char *end; *text; text = end + 2) {
        FUZZ_REQUIRE((end = strstr(text, "\n\n")));
        *end = '\0';
        char *data = starts_with(text, "event: ") ? strchr(text, '\n') : NULL;
        if (data) *data++ = '\0';
        else data = text;
        ended = strstr(text, last_event);
        if (*data == ':' || strcmp(data, "data: [DONE]") == 0) continue;
        FUZZ_REQUIRE(starts_with(data, "data: ") && !strpbrk(data, "\r\n"));
        SCOPED(json) json_object *event = strict_json(data + strlen("data: "));
        FUZZ_REQUIRE(data == text || member_is(event, "type", text + strlen("event: ")));
        if (member(event, "error")) check_error(member(event, "error"));
        failed |= member(event, "error") != NULL;
    }
    FUZZ_REQUIRE(failed != ended);
    return ended;
}

/* ---- Requests ---- */

static size_t gather(char *bytes, size_t size, size_t count, void *reply) {
    buffer_add(reply, bytes, size * count);
    return size * count;
}

static long post(const fixture *world, const char *url, bool in_session, const byte_buffer *body, byte_buffer *reply) {
    SCOPED(heap) char *header = format("X-Session-Id: %s", world->session);
    struct curl_slist headers = {header, NULL};
    curl_easy_setopt(world->client, CURLOPT_URL, url);
    curl_easy_setopt(world->client, CURLOPT_HTTPHEADER, in_session ? &headers : NULL);
    curl_easy_setopt(world->client, CURLOPT_POSTFIELDS, body->buf);
    curl_easy_setopt(world->client, CURLOPT_POSTFIELDSIZE, (long)body->bpos);
    curl_easy_setopt(world->client, CURLOPT_WRITEFUNCTION, gather);
    curl_easy_setopt(world->client, CURLOPT_WRITEDATA, reply);
    FUZZ_REQUIRE(curl_easy_perform(world->client) == CURLE_OK);
    long status = 0;
    curl_easy_getinfo(world->client, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static void fill_in(const fixture *world, const char *text, size_t size, byte_buffer *body) {
    const char *mark = memmem(text, size, "$ID", 3);
    buffer_add(body, text, mark ? (size_t)(mark - text) : size);
    if (!mark) return;
    buffer_add(body, world->last_id, strlen(world->last_id));
    buffer_add(body, mark + 3, size - (size_t)(mark + 3 - text));
}

/* Whether it was answered. */
static bool ask(fixture *world, const char *line, size_t size) {
    size_t chosen = (uint8_t)(tolower(*line) - 'a') % COUNT(routes);
    const char *action = routes[chosen].action;
    SCOPED(heap)
    char *url =
        format("%s%s%s%s", world->bound.url, routes[chosen].path, action ? world->session : "", action ? action : "");
    SCOPED(buffer) byte_buffer *body = buffer_create();
    SCOPED(buffer) byte_buffer *reply = buffer_create();
    fill_in(world, line + 1, size - 1, body);
    long status = post(world, url, isupper(*line), body, reply);
    FUZZ_REQUIRE(status == 200 || status == 400 || status == 404 || status == 409);
    FUZZ_REQUIRE(strlen(reply->buf) == (size_t)reply->bpos && is_utf8(reply->buf, (size_t)reply->bpos));
    if (*reply->buf != '{') {
        FUZZ_REQUIRE(status == 200 && routes[chosen].last_event);
        return check_stream(reply->buf, routes[chosen].last_event);
    }
    SCOPED(json) json_object *whole = strict_json(reply->buf);
    if (status != 200) check_error(member(whole, "error"));
    if (member_text(whole, "id")) snprintf(world->last_id, sizeof world->last_id, "%s", member_text(whole, "id"));
    return status == 200;
}

/* Once its sessions and responses are gone, the server must hold nothing. */
static void forget_everything(http_server *server) {
    while (server->open_exchanges) sched_yield();
    store_close(server->store);
    FUZZ_REQUIRE(store_open(server, &server->store, &(ramet_error){0}) == RAMET_OK);
    ramet_engine_stats stats = RAMET_ENGINE_STATS_INIT;
    ramet_engine_get_stats(server->models.items[0].loaded.engine, &stats, NULL);
    FUZZ_REQUIRE(!stats.sessions && !stats.kv_held_bytes && !server->tenants.queued);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    static fixture world;
    if (!world.client) start(&world);
    FUZZ_REQUIRE(ask(&world, "j", 1));
    memcpy(world.session, world.last_id, sizeof world.session);
    bool answered = true;
    const char *line = (const char *)data, *end = line + size;
    for (int count = 0; line < end && count < MOST_REQUESTS; count++) {
        const char *line_end = memchr(line + 1, '\n', (size_t)(end - line - 1));
        answered &= ask(&world, line, (size_t)((line_end ? line_end : end) - line));
        line = line_end ? line_end + 1 : end;
    }
    FUZZ_REQUIRE(ask(&world, "n", 1)); /* Whatever became of the session, it can be forked and shown. */
    forget_everything(&world.server);
    return answered;
}

/* ---- Mutation. Changing bytes seldom leaves JSON, so most changes replace a whole value. ---- */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

/* The length of the first value from some place on, whose start this gives; 0 if there is none. */
static size_t some_value(const char *text, unsigned *seed, size_t *start) {
    *start = (size_t)rand_r(seed) % (strlen(text) + 1);
    *start += strcspn(text + *start, ":[");
    if (!text[(*start)++]) return 0;
    json_tokener *parser = json_tokener_new();
    json_object_put(json_tokener_parse_ex(parser, text + *start, -1));
    size_t size = json_tokener_get_error(parser) ? 0 : json_tokener_get_parse_end(parser);
    json_tokener_free(parser);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    static const char odd[] =
        ":null :true :false :0 :1 :2 :-1 :20 :399 :0.5 :1e-45 :3e38 :-3e38 :1e999 :NaN :1. "
        ":2147483648 :9223372036854775807 :-99999999999999999999 :\"\" :\"\\u0000\" :\"\\ud800\" :\"é🌳\" :\"{}\" "
        ":\"<|im_end|>\" :\"<tool_call>\" :\"</think>\" :[] :[[]] :[null] :[\"\"] :{} :{\"\":{}} ";
    SCOPED(heap) char *text = fuzz_string(data, size);
    const char *donor = rand_r(&seed) % 2 ? odd : text;
    size_t old_start = 0, old_size = some_value(text, &seed, &old_start);
    size_t new_start = 0, new_size = some_value(donor, &seed, &new_start);
    if (rand_r(&seed) % 3 == 0 || !old_size || !new_size || size - old_size + new_size > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    memcpy(data + old_start, donor + new_start, new_size);
    memcpy(data + old_start + new_size, text + old_start + old_size, size - old_start - old_size);
    return size - old_size + new_size;
}
