/* Counters of the mock GPUs, whose runtime starts before PAPI does. A thread gives one wave. */
#include "../../../rocprofiler/mock/hip.h"
#include "check.h"

static uint64_t kernel;

static void launch(uint64_t gpu, uint64_t threads) { hipLaunchKernel(gpu, 1, kernel, threads); }

static double real(long long bits) {
    double value;
    return memcpy(&value, &bits, sizeof value), value;
}

static int started(const char *const *names) {
    int set = PAPI_NULL;
    OK(PAPI_create_eventset(&set));
    while (*names) OK(PAPI_add_named_event(set, *names++));
    return PAPI_start(set) ?: set;
}

#define STARTED(...) started((const char *[]){__VA_ARGS__, NULL})

static void sets(void) {
    long long values[4], sums[4] = {0};
    PAPI_library_init(PAPI_VER_CURRENT);
    int set = STARTED("rocm:::SQ_WAVES", "rocm:::FETCH_SIZE:device=1", "rocm:::L2CacheHit:device=0",
                      "rocp_sdk:::FETCH_SIZE:device=1");
    launch(GPU_A, 1000), launch(GPU_B, 100);
    OK(PAPI_read(set, values));
    CHECK(values[0] == 1000 && real(values[1]) == 62.5 && real(values[2]) == 75 && values[3] == 62);

    int sharing = STARTED("rocm:::SQ_WAVES:device=0");
    CHECK(STARTED("rocm:::TCC_READ:device=0") == PAPI_ECNFLCT);
    launch(GPU_A, 500);
    CHECK(!PAPI_stop(sharing, values) && values[0] == 500);

    OK(PAPI_accum(set, sums));
    launch(GPU_A, 20), launch(GPU_B, 4);
    CHECK(!PAPI_read(set, values) && values[0] == 20 && !PAPI_accum(set, sums));
    CHECK(sums[0] == 1520 && real(sums[1]) == 65);
    OK(PAPI_stop(set, NULL));
    CHECK(PAPI_add_named_event(set, "rocm:::TCC_READ:device=0") == PAPI_ECNFLCT);
    CHECK(PAPI_add_named_event(set, "rocm:::SQ_WAVE:device=1") == PAPI_ENOEVNT);
    CHECK(PAPI_query_named_event("rocm:::SQ_WAVES:device=2") == PAPI_ENOEVNT);

    set = STARTED("rocm:::TCC_READ:device=0");
    launch(GPU_A, 3);
    CHECK(!PAPI_read(set, values) && values[0] == 60);
}

int main(int count, char **words) {
    kernel = load("solve");
    launch(GPU_A, 7);
    if (count > 1) return sets(), 0;
    OK(PAPI_hl_region_begin("solve"));
    launch(GPU_A, 40), launch(GPU_B, 100);
    OK(PAPI_hl_region_end("solve"));
}
