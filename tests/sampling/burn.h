/* Functions that use a planted amount of CPU time, however loaded the machine. */
#include <time.h>

#define KEEP __attribute__((noipa))
#define UNUSED unused __attribute__((unused))

static KEEP double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

#define SPIN(turns) for (long turn = 0; turn < (turns); turn++) __asm__ volatile("")
#define BURN(ms) for (double end = cpu_ms() + (ms); cpu_ms() < end;) SPIN(300000)
#define BURNER(name) KEEP void name(double ms) { BURN(ms); }

/* After a call, keeps the caller's frame on the stack. */
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")
