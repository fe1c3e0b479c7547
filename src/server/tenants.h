/* API keys. Each is a tenant, with a cache salt, sessions and a share of the queue of its own. A server without keys
 * has one tenant, who is everybody. All that stands for a tenant comes from its key, so servers agree on it. */
#ifndef SERVER_TENANTS_H
#define SERVER_TENANTS_H

#include "cli/commands.h"
#include "lock.h"

#include <nettle/sha2.h>

typedef struct {
    uint8_t digest[SHA256_DIGEST_SIZE];
    char name[17]; /* For the log and the session folder. */
    uint64_t salt;
    size_t queued;
} tenant;

typedef struct {
    tenant *items;
    size_t count;
    bool keyed;
    pthread_mutex_t lock;
    size_t queued, most_queued;
} tenant_list;

/* `tenants` starts zeroed, and is closed even if this fails. */
ramet_status tenants_open(const serve_settings *settings, tenant_list *tenants, ramet_error *err);
void tenants_close(tenant_list *tenants);

/* NULL for a wrong key. `key` may be NULL. */
tenant *tenants_find(const tenant_list *tenants, const char *key);

/* Room for some answers, which may then run or wait. Declare it SCOPED(place) and zeroed. */
typedef struct {
    tenant_list *tenants;
    tenant *owner;
    size_t size;
} queue_place;

/* False if the queue, or the tenant's share of it, is full. */
bool queue_enter(tenant_list *tenants, tenant *owner, size_t answers, queue_place *place);
void release_place(const queue_place *place);

#endif
