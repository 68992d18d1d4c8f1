/* Uses PAPI itself, twice over, while SCOREP_METRIC_PAPI is counted. */
#include "check.h"

void count_own(void) {
    int set = PAPI_NULL;
    long long values[2];
    CHECK(!PAPI_is_initialized() && PAPI_library_init(PAPI_VER_CURRENT) > 0);
    OK(PAPI_create_eventset(&set));
    CHECK(!PAPI_add_named_event(set, "task-clock") && !PAPI_add_named_event(set, "faults") && !PAPI_start(set));
    touch(300);
    CHECK(!PAPI_stop(set, values) && is_about(values[1], 300));
    PAPI_shutdown();
}

int main(void) { count_own(), count_own(); }
