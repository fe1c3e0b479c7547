#include "text/jinja/text.h"

#include "text/utf8.h"

#include <stdarg.h>
#include <stdio.h>

/* Only ever grows at its end, and its bytes never move. */
typedef struct jinja_buffer {
    jinja_run *runs;
    size_t run_count, run_capacity;
    uint32_t size, capacity;
    char bytes[];
} jinja_buffer;

jinja_string rmt_jinja_piece(jinja_string string, size_t at) {
    const jinja_buffer *buffer = string.buffer;
    if (!buffer) return jinja_cut(string, at, string.size);
    size_t offset = (size_t)(string.bytes - buffer->bytes) + at, low = 0, high = buffer->run_count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (buffer->runs[middle].end > offset) high = middle;
        else low = middle + 1;
    }
    jinja_run run = buffer->runs[low];
    return jinja_borrow(string.bytes + at, rmt_min(run.end - offset, string.size - at), run.origin);
}

uint32_t rmt_jinja_origin(jinja_string string) {
    for (size_t at = 0; at < string.size;) {
        jinja_string piece = rmt_jinja_piece(string, at);
        if (piece.origin) return piece.origin;
        at += piece.size;
    }
    return 0;
}

static void add_run(jinja_context *context, jinja_buffer *buffer, uint32_t origin) {
    buffer->runs =
        rmt_jinja_grow(context, buffer->runs, buffer->run_count, &buffer->run_capacity, sizeof *buffer->runs);
    buffer->runs[buffer->run_count++].origin = origin;
}

static void write_string(jinja_context *context, jinja_buffer *buffer, jinja_string string) {
    for (size_t at = 0; at < string.size;) {
        jinja_string piece = rmt_jinja_piece(string, at);
        jinja_spend_bytes(context, piece.size);
        if (!buffer->runs || buffer->runs[buffer->run_count - 1].origin != piece.origin)
            add_run(context, buffer, piece.origin);
        memcpy(buffer->bytes + buffer->size, piece.bytes, piece.size);
        buffer->size += piece.size;
        buffer->runs[buffer->run_count - 1].end = buffer->size;
        at += piece.size;
    }
}

/* Gives the string a buffer in which `more` bytes can follow it. */
static jinja_buffer *make_room(jinja_context *context, jinja_string *string, size_t more) {
    jinja_buffer *buffer = string->buffer;
    bool last = buffer && string->bytes + string->size == buffer->bytes + buffer->size;
    if (last && more <= buffer->capacity - buffer->size) return buffer;
    size_t capacity = string->size + more + (last ? string->size : 0) + 16;
    buffer = rmt_jinja_allocate(context, sizeof *buffer + capacity, 1);
    buffer->capacity = (uint32_t)capacity;
    write_string(context, buffer, *string);
    *string = (jinja_string){buffer->bytes, buffer, string->size, 0};
    return buffer;
}

void rmt_jinja_append(jinja_context *context, jinja_string *string, jinja_string more) {
    if (!more.size) return;
    write_string(context, make_room(context, string, more.size), more);
    string->size += more.size;
}

void rmt_jinja_append_repeated(jinja_context *context, jinja_string *string, jinja_string more, int64_t times) {
    if (!more.size || times <= 0) return;
    make_room(context, string,
              rmt_min((size_t)times, JINJA_MAX_MEMORY) * more.size); /* Refuses too much before the loop. */
    while (times--) rmt_jinja_append(context, string, more);
}

jinja_string rmt_jinja_printf(jinja_context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    jinja_spend(context, 8 + 4 * size);
    char *text = rmt_jinja_allocate(context, rmt_min(size, JINJA_MAX_MEMORY) + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, size + 1, format, arguments);
    va_end(arguments);
    return jinja_borrow(text, size, 0);
}

const char *rmt_jinja_terminated(jinja_context *context, jinja_string string) {
    return memcpy(rmt_jinja_allocate(context, string.size + 1, 1), string.bytes, string.size);
}

void rmt_jinja_translate(jinja_context *context, jinja_string *string, jinja_string source,
                         jinja_translate_fn *translate, void *state) {
    jinja_spend(context, source.size);
    size_t kept = 0;
    for (size_t at = 0; at < source.size;) {
        size_t begin = at;
        char replacement[JINJA_MAX_REPLACEMENT];
        int size = translate(rmt_jinja_next_character(source, &at), replacement, state);
        if (!size) continue;
        jinja_spend(context, 4);
        rmt_jinja_append(context, string, jinja_cut(source, kept, begin));
        rmt_jinja_append(context, string,
                         jinja_borrow(replacement, (size_t)size, rmt_jinja_piece(source, begin).origin));
        kept = at;
    }
    rmt_jinja_append(context, string, jinja_cut(source, kept, source.size));
}

int32_t rmt_jinja_next_character(jinja_string string, size_t *at) {
    const char *character = string.bytes + *at;
    *at += rmt_utf8_size(*character);
    return rmt_utf8_code(character);
}

int32_t rmt_jinja_previous_character(jinja_string string, size_t *at) {
    *at = rmt_utf8_previous(string.bytes, *at);
    return rmt_utf8_code(string.bytes + *at);
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

size_t rmt_jinja_character_count(jinja_context *context, jinja_string string) {
    jinja_spend_bytes(context, 2 * (size_t)string.size);
    size_t count = 0;
    for (size_t at = 0; at < string.size; at++) count += !continues_character(string.bytes[at]);
    return count;
}

size_t rmt_jinja_character_offset(jinja_context *context, jinja_string string, size_t index) {
    size_t at = 0;
    while (at < string.size && (continues_character(string.bytes[at]) || index--)) at++;
    jinja_spend_bytes(context, 2 * at);
    return at;
}

bool rmt_jinja_is_space(int32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property(code);
    return property->category == UTF8PROC_CATEGORY_ZS || property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_B || property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

size_t rmt_jinja_find(jinja_context *context, jinja_string string, jinja_string part, size_t from) {
    const char *match = memmem(string.bytes + from, string.size - from, part.bytes, part.size);
    size_t end = match ? (size_t)(match - string.bytes) : string.size;
    size_t slowness = 1 + rmt_min(part.size, 256) / 32; /* A long part can almost match at every place. */
    jinja_spend_bytes(context, (end - from) * slowness + part.size);
    return match ? end : SIZE_MAX;
}

size_t rmt_jinja_find_last(jinja_context *context, jinja_string string, jinja_string part) {
    if (part.size > string.size) return SIZE_MAX;
    for (size_t at = string.size - part.size + 1; at--;) {
        jinja_spend_bytes(context, part.size);
        if (!memcmp(string.bytes + at, part.bytes, part.size)) return at;
    }
    return SIZE_MAX;
}

jinja_string rmt_jinja_strip(jinja_context *context, jinja_string string, const jinja_string *characters, int ends) {
    for (int side = JINJA_LEFT; side <= JINJA_RIGHT; side++) {
        while ((ends & side) && string.size) {
            size_t at = side == JINJA_LEFT ? 0 : string.size;
            int32_t code =
                side == JINJA_LEFT ? rmt_jinja_next_character(string, &at) : rmt_jinja_previous_character(string, &at);
            jinja_string before = jinja_cut(string, 0, at), after = jinja_cut(string, at, string.size);
            jinja_spend(context, 1);
            if (characters ? rmt_jinja_find(context, *characters, side == JINJA_LEFT ? before : after, 0) == SIZE_MAX
                           : !rmt_jinja_is_space(code))
                break;
            string = side == JINJA_LEFT ? after : before;
        }
    }
    return string;
}
