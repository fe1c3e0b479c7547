/* Draft heads: small decoders that guess a model's next tokens from its hidden rows.
 *
 * A head's row takes the embedding of a token, and the model's hidden row from the token before it. For its later
 * guesses there is no such row yet, and the head's own last one stands in. */
#ifndef RMT_FORMATS_HEADS_HEAD_H
#define RMT_FORMATS_HEADS_HEAD_H

#include "formats/package.h"

enum { RMT_HEAD_TAPS = 3 };

/* Which hidden rows of a model a head reads. */
typedef struct {
    enum {
        RMT_TAP_NONE,
        RMT_TAP_LAST,   /* For MTP: what goes into the output head. */
        RMT_TAP_LAYERS, /* For EAGLE-3: what goes into three layers, side by side. */
    } kind;
    bool is_named; /* Else they are a low, the middle and a high layer. */
    size_t layers[RMT_HEAD_TAPS];
} rmt_taps;

/* RMT_TAP_NONE for a package that is no head. */
ramet_status rmt_taps_read(const rmt_package *package, rmt_taps *taps, ramet_error *err);

/* Sets `hidden` in a model's plain graph. */
ramet_status rmt_taps_apply(const rmt_taps *taps, rmt_graph *model);

/* What a head's graph is given in each row: the model's hidden row, and from `own_start` its own. One of the two is
 * zeros, unless `own_start` is 0 and they share the place. */
typedef struct {
    size_t tapped_width, own_start;
    const ramet_token *tokens; /* What each of its logits is for; NULL if they are the model's. In the graph's arena. */
} rmt_head_shape;

/* Builds a head in an empty graph, with `hidden` as its own rows. `model` is a plain graph with its taps, of which the
 * head may use the embedding and the output head. */
ramet_status rmt_head_read(rmt_package *package, const rmt_taps *taps, const rmt_graph *model, rmt_graph *graph,
                           rmt_head_shape *shape);

/* The file of a model's own MTP head, which may be the model's. Free *path. */
ramet_status rmt_head_find_own(const rmt_package *model, char **path, ramet_error *err);

#endif
