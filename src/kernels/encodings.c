/* Each decoder reads slab `i` of one of the file's blocks. The comment above it lists the block's parts, with their
 * sizes in bytes. A block has one slab, or eight if it has a unit for its scales. */
#include "kernels/encodings.h"

typedef void decoder(rmt_loose_slab *out, const uint8_t *block, size_t i);

static uint16_t half_at(const uint8_t *bytes) { return (uint16_t)(bytes[0] | bytes[1] << 8); }
static unsigned field(unsigned from, size_t shift, size_t width) { return from >> shift & ((1U << width) - 1); }

/* Puts `width` bits from `shift` of each of `count` bytes into a code, from its bit `place` up. */
static inline void add_fields(uint8_t *codes, const uint8_t *bytes, size_t count, size_t shift, size_t width,
                              size_t place) {
    const uint64_t mask = 0x0101010101010101U * ((1U << width) - 1);
    for (size_t k = 0; k < count; k += sizeof mask) {
        uint64_t eight, so_far = 0;
        memcpy(&eight, bytes + k, sizeof eight);
        if (place) memcpy(&so_far, codes + k, sizeof so_far);
        so_far |= (eight >> shift & mask) << place;
        memcpy(codes + k, &so_far, sizeof so_far);
    }
}

/* The first half of a slab is in the low nibbles of 16 bytes, and the second half in the high ones. */
static void read_halves(rmt_loose_slab *out, const uint8_t *bytes) {
    add_fields(out->codes, bytes, RMT_BLOCK / 2, 0, 4, 0);
    add_fields(out->codes + RMT_BLOCK / 2, bytes, RMT_BLOCK / 2, 4, 4, 0);
}

/* Bit k of four bytes is the fifth bit of code k. The product spreads a nibble over the low bits of four bytes. */
static void read_fifth_bits(rmt_loose_slab *out, const uint8_t *bytes) {
    uint32_t spread[RMT_BLOCK / 4];
    for (size_t quad = 0; quad < RMT_COUNT(spread); quad++)
        spread[quad] = field(bytes[quad / 2], quad % 2 * 4, 4) * 0x00204081;
    add_fields(out->codes, (const uint8_t *)spread, RMT_BLOCK, 0, 1, 4);
}

/* Scale 2, nibbles 16. IQ4_NL differs only in its table. */
static void decode_q4_0(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = rmt_from_f16(half_at(block));
    read_halves(out, block + 2);
}

/* Scale 2, min 2, nibbles 16. */
static void decode_q4_1(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = rmt_from_f16(half_at(block));
    out->mins[0] = rmt_from_f16(half_at(block + 2));
    read_halves(out, block + 4);
}

/* Scale 2, fifth bits 4, nibbles 16. */
static void decode_q5_0(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = rmt_from_f16(half_at(block));
    read_halves(out, block + 6);
    read_fifth_bits(out, block + 2);
}

/* Scale 2, min 2, fifth bits 4, nibbles 16. */
static void decode_q5_1(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = rmt_from_f16(half_at(block));
    out->mins[0] = rmt_from_f16(half_at(block + 2));
    read_halves(out, block + 8);
    read_fifth_bits(out, block + 4);
}

/* Scale 2, signed bytes 32. */
static void decode_q8_0(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = rmt_from_f16(half_at(block));
    memcpy(out->codes, block + 2, RMT_BLOCK);
}

/* Scales and mins as nibbles 16, pairs of bits 64, the two units 4. */
static void decode_q2_k(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    add_fields(out->codes, block + 16 + i / 4 * RMT_BLOCK, RMT_BLOCK, i % 4 * 2, 2, 0);
    for (size_t b = 0; b < 2; b++) {
        out->scales[b] = (float)(block[2 * i + b] & 15);
        out->mins[b] = -(float)(block[2 * i + b] >> 4);
    }
    memcpy(out->units, block + 80, sizeof out->units);
}

