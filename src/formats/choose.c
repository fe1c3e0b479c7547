/* Which of some files is the model, by their names alone. */
#include "formats/readers.h"
#include "ramet/choice.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *suffix;
    rmt_format_kind format;
} readable[] = {
    {".safetensors.index.json", RMT_FORMAT_SAFETENSORS},
    {".safetensors", RMT_FORMAT_SAFETENSORS},
    {".onnx", RMT_FORMAT_ONNX},
    {".gguf", RMT_FORMAT_GGUF},
};

static bool is_pickle(const char *path) {
    return rmt_path_ends_with(path, "pytorch_model.bin") || rmt_path_ends_with(path, "pytorch_model.bin.index.json") ||
           rmt_path_ends_with(path, ".pth");
}

ramet_status rmt_format_of(const char *path, rmt_format_kind *format, ramet_error *err) {
    for (size_t i = 0; i < RMT_COUNT(readable); i++) {
        *format = readable[i].format;
        if (rmt_path_ends_with(path, readable[i].suffix)) return RAMET_OK;
    }
    if (is_pickle(path))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "%s: PyTorch's pickle format is not supported; use safetensors, ONNX or GGUF", path);
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: not a model's folder, nor a .safetensors, .onnx or .gguf file",
                    path);
}

/* ---- One file ---- */

typedef struct {
    const char *path, *base; /* The second is the first without its folders. */
    size_t stem;             /* The path's size without the extension, and without the number of a part. */
    rmt_format_kind format;
} candidate;

/* False for a file that is no model, or is not the one to open. */
static bool consider(const char *path, candidate *out) {
    const size_t numbering = strlen("-00001-of-00002");
    const char *slash = strrchr(path, '/');
    *out = (candidate){.path = path, .base = slash ? slash + 1 : path};
    if (rmt_format_of(path, &out->format, NULL) != RAMET_OK) return false;
    out->stem = (size_t)(strrchr(path, '.') - path);
    if (out->format == RMT_FORMAT_SAFETENSORS) return !slash;
    if (out->format == RMT_FORMAT_ONNX) return strcmp(out->base, "mtp.onnx") != 0; /* It drafts for the model. */
    if (strstr(out->base, "mmproj") || strstr(out->base, "imatrix.")) return false;
    const char *number = path + out->stem - rmt_min(out->stem, numbering);
    if (out->stem <= numbering || *number != '-' || strspn(number + 1, "0123456789") != 5 ||
        strncmp(number + 6, "-of-", 4) != 0)
        return true;
    out->stem -= numbering;
    return strncmp(number, "-00001", 6) == 0;
}

static bool same_letters(const char *a, const char *b, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i] && ((a[i] ^ b[i]) != ' ' || (a[i] | ' ') < 'a' || (a[i] | ' ') > 'z')) return false;
    return true;
}

typedef struct {
    const char *text; /* NULL for none. */
    size_t size;
} given_name;

/* Whether the name comes just before `end` in the path, at its start or after one of `marks`. */
static bool ends_at(const candidate *file, size_t end, given_name name, const char *marks) {
    return name.size <= end && same_letters(file->path + end - name.size, name.text, name.size) &&
           (name.size == end || strchr(marks, file->path[end - name.size - 1]));
}

/* How closely a name fits a file; 0 if it does not. */
static unsigned closeness(const candidate *file, given_name name) {
    static const char *const marks[] = {"/-._", "/-.", "/", ""};
    if (file->format == RMT_FORMAT_SAFETENSORS || !name.size) return 0;
    for (unsigned level = RMT_COUNT(marks); level--;)
        if (ends_at(file, file->stem, name, marks[level]) || ends_at(file, strlen(file->path), name, marks[level]))
            return level + 2;
    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++)
        if (ends_at(file, (size_t)(slash - file->path), name, "/")) return 1;
    return 0;
}

typedef struct {
    const char *const *paths;
    size_t count;
    bool prefer_onnx;
} listing;

static bool has_genai_config(const listing *files, const candidate *file) {
    size_t folder = (size_t)(file->base - file->path);
    for (size_t i = 0; i < files->count; i++)
        if (strncmp(files->paths[i], file->path, folder) == 0 &&
            strcmp(files->paths[i] + folder, "genai_config.json") == 0)
            return true;
    return false;
}

static unsigned onnx_merit(const listing *files, const candidate *file) {
    static const char *const usual[] = {"decoder_model_merged", "model"}; /* With a type after them, or without. */
    unsigned name = 0;
    for (unsigned i = 0; i < RMT_COUNT(usual); i++)
        if (strncmp(file->base, usual[i], strlen(usual[i])) == 0)
            name = i + (strcmp(file->base + strlen(usual[i]), ".onnx") == 0 ? 3 : 1);
    return name + (strstr(file->path, "cpu") ? 8 : 0) + (file->base == file->path ? 16 : 0) +
           (has_genai_config(files, file) ? 32 : 0);
}

