/* Built twice, with one layout and two names. */
__attribute__((noinline)) static void NAME(void) { __asm__ volatile(""); }

void entry(void) { NAME(), NAME(); }
