/* Valid as C and as C++. The tests find lines by their comments. */
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
namespace physics {
#endif

volatile double sink;

static inline __attribute__((always_inline)) void inner(double x) {
    sink = x * x; /* inner */
}

static inline __attribute__((always_inline)) void middle(double x) {
    inner(x + 1); /* middle calls inner */
}

static __attribute__((noinline)) void hidden(int steps) {
    for (int i = 0; i < steps; i++)
        middle(i); /* hidden calls middle */
}

__attribute__((noinline)) void solve(int steps) {
    hidden(steps);
    if (steps < 0)
        abort();
    puts("solved");
}

#ifdef __cplusplus
}
using physics::solve;
#endif

int main(int count, char **words) {
    solve(count > 1 ? atoi(words[1]) : 1);
    return 0;
}
