/* What comes before and after the experts' products: the choice of experts, and the sum of their results. */
#ifndef RMT_DEVICES_CUDA_STEP_EXPERTS_CUH
#define RMT_DEVICES_CUDA_STEP_EXPERTS_CUH

#include "devices/cuda/step/kernels/common.cuh"

/* No two experts have the same, even if scores are NaN. Of equal scores the first stands higher. */
__device__ inline uint64_t standing(const float *scores, unsigned expert) {
    return uint64_t(rank_of(scores[expert])) << 32 | ~expert;
}

/* By a warp: the highest standing below `limit`. */
__device__ inline uint64_t next_best(const float *scores, unsigned experts, uint64_t limit) {
    uint64_t best = 0;
    for (unsigned expert = lane_id(); expert < experts; expert += RMT_WARP)
        if (uint64_t own = standing(scores, expert); own < limit) best = max(best, own);
    unsigned rank = warp_max(unsigned(best >> 32));
    return uint64_t(rank) << 32 | warp_max(best >> 32 == rank ? unsigned(best) : 0);
}

/* A warp chooses a row's experts, and counts its visits. Their slots are as yet counted from each expert's first. */
__device__ inline void choose(const rmt_route_parameters &p, unsigned row, unsigned *counts) {
    const float *scores = row_of(p.scores, row);
    rmt_cuda_visit *visits = p.visits + row * p.how.chosen;
    float highest = 0, total = 0;
    uint64_t best = UINT64_MAX;
    for (unsigned i = 0; i < p.how.chosen; i++) {
        best = next_best(scores, p.experts, best);
        unsigned expert = ~unsigned(best);
        if (!i) highest = scores[expert];
        float weight = exponential(scores[expert] - highest);
        total += weight;
        if (lane_id() == i % RMT_WARP) visits[i] = {expert, atomicAdd(&counts[expert], 1U), weight};
    }
    if (p.how.weighting == rmt_mixture::RMT_SOFTMAX_OF_ALL) {
        total = 0;
        for (unsigned i = lane_id(); i < p.experts; i += RMT_WARP) total += exponential(scores[i] - highest);
        total = warp_sum(total);
    }
    for (unsigned i = lane_id(); i < p.how.chosen; i += RMT_WARP) visits[i].weight /= total;
}

/* A warp lists the bands, and turns each expert's count into its first slot. */
__device__ inline void lay_out(const rmt_route_parameters &p, unsigned *counts) {
    rmt_route_counts before = {};
    for (unsigned expert = lane_id(); expert - lane_id() < p.experts; expert += RMT_WARP) {
        unsigned count = expert < p.experts ? counts[expert] : 0;
        unsigned slots = div_up(count, RMT_TILE_ROWS) * RMT_TILE_ROWS, bands = div_up(count, p.band_rows);
        rmt_route_counts end = {before.slots + running_sum(slots), before.bands + running_sum(bands)};
        unsigned first = end.slots - slots;
        if (count) counts[expert] = first;
        RMT_ROLLED
        for (unsigned i = 0; i < bands; i++)
            p.bands[end.bands - bands + i] = {expert, first + i * p.band_rows,
                                              min(p.band_rows, count - i * p.band_rows)};
        RMT_ROLLED
        for (unsigned i = count; i < slots; i++) p.sources[first + i] = -1;
        before = {__shfl_sync(RMT_ALL_LANES, end.slots, RMT_WARP - 1),
                  __shfl_sync(RMT_ALL_LANES, end.bands, RMT_WARP - 1)};
    }
    if (!lane_id()) *p.counts = before;
}

/* Which slot of its expert a visit gets is left to chance, since no row of a product depends on another. */
static __global__ void __launch_bounds__(RMT_ROUTE_THREADS) route(const rmt_route_parameters p) {
    RMT_SHARED(counts, unsigned[RMT_MAX_EXPERTS]);
    unsigned rows = *p.rows, chosen = unsigned(p.how.chosen);
    for (unsigned i = threadIdx.x; i < p.experts; i += blockDim.x) counts[i] = 0;
    take_turn();
    __syncthreads();
    for (unsigned row = warp_id(); row < rows; row += warp_count()) choose(p, row, counts);
    __syncthreads();
    if (!warp_id()) lay_out(p, counts);
    __syncthreads();
    RMT_ROLLED
    for (unsigned i = threadIdx.x; i < rows * chosen; i += blockDim.x)
        p.sources[p.visits[i].slot += counts[p.visits[i].expert]] = int32_t(i / chosen);
}
const rmt_cuda_kernel rmt_cuda_route = RMT_CUDA_KERNEL(route);

static __global__ void mix(const rmt_mix_parameters p) {
    take_turn();
    unsigned row = blockIdx.x, feature = blockIdx.y * RMT_ROW_THREADS + threadIdx.x;
    if (row >= *p.rows || feature >= p.width) return;
    const rmt_cuda_visit *visits = p.visits + row * p.chosen;
    float sum = 0;
    for (unsigned i = 0; i < p.chosen; i++)
        sum = fmaf(row_of(p.results, visits[i].slot)[feature], visits[i].weight, sum);
    row_of(p.out, row)[feature] = sum;
}
const rmt_cuda_kernel rmt_cuda_mix = RMT_CUDA_KERNEL(mix);

#endif
