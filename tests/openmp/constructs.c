/* One case for each argument. The tests find constructs by the comments on their lines. */
#include <ergscope.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static long total;

static void add(long value) {
#pragma omp atomic
    total += value;
}

static void loop(void) {
    ergscope_begin("outer");
    for (int step = 0; step < 10; step++) {
#pragma omp parallel num_threads(4) /* team */
        {
#pragma omp for schedule(dynamic) /* loop */
            for (int i = 0; i < 10; i++) {
                ergscope_begin("inner");
                add(i);
                ergscope_end("inner");
            }
#pragma omp barrier /* barrier */
            add(1);
        }
    }
    ergscope_end("outer");
}

/* The workers wait 0.2 s for the primary thread, and are then idle for long. */
static void imbalance(void) {
    for (int step = 0; step < 2; step++) {
        ergscope_begin("uneven");
#pragma omp parallel num_threads(3) /* uneven */
        {
            add(1);
            if (omp_get_thread_num() == 0) {
                while (__atomic_load_n(&total, __ATOMIC_RELAXED) % 3) usleep(1000);
                ergscope_begin("slow");
                usleep(100000);
                ergscope_end("slow");
            }
        }
        ergscope_end("uneven");
        usleep(600000);
    }
}

static long fibonacci(int n) {
    long first, second;
    if (n < 2) {
        ergscope_begin("leaf");
        ergscope_end("leaf");
        return n;
    }
#pragma omp task shared(first) /* first */
    first = fibonacci(n - 1);
#pragma omp task shared(second) /* second */
    second = fibonacci(n - 2);
#pragma omp taskwait /* taskwait */
    return first + second;
}

static void tasks(void) {
    ergscope_begin("outer");
#pragma omp parallel num_threads(3) /* tasks */
#pragma omp single nowait
    {
        for (int i = 0; i < 20; i++) {
#pragma omp task untied
            {
                usleep(1000);
#pragma omp taskyield
                add(1);
            }
        }
#pragma omp task
        add(fibonacci(16));
    }
    ergscope_end("outer");
}

static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) /* above */
    {
#pragma omp parallel num_threads(3) /* below */
        add(omp_get_thread_num());
        add(1);
    }
}

#define PRAGMA(text) _Pragma(#text)
#define COMBINED(...)                                                                              \
    PRAGMA(omp parallel for num_threads(2) schedule(__VA_ARGS__))                                  \
    for (int i = 3; i < 100; i += 7) add(i)

/* Every function with which GCC starts a team; each must get all its arguments. */
static void forms(void) {
    COMBINED(monotonic : dynamic, 2);
    COMBINED(monotonic : guided, 2);
    COMBINED(monotonic : runtime);
    COMBINED(dynamic, 3);
    COMBINED(guided, 3);
    COMBINED(runtime);
    COMBINED(nonmonotonic : runtime);
#pragma omp parallel sections num_threads(2) /* sections */
    {
#pragma omp section
        add(1000);
#pragma omp section
        add(2000);
    }
    long sum = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
#pragma omp task in_reduction(+ : sum)
    sum += 10000;
    add(sum);
}

int main(int count, char **arguments) {
#define CASE(name)                                                                                 \
    if (count > 1 && !strcmp(arguments[1], #name)) name()
    CASE(loop);
    CASE(imbalance);
    CASE(tasks);
    CASE(nested);
    CASE(forms);
    printf("%ld\n", total);
}
