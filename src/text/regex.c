/* The only file that sees Oniguruma. */
#include "text/regex.h"

#include "base/memory.h"

#include <assert.h>
#include <oniguruma.h>
#include <pthread.h>

/* What one search may spend. Real patterns take a few retries and one or two stack entries for each byte. */
enum { BASE_ALLOWANCE = 1 << 20, RETRIES_PER_BYTE = 100, STACK_ENTRIES_PER_BYTE = 3 };

struct rmt_regex {
    OnigRegex compiled;
};

struct rmt_regex_scratch {
    OnigRegion region;
    OnigMatchParam *limits;
};

/* Left to itself, Oniguruma sets up its tables in the first compilation, with no lock. */
static void initialize(void) { onig_initialize((OnigEncoding[]){ONIG_ENCODING_UTF8}, 1); }

ramet_status rmt_regex_compile(const char *pattern, size_t size, bool verbatim, rmt_regex **out, ramet_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    *out = NULL;
    if (size > RMT_REGEX_MAX_PATTERN)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a pattern of %zu bytes; the limit is %d", size, RMT_REGEX_MAX_PATTERN);
    rmt_regex *regex = rmt_calloc(1, sizeof *regex);
    if (!regex) return rmt_fail_memory(err);
    OnigErrorInfo details = {0};
    const OnigUChar *source = (const OnigUChar *)pattern;
    int code = onig_new(&regex->compiled, source, source + size, ONIG_OPTION_NONE, ONIG_ENCODING_UTF8,
                        verbatim ? ONIG_SYNTAX_ASIS : ONIG_SYNTAX_ONIGURUMA, &details);
    if (code == ONIG_NORMAL) {
        *out = regex;
        return RAMET_OK;
    }
    rmt_free(regex);
    if (code == ONIGERR_MEMORY) return rmt_fail_memory(err);
    OnigUChar cause[ONIG_MAX_ERROR_MESSAGE_LEN];
    onig_error_code_to_str(cause, code, &details);
    return rmt_fail(err, RAMET_ERR_FORMAT, "pattern '%.*s': %s", (int)rmt_min(size, 80), pattern, (char *)cause);
}

void rmt_regex_free(rmt_regex *regex) {
    if (regex) onig_free(regex->compiled);
    rmt_free(regex);
}

rmt_regex_scratch *rmt_regex_scratch_create(void) {
    rmt_regex_scratch *scratch = rmt_calloc(1, sizeof *scratch);
    if (!scratch) return NULL;
    onig_region_init(&scratch->region);
    scratch->limits = onig_new_match_param();
    if (scratch->limits) return scratch;
    rmt_free(scratch);
    return NULL;
}

void rmt_regex_scratch_free(rmt_regex_scratch *scratch) {
    if (!scratch) return;
    onig_region_free(&scratch->region, 0);
    onig_free_match_param(scratch->limits);
    rmt_free(scratch);
}

static ramet_status search_from(const rmt_regex *regex, rmt_regex_scratch *scratch, rmt_regex_search *search,
                                size_t from, ramet_error *err) {
    size_t rest = search->size - from, retries = BASE_ALLOWANCE + RETRIES_PER_BYTE * rest;
    onig_set_retry_limit_in_match_of_match_param(scratch->limits, retries);
    onig_set_retry_limit_in_search_of_match_param(scratch->limits, retries);
    onig_set_match_stack_limit_size_of_match_param(scratch->limits,
                                                   (unsigned)(BASE_ALLOWANCE + STACK_ENTRIES_PER_BYTE * rest));
    const OnigUChar *text = (const OnigUChar *)search->text, *end = text + search->size;
    int code = onig_search_with_param(regex->compiled, text, end, text + from, end, &scratch->region, ONIG_OPTION_NONE,
                                      scratch->limits);
    if (code == ONIGERR_MEMORY) return rmt_fail_memory(err);
    if (code < ONIG_MISMATCH)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a pattern backtracks too much on a text of %zu bytes", search->size);
    search->found = code != ONIG_MISMATCH;
    if (search->found) { /* \K in a look-behind can report a match that starts before the search did. */
        search->begin = rmt_max(from, (size_t)scratch->region.beg[0]);
        search->end = rmt_max(search->begin, (size_t)scratch->region.end[0]);
    }
    return RAMET_OK;
}

ramet_status rmt_regex_next(const rmt_regex *regex, rmt_regex_scratch *scratch, rmt_regex_search *search,
                            ramet_error *err) {
    assert(search->size <= RMT_REGEX_MAX_TEXT);
    bool follows_match = search->found;
    size_t from = search->end;
    search->found = false;
    if (follows_match && from == search->size) return RAMET_OK;
    RMT_TRY(search_from(regex, scratch, search, from, err));
    if (!follows_match || !search->found || search->end > from) return RAMET_OK;
    from += (size_t)ONIGENC_MBC_ENC_LEN(ONIG_ENCODING_UTF8, (const OnigUChar *)search->text + from);
    return search_from(regex, scratch, search, from, err);
}
