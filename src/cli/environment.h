/* What the variables of huggingface_hub say about the hub. The library reads those that place the cache. */
#ifndef CLI_ENVIRONMENT_H
#define CLI_ENVIRONMENT_H

#include "common.h"

/* Whether requests are forbidden. Each then fails, and says so. */
bool hub_is_offline(void);

/* Whether a snapshot is to hold new files themselves. */
bool hub_avoids_links(void);

/* You free both. The endpoint ends in no slash. The token is NULL if there is none to send. */
char *hub_endpoint(void);
char *hub_token(void);

#endif
