/* One of two tasks without MPI. Both set their metadata, and only then the reader flushes.
 *   task NAME r|w */
#include <adiak.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <stdio.h>

static void meet(const char *mode) { fclose(fopen("turn", mode)); }

int main(int argc, char **argv) {
    char config[100];
    cali_ConfigManager manager;
    const char *name = argv[argc - 2], *mode = argv[argc - 1];
    sprintf(config, "runtime-report,region.count,print.metadata,output=flush.%s", name);
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, config);
    cali_ConfigManager_start(&manager);

    cali_set_global_string_byname("case", name);
    cali_set_global_string_byname("stage", "early");
    adiak_namevalue("input", adiak_general, NULL, "%s", name);
    CALI_WRAP_STATEMENT(name, meet(mode));
    cali_ConfigManager_flush(&manager);

    adiak_clean();
    cali_set_global_string_byname("stage", "late");
    return 0;
}
