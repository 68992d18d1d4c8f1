/* Preloaded, it slows down the system call with which a Python sample tests each page. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>

#include "../programs/burn.h"

/* Each call works for the first, as in a sandbox. The next alone sleeps for the second, as if stopped. */
int work_us, sleep_s;

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long (*next)(long, ...);
    if (!next) next = dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_rt_sigprocmask && a == -1) {
        if (sleep_s) nanosleep(&(struct timespec){.tv_sec = sleep_s}, NULL), sleep_s = 0;
        FOR_CPU_MS(work_us / 1e3);
    }
    return next(number, a, b, c, d, e, f);
}
