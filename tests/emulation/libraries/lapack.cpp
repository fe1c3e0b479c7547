/* The decompositions of cuSOLVER and cuBLAS, over OpenBLAS's LAPACK. What may be overwritten is poisoned. Complex
 * elements are only bytes here, so one function serves the four types. */
#include "libraries/libraries.hpp"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <vector>

namespace emulation {
namespace {

struct element_type {
    char letter;
    int bytes;
    bool is_complex() const { return letter == 'c' || letter == 'z'; }
    int real_bytes() const { return bytes >> is_complex(); }
};

element_type type_of(char letter) { return {char(letter | 0x20), letter == 'S' ? 4 : letter == 'Z' ? 16 : 8}; }

/* The type of the function that this thread last looked up, which it calls next. */
thread_local element_type named;

bool has(const void *start, int64_t count, int bytes = named.bytes) {
    return count > 0 && uintptr_t(start) % bytes == 0 && is_on_device(start, count * bytes);
}

bool has_matrix(const void *start, int rows, int columns, int leading) {
    return rows > 0 && columns > 0 && leading >= rows && has(start, int64_t(columns - 1) * leading + rows);
}

/* Fortran takes everything by address, and after that the length of each letter. */
const void *address(const void *const &pointer) { return pointer; }
const void *address(const int &number) { return &number; }
const void *address(const char &letter) { return &letter; }

template <typename... Arguments> void lapack(element_type type, const char *routine, const Arguments &...arguments) {
    static void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    char name[16];
    snprintf(name, sizeof name, "%c%s_", type.letter, routine);
    void *found = library ? dlsym(library, name) : nullptr;
    if (!found) fault("OpenBLAS has no %s", name);
    else
        reinterpret_cast<void (*)(decltype(address(arguments))..., size_t, size_t, size_t, size_t)>(found)(
            address(arguments)..., 1, 1, 1, 1);
}

int space_for(int m, int n) { return 2 * n * n + 8 * (m + n) + 64; }
char letter_of(cublasFillMode_t triangle) { return "LU"[triangle]; }

/* ---- The size of a workspace ---- */

cudaError_t measure(int m, int n, int *size) {
    *size = space_for(m, n);
    return cudaSuccess;
}
cudaError_t general_space(void *, int m, int n, void *, int, int *size) { return measure(m, n, size); }
cudaError_t potrf_space(void *, cublasFillMode_t, int n, void *, int, int *size) { return measure(n, n, size); }
cudaError_t orgqr_space(void *, int m, int n, int, void *, int, void *, int *size) { return measure(m, n, size); }
cudaError_t gesvd_space(void *, int m, int n, int *size) { return measure(m, n, size); }
cudaError_t syevd_space(void *, cusolverEigMode_t, cublasFillMode_t, int n, void *, int, void *, int *size) {
    return measure(n, n, size);
}

bool has_space(const void *space, int size, int m, int n) { return size >= space_for(m, n) && has(space, size); }

/* ---- A matrix at a time ---- */

cudaError_t getrf(emulated_handle *h, int m, int n, void *a, int lda, void *space, int *pivots, int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, m, n, lda) && has(space, space_for(m, n)) && holds(pivots, std::min(m, n)) &&
                      holds(info, 1));
    return enqueue(h->stream, [=, t = named] { lapack(t, "getrf", m, n, a, lda, pivots, info); });
}

void solve_factored(element_type t, cublasOperation_t form, int n, int k, const void *a, int lda, const int *pivots,
                    void *b, int ldb) {
    for (int i = 0; i < n; i++)
        if (pivots[i] <= i || pivots[i] > n) return void(fault("pivot %d of %d is %d", i + 1, n, pivots[i]));
    int info;
    lapack(t, "getrs", "NTC"[form], n, k, a, lda, pivots, b, ldb, &info);
}

cudaError_t getrs(emulated_handle *h, cublasOperation_t form, int n, int k, const void *a, int lda, const int *pivots,
                  void *b, int ldb, int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, n, n, lda) && has_matrix(b, n, k, ldb) && holds(pivots, n) && holds(info, 1));
    return enqueue(h->stream, [=, t = named] { solve_factored(t, form, n, k, a, lda, pivots, b, ldb); });
}

/* The scale is on the host, and is read before the call returns. */
std::vector<char> copy_of(const void *scale) {
    return {static_cast<const char *>(scale), static_cast<const char *>(scale) + named.bytes};
}

