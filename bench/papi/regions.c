/* Prints the nanoseconds of the fastest batch, for a region or with an argument for its floor. */
#include <papi.h>
#include <stdio.h>
#include <time.h>

enum { BATCHES = 20, PAIRS = 5000 };

static double now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int count, char **words) {
    double best_ns = 1e18;
    (void)words;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns(CLOCK_MONOTONIC);
        for (int pair = 0; pair < PAIRS; pair++) {
            if (count > 1) now_ns(CLOCK_THREAD_CPUTIME_ID), now_ns(CLOCK_THREAD_CPUTIME_ID);
            else if (PAPI_hl_region_begin("step") || PAPI_hl_region_end("step")) return 1;
        }
        double pair_ns = (now_ns(CLOCK_MONOTONIC) - start_ns) / PAIRS;
        if (pair_ns < best_ns) best_ns = pair_ns;
    }
    printf("%.0f\n", best_ns);
}
