/* Recognises, by its edges, a group of nodes that spells out one larger operator. A pattern is a term:
 *
 *     Type(term,...)   the output of a node of this type with these inputs. Add and Mul take theirs in either order
 *     {term|term}      the first of these that matches
 *     0 to 9           any value, but the same one wherever the digit stands
 *     _                any value
 *     'name'           the value of this name */
#ifndef RMT_FORMATS_ONNX_PATTERNS_H
#define RMT_FORMATS_ONNX_PATTERNS_H

#include "formats/onnx/importer.h"

enum { RMT_ONNX_CAPTURES = 10 };

typedef struct {
    const char *names[RMT_ONNX_CAPTURES]; /* What each digit stood for, or NULL. */
} rmt_onnx_captures;

/* `captures` starts zeroed, and stays so if there is no match. */
bool rmt_onnx_match(rmt_onnx_step *step, const char *pattern, const char *name, rmt_onnx_captures *captures);

#endif
