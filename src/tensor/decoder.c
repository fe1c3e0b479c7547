/* The rows of the ops that ops.h describes. Add, mul and sigmoid are with the other elementwise ops. */
#include "tensor/call.h"

RMT_DEFINE_OP(RMT_OP_INPUT, "input", 0, 0, .ragged = {rmt_shape_input, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_CONSTANT, "constant", 0, 0, .ragged = {rmt_shape_constant, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_SLICE, "slice", 1, 1, .ragged = {rmt_shape_slice, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_GATHER, "gather", 2, 2, .ragged = {rmt_shape_gather, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_LINEAR, "linear", 2, 2, .ragged = {rmt_shape_linear, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_RMS_NORM, "rms_norm", 2, 2,
              .ragged = {rmt_shape_rms_norm, rmt_run_rms_norm, rmt_scratch_rms_norm});
RMT_DEFINE_OP(RMT_OP_SINUSOID, "sinusoid", 2, 2, .ragged = {rmt_shape_sinusoid, rmt_run_sinusoid, NULL});
RMT_DEFINE_OP(RMT_OP_ROTARY, "rotary", 3, 3, .ragged = {rmt_shape_rotary, rmt_run_rotary, NULL});
RMT_DEFINE_OP(RMT_OP_ATTENTION, "attention", 3, 3,
              .ragged = {rmt_shape_attention, rmt_run_attention, rmt_scratch_attention});
RMT_DEFINE_OP(RMT_OP_PACKED, "packed", 0, 0, .ragged = {rmt_shape_packed, NULL, NULL});
RMT_DEFINE_OP(RMT_OP_TAKE_ROWS, "take_rows", 2, 2, .ragged = {rmt_shape_take_rows, rmt_run_take_rows, NULL});
RMT_DEFINE_OP(RMT_OP_QUANTIZE, "quantize", 1, 1, .ragged = {rmt_shape_quantize, rmt_run_quantize, NULL});
RMT_DEFINE_OP(RMT_OP_PACKED_GATHER, "packed_gather", 2, 2, .ragged = {rmt_shape_gather, rmt_run_packed_gather, NULL});
RMT_DEFINE_OP(RMT_OP_PACKED_LINEAR, "packed_linear", 2, 4,
              .ragged = {rmt_shape_packed_linear, rmt_run_packed_linear, NULL});
