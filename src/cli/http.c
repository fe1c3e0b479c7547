#include "http.h"

#include "environment.h"
#include "interrupt.h"

#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_SECONDS = 10, SILENT_SECONDS = 300, MAX_REDIRECTS = 10 };

struct http_connection {
    CURL *curl;
    char *endpoint;
    char failure[CURL_ERROR_SIZE];
};

static void set_token(CURL *curl) {
    SCOPED(heap) char *token = hub_token();
    if (!token) return;
    /* libcurl withholds it from a redirect to any other host, port or scheme. */
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
}

http_connection *http_open(void) {
    http_connection *connection = must(calloc(1, sizeof *connection));
    const char *endpoint = connection->endpoint = hub_endpoint();

    SCOPED(heap) char *agent = format("ramet/%s", ramet_version());
    CURL *curl = connection->curl = must(curl_easy_init());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, connection->failure);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, starts_with(endpoint, "https:") ? "https" : "http,https");
    /* One transfer at a time gains nothing from HTTP/2, over which libcurl 7.88 can stall for minutes. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (variable("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, variable("SSL_CERT_FILE"));
    set_token(curl);
    return connection;
}

void http_close(http_connection *connection) {
    if (!connection) return;
    curl_easy_cleanup(connection->curl);
    free(connection->endpoint);
    free(connection);
}

const char *http_header(http_connection *connection, const char *name) {
    struct curl_header *header = NULL;
    return curl_easy_header(connection->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : NULL;
}

static long reply_code(CURL *curl) {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

typedef struct {
    const http_request *request;
    CURL *curl;
    uint64_t received, held; /* Of this reply; and in the request's `body`. */
    int write_failure;       /* An errno; 0 also if the reply was too long. */
} transfer;

static size_t on_data(char *data, size_t unit, size_t count, void *user) {
    transfer *state = user;
    const http_request *request = state->request;
    size_t size = unit * count;
    state->received += size;
    uint64_t end = state->received + (reply_code(state->curl) == 206 ? request->offset : 0);
    if (end > request->limit) return 0;
    size_t fresh = end > state->held ? end - state->held : 0;
    if (fwrite(data + size - fresh, 1, fresh, request->body) != fresh) {
        state->write_failure = errno;
        return 0;
    }
    state->held += fresh;
    return size;
}

static int on_progress(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total, curl_off_t up) {
    (void)down_total, (void)down, (void)up_total, (void)up;
    const transfer *state = user;
    if (state->request->bar) progress_update(state->request->bar, (double)state->held / (double)state->request->limit);
    return interrupted();
}

static bool header_is(http_connection *connection, const char *name, const char *value) {
    const char *given = http_header(connection, name);
    return given && strcmp(given, value) == 0;
}

/* The seconds until the limit on requests is lifted, or 0 if the hub does not say. Its header is "api";r=0;t=55. */
static long seconds_to_wait(http_connection *connection) {
    const char *limit = http_header(connection, "RateLimit"), *reset = limit ? strstr(limit, ";t=") : NULL;
    curl_off_t seconds = 0;
    curl_easy_getinfo(connection->curl, CURLINFO_RETRY_AFTER, &seconds);
    return reset ? strtol(reset + strlen(";t="), NULL, 10) : (long)seconds;
}

static ramet_status explain_refusal(http_connection *connection, ramet_error *err) {
    long code = reply_code(connection->curl), seconds = code == 429 ? seconds_to_wait(connection) : 0;
    const char *hub = connection->endpoint;
    if (header_is(connection, "X-Error-Code", "GatedRepo"))
        return fail(err, RAMET_ERR_IO, "the repository is gated: accept its terms at %s, and set HF_TOKEN (HTTP %ld)",
                    hub, code);
    if (header_is(connection, "X-Error-Code", "RevisionNotFound"))
        return fail(err, RAMET_ERR_NOT_FOUND, "no such revision at %s (HTTP %ld)", hub, code);
    if (header_is(connection, "X-Error-Message", "Invalid credentials in Authorization header"))
        return fail(err, RAMET_ERR_IO, "%s does not know the token: check HF_TOKEN (HTTP %ld)", hub, code);
    if (seconds > 0)
        return fail(err, RAMET_ERR_IO, "too many requests to %s; try again in %ld s (HTTP %ld)", hub, seconds, code);
    const char *said = code == 401 || code == 404 ? NULL : http_header(connection, "X-Error-Message");
    if (said) return fail(err, RAMET_ERR_IO, "%s answered with HTTP %ld: %.200s", hub, code, said);
    if (code == 401 || code == 403 || code == 404) /* The hub does not tell a private repository from a missing one. */
        return fail(err, RAMET_ERR_NOT_FOUND, "not found at %s; if it is private or gated, check HF_TOKEN (HTTP %ld)",
                    hub, code);
    return fail(err, RAMET_ERR_IO, "%s answered with HTTP %ld", hub, code);
}

ramet_status http_get(http_connection *connection, const http_request *request, ramet_error *err) {
    SCOPED(heap) char *url = format("%s%s", connection->endpoint, request->path);
    SCOPED(heap) char *range = format("%" PRIu64 "-", request->offset);
    CURL *curl = connection->curl;
    transfer state = {.request = request, .curl = curl, .held = request->offset};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->offset ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &state);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &state);
    CURLcode code = curl_easy_perform(curl);
    if (fflush(request->body) != 0) state.write_failure = errno;

    if (state.write_failure) return fail(err, RAMET_ERR_IO, "%s", strerror(state.write_failure));
    const char *detail = *connection->failure ? connection->failure : curl_easy_strerror(code);
    switch (code) {
    case CURLE_OK: return RAMET_OK;
    case CURLE_ABORTED_BY_CALLBACK: return fail_interrupted(err);
    case CURLE_HTTP_RETURNED_ERROR: return explain_refusal(connection, err);
    case CURLE_WRITE_ERROR:
        return fail(err, RAMET_ERR_FORMAT, "the hub sent more than %" PRIu64 " bytes", request->limit);
    default:
        if (state.received) return fail(err, RAMET_ERR_IO, "the transfer was cut (%s); try again to resume", detail);
        return fail(err, RAMET_ERR_IO, "cannot reach %s: %s", connection->endpoint, detail);
    }
}

char *http_escape(const char *text, const char *keep) {
    char *escaped = must(calloc(strlen(text) + 1, 3)), *end = escaped;
    for (; *text; text++) {
        char *piece = must(curl_easy_escape(NULL, text, 1));
        end = strchr(keep, *text) ? mempcpy(end, text, 1) : stpcpy(end, piece);
        curl_free(piece);
    }
    return escaped;
}
