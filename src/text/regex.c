/* The only file that sees Oniguruma. */
#include "text/regex.h"

#include "base/memory.h"

#include <assert.h>
#include <oniguruma.h>
#include <pthread.h>
#include <string.h>

/* Real patterns take a few retries and one or two stack entries for each byte. */
enum { BASE_RETRIES = 1 << 20, RETRIES_PER_BYTE = 256, BASE_STACK = 1 << 16, STACK_PER_BYTE = 3 };

struct rmt_regex {
    OnigRegex compiled;
};

struct rmt_regex_scratch {
    OnigRegion region;
    OnigMatchParam *limits;
    size_t spare_retries;
};

/* Left to itself, Oniguruma sets up its tables in the first compilation, with no lock. */
static void initialize(void) { onig_initialize((OnigEncoding[]){ONIG_ENCODING_UTF8}, 1); }

/* Oniguruma compiles brackets and repetitions by recursion, and groups that call each other in exponential time.
 * Escaped characters count too, which spares us a second parser of its dialect. */
static ramet_status check_tame(const char *pattern, size_t size, ramet_error *err) {
    size_t operators = 0;
    for (size_t i = 0; i < size; i++) operators += pattern[i] && strchr("([{?*+", pattern[i]);
    if (operators > RMT_REGEX_MAX_OPERATORS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu of the characters ([{?*+; the limit is %d", operators,
                        RMT_REGEX_MAX_OPERATORS);
    if (memmem(pattern, size, "\\g<", 3) || memmem(pattern, size, "\\g'", 3))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "calling a group with \\g is not supported");
    return RAMET_OK;
}

static ramet_status compile(rmt_regex *regex, const char *pattern, size_t size, bool verbatim, ramet_error *err) {
    if (!verbatim) RMT_TRY(check_tame(pattern, size, err));
    OnigErrorInfo details = {0};
    const OnigUChar *source = (const OnigUChar *)pattern;
    int code = onig_new(&regex->compiled, source, source + size, ONIG_OPTION_NONE, ONIG_ENCODING_UTF8,
                        verbatim ? ONIG_SYNTAX_ASIS : ONIG_SYNTAX_ONIGURUMA, &details);
    if (code == ONIGERR_MEMORY) return rmt_fail_memory(err);
    if (code != ONIG_NORMAL) {
        OnigUChar cause[ONIG_MAX_ERROR_MESSAGE_LEN];
        onig_error_code_to_str(cause, code, &details);
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s", (char *)cause);
    }
    if (onig_get_options(regex->compiled) & ONIG_OPTION_FIND_LONGEST) /* Each search would try the whole text. */
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "the option (?L) is not supported");
    return RAMET_OK;
}

ramet_status rmt_regex_compile(const char *pattern, size_t size, bool verbatim, rmt_regex **out, ramet_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    *out = NULL;
    if (size > RMT_REGEX_MAX_PATTERN)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a pattern of %zu bytes; the limit is %d", size, RMT_REGEX_MAX_PATTERN);
    rmt_regex *regex = rmt_calloc(1, sizeof *regex);
    if (!regex) return rmt_fail_memory(err);
    ramet_status status = compile(regex, pattern, size, verbatim, err);
    if (status == RAMET_OK) *out = regex;
    else rmt_regex_free(regex);
    return rmt_within(err, status, "pattern '%.*s'", (int)rmt_min(size, 80), pattern);
}

void rmt_regex_free(rmt_regex *regex) {
    if (regex) onig_free(regex->compiled);
    rmt_free(regex);
}

rmt_regex_scratch *rmt_regex_scratch_create(void) {
    rmt_regex_scratch *scratch = rmt_calloc(1, sizeof *scratch);
    if (!scratch) return NULL;
    onig_region_init(&scratch->region);
    scratch->spare_retries = BASE_RETRIES;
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

/* The limits on retries are for each place where a match might start, and for all together, where 0 is none. */
static int attempt(const rmt_regex *regex, rmt_regex_scratch *scratch, const rmt_regex_search *search, size_t from,
                   size_t at_each_place, size_t in_all) {
    onig_set_retry_limit_in_match_of_match_param(scratch->limits, at_each_place);
    onig_set_retry_limit_in_search_of_match_param(scratch->limits, in_all);
    onig_set_match_stack_limit_size_of_match_param(scratch->limits,
                                                   (unsigned)(BASE_STACK + STACK_PER_BYTE * (search->size - from)));
    const OnigUChar *text = (const OnigUChar *)search->text, *end = text + search->size;
    return onig_search_with_param(regex->compiled, text, end, text + from, end, &scratch->region, ONIG_OPTION_NONE,
                                  scratch->limits);
}

static bool ran_out(int code) {
    return code == ONIGERR_RETRY_LIMIT_IN_MATCH_OVER || code == ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER;
}

/* Oniguruma does not tell what a search took. So one that needs more than a few retries at some place is run again
 * under rising limits, and pays for each in full. */
static ramet_status search_from(const rmt_regex *regex, rmt_regex_scratch *scratch, rmt_regex_search *search,
                                size_t from, ramet_error *err) {
    enum { RISE = 16 };
    int code = attempt(regex, scratch, search, from, RETRIES_PER_BYTE, 0);
    for (size_t limit = RETRIES_PER_BYTE; ran_out(code) && scratch->spare_retries;) {
        limit = rmt_min(RISE * limit, scratch->spare_retries);
        scratch->spare_retries -= limit;
        code = attempt(regex, scratch, search, from, limit, limit);
    }
    if (code == ONIGERR_MEMORY) return rmt_fail_memory(err);
    if (code == ONIGERR_MATCH_STACK_LIMIT_OVER)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a pattern keeps more than %d places to go back to, and %d for each byte",
                        BASE_STACK, STACK_PER_BYTE);
    if (code < ONIG_MISMATCH)
        return rmt_fail(err, RAMET_ERR_LIMIT,
                        "a pattern backtracks more than %d times, and %d for each byte, on a text of %zu bytes",
                        BASE_RETRIES, RETRIES_PER_BYTE, search->size);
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
    if (!follows_match) scratch->spare_retries += RETRIES_PER_BYTE * search->size;
    if (follows_match && from == search->size) return RAMET_OK;
    RMT_TRY(search_from(regex, scratch, search, from, err));
    if (!follows_match || !search->found || search->end > from) return RAMET_OK;
    from += (size_t)ONIGENC_MBC_ENC_LEN(ONIG_ENCODING_UTF8, (const OnigUChar *)search->text + from);
    return search_from(regex, scratch, search, from, err);
}
