#include "engine/sections.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "session files are little-endian");

enum { VERSION = 1, TAG_SIZE = 8 };
static const char SIGNATURE[] = "RAMETSES", LAST_TAG[] = "the end ";

/* Starts the file, with its version, and each section, with its size. */
typedef struct {
    char tag[TAG_SIZE];
    uint64_t number;
} heading;

static heading heading_of(const char *tag, uint64_t number) {
    heading made = {.number = number};
    memcpy(made.tag, tag, TAG_SIZE);
    return made;
}

ramet_status rmt_sections_create(rmt_section_writer *writer, const char *path, ramet_error *err) {
    *writer = (rmt_section_writer){0};
    RMT_TRY(ramet_writer_open(path, 0600, &writer->file, err));
    heading start = heading_of(SIGNATURE, VERSION);
    rmt_writer_put(writer->file, &start, sizeof start);
    return RAMET_OK;
}

/* Each checksum is seeded with the one before, so a section cannot go missing unnoticed. */
void rmt_section_begin(rmt_section_writer *writer, const char *tag, uint64_t size) {
    heading start = heading_of(tag, size);
    XXH3_64bits_reset_withSeed(&writer->hash, writer->checksum);
    writer->padding = rmt_round_up(size, sizeof(uint64_t)) - size;
    rmt_section_put(writer, &start, sizeof start);
}

void rmt_section_put(rmt_section_writer *writer, const void *data, size_t size) {
    XXH3_64bits_update(&writer->hash, data, size);
    rmt_writer_put(writer->file, data, size);
}

void rmt_section_end(rmt_section_writer *writer) {
    rmt_section_put(writer, &(uint64_t){0}, writer->padding);
    writer->checksum = XXH3_64bits_digest(&writer->hash);
    rmt_writer_put(writer->file, &writer->checksum, sizeof writer->checksum);
}

ramet_status rmt_sections_finish(rmt_section_writer *writer, ramet_error *err) {
    rmt_section_begin(writer, LAST_TAG, 0);
    rmt_section_end(writer);
    ramet_status status = ramet_writer_commit(writer->file, err);
    ramet_writer_close(writer->file);
    return status;
}

static ramet_status note_section(const heading *at, rmt_section *sections, size_t count, ramet_error *err) {
    for (rmt_section *section = sections; section < sections + count; section++) {
        if (memcmp(at->tag, section->tag, TAG_SIZE) != 0) continue;
        if (section->data) return rmt_fail(err, RAMET_ERR_FORMAT, "the section \"%s\" is there twice", section->tag);
        *section = (rmt_section){section->tag, (const uint8_t *)(at + 1), at->number};
    }
    return RAMET_OK;
}

ramet_status rmt_sections_read(const rmt_file *file, rmt_section *sections, size_t count, ramet_error *err) {
    const heading *at = (const heading *)file->data;
    if (file->size < sizeof *at || memcmp(at->tag, SIGNATURE, TAG_SIZE) != 0)
        return rmt_fail(err, RAMET_ERR_FORMAT, "not a session file");
    if (at->number != VERSION)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "a session file of format %" PRIu64 "; this release reads format %d", at->number, VERSION);
    uint64_t checksum = 0;
    for (size_t offset = sizeof *at;;) {
        at = (const heading *)(file->data + offset);
        size_t left = (file->size - offset) / sizeof checksum * sizeof checksum, frame = sizeof *at + sizeof checksum;
        if (left < frame || at->number > left - frame)
            return rmt_fail(err, RAMET_ERR_FORMAT, "the file is cut short or damaged at byte %zu", offset);
        size_t size = sizeof *at + rmt_round_up(at->number, sizeof checksum);
        checksum = XXH3_64bits_withSeed(at, size, checksum);
        if (checksum != *(const uint64_t *)(file->data + offset + size))
            return rmt_fail(err, RAMET_ERR_FORMAT, "the file is damaged: the section at byte %zu fails its checksum",
                            offset);
        offset += size + sizeof checksum;
        if (memcmp(at->tag, LAST_TAG, TAG_SIZE) != 0) RMT_TRY(note_section(at, sections, count, err));
        else if (offset == file->size) return RAMET_OK;
        else
            return rmt_fail(err, RAMET_ERR_FORMAT, "the file is damaged: it goes on after its end at byte %zu", offset);
    }
}
