/* The reader's program with PAPI's regions. */
#include <papi.h>

int main(void) {
    int failed = PAPI_hl_region_begin("solve");
    for (volatile int i = 0; i < 1000000; i++) {}
    return failed || PAPI_hl_region_end("solve");
}
