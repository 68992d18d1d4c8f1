/* Works in a team, whose start ergscope stands in front of, and then keeps the recorder busy. */
#include "../programs/scenario.h"

#include "../programs/burn.h"

BURNER(in_team)

/* The recorder has libc compare a name of this length. */
#define NAME "a visit whose name is longer than 32 bytes"

static KEEP void team(void) {
#pragma omp parallel num_threads(2)
    in_team(100);
    FOR_CPU_MS(300)
        for (int i = 0; i < 10000; i++) ergscope_begin(NAME), ergscope_end(NAME);
}

MAIN(SCENARIO(team))
