/* What a grammar may take. Past any of these, the failure is RAMET_ERR_LIMIT. */
#ifndef RMT_TEXT_GRAMMAR_LIMITS_H
#define RMT_TEXT_GRAMMAR_LIMITS_H

#include <stdint.h>

enum {
    RMT_GRAMMAR_MAX_SOURCE = 1 << 20,  /* Bytes. */
    RMT_GRAMMAR_MAX_NESTING = 128,     /* Of groups in a source, or of schemas. */
    RMT_GRAMMAR_MAX_REPEAT = 1 << 30,  /* A count of repetitions, characters or items. */
    RMT_GRAMMAR_MAX_TERMS = 1 << 20,   /* In a pool. */
    RMT_GRAMMAR_MAX_WORK = 1 << 22,    /* Steps to compile a grammar, or for one call of a matcher. */
    RMT_GRAMMAR_MAX_RECURSION = 1 << 9 /* Of the functions that walk over a term. */
};

#define RMT_UNBOUNDED UINT32_MAX /* A count or a length that has no limit. */

#endif
