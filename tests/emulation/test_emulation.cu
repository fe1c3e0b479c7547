/* The emulation itself: it does what CUDA documents, and catches the mistakes that it is there for. */
#include "devices/cuda/hardware.cuh"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

extern "C" {
#include <cmocka.h>
}

#define OK(call) assert_int_equal((call), cudaSuccess)
#define FAULTS(call, words) assert_non_null(strstr(cudaGetErrorString(call), (words)))

static cudaStream_t stream;
static cudaMemPool_t pool;
static int *buffer, *pinned;
enum { THREADS = 64, BYTES = THREADS * sizeof(int) };

static void reset(bool is_reversed = false) {
    int count;
    setenv("EMULATED_CUDA_REVERSE", is_reversed ? "1" : "0", 1);
    OK(cudaGetDeviceCount(&count));
}

static int begin(void **) {
    reset();
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {cudaMemLocationTypeDevice, 0}};
    return cudaSetDevice(0) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) ||
           cudaMemPoolCreate(&pool, &properties) || cudaMallocHost((void **)&pinned, BYTES) ||
           cudaMallocFromPoolAsync((void **)&buffer, BYTES, pool, stream) || cudaStreamSynchronize(stream);
}

static int end(void **) {
    reset();
    return cudaFreeAsync(buffer, stream) || cudaStreamDestroy(stream) || cudaMemPoolDestroy(pool) ||
           cudaFreeHost(pinned);
}

struct parameters {
    int *out;
};

template <auto function> static cudaError_t launch(unsigned threads = THREADS, size_t shared_bytes = 0) {
    static const rmt_cuda_kernel kernel = RMT_CUDA_KERNEL(function);
    cudaLaunchConfig_t config = {{1, 1, 1}, {threads, 1, 1}, shared_bytes, stream, nullptr, 0};
    parameters p = {buffer};
    void *arguments[] = {&p};
    return cudaLaunchKernelExC(&config, kernel.function, arguments);
}

static cudaError_t download() { return cudaMemcpyAsync(pinned, buffer, BYTES, cudaMemcpyDeviceToHost, stream); }

template <auto function> static cudaError_t run() {
    OK(launch<function>());
    OK(download());
    return cudaStreamSynchronize(stream);
}

static __global__ void exchange(const parameters p) {
    int me = threadIdx.x;
    p.out[me] = __shfl_xor_sync(~0U, me, 5) | __shfl_up_sync(~0U, me, 2, 8) << 6 | __shfl_down_sync(~0U, me, 3) << 12 |
                __shfl_sync(~0U, me, 1, 16) << 18;
    if (me & 1) p.out[me] |= __popc(__ballot_sync(0xAAAAAAAA, me % 32 < 10)) << 24;
}

static void lanes_exchange_as_documented(void **) {
    OK(run<exchange>());
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pinned[i], (i ^ 5) | (i % 8 < 2 ? i : i - 2) << 6 | (i % 32 > 28 ? i : i + 3) << 12 |
                                        (i / 16 * 16 + 1) << 18 | (i & 1) * 5 << 24);
}

template <bool waits> static __global__ void read_from_first(const parameters p) {
    RMT_SHARED(value, int);
    if (!threadIdx.x) value = 7;
    if (waits) __syncthreads();
    p.out[threadIdx.x] = value;
}

static void a_missing_barrier_shows_in_one_order(void **) {
    OK(run<read_from_first<false>>());
    assert_int_equal(pinned[40], 7);
    reset(true);
    OK(run<read_from_first<false>>());
    assert_int_equal(pinned[40], -1);
    OK(run<read_from_first<true>>());
    assert_int_equal(pinned[40], 7);
}

static __global__ void part_at_barriers(const parameters) {
    if (threadIdx.x < 32) __syncthreads(); /* NOLINT(bugprone-branch-clone) */
    else __syncthreads();
}

static __global__ void part_in_a_warp(const parameters) {
    if (threadIdx.x & 1) __syncwarp();
    __syncthreads();
}

static __global__ void hoard(const parameters p) {
    RMT_SHARED(values, int[13000]);
    *p.out = values[0];
}

static void threads_that_part_or_ask_too_much_are_reported(void **) {
    FAULTS(run<part_at_barriers>(), "barriers of lines");
    FAULTS(download(), "barriers of lines");
    reset();
    FAULTS(run<part_in_a_warp>(), "never come");
    reset();
    FAULTS(run<hoard>(), "static shared memory");
    reset();
    FAULTS(launch<exchange>(1025), "1024");
    reset();
    FAULTS(launch<exchange>(32, 49 << 10), "shared_bytes");
}

static void work_is_done_only_when_it_is_waited_for(void **) {
    cudaStream_t other;
    cudaEvent_t event;
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    int pageable = 1, got[2];
    OK(cudaMemcpyAsync(buffer, &pageable, sizeof(int), cudaMemcpyHostToDevice, other));
    OK(cudaMemcpyAsync(buffer + 1, &(*pinned = 1), sizeof(int), cudaMemcpyHostToDevice, other));
    OK(cudaEventRecord(event, other));
    pageable = *pinned = 2;
    OK(cudaMemcpyAsync(got, buffer, sizeof got, cudaMemcpyDeviceToHost, stream));
    assert_true(got[0] == -1 && got[1] == -1);
    OK(cudaStreamWaitEvent(stream, event, 0));
    OK(cudaMemcpyAsync(got, buffer, sizeof got, cudaMemcpyDeviceToHost, stream));
    assert_true(got[0] == 1 && got[1] == 2);
    OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(other));
}

static __global__ void count_up(const parameters p) { atomicAdd(p.out, 1); }

static void a_graph_runs_at_each_launch_and_not_when_captured(void **) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(launch<count_up>());
    OK(download());
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&ready, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(ready, stream));
    OK(cudaGraphLaunch(ready, stream));
    OK(cudaGraphExecDestroy(ready));
    OK(cudaStreamSynchronize(stream));
    assert_int_equal(*pinned, 2 * THREADS - 1);
}

static void wrong_pointers_and_waits_in_a_capture_are_reported(void **) {
    FAULTS(cudaMemsetAsync(pinned, 0, 4, stream), "is_on_device");
    reset();
    FAULTS(cudaMemsetAsync(buffer + 1, 0, BYTES, stream), "is_on_device");
    reset();
    FAULTS(cudaMemcpyAsync(buffer, buffer + 1, 4, cudaMemcpyHostToDevice, stream), "reads_host");
    reset();
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    FAULTS(cudaStreamSynchronize(stream), "capture");
    FAULTS(cudaStreamEndCapture(stream, &graph), "capture");
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(lanes_exchange_as_documented, begin, end),
        cmocka_unit_test_setup_teardown(a_missing_barrier_shows_in_one_order, begin, end),
        cmocka_unit_test_setup_teardown(threads_that_part_or_ask_too_much_are_reported, begin, end),
        cmocka_unit_test_setup_teardown(work_is_done_only_when_it_is_waited_for, begin, end),
        cmocka_unit_test_setup_teardown(a_graph_runs_at_each_launch_and_not_when_captured, begin, end),
        cmocka_unit_test_setup_teardown(wrong_pointers_and_waits_in_a_capture_are_reported, begin, end),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