/* Third bits 32, pairs of bits 64, the scales' low nibbles 8 and high pairs 4, unit 2. */
static void decode_q3_k(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    add_fields(out->codes, block + 32 + i / 4 * RMT_BLOCK, RMT_BLOCK, i % 4 * 2, 2, 0);
    add_fields(out->codes, block, RMT_BLOCK, i, 1, 2);
    for (size_t b = 2 * i; b < 2 * i + 2; b++)
        out->scales[b % 2] =
            (float)(field(block[96 + b % 8], b / 8 * 4, 4) | field(block[104 + b % 4], b / 4 * 2, 2) << 4) - 32;
    out->units[0] = half_at(block + 108);
}

/* The two units 4, then 6-bit scales and mins 12. Those of the first four slabs are the low bits of eight bytes, whose
 * top bits go above the nibbles of the last four bytes to make the others. */
static void read_scales_and_mins(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    const uint8_t *bytes = block + 4 + i % 4;
    out->scales[0] = (float)(i < 4 ? bytes[0] & 63 : (bytes[8] & 15) | bytes[0] >> 6 << 4);
    out->mins[0] = -(float)(i < 4 ? bytes[4] & 63 : bytes[8] >> 4 | bytes[4] >> 6 << 4);
    memcpy(out->units, block, sizeof out->units);
}

/* Scales and mins 16, nibbles 128. */
static void decode_q4_k(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    read_scales_and_mins(out, block, i);
    add_fields(out->codes, block + 16 + i / 2 * RMT_BLOCK, RMT_BLOCK, i % 2 * 4, 4, 0);
}

/* Scales and mins 16, fifth bits 32, nibbles 128. */
static void decode_q5_k(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    read_scales_and_mins(out, block, i);
    add_fields(out->codes, block + 48 + i / 2 * RMT_BLOCK, RMT_BLOCK, i % 2 * 4, 4, 0);
    add_fields(out->codes, block + 16, RMT_BLOCK, i, 1, 4);
}

/* Nibbles 128, high pairs of bits 64, signed scales 16, unit 2. */
static void decode_q6_k(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    add_fields(out->codes, block + (i / 4 * 2 + i % 2) * RMT_BLOCK, RMT_BLOCK, i % 4 / 2 * 4, 4, 0);
    add_fields(out->codes, block + 128 + i / 4 * RMT_BLOCK, RMT_BLOCK, i % 4 * 2, 2, 4);
    for (size_t b = 0; b < 2; b++) out->scales[b] = (int8_t)block[192 + 2 * i + b];
    out->units[0] = half_at(block + 208);
}

/* Unit 2, the scales' high pairs of bits 2 and low nibbles 4, nibbles 128. */
static void decode_iq4_xs(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    out->scales[0] = (float)(field(block[4 + i / 2], i % 2 * 4, 4) | field(half_at(block + 2), 2 * i, 2) << 4) - 32;
    out->units[0] = half_at(block);
    read_halves(out, block + 8 + i * RMT_BLOCK / 2);
}

