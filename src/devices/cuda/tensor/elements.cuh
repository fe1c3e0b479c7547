/* Elements of any type, read into the arithmetic that serves them and written back. */
#ifndef RMT_DEVICES_CUDA_TENSOR_ELEMENTS_CUH
#define RMT_DEVICES_CUDA_TENSOR_ELEMENTS_CUH

#include "devices/cuda/tensor/complex.cuh"
#include "devices/cuda/tensor/walk.cuh"

namespace {

using integer = uint64_t; /* It wraps. A signed element has its sign extended. */

__device__ inline bool is_in(ramet_dtype dtype, uint32_t set) { return set >> dtype & 1; }

/* ---- The types in memory that a cast does not convert ---- */

struct f16 {
    uint16_t bits;
    f16() = default;
    __device__ explicit f16(float value) : bits(__half_as_ushort(__float2half_rn(value))) {}
    __device__ operator float() const { return __half2float(__ushort_as_half(bits)); }
};

struct bf16 {
    uint16_t bits;
    bf16() = default;
    __device__ explicit bf16(float value) : bits(__bfloat16_as_ushort(__float2bfloat16_rn(value))) {}
    __device__ operator float() const { return __bfloat162float(__ushort_as_bfloat16(bits)); }
};

template <typename Part> struct alignas(2 * sizeof(Part)) pair {
    Part re, im;
    pair() = default;
    __device__ explicit pair(complex z) : re(Part(z.re)), im(Part(z.im)) {}
    __device__ operator complex() const { return {re, im}; }
};

/* ---- Runs: `count` elements, of at most N, that are `step` bytes apart ---- */

template <typename T, int N> struct run { T of[N]; };

template <typename Stored, int N> struct alignas(N * sizeof(Stored) < 16 ? N * sizeof(Stored) : 16) vector {
    Stored of[N];
};

template <typename T = void> __device__ inline T *pointer(rmt_address at) {
    return reinterpret_cast<T *>(at); /* NOLINT(performance-no-int-to-ptr) */
}

template <typename Stored, int N> __device__ inline bool is_vector(rmt_address at, int64_t step, int count) {
    return N == 1 || (count == N && step == int64_t(sizeof(Stored)) && at % alignof(vector<Stored, N>) == 0);
}

/* A short run repeats its first element. */
template <typename Stored, typename T, int N>
__device__ inline run<T, N> read_as(rmt_address at, int64_t step, int count) {
    vector<Stored, N> stored;
    if (is_vector<Stored, N>(at, step, count)) stored = *pointer<const vector<Stored, N>>(at);
    else
        for (int i = 0; i < N; i++) stored.of[i] = *pointer<const Stored>(at + (i < count ? i * step : 0));
    run<T, N> values;
    for (int i = 0; i < N; i++) values.of[i] = T(stored.of[i]); /* NOLINT(bugprone-signed-char-misuse) */
    return values;
}

template <typename Stored, typename T, int N>
__device__ inline void write_as(rmt_address at, int64_t step, int count, const run<T, N> &values) {
    vector<Stored, N> stored;
    for (int i = 0; i < N; i++) stored.of[i] = Stored(values.of[i]);
    if (is_vector<Stored, N>(at, step, count)) *pointer<vector<Stored, N>>(at) = stored;
    else
        for (int i = 0; i < N; i++)
            if (i < count) *pointer<Stored>(at + i * step) = stored.of[i];
}

template <typename A, typename B> constexpr bool is_same = false;
template <typename A> constexpr bool is_same<A, A> = true;

/* A float serves the halves and f32, a double those and f64, and so on. */
template <typename T, int N>
__device__ inline run<T, N> read(ramet_dtype dtype, rmt_address at, int64_t step, int count) {
    if constexpr (is_same<T, complex>) {
        return dtype == RAMET_C64 ? read_as<pair<float>, T, N>(at, step, count)
                                  : read_as<pair<double>, T, N>(at, step, count);
    } else if constexpr (is_same<T, integer>) {
        switch (dtype) {
        case RAMET_I8: return read_as<int8_t, T, N>(at, step, count);
        case RAMET_I16: return read_as<int16_t, T, N>(at, step, count);
        case RAMET_I32: return read_as<int32_t, T, N>(at, step, count);
        case RAMET_U16: return read_as<uint16_t, T, N>(at, step, count);
        case RAMET_U32: return read_as<uint32_t, T, N>(at, step, count);
        case RAMET_I64:
        case RAMET_U64: return read_as<uint64_t, T, N>(at, step, count);
        default: return read_as<uint8_t, T, N>(at, step, count);
        }
    } else {
        if (is_same<T, double> && dtype == RAMET_F64) return read_as<double, T, N>(at, step, count);
        if (dtype == RAMET_F32) return read_as<float, T, N>(at, step, count);
        return dtype == RAMET_F16 ? read_as<f16, T, N>(at, step, count) : read_as<bf16, T, N>(at, step, count);
    }
}

/* A double is written as f32 or f64. */
template <typename T, int N>
__device__ inline void write(ramet_dtype dtype, rmt_address at, int64_t step, int count, const run<T, N> &values) {
    if constexpr (is_same<T, complex>) {
        if (dtype == RAMET_C64) write_as<pair<float>>(at, step, count, values);
        else write_as<pair<double>>(at, step, count, values);
    } else if constexpr (is_same<T, integer>) {
        if (dtype == RAMET_I64 || dtype == RAMET_U64) write_as<uint64_t>(at, step, count, values);
        else if (dtype == RAMET_I32 || dtype == RAMET_U32) write_as<uint32_t>(at, step, count, values);
        else if (dtype == RAMET_I16 || dtype == RAMET_U16) write_as<uint16_t>(at, step, count, values);
        else write_as<uint8_t>(at, step, count, values);
    } else if (dtype == RAMET_F32) {
        write_as<float>(at, step, count, values);
    } else if constexpr (is_same<T, double>) {
        write_as<double>(at, step, count, values);
    } else {
        if (dtype == RAMET_F16) write_as<f16>(at, step, count, values);
        else write_as<bf16>(at, step, count, values);
    }
}

/* ---- Single elements ---- */

template <typename T> __device__ inline T read_one(ramet_dtype dtype, rmt_address at) {
    return read<T, 1>(dtype, at, 0, 1).of[0];
}

template <typename T> __device__ inline void write_one(ramet_dtype dtype, rmt_address at, T value) {
    write(dtype, at, 0, 1, run<T, 1>{{value}});
}

/* Of any float or complex type but, for writing, the halves. */
__device__ inline complex read_inexact(ramet_dtype dtype, rmt_address at) {
    return is_in(dtype, RAMET_COMPLEXES) ? read_one<complex>(dtype, at) : complex{read_one<double>(dtype, at), 0};
}

__device__ inline void write_inexact(ramet_dtype dtype, rmt_address at, complex z) {
    if (is_in(dtype, RAMET_COMPLEXES)) write_one(dtype, at, z);
    else write_one(dtype, at, z.re);
}

/* ---- Bits, whatever they mean ---- */

__device__ inline uint4 read_bits(const void *at, uint32_t bytes) {
    switch (bytes) {
    case 1: return make_uint4(*static_cast<const uint8_t *>(at), 0, 0, 0);
    case 2: return make_uint4(*static_cast<const uint16_t *>(at), 0, 0, 0);
    case 4: return make_uint4(*static_cast<const uint32_t *>(at), 0, 0, 0);
    case 8: {
        uint2 words = *static_cast<const uint2 *>(at);
        return make_uint4(words.x, words.y, 0, 0);
    }
    default: return *static_cast<const uint4 *>(at);
    }
}

__device__ inline void write_bits(void *at, uint32_t bytes, uint4 bits) {
    switch (bytes) {
    case 1: *static_cast<uint8_t *>(at) = uint8_t(bits.x); break;
    case 2: *static_cast<uint16_t *>(at) = uint16_t(bits.x); break;
    case 4: *static_cast<uint32_t *>(at) = bits.x; break;
    case 8: *static_cast<uint2 *>(at) = make_uint2(bits.x, bits.y); break;
    default: *static_cast<uint4 *>(at) = bits;
    }
}

} // namespace

#endif
