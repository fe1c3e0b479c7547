/* Every kernel in plain C. This is the definition that the vector variants are tested against, bit for bit. */
#include "kernels/arithmetic.h"

enum { SIDE_BY_SIDE = 4 };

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

static float add_block(float sum, const rmt_layout *layout, const rmt_slab_column *weights, size_t b,
                       const rmt_row_block *x) {
    int dot = 0;
    for (size_t k = 0; k < layout->block; k++) dot += weights->values[b * layout->block + k] * x->q[k];
    sum = fmaf((float)dot, weights->scales[b] * x->scale, sum);
    return layout->has_mins ? fmaf(weights->mins[b], x->sum, sum) : sum;
}

static void multiply_panel(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count,
                           float *out) {
    size_t blocks = RMT_BLOCK / layout->block, block_bytes = rmt_row_block_bytes(layout->block);
    size_t row_bytes = rmt_row_bytes(layout->depth, layout->block);
    memset(out, 0, count * RMT_PANEL * sizeof *out);
    for (size_t slab = 0; slab < rmt_slab_count(layout); slab++, rows += blocks * block_bytes)
        for (size_t column = 0; column < RMT_PANEL; column++) {
            rmt_slab_column weights = rmt_read_slab(layout, panel, slab, column);
            for (size_t r = 0; r < count; r++)
                for (size_t b = 0; b < blocks; b++) {
                    float *sum = &out[r * RMT_PANEL + column];
                    *sum = add_block(*sum, layout, &weights, b,
                                     (const rmt_row_block *)(rows + r * row_bytes + b * block_bytes));
                }
        }
}

static void product_quantized(const rmt_layout *layout, const rmt_product *products, size_t n) {
    for (const rmt_product *p = products; p < products + n; p++)
        multiply_panel(layout, p->panel, p->rows, p->count, p->out);
}

static void quantize(uint8_t *out, const float *x, size_t n, size_t block) {
    for (size_t start = 0; start < rmt_round_up(n, RMT_BLOCK); start += block, out += rmt_row_block_bytes(block)) {
        float peak = 0;
        for (size_t k = start; k < rmt_min(start + block, n); k++) peak = rmt_raise_peak(peak, x[k]);
        rmt_row_block *result = (rmt_row_block *)out;
        int32_t sum = 0;
        for (size_t k = 0; k < block; k++) {
            float rounded = fmaf(start + k < n ? x[start + k] : 0, rmt_quantize_factor(peak), RMT_ROUNDER);
            sum += result->q[k] = (int8_t)rmt_float_bits(rounded);
        }
        rmt_finish_row_block(result, peak, sum);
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

static void finish(const rmt_finishing *how, const float *tile, size_t count) {
    for (size_t r = 0; r < count; r++, tile += RMT_PANEL)
        for (size_t i = 0; i < how->width; i++) {
            float y = how->is_gated ? activated(how->activation, tile[i]) * tile[RMT_PANEL / 2 + i] : tile[i];
            for (size_t a = 0; a < RMT_COUNT(how->addends); a++)
                if (how->addends[a]) y += how->addends[a][r * how->addend_strides[a] + i];
            how->out[r * how->out_stride + i] = how->is_activated && !how->is_gated ? activated(how->activation, y) : y;
        }
}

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

static float fold_sums(float *partial) {
    for (size_t half = RMT_PANEL / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++) partial[i] += partial[i + half];
    return partial[0];
}

static void rms_norm(float *out, const float *x, const float *gain, float epsilon, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] = fmaf(x[i], x[i], partial[i % RMT_PANEL]);
    float factor = rmt_rms_factor(fold_sums(partial), n, epsilon);
    for (size_t i = 0; i < n; i++) out[i] = x[i] * factor * gain[i];
}

static void layer_norm(float *out, const float *x, const float *gain, const float *bias, float epsilon, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] += x[i];
    float mean = fold_sums(partial) / (float)n;
    for (size_t i = 0; i < n; i++) out[i] = x[i] - mean;
    rms_norm(out, out, gain, epsilon, n);
    if (bias) add(out, out, bias, n);
}

static float exp_sum(float *out, const float *x, float shift, size_t n) {
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) partial[i % RMT_PANEL] += out[i] = exponential(x[i] - shift);
    return fold_sums(partial);
}

static float max(const float *x, size_t n) {
    float most = -INFINITY;
    for (size_t i = 0; i < n; i++) most = x[i] > most ? x[i] : most;
    return most + 0; /* Never -0, whichever zero came first. */
}

static float copy_max(float *out, const float *x, size_t n) {
    bool has_nan = false;
    for (size_t i = 0; i < n; i++) has_nan |= isnan(out[i] = x[i]) != 0;
    return has_nan ? INFINITY : max(x, n);
}

static float exp2_sum(float *out, const float *x, float shift, float factor, size_t n) {
    static const float series[] = RMT_EXP2_SERIES;
    float partial[RMT_PANEL] = {0};
    for (size_t i = 0; i < n; i++) {
        float power = (x[i] - shift) * factor, sum = series[0];
        power = power > RMT_EXP2_LEAST ? power : RMT_EXP2_LEAST;
        float rounded = power + RMT_EXP2_ROUNDER, rest = power - (rounded - RMT_EXP2_ROUNDER);
        for (size_t term = 1; term < RMT_COUNT(series); term++) sum = fmaf(sum, rest, series[term]);
        partial[i % RMT_PANEL] += out[i] = sum * rmt_bits_float(rmt_float_bits(rounded) << 23);
    }
    return fold_sums(partial);
}

static void reach(uint32_t *bits, const float *x, float floor, size_t n) {
    memset(bits, 0, n / 8);
    for (size_t i = 0; i < n; i++) bits[i / 32] |= (uint32_t)(x[i] >= floor) << i % 32;
}

static void convolve(float *out, const float *const *rows, const float *weights, size_t stride, size_t taps, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float sum = 0;
        for (size_t tap = 0; tap < taps; tap++) sum = fmaf(rows[tap][i], weights[tap * stride + i], sum);
        out[i] = sum;
    }
}

static float strided_dot(const float *x, const float *y, size_t stride, size_t n) {
    float sum = 0;
    for (size_t i = 0; i < n; i++) sum = fmaf(x[i], y[i * stride], sum);
    return sum;
}

static void delta_rule(float *out, float *after, const float *before, const rmt_delta_token *token) {
    float decay = token->log_decay < RMT_LEAST_LOG_DECAY ? 0 : exponential(token->log_decay);
    float overlap = strided_dot(token->query, token->key, 1, token->depth);
    for (size_t column = 0; column < RMT_PANEL; column++) {
        float by_key = strided_dot(token->key, before + column, RMT_PANEL, token->depth);
        float by_query = strided_dot(token->query, before + column, RMT_PANEL, token->depth);
        float change = (token->value[column] - decay * by_key) * token->strength;
        out[column] = fmaf(overlap, change, decay * by_query);
        for (size_t i = 0; i < token->depth; i++)
            after[i * RMT_PANEL + column] = fmaf(token->key[i], change, decay * before[i * RMT_PANEL + column]);
    }
}

const rmt_kernels rmt_kernels_scalar = RMT_KERNEL_TABLE(RMT_ISA_SCALAR);
