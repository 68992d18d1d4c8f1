/* More phases than the library keeps a copy of, and then new names at one address. */
#include <caliper/cali.h>
#include <stdio.h>

static void phase(const char *name) {
    CALI_MARK_PHASE_BEGIN(name);
    CALI_WRAP_STATEMENT("region", (void)0);
    CALI_MARK_PHASE_END(name);
}

int main(void) {
    for (int visit = 0; visit < 5000; visit++) phase("many");
    char name[2] = "";
    for (const char *letter = "aba"; (*name = *letter); letter++) phase(name);

    cali_get_current_region_or("");
    CALI_MARK_COMM_REGION_BEGIN("last");
    puts(cali_get_current_region_or("none"));
    CALI_MARK_COMM_REGION_END("last");
}
