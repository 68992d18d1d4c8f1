/* Fails if calls of a function of integers raise a flag of floating point. */
#include <fenv.h>

__attribute__((noinline)) void leaf(void) { __asm__ volatile(""); }

int main(void) {
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 200000; i++) leaf();
    return fetestexcept(FE_ALL_EXCEPT) != 0;
}
