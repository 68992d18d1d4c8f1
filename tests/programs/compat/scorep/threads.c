/* `touch` faults 300 pages in and `outer` calls it: twice on the main thread, once on another. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void touch(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 300 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 300 * page, MADV_NOHUGEPAGE);
    for (int i = 0; i < 300; i++) pages[i * page] = 1;
    usleep(10000);
}

void *outer(void *unused) { return touch(), unused; }

int main(void) {
    pthread_t thread;
    outer(NULL), outer(NULL);
    pthread_create(&thread, NULL, outer, NULL);
    pthread_join(thread, NULL);
    /* A child's exit must neither finalise the plug-ins nor write an experiment. */
    if (fork() == 0) exit(0);
    wait(NULL);
}
