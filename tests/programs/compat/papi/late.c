/* Starts the GPU's runtime, and then asks for an event whose name nothing else gives away. */
#include "check.h"

int hsa_init(void);

int main(void) {
    int set = PAPI_NULL;
    CHECK(!hsa_init() && PAPI_library_init(PAPI_VER_CURRENT) > 0 && !PAPI_create_eventset(&set));
    printf("%s\n", PAPI_strerror(PAPI_add_named_event(set, getenv("EVENT"))));
}
