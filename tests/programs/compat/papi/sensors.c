/* Usage: sensors COMMAND EVENT… Prints each event's value before and after the command. */
#include "check.h"

int main(int count, char **words) {
    int set = PAPI_NULL;
    long long before[32], after[32];
    PAPI_library_init(PAPI_VER_CURRENT);
    OK(PAPI_create_eventset(&set));
    for (int i = 2; i < count; i++) OK(PAPI_add_named_event(set, words[i]));
    OK(PAPI_start(set));
    OK(PAPI_hl_region_begin("command"));
    OK(PAPI_read(set, before));
    CHECK(!system(words[1]));
    OK(PAPI_stop(set, after));
    OK(PAPI_hl_region_end("command"));
    for (int i = 2; i < count; i++) printf("%lld %lld\n", before[i - 2], after[i - 2]);
}
