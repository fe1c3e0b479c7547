/* Views of a stored matrix's rows, and the two ways to store MXFP4. */
#include "kernels/pack.h"
#include "support/random.h"
#include "support/test.h"

enum { ROWS = 24, DEPTH = 256, BYTES = ROWS * DEPTH * 4 };

static void read_row(const rmt_stored *stored, size_t row, float *out) {
    static _Alignas(64) uint8_t panel[DEPTH * RMT_PANEL * 4];
    rmt_layout layout = rmt_layout_for(stored, 0);
    rmt_pack(&layout, memset(panel, 0, sizeof panel), 5, stored, row, 1);
    rmt_unpack_column(&layout, panel, 5, out);
}

static void expect_same_row(const rmt_stored *a, size_t a_row, const rmt_stored *b, size_t b_row) {
    float first[DEPTH], second[DEPTH];
    read_row(a, a_row, first);
    read_row(b, b_row, second);
    assert_memory_equal(first, second, sizeof first);
}

/* With a clear bit in every exponent, so that they are finite as any type. */
static void fill(uint8_t *bytes, uint64_t seed) {
    for (size_t i = 0; i < BYTES; i++) bytes[i] = (uint8_t)test_random(&seed) & (i % 2 ? 0xBF : 0xFF);
}

static void check_views(const rmt_stored *whole) {
    rmt_stored odd = rmt_stored_rows(whole, 3, 10, 2), some = rmt_stored_rows(&odd, 2, 3, 3);
    for (size_t row = 0; row < odd.rows; row++) expect_same_row(&odd, row, whole, 3 + 2 * row);
    for (size_t row = 0; row < some.rows; row++) expect_same_row(&some, row, whole, 7 + 6 * row);
    rmt_stored dense = rmt_stored_rows(whole, 3, 10, 1);
    rmt_stored_key odd_key = rmt_stored_key_of(&odd), dense_key = rmt_stored_key_of(&dense);
    assert_memory_not_equal(&odd_key, &dense_key, sizeof odd_key);
}

static void a_view_has_the_rows_that_it_names(void **state) {
    (void)state;
    static uint8_t data[BYTES], scales[BYTES], zeros[BYTES];
    fill(data, 1), fill(scales, 2), fill(zeros, 3);
    rmt_stored stored = {.rows = ROWS, .depth = DEPTH, .data = data, .dtype = RMT_F16};
    check_views(&stored);
    stored.transposed = true;
    check_views(&stored);
    stored = (rmt_stored){ROWS, DEPTH, data, RMT_F16, .bits = 4, .block = 16, DEPTH / 2, scales, zeros};
    check_views(&stored);
    stored.float_zeros = true;
    check_views(&stored);
    for (rmt_encoding encoding = RMT_Q4_0; encoding < RMT_ENCODINGS; encoding++) {
        assert_true(rmt_stored_encoded(encoding, data, ROWS, DEPTH, &stored));
        if (encoding == RMT_MXFP4_APART) stored.scales = scales;
        check_views(&stored);
    }
}

static void mxfp4_is_the_same_in_either_form(void **state) {
    (void)state;
    static uint8_t nibbles[BYTES], exponents[BYTES], blocks[BYTES];
    fill(nibbles, 4), fill(exponents, 5);
    for (size_t i = 0; i < (size_t)ROWS * DEPTH; i++) {
        uint8_t *block = blocks + i / 32 * 17;
        block[0] = exponents[i / 32];
        block[1 + i % 16] |= (uint8_t)((nibbles[i / 2] >> i % 2 * 4 & 15) << i % 32 / 16 * 4);
    }
    rmt_stored together, apart;
    assert_true(rmt_stored_encoded(RMT_MXFP4, blocks, ROWS, DEPTH, &together));
    assert_true(rmt_stored_encoded(RMT_MXFP4_APART, nibbles, ROWS, DEPTH, &apart));
    apart.scales = exponents;
    for (size_t row = 0; row < ROWS; row++) expect_same_row(&together, row, &apart, row);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_has_the_rows_that_it_names),
        cmocka_unit_test(mxfp4_is_the_same_in_either_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
