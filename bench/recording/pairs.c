/* Eight empty regions, nested three deep, each in a function of its own.
 *
 *   pairs COUNT   prints "ready", waits for a line, prints the wall nanoseconds a pair, waits again
 *
 * -DHANDLES and -DNAMES annotate them. -DFLOOR only reads the cycle counter twice a pair.
 * With none of these, a compiler's hooks can instrument the functions.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))

#if defined HANDLES
#include <ergscope.h>
static ergscope_region handles[8];
#define ENTER(number) ergscope_enter(handles[number])
#define EXIT(number) ergscope_exit(handles[number])
#elif defined NAMES
#include <ergscope.h>
#define ENTER(number) ergscope_begin("solver_region_" #number)
#define EXIT(number) ergscope_end("solver_region_" #number)
#elif !defined ENTER
#define ENTER(number) __asm__ volatile("")
#define EXIT(number) __asm__ volatile("")
#endif

#ifdef FLOOR
static inline void read_counter(void) {
#ifdef __aarch64__
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#else
    __asm__ volatile("rdtsc" ::: "rax", "rdx");
#endif
}
static inline void region0(void) {
    for (int i = 0; i < 8; i++) read_counter(), read_counter();
}
#else
#define REGION(number, inside)                                  \
    __attribute__((noinline)) static void region##number(void) { \
        ENTER(number);                                          \
        inside;                                                 \
        EXIT(number);                                           \
    }
REGION(7, )
REGION(6, )
REGION(5, )
REGION(4, (region5(), region6(), region7()))
REGION(3, )
REGION(2, )
REGION(1, (region2(), region3()))
REGION(0, (region1(), region4()))
#endif

UNTRACED static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

UNTRACED static void await_line(void) {
    fflush(stdout);
    for (int c = getchar(); c != '\n' && c != EOF; c = getchar()) {}
}

UNTRACED int main(int argc, char **argv) {
    long pairs = argc > 1 ? atol(argv[1]) : 0;
#ifdef HANDLES
    for (int i = 0; i < 8; i++) {
        char name[32];
        snprintf(name, sizeof name, "solver_region_%d", i);
        handles[i] = ergscope_define(name);
    }
#endif
    puts("ready");
    await_line();
    double start_ns = now_ns();
    for (long i = 0; i < pairs / 8; i++) region0();
    printf("%.3f\n", (now_ns() - start_ns) / pairs);
    await_line();
    return 0;
}
