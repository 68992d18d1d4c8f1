/* Launches one kernel from two lines, for --call-stacks. The tests look for the comments. */
#include "mock.h"

#include <ergscope.h>

static inline __attribute__((always_inline)) void boundary(void) {
    mock_launch("step", 1000); /* boundary */
}

static __attribute__((noipa)) void solve(int steps) {
    while (steps--) {
        mock_launch("step", 2000); /* solve */
        if (steps % 2) boundary();
    }
}

int main(void) {
    ergscope_begin("work");
    solve(10); /* main */
    ergscope_end("work");
    mock_call(SYNCHRONIZE);
    return 0;
}
