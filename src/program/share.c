/* Common subexpressions. */
#include "program/passes.h"

#include <xxhash.h>

#define KEY(...) ((rmt_attribute_key){{__VA_ARGS__}})

rmt_attribute_key rmt_attribute_key_of(const rmt_node *node) {
    const rmt_attributes *a = &node->attributes;
    const rmt_stored *s = &a->stored;
    const rmt_packed *p = &a->packed;
    if (node->op == RMT_OP_INPUT) return KEY(a->input);
    if (node->op == RMT_OP_CONSTANT && !s->bits)
        return KEY((uintptr_t)s->data, s->rows, s->depth, s->dtype, s->transposed);
    if (node->op == RMT_OP_CONSTANT)
        return KEY((uintptr_t)s->data, s->rows, s->depth, s->dtype, s->bits, s->is_signed, s->block, s->row_bytes,
                   (uintptr_t)s->scales, (uintptr_t)s->zeros, s->float_zeros);
    if (node->op == RMT_OP_PACKED)
        return KEY((uintptr_t)p->parts[0], (uintptr_t)p->parts[1], (uintptr_t)p->parts[2], p->gated, p->layout.bits);
    if (node->op == RMT_OP_SLICE) return KEY(a->slice.start, a->slice.width);
    if (node->op == RMT_OP_RMS_NORM) return KEY(rmt_float_bits(a->norm.epsilon), a->norm.block);
    if (node->op == RMT_OP_QUANTIZE) return KEY(a->block);
    if (node->op == RMT_OP_SINUSOID) return KEY(a->is_sine);
    if (node->op == RMT_OP_ROTARY) return KEY(a->rotary.head_size, a->rotary.interleaved);
    if (node->op == RMT_OP_ATTENTION)
        return KEY(a->attention.heads, a->attention.kv_heads, rmt_float_bits(a->attention.scale));
    return KEY(0);
}

/* The slot of an open-addressed table that holds `node`'s twin, or else the empty one where it belongs. */
static rmt_node **slot_for(rmt_node **table, size_t size, const rmt_node *node) {
    rmt_attribute_key key = rmt_attribute_key_of(node);
    size_t i = XXH3_64bits_withSeed(&key, sizeof key,
                                    XXH3_64bits_withSeed(node->inputs, sizeof node->inputs, (uintptr_t)node->op));
    for (i %= size; table[i]; i = (i + 1) % size) {
        rmt_attribute_key other = rmt_attribute_key_of(table[i]);
        if (table[i]->op == node->op && memcmp(table[i]->inputs, node->inputs, sizeof node->inputs) == 0 &&
            memcmp(&other, &key, sizeof key) == 0)
            break;
    }
    return &table[i];
}

ramet_status rmt_pass_share(rmt_graph *graph) {
    RMT_TRY(rmt_graph_sort(graph));
    size_t count = graph->order.count;
    rmt_node **kept = rmt_calloc(3 * count, sizeof *kept); /* What stands for each node, and then the table. */
    if (!kept) return rmt_fail_memory(graph->err);
    for (size_t n = 0; n < count; n++) {
        rmt_node *node = graph->order.items[n];
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
            if (node->inputs[i]) node->inputs[i] = kept[node->inputs[i]->index];
        rmt_node **slot = slot_for(kept + count, 2 * count, node);
        if (!*slot) *slot = node;
        kept[n] = *slot;
    }
    rmt_free(kept);
    return rmt_graph_sort(graph);
}
