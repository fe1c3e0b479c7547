/* The ONNX operators that we import. */
#include "formats/onnx/groups.h"
#include "formats/onnx/program/use.h"

static const rmt_onnx_operator operators[] = {
    {"", "Add", "vv", rmt_import_add},
    {"", "Cast", "v", rmt_import_cast},
    {"", "Concat", "vvvvvvvvvvvvvvvvvvvv", rmt_import_concat},
    {"", "Div", "vv", rmt_import_div},
    {"", "Expand", "vv", rmt_import_move},
    {"", "Flatten", "v", rmt_import_move},
    {"", "Gather", "vv", rmt_import_gather},
    {"", "Gelu", "v", rmt_import_gelu},
    {"", "Gemm", "vvv", rmt_import_gemm},
    {"", "Identity", "v", rmt_import_identity},
    {"", "If", "v", rmt_import_if},
    {"", "IsNaN", "v", rmt_import_is_nan},
    {"", "LayerNormalization", "vvv", rmt_import_layer_norm},
    {"", "LpNormalization", "v", rmt_import_lp_normalization},
    {"", "MatMul", "vv", rmt_import_matmul},
    {"", "Mul", "vv", rmt_import_mul},
    {"", "Neg", "v", rmt_import_move},
    {"", "RMSNormalization", "vv", rmt_import_rms_norm},
    {"", "Relu", "v", rmt_import_relu},
    {"", "Reshape", "vv", rmt_import_move},
    {"", "RotaryEmbedding", "vvvv", rmt_import_rotary},
    {"", "Shape", "v", rmt_import_shape},
    {"", "Sigmoid", "v", rmt_import_sigmoid},
    {"", "SimplifiedLayerNormalization", "vv", rmt_import_rms_norm},
    {"", "Slice", "vvvvv", rmt_import_move},
    {"", "Softmax", "v", rmt_import_softmax},
    {"", "Split", "vv", rmt_import_move},
    {"", "Squeeze", "vv", rmt_import_move},
    {"", "Tanh", "v", rmt_import_tanh},
    {"", "Tile", "vv", rmt_import_move},
    {"", "Transpose", "v", rmt_import_move},
    {"", "Unsqueeze", "vv", rmt_import_unsqueeze},
    {"", "Where", "vvv", rmt_import_where},
    {"com.microsoft", "BiasGelu", "vv", rmt_import_gelu},
    {"com.microsoft", "CausalConvWithState", "vvvv", rmt_import_causal_convolution},
    {"com.microsoft", "FastGelu", "vv", rmt_import_fast_gelu},
    {"com.microsoft", "GatedAdd", "vvv", rmt_import_gated_add},
    {"com.microsoft", "GatedRMSNorm", "vvv", rmt_import_gated_rms_norm},
    {"com.microsoft", "GatherBlockQuantized", "vvvv", rmt_import_gather_quantized},
    {"com.microsoft", "Gelu", "v", rmt_import_gelu},
    {"com.microsoft", "GroupQueryAttention", "vvvvv--vvvvv--vv", rmt_import_group_query_attention},
    {"com.microsoft", "LinearAttention", "vvvvvv", rmt_import_linear_attention},
    {"com.microsoft", "LinearAttentionGate", "vvvv", rmt_import_linear_attention_gate},
    {"com.microsoft", "MRotaryEmbedding", "vvvv", rmt_import_multimodal_rotary},
    {"com.microsoft", "MatMulNBits", "vvvvvv", rmt_import_matmul_nbits},
    {"com.microsoft", "MultiHeadAttention", "vvv-vvvv", rmt_import_multi_head_attention},
    {"com.microsoft", "MoE", "vvvvvv--", rmt_import_moe},
    {"com.microsoft", "QMoE", "vvvvvvvv---vv----", rmt_import_quantized_moe},
    {"com.microsoft", "RotaryEmbedding", "vvvv", rmt_import_rotary_contrib},
    {"com.microsoft", "SkipLayerNormalization", "vvvvv", rmt_import_skip_layer_norm},
    {"com.microsoft", "SkipSimplifiedLayerNormalization", "vvvv", rmt_import_skip_rms_norm},
};

const rmt_onnx_operator *rmt_onnx_operator_of(const rmt_onnx_node *node) {
    for (size_t i = 0; i < RMT_COUNT(operators); i++)
        if (rmt_onnx_is(node, operators[i].type) && strcmp(node->domain, operators[i].domain) == 0)
            return &operators[i];
    return rmt_onnx_group_operator(node);
}

rmt_onnx_import *rmt_onnx_known_import_of(const rmt_onnx_node *node) {
    static const struct {
        const char *type;
        rmt_onnx_import *import;
    } special[] = {
        {"Cast", rmt_import_cast},           {"Constant", rmt_import_constant}, {"Cos", rmt_import_sinusoid},
        {"Gather", rmt_import_known_gather}, {"Greater", rmt_import_greater},   {"Identity", rmt_import_identity},
        {"Reshape", rmt_import_reshape},     {"Sin", rmt_import_sinusoid},      {"Transpose", rmt_import_transpose},
    };
    if (!rmt_onnx_row_of(node)) return NULL;
    for (size_t i = 0; i < RMT_COUNT(special); i++)
        if (rmt_onnx_is(node, special[i].type)) return special[i].import;
    return rmt_import_known;
}
