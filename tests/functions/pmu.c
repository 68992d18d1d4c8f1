/* A stand-in for a CPU's counters, preloaded over `syscall`.
 *
 * Every hardware event counts page faults. Cache misses get a quarter of the time, branch misses
 * none, and cycles are refused as a container would refuse them.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

/* By descriptor: 1 more than its hardware event, or 0. */
static unsigned char events[1 << 16];

long syscall(long number, ...) {
    static long (*real)(long, ...);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(list, long);
    va_end(list);

    struct perf_event_attr attributes = {0};
    int event = 0;
    if (number == SYS_perf_event_open && !((struct perf_event_attr *)words[0])->type) {
        memcpy(&attributes, (void *)words[0], PERF_ATTR_SIZE_VER1);
        if (attributes.config == PERF_COUNT_HW_CPU_CYCLES) return errno = EPERM, -1;
        event = attributes.config + 1;
        attributes.type = PERF_TYPE_SOFTWARE, attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
        words[0] = (long)&attributes;
    }
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    uint16_t fd = words[0];
    if (result < 0) return result;
    if (number == SYS_perf_event_open) events[(uint16_t)result] = event;
    if (number == SYS_fcntl && (int)words[1] == F_DUPFD_CLOEXEC) events[(uint16_t)result] = events[fd];
    if (number == SYS_close) events[fd] = 0;
    if (number == SYS_read && events[fd]) {
        uint64_t *reading = (uint64_t *)words[1];
        if (events[fd] - 1 == PERF_COUNT_HW_CACHE_MISSES) reading[0] /= 4, reading[2] /= 4;
        if (events[fd] - 1 == PERF_COUNT_HW_BRANCH_MISSES) reading[0] = reading[2] = 0;
    }
    return result;
}
