/* Spends 0.4 s of CPU time on one inlined line. With "hang", it then goes on until it is killed. */
#include <time.h>

static volatile double sink = 1;

static inline __attribute__((always_inline)) void divide(void) {
    for (int i = 0; i < 1000000; i++) sink = 3 / sink; /* planted */
}

static __attribute__((noinline)) void spin(void) {
    divide(); /* its caller */
}

int main(int count, char **words) {
    (void)words;
    while (clock() < 0.4 * CLOCKS_PER_SEC || count > 1)
        spin();
    return 0;
}
