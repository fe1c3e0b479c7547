/* A device's buffers and transfers, beside memcpy and memset on a mirror in host memory: device_buffers DEVICE */
#include "devices/command_line.h"
#include "support/test.h"

#include <pthread.h>

static rmt_device *device;

static void fill_randomly(unsigned char *bytes, size_t count, uint64_t *seed) {
    for (size_t i = 0; i < count; i++) bytes[i] = (unsigned char)test_random(seed);
}

enum { SIZE = 700 };

typedef struct {
    uint64_t seed;
    rmt_address buffers[2];
    unsigned char mirrors[2][SIZE];
    ramet_status status;
    ramet_error err;
} trial;

static ramet_status transfer_at_random(trial *t) {
    const rmt_device_functions *f = device->functions;
    size_t unit = test_below(&t->seed, 3) ? 1 : 4, most = test_below(&t->seed, 2) ? 9 : SIZE / 2;
    size_t bytes = test_below(&t->seed, most) / unit * unit;
    size_t a = test_below(&t->seed, 2), to = test_below(&t->seed, SIZE - bytes + 1) / unit * unit;
    size_t b = test_below(&t->seed, 2), from = test_below(&t->seed, SIZE - bytes + 1) / unit * unit;
    unsigned char got[SIZE];
    switch (test_below(&t->seed, 4)) {
    case 0:
        fill_randomly(t->mirrors[a] + to, bytes, &t->seed);
        return f->upload(device, t->buffers[a] + to, t->mirrors[a] + to, bytes, &t->err);
    case 1:
        if (a == b && to < from + bytes && from < to + bytes) return RAMET_OK;
        memcpy(t->mirrors[a] + to, t->mirrors[b] + from, bytes);
        return f->copy(device, t->buffers[a] + to, t->buffers[b] + from, bytes, &t->err);
    case 2: memset(t->mirrors[a] + to, 0, bytes); return f->clear(device, t->buffers[a] + to, bytes, &t->err);
    default:
        RMT_TRY(f->download(device, got, t->buffers[b] + from, bytes, &t->err));
        if (memcmp(got, t->mirrors[b] + from, bytes) == 0) return RAMET_OK;
        return rmt_fail(&t->err, RAMET_ERR_DEVICE, "the %zu bytes from %zu differ", bytes, from);
    }
}

static void *run_trial(void *argument) {
    trial *t = argument;
    const rmt_device_functions *f = device->functions;
    for (size_t i = 0; i < 2 && t->status == RAMET_OK; i++) {
        fill_randomly(t->mirrors[i], SIZE, &t->seed);
        t->status = f->allocate(device, SIZE, &t->buffers[i], &t->err);
        if (t->status == RAMET_OK) t->status = f->upload(device, t->buffers[i], t->mirrors[i], SIZE, &t->err);
    }
    for (size_t i = 0; i < 300 && t->status == RAMET_OK; i++) t->status = transfer_at_random(t);
    for (size_t i = 0; i < 2; i++) f->release(device, t->buffers[i]);
    return NULL;
}

TEST(transfers_of_any_range_keep_their_order_on_several_threads) {
    enum { THREADS = 3 };
    trial trials[THREADS] = {{.seed = 1}, {.seed = 2}, {.seed = 3}};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, run_trial, &trials[i]), 0);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < THREADS; i++) CHECK(trials[i].status == RAMET_OK, "%s", trials[i].err.message);
}

TEST(a_transfer_longer_than_a_piece_arrives_whole) {
    enum { BYTES = (16 << 20) + 1001 };
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    rmt_address buffer = 0;
    unsigned char *sent = test_malloc(BYTES), *got = test_malloc(BYTES);
    for (size_t i = 0; i < BYTES; i++) sent[i] = (unsigned char)(i % 251);
    CHECK_OK(f->allocate(device, 2 * BYTES + 2, &buffer, &err));
    CHECK_OK(f->upload(device, buffer + 1, sent, BYTES, &err));
    CHECK_OK(f->copy(device, buffer + 2 + BYTES, buffer + 1, BYTES, &err));
    CHECK_OK(f->download(device, got, buffer + 2 + BYTES, BYTES, &err));
    CHECK(memcmp(sent, got, BYTES) == 0, "the bytes differ");
    f->release(device, buffer);
    test_free(sent);
    test_free(got);
}

TEST(a_released_buffer_lasts_until_its_queued_work_has_run) {
    enum { COUNT = 1500 }; /* More launches than one batch holds. */
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    rmt_address all = 0, one = 0;
    unsigned char sent[COUNT], got[COUNT];
    fill_randomly(sent, COUNT, &(uint64_t){4});
    CHECK_OK(f->allocate(device, COUNT, &all, &err));
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_OK(f->allocate(device, 4, &one, &err));
        CHECK_OK(f->upload(device, one, (unsigned char[4]){sent[i]}, 4, &err));
        CHECK_OK(f->copy(device, all + i, one, 1, &err));
        f->release(device, one);
    }
    CHECK_OK(f->download(device, got, all, COUNT, &err));
    assert_memory_equal(sent, got, COUNT);
    f->release(device, all);
}

TEST(a_buffer_past_the_limit_is_refused_and_the_device_goes_on) {
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    rmt_address buffer = 0;
    CHECK_FAILS(f->allocate(device, device->most_buffer_bytes + 1, &buffer, &err), RAMET_ERR_MEMORY, "at most");
    CHECK_FAILS(f->allocate(device, SIZE_MAX, &buffer, &err), RAMET_ERR_MEMORY, "at most");
    CHECK_OK(f->allocate(device, 0, &buffer, &err));
    CHECK_OK(f->wait(device, &err));
    f->release(device, buffer);
}

TEST(small_uploads_all_arrive_though_nothing_waits_between_them) {
    enum { PIECE = 50000, BYTES = 60 * PIECE };
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    rmt_address buffer = 0;
    unsigned char *piece = test_malloc(PIECE), *got = test_malloc(BYTES);
    CHECK_OK(f->allocate(device, BYTES, &buffer, &err));
    for (size_t at = 0; at < BYTES; at += PIECE)
        CHECK_OK(f->upload(device, buffer + at, memset(piece, (int)(at / PIECE), PIECE), PIECE, &err));
    CHECK_OK(f->download(device, got, buffer, BYTES, &err));
    for (size_t i = 0; i < BYTES; i++) CHECK(got[i] == i / PIECE, "byte %zu is %d", i, got[i]);
    f->release(device, buffer);
    test_free(piece);
    test_free(got);
}

int main(int argc, char **argv) {
    device = open_or_skip(named_device(argc, argv));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_of_any_range_keep_their_order_on_several_threads),
        cmocka_unit_test(a_transfer_longer_than_a_piece_arrives_whole),
        cmocka_unit_test(small_uploads_all_arrive_though_nothing_waits_between_them),
        cmocka_unit_test(a_released_buffer_lasts_until_its_queued_work_has_run),
        cmocka_unit_test(a_buffer_past_the_limit_is_refused_and_the_device_goes_on),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device->functions->close(device);
    return failures;
}
