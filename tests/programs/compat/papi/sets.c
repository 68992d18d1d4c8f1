/* An event set's life and errors, over the stand-in for a CPU's counters. */
#include <fcntl.h>
#include <pthread.h>

#include "check.h"

static void life(void) {
    int set = PAPI_NULL, state, codes[4], count = 4;
    long long values[3], sums[3] = {5, 0, 0};
    OK(PAPI_create_eventset(&set));
    CHECK(PAPI_create_eventset(&set) == PAPI_EINVAL && PAPI_start(set) == PAPI_ENOCMP);
    OK(PAPI_add_named_event(set, "perf::PERF_COUNT_SW_PAGE_FAULTS"));
    CHECK(PAPI_add_events(set, (int[]){PAPI_TOT_INS, PAPI_DP_OPS}, 2) == 1);
    OK(PAPI_add_named_event(set, "cache-misses:u"));
    CHECK(PAPI_add_named_event(set, "PAPI_TOT_ISN") == PAPI_ENOEVNT);
    CHECK(PAPI_add_event(set, PAPI_TOT_INS) == PAPI_ECNFLCT && PAPI_stop(set, values) == PAPI_ENOTRUN);
    OK(PAPI_list_events(set, codes, &count));
    CHECK(count == 3 && codes[1] == PAPI_TOT_INS && IS_NATIVE(codes[0]) && IS_PRESET(codes[1]));

    OK(PAPI_start(set));
    CHECK(PAPI_start(set) == PAPI_EISRUN && PAPI_cleanup_eventset(set) == PAPI_EISRUN);
    CHECK(!PAPI_state(set, &state) && state == PAPI_RUNNING);
    touch(1000);
    OK(PAPI_read(set, values));
    /* The third counts for a quarter of the time, which rounds its count. */
    CHECK(is_about(values[0], 1000) && is_about(values[1], 1000) && is_about(values[2], 990));
    touch(500);
    OK(PAPI_accum(set, sums));
    touch(200);
    OK(PAPI_accum(set, sums));
    CHECK(is_about(sums[0], 1705) && is_about(sums[1], 1700));
    touch(400);
    OK(PAPI_reset(set));
    touch(300);
    OK(PAPI_stop(set, values));
    touch(400);
    OK(PAPI_read(set, sums));
    CHECK(is_about(values[0], 300) && !memcmp(values, sums, sizeof sums));

    CHECK(PAPI_overflow(set, PAPI_TOT_INS, 1000, 0, NULL) == PAPI_ENOSUPP);
    OK(PAPI_remove_event(set, PAPI_TOT_INS));
    CHECK(PAPI_num_events(set) == 2 && PAPI_destroy_eventset(&set) == PAPI_EINVAL);
    int gone = set;
    CHECK(!PAPI_cleanup_eventset(set) && !PAPI_destroy_eventset(&set) && set == PAPI_NULL);
    CHECK(PAPI_start(gone) == PAPI_ENOEVST && PAPI_start(set) == PAPI_ENOEVST);
    PAPI_perror("last");
}

/* One never has a turn, and the program takes the other's descriptor for a file. */
static void losses(void) {
    int set = PAPI_NULL, next = dup(0);
    long long values[3];
    close(next);
    OK(PAPI_create_eventset(&set));
    OK(PAPI_add_events(set, (int[]){PAPI_TOT_INS, PAPI_BR_MSP, PAPI_BR_INS}, 3));
    OK(PAPI_start(set));
    touch(200);
    int file = open("/proc/self/exe", O_RDONLY);
    CHECK(dup2(file, next) == next && PAPI_stop(set, values) == PAPI_ECLOST);
    CHECK(values[0] == -1 && values[1] == -1 && is_about(values[2], 200) && lseek(next, 0, SEEK_CUR) == 0);
}

static long long seen[3];

static void *read_set(void *set) { return PAPI_read(*(int *)set, seen) ? set : NULL; }