/* 2^(exponent - 127), halved for the table. The two least are subnormal. */
static float fp4_scale(uint32_t exponent) {
    return rmt_bits_float(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
}

/* Exponent 1, nibbles 16. */
static void decode_mxfp4(rmt_loose_slab *out, const uint8_t *block, size_t i) {
    (void)i;
    out->scales[0] = fp4_scale(block[0]);
    read_halves(out, block + 1);
}

/* Nibbles 16, of neighbours. */
static void decode_mxfp4_apart(rmt_loose_slab *restrict out, const uint8_t *restrict block, size_t i) {
    (void)i;
    for (size_t k = 0; k < RMT_BLOCK / 2; k++) out->codes[2 * k] = block[k] & 15, out->codes[2 * k + 1] = block[k] >> 4;
}

static const struct {
    decoder *decode;
    uint8_t block_bytes;
    rmt_dtype scales; /* It and the rest are the layout's. */
    uint8_t bits, block;
    bool has_mins;
    rmt_table table;
} encodings[RMT_ENCODINGS] = {
    [RMT_Q4_0] = {decode_q4_0, 18, RMT_F16, 4, 32, false, RMT_NO_TABLE},
    [RMT_Q4_1] = {decode_q4_1, 20, RMT_F16, 4, 32, true, RMT_NO_TABLE},
    [RMT_Q5_0] = {decode_q5_0, 22, RMT_F16, 5, 32, false, RMT_NO_TABLE},
    [RMT_Q5_1] = {decode_q5_1, 24, RMT_F16, 5, 32, true, RMT_NO_TABLE},
    [RMT_Q8_0] = {decode_q8_0, 34, RMT_F16, 8, 32, false, RMT_NO_TABLE},
    [RMT_Q2_K] = {decode_q2_k, 84, RMT_I8, 2, 16, true, RMT_NO_TABLE},
    [RMT_Q3_K] = {decode_q3_k, 110, RMT_I8, 3, 16, false, RMT_NO_TABLE},
    [RMT_Q4_K] = {decode_q4_k, 144, RMT_I8, 4, 32, true, RMT_NO_TABLE},
    [RMT_Q5_K] = {decode_q5_k, 176, RMT_I8, 5, 32, true, RMT_NO_TABLE},
    [RMT_Q6_K] = {decode_q6_k, 210, RMT_I8, 6, 16, false, RMT_NO_TABLE},
    [RMT_IQ4_NL] = {decode_q4_0, 18, RMT_F16, 4, 32, false, RMT_TABLE_NONLINEAR},
    [RMT_IQ4_XS] = {decode_iq4_xs, 136, RMT_I8, 4, 32, false, RMT_TABLE_NONLINEAR},
    [RMT_MXFP4] = {decode_mxfp4, 17, RMT_BF16, 4, 32, false, RMT_TABLE_FP4},
    [RMT_MXFP4_APART] = {decode_mxfp4_apart, 16, RMT_BF16, 4, 32, false, RMT_TABLE_FP4},
};

bool rmt_stored_encoded(rmt_encoding encoding, const void *data, size_t rows, size_t depth, rmt_stored *out) {
    size_t block = encodings[encoding].scales == RMT_I8 ? RMT_SPAN : RMT_BLOCK;
    *out = (rmt_stored){.rows = rows,
                        .depth = depth,
                        .data = data,
                        .dtype = RMT_U8,
                        .bits = encodings[encoding].bits,
                        .block = block,
                        .encoding = encoding};
    return depth % block == 0 && rmt_mul(depth / block, encodings[encoding].block_bytes, &out->row_bytes);
}

rmt_layout rmt_encoding_layout(const rmt_stored *stored) {
    rmt_encoding e = stored->encoding;
    return (rmt_layout){stored->depth,         encodings[e].scales, encodings[e].bits, encodings[e].block,
                        encodings[e].has_mins, encodings[e].scales, encodings[e].table};
}

void rmt_decode_slabs(rmt_loose_slab *out, const rmt_stored *stored, size_t place, size_t first, size_t count) {
    decoder *decode = encodings[stored->encoding].decode;
    size_t size = encodings[stored->encoding].block_bytes, start = first * RMT_BLOCK / stored->block;
    size_t step = stored->block == RMT_SPAN ? 0 : size;
    const uint8_t *blocks = (const uint8_t *)stored->data + place * stored->row_bytes + start * size;
    for (size_t i = 0; i < count; i++) decode(&out[i], blocks + i * step, i);
    if (stored->encoding != RMT_MXFP4_APART) return;
    const uint8_t *exponents = (const uint8_t *)stored->scales + place * rmt_stored_blocks(stored) + first;
    for (size_t i = 0; i < count; i++) out[i].scales[0] = fp4_scale(exponents[i]);
}
