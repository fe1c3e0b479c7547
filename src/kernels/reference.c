/* Every kernel in plain C. This is the definition that the vector variants are tested against, bit for bit. */
#include "kernels/arithmetic.h"

static void product_float(const rmt_float_panel *panel, const float *rows, size_t row_stride, size_t count, float *out,
                          size_t out_stride) {
    for (size_t k = 0; k < panel->depth; k++)
        for (size_t column = 0; column < RMT_PANEL; column++) {
            float weight = rmt_load_float(panel->dtype, panel->data, k * RMT_PANEL + column);
            for (size_t r = 0; r < count; r++) {
                float *sum = &out[r * out_stride + column];
                *sum = fmaf(rows[r * row_stride + k], weight, *sum);
            }
        }
}

static const rmt_row_block *row_block(const rmt_layout *layout, const uint8_t *rows, size_t row, size_t block) {
    return (const rmt_row_block *)(rows + (row * rmt_block_count(layout) + block) * rmt_row_block_bytes(layout->block));
}

static void product_quantized(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count,
                              float *out) {
    memset(out, 0, count * RMT_PANEL * sizeof *out);
    for (size_t b = 0; b < rmt_block_count(layout); b++, panel += rmt_block_bytes(layout))
        for (size_t column = 0; column < RMT_PANEL; column++) {
            int weights[RMT_BLOCK];
            for (size_t k = 0; k < layout->block; k++) weights[k] = rmt_block_quant(layout, panel, column, k);
            float weight_scale = rmt_load_float(layout->dtype, panel + rmt_quant_bytes(layout), column);
            for (size_t r = 0; r < count; r++) {
                const rmt_row_block *x = row_block(layout, rows, r, b);
                int dot = 0;
                for (size_t k = 0; k < layout->block; k++) dot += weights[k] * x->q[k];
                float *sum = &out[r * RMT_PANEL + column];
                *sum = fmaf((float)dot, weight_scale * x->scale, *sum);
            }
        }
}
#define product_q4 product_quantized
#define product_q8 product_quantized

static void add_mins(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    for (size_t b = 0; b < rmt_block_count(layout); b++, panel += rmt_block_bytes(layout))
        for (size_t r = 0; r < count; r++)
            for (size_t column = 0; column < RMT_PANEL; column++) {
                float min = rmt_load_float(RMT_F32, panel + rmt_mins_offset(layout), column);
                float *sum = &out[r * RMT_PANEL + column];
                *sum = fmaf(min, rmt_row_block_sum(row_block(layout, rows, r, b)), *sum);
            }
}

static void quantize(uint8_t *out, const float *x, size_t n, size_t block) {
    for (size_t start = 0; start < n; start += block, out += rmt_row_block_bytes(block)) {
        size_t length = rmt_min(block, n - start);
        float peak = 0;
        for (size_t k = 0; k < length; k++) peak = rmt_raise_peak(peak, x[start + k]);
        rmt_row_block *result = (rmt_row_block *)out;
        result->scale = peak / 127;
        result->offset = 0;
        for (size_t k = 0; k < block; k++) {
            float rounded = fmaf(k < length ? x[start + k] : 0, rmt_quantize_factor(peak), RMT_ROUNDER);
            result->q[k] = (int8_t)rmt_float_bits(rounded);
            result->offset -= 8 * result->q[k];
        }
    }
}

static void to_f16(uint16_t *out, const float *x, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = rmt_to_f16(x[i]);
}

static float exponential(float x) {
    static const float series[] = RMT_EXP_SERIES;
    if (x < RMT_EXP_LEAST) return 0;
    if (x > RMT_EXP_MOST) x = RMT_EXP_MOST;
    float rounded = fmaf(x, RMT_LOG2_E, RMT_ROUNDER), twos = rounded - RMT_ROUNDER;
    float rest = fmaf(twos, -RMT_LN2_LOW, fmaf(twos, -RMT_LN2_HIGH, x)), sum = series[0];
    for (size_t i = 1; i < RMT_COUNT(series); i++) sum = fmaf(sum, rest, series[i]);
    return sum * rmt_bits_float((rmt_float_bits(rounded) + 127) << 23);
}

static float logistic(float x) { return 1 / (1 + exponential(-x)); }

static float normal_tail(float x) {
    static const float series[] = RMT_TAIL_SERIES;
    float t = 1 / fmaf(x, RMT_TAIL_SLOPE, 1), sum = series[0];
    for (size_t i = 1; i < RMT_COUNT(series); i++) sum = fmaf(sum, t, series[i]);
    return sum * t * exponential(x * x * -0.5F);
}

static float rectified(float x) { return x < 0 ? 0 : x; }

static float activated(rmt_activation f, float x) {
    switch (f) {
    case RMT_SILU: return x * logistic(x);
    case RMT_GELU: return rectified(x) - fabsf(x) * normal_tail(fabsf(x));
    case RMT_GELU_TANH: return x * logistic(x * fmaf(x * x, RMT_GELU_CUBIC, RMT_GELU_LINEAR));
    case RMT_RELU: return rectified(x);
    case RMT_SIGMOID: return logistic(x);
    default: return 2 * logistic(2 * x) - 1;
    }
}

static void activate(float *out, rmt_activation f, const float *x, const float *gated, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = gated ? activated(f, x[i]) * gated[i] : activated(f, x[i]);
}

static void sigmoid(float *out, const float *x, size_t n) { activate(out, RMT_SIGMOID, x, NULL, n); }
static void silu_gate(float *out, const float *gate, const float *x, size_t n) { activate(out, RMT_SILU, gate, x, n); }

static void add(float *out, const float *a, const float *b, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

static void mul(float *out, const float *a, const float *b, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}

static void scale(float *out, const float *x, float factor, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = x[i] * factor;
}

static void blend(float *out, float keep, const float *x, float factor, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = fmaf(out[i], keep, x[i] * factor);
}

static void rotate(float *out, const float *x, const float *cos, const float *sin, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float a = x[i], b = x[n + i];
        out[i] = a * cos[i] - b * sin[i];
        out[n + i] = b * cos[i] + a * sin[i];
    }
}

static void rms_norm(float *out, const float *x, const float *gain, float epsilon, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] = fmaf(x[i], x[i], partial[i % RMT_PANEL]);
    float factor = rmt_rms_factor(rmt_fold_sums(partial), n, epsilon);
    for (size_t i = 0; i < n; i++) out[i] = x[i] * factor * gain[i];
}

static void layer_norm(float *out, const float *x, const float *gain, const float *bias, float epsilon, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] += x[i];
    float mean = rmt_fold_sums(partial) / (float)n;
    for (size_t i = 0; i < n; i++) out[i] = x[i] - mean;
    rms_norm(out, out, gain, epsilon, n);
    if (bias) add(out, out, bias, n);
}

static float exp_sum(float *out, const float *x, float shift, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] += out[i] = exponential(x[i] - shift);
    return rmt_fold_sums(partial);
}

static float max(const float *x, size_t n) {
    float most = -INFINITY;
    for (size_t i = 0; i < n; i++) most = x[i] > most ? x[i] : most;
    return most + 0; /* Never -0, whichever zero came first. */
}

const rmt_kernels rmt_kernels_scalar = RMT_KERNEL_TABLE(RMT_ISA_SCALAR);
