/* Functions that use a planted amount of CPU time, however loaded the machine. */
#include <time.h>

#define KEEP __attribute__((noipa))
#define UNUSED unused __attribute__((unused))

struct stint {
    double cpu_end_ms, wall_look_ms;
};

static KEEP double clock_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* On a busy machine, a thread that keeps reading its CPU clock ends its turns between the kernel's
 * ticks, at which alone CPU timers fire. So it looks only when the time could be up. */
static KEEP int lasts(struct stint *stint) {
    double wall_ms = clock_ms(CLOCK_MONOTONIC);
    if (wall_ms < stint->wall_look_ms) return 1;
    double left_ms = stint->cpu_end_ms - clock_ms(CLOCK_THREAD_CPUTIME_ID);
    stint->wall_look_ms = wall_ms + left_ms;
    return left_ms > 0;
}

#define FOR_CPU_MS(ms) for (struct stint stint = {clock_ms(CLOCK_THREAD_CPUTIME_ID) + (ms), 0}; lasts(&stint);)
#define SPIN(turns) for (long turn = 0; turn < (turns); turn++) __asm__ volatile("")
#define BURN(ms) FOR_CPU_MS(ms) SPIN(300000)
#define BURNER(name) KEEP void name(double ms) { BURN(ms); }

/* After a call, keeps the caller's frame on the stack. */
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")
