/* Replaces functions that the recorder calls, with instrumented ones. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *mmap(void *at, size_t bytes, int protection, int flags, int fd, long offset) {
    return (void *)syscall(SYS_mmap, at, bytes, protection, flags, fd, offset);
}

int munmap(void *at, size_t bytes) { return syscall(SYS_munmap, at, bytes); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    return syscall(SYS_clock_gettime, clock, time);
}

int bcmp(const void *a, const void *b, size_t bytes) {
    const volatile char *left = a, *right = b;
    while (bytes--)
        if (*left++ != *right++) return 1;
    return 0;
}

__attribute__((noinline)) void work(void) { __asm__ volatile(""); }

static void *worker(void *unused) {
    for (int i = 0; i < 1000; i++) work();
    return unused;
}

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
}
