/* A mixture of experts in place of a decoder's MLP. */
#ifndef RMT_FORMATS_FAMILIES_EXPERTS_H
#define RMT_FORMATS_FAMILIES_EXPERTS_H

#include "formats/families/decoder.h"

/* As decoder->experts describes it. The file may keep the experts in any of the ways that experts.c lists. */
rmt_block rmt_block_experts;

/* The same, plus a shared expert of `experts.shared_inner` that every row meets, behind a sigmoid gate. */
rmt_block rmt_block_experts_and_shared;

/* Gives a description rmt_block_experts, with `inner` hidden features each, and their numbers from the config. */
void rmt_describe_experts(rmt_builder *builder, rmt_decoder *decoder, size_t inner);

#endif
