/* Prints the nanoseconds that an empty parallel region, loop or task takes with two threads. */
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { REPEATS = 100000 };

static void nothing(void) { __asm__ volatile(""); }

static void regions(void) {
    for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel num_threads(2)
        nothing();
    }
}

static void loops(void) {
#pragma omp parallel num_threads(2)
    for (int i = 0; i < REPEATS; i++) {
#pragma omp for
        for (int j = 0; j < 2; j++) nothing();
    }
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < REPEATS; i++) {
#pragma omp task
        nothing();
    }
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    void (*run)(void) = !strcmp(name, "loop") ? loops : !strcmp(name, "task") ? tasks : regions;
    run();
    double start = omp_get_wtime();
    run();
    printf("%f\n", (omp_get_wtime() - start) / REPEATS * 1e9);
}
