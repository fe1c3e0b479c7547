#include "common.h"

#include "long_integers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utf8proc.h>

void write_error(ramet_error *err, const char *pattern, ...) {
    ramet_error written; /* An argument may be the message that this one replaces. */
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(written.message, sizeof written.message, pattern, arguments);
    va_end(arguments);
    for (char *at = written.message; (at = strchr(at, '\n'));) *at = ' ';
    *err = written;
}

void release_heap(void *pointer_address) { free(*(void **)pointer_address); }
void release_library(void *pointer_address) { ramet_free(*(void **)pointer_address); }
void release_json(json_object **value) { json_object_put(*value); }
void release_tokenizer(ramet_tokenizer **tokenizer) { ramet_tokenizer_close(*tokenizer); }
void release_messages(ramet_messages **messages) { ramet_messages_free(*messages); }
void release_result(ramet_result **result) { ramet_result_free(*result); }

void release_descriptor(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}

void release_session(const ramet_session *session) { ramet_session_close(*session, NULL); }

void *must(void *memory) {
    if (memory) return memory;
    fputs("ramet: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

char *format(const char *pattern, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    int size = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return must(size < 0 ? NULL : text);
}

const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

bool ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && strcmp(text + size - tail, suffix) == 0;
}

void mend_utf8(char *text) {
    for (ssize_t length = 0; *text; text += length < 0 ? 1 : length) {
        int32_t code = 0;
        if ((length = utf8proc_iterate((const uint8_t *)text, (ssize_t)strnlen(text, 4), &code)) < 0) *text = '?';
    }
}

json_object *parse_json(const char *text, const char **fault) {
    enum { MAX_DEPTH = 64 }; /* The library's. */
    json_tokener *parser = must(json_tokener_new_ex(MAX_DEPTH));
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    json_object *value = parse_keeping_digits(parser, text);
    if (fault && json_tokener_get_error(parser)) *fault = json_tokener_error_desc(json_tokener_get_error(parser));
    json_tokener_free(parser);
    return value;
}

json_object *member(const json_object *object, const char *key) { return json_object_object_get(object, key); }

const char *member_text(const json_object *object, const char *key) {
    json_object *value = member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
