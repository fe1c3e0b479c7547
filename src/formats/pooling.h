/* How sentence-transformers makes one vector of an encoder's rows: modules.json, and the configs beside it. */
#ifndef RMT_FORMATS_POOLING_H
#define RMT_FORMATS_POOLING_H

#include "formats/package.h"

typedef enum {
    RMT_POOL_MEAN,
    RMT_POOL_FIRST,
    RMT_POOL_LAST,
    RMT_POOL_MAX,
    RMT_POOL_SUM_BY_ROOT,
    RMT_POOL_WEIGHTED_MEAN,
    RMT_POOL_MODES
} rmt_pooling_mode;

/* Zeroed, it is what a model without those files gets: the mean, as it is. */
typedef struct {
    rmt_pooling_mode mode;
    bool normalizes, lowercases, skips_prompt;
    json_object *config; /* config_sentence_transformers.json, or NULL. */
} rmt_pooling;

/* Fills a zeroed `pooling`, which you free also after a failure. The package's context becomes the most tokens that the
 * model means to take. */
ramet_status rmt_pooling_read(rmt_package *package, rmt_pooling *pooling, ramet_error *err);
void rmt_pooling_free(rmt_pooling *pooling);

/* By the names that sentence-transformers has for them. */
ramet_status rmt_pooling_mode_named(const char *name, rmt_pooling_mode *mode, ramet_error *err);

/* The text of one of the model's prompts, borrowed. For NULL, that of its default one, or "". */
ramet_status rmt_pooling_prompt(const rmt_pooling *pooling, const char *name, const char **prompt, ramet_error *err);

#endif
