#include "output.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

static void write_harmlessly(FILE *stream, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        int32_t code = 0;
        ssize_t length = utf8proc_iterate((const uint8_t *)text + at, (ssize_t)(size - at), &code);
        if (length < 0) fputs("\uFFFD", stream);
        else if (code == '\n' || code == '\t' || utf8proc_category(code) != UTF8PROC_CATEGORY_CC)
            fwrite(text + at, 1, (size_t)length, stream);
        else if (code != '\r') fprintf(stream, "\\u%04x", (unsigned)code);
        at += length < 0 ? 1 : (size_t)length;
    }
}

void output_text(FILE *stream, const char *text, size_t size) {
    if (isatty(fileno(stream))) write_harmlessly(stream, text, size);
    else fwrite(text, 1, size, stream);
}

void output_line(FILE *stream, const char *pattern, ...) {
    SCOPED(heap) char *line = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    int size = vasprintf(&line, pattern, arguments);
    va_end(arguments);
    output_text(stream, must(size < 0 ? NULL : line), (size_t)size);
    fputc('\n', stream);
    if (stream == stdout) output_flush();
}

int output_flush(void) {
    static int failure; /* The stream remembers that a write failed, but not why. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && !failure && errno != EINTR) failure = errno;
    clearerr(stdout);
    return failure;
}

size_text size_to_text(uint64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.95 && unit + 1 < COUNT(units); unit++) amount /= 1000;
    size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, amount, units[unit]);
    return result;
}

json_object *report_create(void) { return must(json_object_new_object()); }

void report_text(json_object *report, const char *key, const char *text) {
    json_object_object_add(report, key, text ? must(json_object_new_string(text)) : NULL);
}

void report_count(json_object *report, const char *key, uint64_t count) {
    json_object_object_add(report, key, must(json_object_new_uint64(count)));
}

void report_real(json_object *report, const char *key, double real) {
    SCOPED(heap) char *digits = format("%.7g", real); /* As many as a float has: 0.6f is 0.6. */
    json_object_object_add(report, key, isfinite(real) ? must(json_object_new_double_s(real, digits)) : NULL);
}

void report_tokens(json_object *report, const char *key, const ramet_token *ids, size_t count) {
    json_object *array = must(json_object_new_array());
    for (size_t i = 0; i < count; i++) json_object_array_add(array, must(json_object_new_int(ids[i])));
    json_object_object_add(report, key, array);
}

static void print_field(const char *key, json_object *value) {
    SCOPED(heap) char *label = format("%s", key);
    for (char *at = label; (at = strchr(at, '_'));) *at = ' ';
    if (ends_with(key, "_bytes"))
        output_line(stdout, "%-26s %s", label, size_to_text(json_object_get_uint64(value)).text);
    else if (json_object_is_type(value, json_type_double))
        output_line(stdout, "%-26s %.5g", label, json_object_get_double(value));
    else if (value) output_line(stdout, "%-26s %s", label, json_object_get_string(value));
}

void report_print(json_object *report, bool as_json) {
    if (as_json) {
        SCOPED(heap) char *line = format("%s", json_object_to_json_string_ext(report, JSON_C_TO_STRING_NOSLASHESCAPE));
        mend_utf8(line); /* A path may be any bytes. */
        output_line(stdout, "%s", line);
        return;
    }
    json_object_iter field;
    json_object_object_foreachC(report, field) print_field(field.key, field.val);
}
