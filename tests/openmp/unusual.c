/* Teams, cancellation, a region of one thread, and a fork. */
#include <ergscope.h>
#include <omp.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    long total = 0;
#pragma omp teams num_teams(2)
#pragma omp parallel num_threads(1)
    usleep(1);
#pragma omp parallel num_threads(3)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; i++) {
#pragma omp cancel for if (i == 10)
        }
#pragma omp single
#pragma omp taskgroup
        for (int i = 0; i < 100; i++) {
#pragma omp task
            {
#pragma omp cancel taskgroup
            }
        }
/* LLVM's runtime sometimes hangs at this, with or without a tool. */
#ifndef __clang__
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#endif
#pragma omp barrier
    }
#pragma omp parallel if (total < 0)
#pragma omp taskloop reduction(+ : total)
    for (int i = 0; i < 10; i++) total += i;
    if (fork() == 0) {
#pragma omp parallel num_threads(1)
        usleep(1);
        _exit(0);
    }
    wait(NULL);
    ergscope_begin("after");
    ergscope_end("after");
    printf("%ld\n", total);
}
