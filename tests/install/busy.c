/* Spends CPU time in a function of a second thread, in a Caliper region, for samples to find. */
#include <caliper/cali.h>
#include <pthread.h>
#include <time.h>

static void *spin(void *unused) {
    CALI_MARK_BEGIN("busy");
    while (clock() < CLOCKS_PER_SEC / 2)
        for (volatile int i = 0; i < 1000000; i++) {}
    CALI_MARK_END("busy");
    return unused;
}

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, 0, spin, 0) || pthread_join(thread, 0);
}