/* Plug-ins of Score-P poll a thread's set from a thread of their own. */
static void read_by_another(void) {
    int set = PAPI_NULL;
    long long own[3];
    pthread_t reader;
    void *failure;
    CHECK(!PAPI_create_eventset(&set) && !PAPI_add_named_event(set, "faults"));
    CHECK(!PAPI_add_named_event(set, "task-clock") && !PAPI_add_named_event(set, "cs") && !PAPI_start(set));
    touch(2000), usleep(1000);
    OK(PAPI_read(set, own));
    CHECK(!pthread_create(&reader, NULL, read_set, &set) && !pthread_join(reader, &failure) && !failure);
    CHECK(is_about(seen[0], 2000) && seen[1] >= own[1] && own[1] > 0 && seen[2] >= own[2]);
    CHECK(!PAPI_stop(set, own) && seen[1] <= own[1] && seen[2] <= own[2]);
}

static void descriptions(void) {
    static PAPI_event_info_t info;
    int code = PAPI_PRESET_MASK, presets = 1, natives = 1;
    OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    while (!PAPI_enum_event(&code, PAPI_ENUM_EVENTS)) presets++;
    CHECK(presets == 110 && code == PAPI_VEC_HP && PAPI_TOT_CYC == (int)0x8000003b);
    code = PAPI_TOT_INS;
    CHECK(!PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) && code == PAPI_BR_INS);
    info.num_quals = 9;
    OK(PAPI_get_event_info(code, &info));
    CHECK(!strcmp(info.symbol, "PAPI_BR_INS") && !strcmp(info.name[0], "branches") && info.count && !info.num_quals);
    CHECK(!PAPI_get_event_info(PAPI_DP_OPS, &info) && !info.count && PAPI_query_event(PAPI_FP_OPS) == PAPI_ENOEVNT);

    code = PAPI_NATIVE_MASK;
    OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    for (int again; !PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, 0); natives++)
        CHECK(!PAPI_event_code_to_name(code, info.note) && !PAPI_event_name_to_code(info.note, &again) && again == code);
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0), *smi;
    CHECK(!strcmp(cpu->name, "perf_event") && !cpu->disabled && cpu->num_native_events == natives && cpu->kernel_multiplex);
    smi = PAPI_get_component_info(PAPI_get_component_index("rocm_smi"));
    CHECK(smi->disabled && strstr(smi->disabled_reason, "no AMD GPU") && !PAPI_get_component_info(PAPI_num_components()));

    const PAPI_address_map_t *program = &PAPI_get_executable_info()->address_info;
    CHECK(program->text_start <= (vptr_t)life && (vptr_t)life < program->text_end);
    CHECK(PAPI_get_hardware_info()->totalcpus == sysconf(_SC_NPROCESSORS_ONLN));
}

static void rates(void) {
    float real_s, own_s, rate;
    long long count = 9, values[1];
    CHECK(!PAPI_flips_rate(PAPI_TOT_INS, &real_s, &own_s, &count, &rate) && !count);
    touch(500);
    CHECK(!PAPI_flips_rate(PAPI_TOT_INS, &real_s, &own_s, &count, &rate) && is_about(count, 500) && rate > 0);
    CHECK(!PAPI_rate_stop() && !PAPI_start_counters((int[]){PAPI_BR_INS}, 1));
    touch(200);
    CHECK(!PAPI_stop_counters(values, 1) && is_about(values[0], 200));
}

/* A program that was compiled for an earlier release has shorter structures. */
static void earlier_releases(void) {
    static PAPI_event_info_t info = {.num_quals = 9};
    int index = PAPI_get_component_index("nvml"), code = PAPI_TOT_INS;
    CHECK(PAPI_library_init(6 << 24) == 6 << 24 && ((const int *)PAPI_get_component_info(index))[644 / 4] == index);
    CHECK(PAPI_library_init(7 << 24) == 7 << 24 && ((const int *)PAPI_get_component_info(index))[1544 / 4] == index);
    CHECK(!PAPI_get_event_info(code, &info) && info.num_quals == 9 && !PAPI_enum_event(&code, 2) && code == PAPI_BR_INS);
}

int main(void) {
    int set = PAPI_NULL;
    CHECK(PAPI_create_eventset(&set) == PAPI_ENOINIT && PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    life(), losses(), read_by_another(), descriptions(), rates(), earlier_releases();
    PAPI_shutdown();
    return PAPI_is_initialized();
}
