/* Records as many events as its argument says: nested regions on two threads. */
#include <ergscope.h>
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 2, EVENTS_A_STEP = 8 };

static void *work(void *steps) {
    ergscope_region step = ergscope_define("step");
    ergscope_region parts[] = {ergscope_define("pack"), ergscope_define("solve"),
                               ergscope_define("unpack")};
    ergscope_begin("main");
    for (long i = 0; i < *(long *)steps; i++) {
        ergscope_enter(step);
        for (int part = 0; part < 3; part++) {
            ergscope_enter(parts[part]);
            ergscope_exit(parts[part]);
        }
        ergscope_exit(step);
    }
    ergscope_end("main");
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    long steps = atol(arguments[1]) / THREADS / EVENTS_A_STEP;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, &steps)) return 1;
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
