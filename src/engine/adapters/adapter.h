/* An open adapter. Nothing in it changes, but for its count of references. */
#ifndef RMT_ENGINE_ADAPTERS_ADAPTER_H
#define RMT_ENGINE_ADAPTERS_ADAPTER_H

#include "engine/model.h"
#include "ramet/adapter.h"
#include "tensor/low_rank.h"

struct ramet_adapter {
    atomic_size_t references;
    ramet_model *model;
    rmt_adaptation adaptation;
    rmt_arena arena;
};

#endif
