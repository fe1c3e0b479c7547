/* What /metrics reports, in Prometheus's text format. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include "exchange.h"

struct metrics *metrics_create(size_t model_count);
void metrics_free(struct metrics *all); /* Accepts NULL. */

void metrics_count_request(const http_exchange *exchange);

typedef struct {
    size_t prompt, cached, generated, reasoning, proposed, accepted;
} token_counts;
void metrics_count_tokens(const http_server *server, const served_model *model, const token_counts *counts);

typedef enum { LATENCY_FIRST_TOKEN, LATENCY_NEXT_TOKEN, LATENCY_KINDS } latency_kind;
void metrics_time(const http_server *server, const served_model *model, latency_kind kind, double seconds);

#endif
