#include "base/cpu.h"

#include "base/memory.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

const char *rmt_isa_name(rmt_isa isa) {
    static const char *const names[RMT_ISA_COUNT] = {"scalar", "avx2", "avx512", "neon"};
    return names[isa];
}

bool rmt_cpu_has(rmt_isa isa) {
#if defined(__x86_64__)
    /* Every processor with AVX2 and FMA has F16C, which clang 14 cannot ask about. */
    if (isa == RMT_ISA_AVX2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == RMT_ISA_AVX512)
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    if (isa == RMT_ISA_NEON) return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
    return isa == RMT_ISA_SCALAR;
}

ramet_status rmt_isa_choose(const char *name, rmt_isa *out, ramet_error *err) {
    for (int isa = RMT_ISA_COUNT - 1; isa >= 0; isa--) {
        if (name ? strcmp(name, rmt_isa_name((rmt_isa)isa)) != 0 : !rmt_cpu_has((rmt_isa)isa)) continue;
        *out = (rmt_isa)isa;
        return rmt_cpu_has(*out) ? RAMET_OK : rmt_fail(err, RAMET_ERR_UNSUPPORTED, "this processor lacks %s", name);
    }
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "isa is '%s', not scalar, avx2, avx512 or neon", name);
}

/* The number at the start of a small system file, and the one after it. 0 where there is none, as for "max". */
static uint64_t read_numbers(const char *path, uint64_t *second) {
    char line[64] = "", *rest = NULL;
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file)) line[0] = '\0';
        fclose(file);
    }
    long long first = strtoll(line, &rest, 10);
    if (second) *second = strtoull(rest, NULL, 10);
    return first > 0 ? (uint64_t)first : 0;
}

static size_t cores_in_affinity_mask(void) {
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    CPU_ZERO(&cores);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        char path[96]; /* A core goes by the first of its hardware threads. */
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu);
        CPU_SET(access(path, R_OK) == 0 ? read_numbers(path, NULL) : cpu, &cores);
    }
    return (size_t)CPU_COUNT(&cores);
}

static size_t within_quota(size_t processors, bool rounds_up) {
    uint64_t period = 0, quota = read_numbers("/sys/fs/cgroup/cpu.max", &period);
    if (!quota) {
        quota = read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", NULL);
        period = read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", NULL);
    }
    if (quota && period) processors = rmt_min(processors, rounds_up ? rmt_div_up(quota, period) : quota / period);
    return rmt_max(1, processors);
}

size_t rmt_cpu_cores(void) { return within_quota(cores_in_affinity_mask(), false); }

size_t rmt_cpu_threads(void) {
    cpu_set_t allowed;
    bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return within_quota((size_t)(has_mask ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN)), true);
}

uint64_t rmt_memory_limit(void) {
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t container = read_numbers("/sys/fs/cgroup/memory.max", NULL);
    if (!container) container = read_numbers("/sys/fs/cgroup/memory/memory.limit_in_bytes", NULL);
    return container ? rmt_min(machine, container) : machine;
}

/* The number after `label` in the first lines of a system file, or 0. */
static uint64_t read_labelled(const char *path, const char *label) {
    char text[4096] = "";
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    const char *found = fread(text, 1, sizeof text - 1, file) ? strstr(text, label) : NULL;
    fclose(file);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Of what a container holds, cached files can be dropped, but not its processes' own memory or what they share. */
static uint64_t memory_kept_by_container(void) {
    static const char unified[] = "/sys/fs/cgroup/memory.stat", older[] = "/sys/fs/cgroup/memory/memory.stat";
    return read_labelled(unified, "anon ") + read_labelled(unified, "\nshmem ") + read_labelled(older, "\ntotal_rss ") +
           read_labelled(older, "\ntotal_shmem ");
}

uint64_t rmt_memory_available(void) {
    uint64_t limit = rmt_memory_limit(), left = limit - rmt_min(limit, memory_kept_by_container());
    return rmt_min(read_labelled("/proc/meminfo", "MemAvailable:") << 10, left);
}

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double rmt_seconds(void) { return read_clock(CLOCK_MONOTONIC); }
double rmt_thread_seconds(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

uint64_t rmt_entropy(void) {
    uint64_t bits = 0;
    return getentropy(&bits, sizeof bits) == 0 ? bits : (uint64_t)(rmt_seconds() * 1e9);
}