cudaError_t trsm(emulated_handle *h, cublasSideMode_t, cublasFillMode_t triangle, cublasOperation_t form,
                 cublasDiagType_t diagonal, int n, int k, const void *alpha, const void *a, int lda, void *b, int ldb) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, n, n, lda) && has_matrix(b, n, k, ldb) && !is_on_device(alpha, 1));
    return enqueue(h->stream, [=, t = named, scale = copy_of(alpha)] {
        lapack(t, "trsm", 'L', letter_of(triangle), "NTC"[form], "NU"[diagonal], n, k, scale.data(), a, lda, b, ldb);
    });
}

/* The batched form is documented to use the other triangle as a workspace. */
void factor_positive(element_type t, cublasFillMode_t triangle, int n, void *a, int lda, int *info) {
    lapack(t, "potrf", letter_of(triangle), n, a, lda, info);
    for (int column = 1; column < n && triangle == CUBLAS_FILL_MODE_LOWER; column++)
        memset(static_cast<char *>(a) + size_t(column) * lda * t.bytes, POISON, size_t(column) * t.bytes);
}

cudaError_t potrf(emulated_handle *h, cublasFillMode_t triangle, int n, void *a, int lda, void *space, int size,
                  int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, n, n, lda) && has_space(space, size, n, n) && holds(info, 1));
    return enqueue(h->stream, [=, t = named] { factor_positive(t, triangle, n, a, lda, info); });
}

cudaError_t geqrf(emulated_handle *h, int m, int n, void *a, int lda, void *scales, void *space, int size, int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, m, n, lda) && has(scales, std::min(m, n)) && has_space(space, size, m, n) &&
                      holds(info, 1));
    return enqueue(h->stream, [=, t = named] { lapack(t, "geqrf", m, n, a, lda, scales, space, size, info); });
}

cudaError_t orgqr(emulated_handle *h, int m, int n, int k, void *a, int lda, const void *scales, void *space, int size,
                  int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(m >= n && n >= k);
    EMULATION_REQUIRE(has_matrix(a, m, n, lda) && has(scales, k) && has_space(space, size, m, n) && holds(info, 1));
    return enqueue(h->stream, [=, t = named] {
        lapack(t, t.is_complex() ? "ungqr" : "orgqr", m, n, k, a, lda, scales, space, size, info);
    });
}

cudaError_t gesvd(emulated_handle *h, char of_u, char of_v, int m, int n, void *a, int lda, void *s, void *u, int ldu,
                  void *vh, int ldv, void *space, int size, void *, int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(m >= n && ldu >= m && ldv >= n && strchr("NSA", of_u) && strchr("NSA", of_v));
    EMULATION_REQUIRE(has_matrix(a, m, n, lda) && has(s, n, named.real_bytes()) && has_space(space, size, m, n) &&
                      holds(info, 1));
    EMULATION_REQUIRE(of_u == 'N' || has_matrix(u, m, of_u == 'A' ? m : n, ldu));
    EMULATION_REQUIRE(of_v == 'N' || has_matrix(vh, n, n, ldv));
    return enqueue(h->stream, [=, t = named] {
        std::vector<double> reals(5 * n);
        if (t.is_complex())
            lapack(t, "gesvd", of_u, of_v, m, n, a, lda, s, u, ldu, vh, ldv, space, size, reals.data(), info);
        else lapack(t, "gesvd", of_u, of_v, m, n, a, lda, s, u, ldu, vh, ldv, space, size, info);
        memset(a, POISON, (size_t(n - 1) * lda + m) * t.bytes);
    });
}

cudaError_t syevd(emulated_handle *h, cusolverEigMode_t vectors, cublasFillMode_t triangle, int n, void *a, int lda,
                  void *values, void *space, int size, int *info) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(has_matrix(a, n, n, lda) && has(values, n, named.real_bytes()) && has_space(space, size, n, n) &&
                      holds(info, 1));
    return enqueue(h->stream, [=, t = named] {
        std::vector<double> reals(3 * n);
        if (t.is_complex())
            lapack(t, "heev", "NV"[vectors], letter_of(triangle), n, a, lda, values, space, size, reals.data(), info);
        else lapack(t, "syev", "NV"[vectors], letter_of(triangle), n, a, lda, values, space, size, info);
    });
}

