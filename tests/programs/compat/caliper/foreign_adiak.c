/* An Adiak that is not ours, with one value: a list of two integers. */
#include <stddef.h>

enum { INT = 3, LIST = 14, GENERAL = 2 };

typedef union {
    int number;
    long word;
} value;
typedef void (*listener)(const char *, int, const char *, value *, int *, void *);

static listener tool;

void adiak_register_cb(int version, int category, listener function) { tool = function; }
void adiak_list_namevals(void) {}
int adiak_num_subvals(int *type) { return 2; }

int adiak_get_subval(int *type, value *list, int index, int **subtype, value *element) {
    static int integer = INT;
    *subtype = &integer;
    element->number = index ? 7 : -4;
    return 0;
}

void set_sizes(void) {
    if (tool) tool("sizes", GENERAL, NULL, &(value){0}, &(int){LIST}, NULL);
}
