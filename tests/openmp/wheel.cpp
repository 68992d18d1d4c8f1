// An extension of a Python wheel. With another runtime's team, every thread would be thread 0.
#include <omp.h>
#ifdef AWAITED
#include <future>
#endif

extern "C" int add_thread_numbers() {
    int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum) // team
    sum += omp_get_thread_num();
    return sum;
}

// The loader holds its lock meanwhile.
#ifdef EARLY
static int early = add_thread_numbers();
#endif
#ifdef AWAITED
static int awaited = std::async(std::launch::async, add_thread_numbers).get();
#endif
