/* Every kind of Score-P annotation. With an argument, it leaves its folder and ends with code 3. */
#include <scorep/SCOREP_User.h>
#include <stdio.h>
#include <unistd.h>

#include <ergscope.h>

SCOREP_USER_GLOBAL_REGION_DEFINE(everywhere)
SCOREP_USER_METRIC_GLOBAL(cells)

__attribute__((noinline)) void tiny(void) { __asm__ volatile(""); }

__attribute__((noinline)) void solve(int step) {
    SCOREP_USER_REGION_DEFINE(sweep)
    SCOREP_USER_REGION_BEGIN(sweep, "sweep", SCOREP_USER_REGION_TYPE_LOOP | SCOREP_USER_REGION_TYPE_DYNAMIC)
    SCOREP_USER_PARAMETER_INT64("step", step)
    SCOREP_USER_PARAMETER_STRING("solver", "cg")
    SCOREP_USER_METRIC_DOUBLE(cells, 2.5)
    for (int i = 0; i < 1000; i++) tiny();
    ergscope_begin("native");
    usleep(20000);
    ergscope_end("native");
    SCOREP_USER_REGION_END(sweep)
    (void)step;
}

int main(int argc, char **argv) {
    SCOREP_USER_METRIC_INIT(cells, "cells", "Mcell", SCOREP_USER_METRIC_TYPE_DOUBLE, SCOREP_USER_METRIC_CONTEXT_CALLPATH)
    SCOREP_USER_REGION_INIT(everywhere, "global", SCOREP_USER_REGION_TYPE_PHASE)
    SCOREP_USER_REGION_ENTER(everywhere)
    for (int step = 0; step < 4; step++) solve(step);
    SCOREP_USER_REGION_END(everywhere)
    for (int i = 0; i < 2; i++) {
        char name[16];
        snprintf(name, sizeof name, "io %d", i);
        SCOREP_USER_REGION_BY_NAME_BEGIN(name, SCOREP_USER_REGION_TYPE_COMMON)
#ifdef SCOREP_USER_ENABLE
        SCOREP_User_RegionByNameEnd(name);
#endif
    }
    int was_on = SCOREP_RECORDING_IS_ON();
    SCOREP_RECORDING_OFF()
    solve(9);
    printf("%d %d\n", was_on, SCOREP_RECORDING_IS_ON());
    SCOREP_RECORDING_ON()
    return argc > 1 && chdir(argv[1]) == 0 ? 3 : 0;
}
