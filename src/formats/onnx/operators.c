/* The ONNX operators that we import. */
#include "formats/onnx/groups.h"

static const rmt_onnx_operator operators[] = {
    {"", "Add", "vv", rmt_import_add},
    {"", "Cast", "v", rmt_import_cast},
    {"", "Constant", "", rmt_import_constant},
    {"", "Gather", "vv", rmt_import_gather},
    {"", "Identity", "v", rmt_import_identity},
    {"", "MatMul", "vv", rmt_import_matmul},
    {"", "Mul", "vv", rmt_import_mul},
    {"", "RMSNormalization", "vv", rmt_import_rms_norm},
    {"", "Reshape", "vv", rmt_import_reshape},
    {"", "RotaryEmbedding", "vvvv", rmt_import_rotary},
    {"", "Sigmoid", "v", rmt_import_sigmoid},
    {"", "SimplifiedLayerNormalization", "vv", rmt_import_rms_norm},
    {"", "Slice", "vvvvv", rmt_import_slice},
    {"", "Split", "vv", rmt_import_split},
    {"", "Transpose", "v", rmt_import_transpose},
    {"com.microsoft", "GatherBlockQuantized", "vvvv", rmt_import_gather_quantized},
    {"com.microsoft", "GroupQueryAttention", "vvvvv--vvv-------", rmt_import_group_query_attention},
    {"com.microsoft", "MatMulNBits", "vvvvvv", rmt_import_matmul_nbits},
    {"com.microsoft", "RotaryEmbedding", "vvvv", rmt_import_rotary_contrib},
    {"com.microsoft", "SkipSimplifiedLayerNormalization", "vvvv", rmt_import_skip_rms_norm},
};

const rmt_onnx_operator *rmt_onnx_operator_of(const rmt_onnx_node *node) {
    for (size_t i = 0; i < RMT_COUNT(operators); i++)
        if (strcmp(node->type, operators[i].type) == 0 && strcmp(node->domain, operators[i].domain) == 0)
            return &operators[i];
    return rmt_onnx_group_operator(node);
}
