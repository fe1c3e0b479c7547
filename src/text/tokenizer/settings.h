/* Reading the small parts of tokenizer.json: the fields and the shapes that its components have in common. */
#ifndef RMT_TEXT_TOKENIZER_SETTINGS_H
#define RMT_TEXT_TOKENIZER_SETTINGS_H

#include "base/json.h"
#include "base/memory.h"
#include "text/regex.h"

/* Borrowed text, which may hold a NUL and need not end in one. */
typedef struct {
    const char *bytes;
    size_t size;
} rmt_slice;

#define RMT_SLICE(literal) ((rmt_slice){(literal), sizeof(literal) - 1})
/* The arguments of "%.*s", for a message. */
#define RMT_SLICE_SHOWN(slice) (int)rmt_min((slice).size, 80), (slice).bytes

/* Copies a string of valid UTF-8 to the arena. If it is absent or null, *text is a default, and one with NULL bytes
 * makes that an error. */
ramet_status rmt_settings_text(const json_object *object, const char *key, rmt_arena *arena, rmt_slice *text,
                               ramet_error *err);

/* As rmt_settings_text, for a string of exactly one character. */
ramet_status rmt_settings_character(const json_object *object, const char *key, rmt_arena *arena, rmt_slice *text,
                                    ramet_error *err);

/* Finds a string among `names`, and leaves *index as it is if the string is absent. */
ramet_status rmt_settings_choice(const json_object *object, const char *key, const char *const *names, size_t count,
                                 size_t *index, ramet_error *err);

/* A member that must be an array. */
ramet_status rmt_settings_list(const json_object *object, const char *key, json_object **list, size_t *count,
                               ramet_error *err);

/* Compiles the member "pattern", which is {"String": text} or {"Regex": text}. */
ramet_status rmt_settings_pattern(const json_object *object, rmt_arena *arena, rmt_regex **regex, ramet_error *err);

/* When Metaspace puts its marker before a text, however the file says it. */
typedef enum { RMT_PREPEND_ALWAYS, RMT_PREPEND_FIRST, RMT_PREPEND_NEVER } rmt_prepend_scheme;
ramet_status rmt_settings_prepend_scheme(const json_object *object, rmt_prepend_scheme *scheme, ramet_error *err);

/* One "type" of component, and the function that adds it to whatever is being built: NULL if it adds nothing. */
typedef struct {
    const char *type;
    ramet_status (*read)(void *builder, const json_object *settings, ramet_error *err);
} rmt_component;

/* A place in the file that takes a component, a Sequence of them, or null. */
typedef struct {
    const char *key, *sequence_key;
    const rmt_component *components;
    size_t count;
} rmt_section;

/* Reads the section's components in order. One that it does not list is RAMET_ERR_UNSUPPORTED. */
ramet_status rmt_settings_section(const json_object *root, const rmt_section *section, void *builder, ramet_error *err);

#endif
