#include "tensor/call.h"

#define AS_ROW(id, ...) [id] = {__VA_ARGS__},
const rmt_op_info rmt_ops[RMT_OP_COUNT] = {RMT_OPS(AS_ROW)};
