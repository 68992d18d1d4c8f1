/* stolen SECONDS: spins on the clock under 16 KiB of stack, and prints the share of its time
 * that short interruptions took. Long ones are other programs' turns, and are left out. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    volatile char frames[16 << 10];
    double ran = 0, stolen = 0, seconds = argc > 1 ? atof(argv[1]) : 1;
    frames[0] = 0;
    for (double last = now(), time; ran < seconds; last = time) {
        double gap = (time = now()) - last;
        if (gap < 0.5e-6) ran += gap;
        else if (gap < 200e-6) stolen += gap;
    }
    printf("%f\n", stolen / ran);
    return frames[0];
}
