/* In one region, a counter that wraps at 50 J gains 160 J. Then main ends before the process does. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/inotify.h>

#include "check.h"

static const char counter[] = "zones/class/powercap/intel-rapl:0/energy_uj";

int main(void) {
    char event[sizeof(struct inotify_event)], text[16];
    int file = open(counter, O_WRONLY), reads = inotify_init();
    CHECK(inotify_add_watch(reads, counter, IN_ACCESS) >= 0);
    OK(PAPI_hl_region_begin("long"));
    for (int joules = 40; joules <= 160; joules += 40) {
        CHECK(pwrite(file, text, sprintf(text, "%08d\n", joules % 50 * 1000000), 0) > 0);
        /* One look at the counter is at most five reads, and one may have begun already. */
        for (int seen = 0; seen < 12; seen++) CHECK(read(reads, event, sizeof event) > 0);
    }
    OK(PAPI_hl_region_end("long"));
    pthread_exit(NULL);
}
