/* Adiak's C calls, and a tool that reads them back. */
#include <adiak.h>
#include <adiak_tool.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define SET(name, ...) assert(adiak_namevalue(name, adiak_general, NULL, __VA_ARGS__) == 0)

static void hear(const char *name, int category, const char *subcategory, adiak_value_t *value,
                 adiak_datatype_t *type, void *prefix) {
    char *format = adiak_type_to_string(type, 0);
    printf("%s %s %s\n", (char *)prefix, name, format);
    free(format);
    (void)category, (void)subcategory, (void)value;
}

int main(void) {
    int rank = 0;
#ifdef WITH_MPI
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(world, &rank);
    adiak_init(&world);
#else
    adiak_init(NULL);
#endif
    static int lent[2] = {1, 2};
    const struct { long long number; const char *text; } pairs[] = {{1, "a"}, {2, "b"}};
    const unsigned char bytes[] = {200, 3};
    const float range[] = {-0.5f, 2};
    const struct timeval time = {1, 500};

    adiak_register_cb(1, adiak_control, hear, 0, "step");
    SET("rank", "%d", -1);
    SET("rank", "%d", rank);
    SET("negative", "%d", -3);
    SET("large", "%llu", 18446744073709551615ull);
    SET("ratio", "%f", 0.25);
    SET("text", "%s", "a \"b\", c");
    SET("time", "%t", &time);
    SET("pairs", "{(%lld, %s)}", pairs, 2, 2);
    SET("bytes", "[%u8]", bytes, 2);
    SET("range", "<%f32>", range);
    SET("lent", "&{%d}", lent, 2);
    SET("empty", "{%d}", NULL, 0);
    lent[1] = 5;
    assert(adiak_namevalue("bad", adiak_general, NULL, "{%x}", lent, 2) == -1);
    assert(adiak_namevalue("null", adiak_general, NULL, "%s", NULL) == -1);

    adiak_datatype_t *type, *pair_type, *text_type;
    adiak_value_t *value, pair, text;
    assert(adiak_get_nameval("pairs", &type, &value, NULL, NULL) == 0);
    assert(adiak_num_subvals(type) == 2 && adiak_get_subval(type, value, 2, &pair_type, &pair) == -1);
    assert(adiak_get_subval(type, value, 1, &pair_type, &pair) == 0);
    assert(adiak_get_subval(pair_type, &pair, 1, &text_type, &text) == 0);
    assert(strcmp(text.v_ptr, "b") == 0);

    assert(adiak_collect_all() == 0 && adiak_walltime() == 0);
    adiak_fini();
    if (rank == 0) adiak_list_namevals(1, adiak_performance, hear, "listed");
    assert(adiak_clean() == 0 && adiak_get_nameval("pairs", NULL, NULL, NULL, NULL) == -1);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