/* ---- Batches, whose lists of addresses are on the device ---- */

cudaError_t for_each(emulated_handle *h, int count, const std::function<void(element_type, int)> &work) {
    return enqueue(h->stream, [=, t = named] {
        for (int i = 0; i < count; i++) work(t, i);
    });
}

cudaError_t getrf_batched(emulated_handle *h, int n, void *const *a, int lda, int *pivots, int *infos, int count) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(lda >= n && holds(a, count) && holds(pivots, int64_t(n) * count) && holds(infos, count));
    return for_each(h, count,
                    [=](element_type t, int i) { lapack(t, "getrf", n, n, a[i], lda, pivots + i * n, infos + i); });
}

cudaError_t getrs_batched(emulated_handle *h, cublasOperation_t form, int n, int k, void *const *a, int lda,
                          const int *pivots, void *const *b, int ldb, int *info, int count) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(lda >= n && ldb >= n && holds(a, count) && holds(b, count) && holds(pivots, int64_t(n) * count) &&
                      !holds(info, 1));
    *info = 0;
    return for_each(
        h, count, [=](element_type t, int i) { solve_factored(t, form, n, k, a[i], lda, pivots + i * n, b[i], ldb); });
}

cudaError_t trsm_batched(emulated_handle *h, cublasSideMode_t, cublasFillMode_t triangle, cublasOperation_t form,
                         cublasDiagType_t diagonal, int n, int k, const void *alpha, void *const *a, int lda,
                         void *const *b, int ldb, int count) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(lda >= n && ldb >= n && holds(a, count) && holds(b, count) && !is_on_device(alpha, 1));
    return for_each(h, count, [=, scale = copy_of(alpha)](element_type t, int i) {
        lapack(t, "trsm", 'L', letter_of(triangle), "NTC"[form], "NU"[diagonal], n, k, scale.data(), a[i], lda, b[i],
               ldb);
    });
}

cudaError_t potrf_batched(emulated_handle *h, cublasFillMode_t triangle, int n, void *const *a, int lda, int *infos,
                          int count) {
    EMULATION_ENTER();
    EMULATION_REQUIRE(lda >= n && holds(a, count) && holds(infos, count));
    return for_each(h, count, [=](element_type t, int i) { factor_positive(t, triangle, n, a[i], lda, infos + i); });
}

function solver_routine(const char *name) {
    EMULATION_OFFER("getrf", getrf);
    EMULATION_OFFER("getrf_bufferSize", general_space);
    EMULATION_OFFER("getrs", getrs);
    EMULATION_OFFER("potrf", potrf);
    EMULATION_OFFER("potrf_bufferSize", potrf_space);
    EMULATION_OFFER("potrfBatched", potrf_batched);
    EMULATION_OFFER("geqrf", geqrf);
    EMULATION_OFFER("geqrf_bufferSize", general_space);
    EMULATION_OFFER(named.is_complex() ? "ungqr" : "orgqr", orgqr);
    EMULATION_OFFER(named.is_complex() ? "ungqr_bufferSize" : "orgqr_bufferSize", orgqr_space);
    EMULATION_OFFER("gesvd", gesvd);
    EMULATION_OFFER("gesvd_bufferSize", gesvd_space);
    EMULATION_OFFER(named.is_complex() ? "heevd" : "syevd", syevd);
    EMULATION_OFFER(named.is_complex() ? "heevd_bufferSize" : "syevd_bufferSize", syevd_space);
    return nullptr;
}

function blas_routine(const char *name) {
    EMULATION_OFFER("trsm_v2", trsm);
    EMULATION_OFFER("trsmBatched", trsm_batched);
    EMULATION_OFFER("getrfBatched", getrf_batched);
    EMULATION_OFFER("getrsBatched", getrs_batched);
    return nullptr;
}

} // namespace

function find_typed(const char *prefix, const char *name) {
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || !name[length] || !strchr("SDCZ", name[length])) return nullptr;
    named = type_of(name[length]);
    return (strcmp(prefix, "cublas") ? solver_routine : blas_routine)(name + length + 1);
}

function find_in_solver(const char *name) {
    EMULATION_OFFER("cusolverDnCreate", create_handle);
    EMULATION_OFFER("cusolverDnDestroy", destroy_handle);
    EMULATION_OFFER("cusolverDnSetStream", set_stream);
    return find_typed("cusolverDn", name);
}

} // namespace emulation
