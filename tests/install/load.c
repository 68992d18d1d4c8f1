/* Loads each library that is named, which resolves all its symbols. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>

int main(int count, char **libraries) {
    for (int i = 1; i < count; i++) {
        if (!dlopen(libraries[i], RTLD_NOW)) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }
    puts(gnu_get_libc_version());
    return 0;
}
