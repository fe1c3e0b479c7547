/* From a thread's number to its addresses. */
#ifndef RMT_DEVICES_CUDA_TENSOR_WALK_CUH
#define RMT_DEVICES_CUDA_TENSOR_WALK_CUH

#include "devices/cuda/hardware.cuh"
#include "devices/cuda/tensor/parameters.h"

#define KERNEL(name, type) __global__ void __launch_bounds__(RMT_TENSOR_THREADS) name(const __grid_constant__ type p)

/* The grid is no larger than the device needs, and goes over the work as often as it takes. */
#define FOR_EACH_THREAD(i, count)                                                                                      \
    for (uint64_t i = uint64_t(blockIdx.x) * RMT_TENSOR_THREADS + threadIdx.x; (i) < (count);                          \
         (i) += uint64_t(gridDim.x) * RMT_TENSOR_THREADS)
#define FOR_EACH_BLOCK(i, count) for (uint64_t i = blockIdx.x; (i) < (count); (i) += gridDim.x)

namespace {

__device__ inline uint64_t quotient(uint64_t n, const rmt_divisor &by) {
    return (__umul64hi(n, by.magic) + n) >> by.shift;
}
__device__ inline uint64_t rest(uint64_t n, const rmt_divisor &by) { return n - quotient(n, by) * by.value; }

struct places {
    rmt_address at[RMT_WALK_VIEWS];
};

__device__ inline places locate(const rmt_walk &walk, uint64_t index) {
    places found;
    for (int view = 0; view < RMT_WALK_VIEWS; view++) found.at[view] = walk.starts[view];
#pragma unroll 1
    for (uint32_t axis = 0; axis < walk.rank; axis++) {
        uint64_t outer = quotient(index, walk.axes[axis].length), own = index - outer * walk.axes[axis].length.value;
        for (int view = 0; view < RMT_WALK_VIEWS; view++) found.at[view] += own * walk.axes[axis].steps[view];
        index = outer;
    }
    return found;
}

/* How many of the elements from `start` to `end` are in the first run. */
__device__ inline int run_length(int64_t start, int64_t end, int most = RMT_RUN) {
    return end - start < most ? int(end - start) : most;
}

} // namespace

#endif