/* How well a file serves where its name does not decide. It is from 1 to 255. */
static unsigned merit(const listing *files, const candidate *file) {
    enum { GGUF = 1, ONNX = 8, SAFETENSORS = 100, PREFERRED_ONNX = 128 };
    if (file->format == RMT_FORMAT_ONNX) return (files->prefer_onnx ? PREFERRED_ONNX : ONNX) + onnx_merit(files, file);
    if (file->format == RMT_FORMAT_GGUF) return GGUF + (closeness(file, (given_name){"Q4_K_M", 6}) > 0);
    if (strcmp(file->path, "model.safetensors") == 0) return SAFETENSORS + 3;
    if (strcmp(file->path, "model.safetensors.index.json") == 0) return SAFETENSORS + 2;
    return SAFETENSORS + rmt_path_ends_with(file->path, ".json");
}

/* ---- All of them ---- */

/* Gives how many files are the best, and one of those. */
static size_t find_best(const listing *files, given_name name, size_t *best) {
    size_t equals = 0;
    for (size_t i = 0, highest = 0; i < files->count; i++) {
        candidate file;
        if (!consider(files->paths[i], &file)) continue;
        unsigned close = name.text ? closeness(&file, name) : 1;
        size_t score = close ? close << 8 | merit(files, &file) : 0;
        if (score > highest) highest = score, equals = 0, *best = i;
        equals += score && score == highest;
    }
    return equals;
}

const char *ramet_choice_name(const char *const *files, size_t count, size_t index, size_t *size) {
    candidate file;
    if (!files || !size || index >= count || !consider(files[index], &file) || file.format == RMT_FORMAT_SAFETENSORS)
        return NULL;
    const char *marks = file.format == RMT_FORMAT_ONNX ? "/-._" : "/-.";
    enum { MOST_WORDS = 8 }; /* Each costs a look at all the files. */
    for (size_t start = file.stem, best = 0, words = 0; words < MOST_WORDS && start--;) {
        *size = file.stem - start;
        if (start && !strchr(marks, file.path[start - 1])) continue;
        words++;
        if (find_best(&(listing){files, count, false}, (given_name){file.path + start, *size}, &best) == 1 &&
            best == index)
            return file.path + start;
    }
    *size = strlen(file.path);
    return file.path;
}

enum { LIST_BYTES = 640, MOST_LISTED = 48 };

static void list_names(const listing *files, char *list) {
    for (size_t i = 0, used = 0, listed = 0, size = 0; i < files->count && used < LIST_BYTES && listed < MOST_LISTED;
         i++) {
        const char *name = ramet_choice_name(files->paths, files->count, i, &size);
        if (name)
            used += (size_t)snprintf(list + used, LIST_BYTES - used, "%s%.*s", listed++ ? ", " : "", (int)size, name);
    }
}

static ramet_status explain_absence(const listing *files, ramet_error *err) {
    for (size_t i = 0; i < files->count; i++)
        if (is_pickle(files->paths[i]))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                            "no weights in safetensors, ONNX or GGUF form; %s is in PyTorch's pickle format, which is "
                            "not supported",
                            files->paths[i]);
    return rmt_fail(err, RAMET_ERR_NOT_FOUND, "no weights: neither model.safetensors nor an .onnx or .gguf file");
}

static ramet_status explain_checkpoints(const listing *files, size_t equals, ramet_error *err) {
    char list[LIST_BYTES] = "";
    candidate file;
    for (size_t i = 0, used = 0; i < files->count && used < sizeof list; i++)
        if (consider(files->paths[i], &file) && file.format == RMT_FORMAT_SAFETENSORS)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", file.path);
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "holds %zu models; give the path of one: %s", equals, list);
}

ramet_status ramet_choice_make(const char *const *files, size_t count, const char *name, bool prefer_onnx,
                               size_t *chosen, ramet_error *err) {
    if (count) RMT_REQUIRE(files, err);
    RMT_REQUIRE(chosen, err);
    listing all = {files, count, prefer_onnx};
    size_t models = 0;
    candidate file;
    for (size_t i = 0; i < count; i++) models += consider(files[i], &file) && file.format != RMT_FORMAT_SAFETENSORS;
    if (models > RMT_MAX_CHOICES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "holds %zu ONNX and GGUF models; the limit is %d", models,
                        RMT_MAX_CHOICES);

    size_t equals = find_best(&all, (given_name){name, name ? strlen(name) : 0}, chosen);
    if (equals == 1) return RAMET_OK;
    if (equals && consider(files[*chosen], &file) && file.format == RMT_FORMAT_SAFETENSORS)
        return explain_checkpoints(&all, equals, err);
    if (!name && !equals) return explain_absence(&all, err);
    char list[LIST_BYTES] = "";
    list_names(&all, list);
    if (!name)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "holds %zu models; choose one by adding :NAME, which is one of %s",
                        models, list);
    if (equals)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "'%.100s' fits %zu files; the names are %s", name, equals, list);
    return rmt_fail(err, RAMET_ERR_NOT_FOUND, "no ONNX or GGUF file is named '%.100s'%s%s", name,
                    *list ? "; the names are " : "", list);
}
