/* With `burn`, works in a region on its own thread, in another thread and in a forked child.
 * Otherwise visits a region, and sets the metadata `case`, both named by its argument; a second
 * argument is a command that it runs meanwhile. */
#include <caliper/cali.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/burn.h"

static KEEP void *burn(void *region) {
    cali_begin_region(region);
    /* On a busy machine the kernel can skip most samples of 100 ms. */
    BURN(300);
    cali_end_region(region);
    /* A collector outside the container has to find the thread alive. */
    usleep(200000);
    return NULL;
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "burn") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, burn, "thread");
        pthread_join(thread, NULL);
        if (fork() == 0) burn("child"), _exit(0);
        burn("parent");
        return wait(NULL) < 0;
    }
    cali_set_global_string_byname("case", argv[1]);
    cali_begin_region(argv[1]);
    int status = argc > 2 ? system(argv[2]) : 0;
    cali_end_region(argv[1]);
    return status != 0;
}
