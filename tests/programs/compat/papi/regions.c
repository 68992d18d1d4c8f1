/* Nested regions with planted faults, in two threads and a child, and some mistakes. */
#include <ergscope.h>
#include <pthread.h>
#include <sys/wait.h>

#include "check.h"

static void *work(void *name) {
    OK(PAPI_hl_region_begin(name));
    touch(300);
    OK(PAPI_hl_region_end(name));
    return NULL;
}

int main(int count, char **words) {
    OK(PAPI_hl_region_begin("outer"));
    touch(1000);
    OK(PAPI_hl_read("outer"));
    ergscope_begin("native");
    for (int i = 0; i < 2; i++) work("in\"ner\\");
    ergscope_end("native");
    OK(PAPI_hl_region_end("outer"));
    OK(PAPI_hl_stop());
    CHECK(PAPI_hl_stop() == PAPI_ENOEVNT);

    pthread_t thread;
    pthread_create(&thread, NULL, work, "thread");
    pthread_join(thread, NULL);
    if (count > 1 && !strcmp(words[1], "careless")) {
        if (!fork()) work("child"), exit(0);
        wait(NULL);
        CHECK(PAPI_hl_region_end("never begun") == PAPI_EINVAL && PAPI_hl_region_begin(NULL) == PAPI_EINVAL);
        OK(PAPI_hl_region_begin("never ended"));
    }
    return chdir("/");
}
