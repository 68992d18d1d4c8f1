/* Prints the nanoseconds that an empty parallel region, loop or task takes at best. */
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { BATCHES = 50, REPEATS = 2000 };

static void nothing(void) { __asm__ volatile(""); }

static void regions(void) {
    for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel
        nothing();
    }
}

static void loops(void) {
#pragma omp parallel
    for (int i = 0; i < REPEATS; i++) {
#pragma omp for
        for (int j = 0; j < 2; j++) nothing();
    }
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < REPEATS; i++) {
#pragma omp task
        nothing();
    }
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    void (*run)(void) = !strcmp(name, "loop") ? loops : !strcmp(name, "task") ? tasks : regions;
    double best = 1e9;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = omp_get_wtime();
        run();
        double seconds = omp_get_wtime() - start;
        if (seconds < best) best = seconds;
    }
    printf("%f\n", best / REPEATS * 1e9);
}
