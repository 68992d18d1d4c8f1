/* Regions with known numbers of page faults and context switches. */
#define _GNU_SOURCE
#include <ergscope.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void fault(const char *region, long pages) {
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(0, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    if (region) ergscope_begin(region);
    for (long index = 0; index < pages; index++) memory[index * page] = 1;
    if (region) ergscope_end(region);
}

static void *worker(void *unused) { return fault("thread", 700), unused; }

static void spin(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    for (double end = now.tv_sec + now.tv_nsec / 1e9 + seconds; now.tv_sec + now.tv_nsec / 1e9 < end;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

/* Puts a pipe with five bytes at every number, and checks that they are all still there. */
static int reuses_descriptors(void) {
    int ends[2];
    char bytes[8];
    fault("before", 300);
    if (pipe2(ends, O_NONBLOCK) || write(ends[1], "12345", 5) != 5) return 1;
    for (int fd = ends[1] + 1; fd < 5000; fd++)
        if (fcntl(fd, F_GETFD) >= 0) dup2(ends[0], fd);
    fault("after", 500);
    return read(ends[0], bytes, sizeof bytes) != 5;
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "descriptors")) return reuses_descriptors();
    pthread_t thread;
    ergscope_begin("outer");
    fault("inner", 2000), fault("inner", 1000), fault(NULL, 500);
    ergscope_pause(), fault(NULL, 4000), ergscope_resume();
    ergscope_end("outer");

    ergscope_begin("sleeps");
    for (int i = 0; i < 20; i++) usleep(1000);
    ergscope_end("sleeps");
    ergscope_begin("spins"), spin(0.05), ergscope_end("spins");

    pthread_create(&thread, NULL, worker, NULL), pthread_join(thread, NULL);
    if (!fork()) return fault("child", 900), 0;
    wait(NULL);
    ergscope_begin("unended"), fault(NULL, 600);
}
