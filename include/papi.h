/* The interface of PAPI 7.2, as ergscope's libpapi provides it. Link with -lpapi.
 *
 * docs/migrating.md says what differs. The Fortran files are made from the constants here, so each
 * is one #define of a number or of an earlier name.
 */
#ifndef _PAPI
#define _PAPI

#include <limits.h>
#include <signal.h>
#include <sys/types.h>

#include "papiStdEventDefs.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PAPI_VERSION 0x07020000
#define PAPI_VER_CURRENT PAPI_VERSION
#define PAPI_VERSION_NUMBER(major, minor, revision, increment) \
    ((major) << 24 | (minor) << 16 | (revision) << 8 | (increment))
#define PAPI_VERSION_MAJOR(version) ((version) >> 24 & 0xff)
#define PAPI_VERSION_MINOR(version) ((version) >> 16 & 0xff)
#define PAPI_VERSION_REVISION(version) ((version) >> 8 & 0xff)
#define PAPI_VERSION_INCREMENT(version) ((version) & 0xff)

#define long_long long long
#define u_long_long unsigned long long

/* What calls return. PAPI_strerror explains each. */
#define PAPI_OK 0
#define PAPI_EINVAL (-1)
#define PAPI_ENOMEM (-2)
#define PAPI_ESYS (-3)
#define PAPI_ECMP (-4)
#define PAPI_ECLOST (-5)
#define PAPI_EBUG (-6)
#define PAPI_ENOEVNT (-7)
#define PAPI_ECNFLCT (-8)
#define PAPI_ENOTRUN (-9)
#define PAPI_EISRUN (-10)
#define PAPI_ENOEVST (-11)
#define PAPI_ENOTPRESET (-12)
#define PAPI_ENOCNTR (-13)
#define PAPI_EMISC (-14)
#define PAPI_EPERM (-15)
#define PAPI_ENOINIT (-16)
#define PAPI_ENOCMP (-17)
#define PAPI_ENOSUPP (-18)
#define PAPI_ENOIMPL (-19)
#define PAPI_EBUF (-20)
#define PAPI_EINVAL_DOM (-21)
#define PAPI_EATTR (-22)
#define PAPI_ECOUNT (-23)
#define PAPI_ECOMBO (-24)
#define PAPI_ECMP_DISABLED (-25)
#define PAPI_EDELAY_INIT (-26)
#define PAPI_EMULPASS (-27)
#define PAPI_PARTIAL (-28)
#define PAPI_ESBSTR PAPI_ECMP
#define PAPI_NUM_ERRORS 29

/* A handle before PAPI_create_eventset. */
#define PAPI_NULL (-1)

/* Sizes of texts and arrays. */
#define PAPI_MIN_STR_LEN 64
#define PAPI_MAX_STR_LEN 128
#define PAPI_2MAX_STR_LEN 256
#define PAPI_HUGE_STR_LEN 1024
#define PAPI_PMU_MAX 80
#define PAPI_MAX_INFO_TERMS 12
#define PAPI_MAX_COMP_QUALS 8
#define PAPI_MAX_PRESET_EVENTS 128
#define PAPI_MAX_USER_EVENTS 50
#define PAPI_MH_MAX_LEVELS 6
#define PAPI_MAX_MEM_HIERARCHY_LEVELS 4

/* The two highest bits of an event's code tell its kind. */
#define PAPI_PRESET_MASK ((int)0x80000000)
#define PAPI_NATIVE_MASK 0x40000000
#define PAPI_UE_MASK ((int)0xc0000000)
#define PAPI_PRESET_AND_MASK 0x7fffffff
#define PAPI_NATIVE_AND_MASK 0xbfffffff
#define PAPI_UE_AND_MASK 0x3fffffff
#define IS_PRESET(code) ((int)((code) & PAPI_UE_MASK) == PAPI_PRESET_MASK)
#define IS_NATIVE(code) ((int)((code) & PAPI_UE_MASK) == PAPI_NATIVE_MASK)
#define IS_USER_DEFINED(code) ((int)((code) & PAPI_UE_MASK) == PAPI_UE_MASK)

/* Bits of PAPI_is_initialized. */
#define PAPI_NOT_INITED 0
#define PAPI_LOW_LEVEL_INITED 0x1
#define PAPI_HIGH_LEVEL_INITED 0x2
#define PAPI_THREAD_LEVEL_INITED 0x4

/* Bits of PAPI_state. */
#define PAPI_STOPPED 0x1
#define PAPI_RUNNING 0x2
#define PAPI_PAUSED 0x4
#define PAPI_NOT_INIT 0x8
#define PAPI_OVERFLOWING 0x10
#define PAPI_PROFILING 0x20
#define PAPI_MULTIPLEXING 0x40
#define PAPI_ATTACHED 0x80
#define PAPI_CPU_ATTACHED 0x100

/* Whose instructions count. A domain must hold PAPI_DOM_USER. */
#define PAPI_DOM_USER 0x1
#define PAPI_DOM_KERNEL 0x2
#define PAPI_DOM_OTHER 0x4
#define PAPI_DOM_SUPERVISOR 0x8
#define PAPI_DOM_ALL 0xf
#define PAPI_DOM_MIN PAPI_DOM_USER
#define PAPI_DOM_MAX PAPI_DOM_ALL

/* What is counted together. Only PAPI_GRN_THR is supported. */
#define PAPI_GRN_THR 0x1
#define PAPI_GRN_PROC 0x2
#define PAPI_GRN_PROCG 0x4
#define PAPI_GRN_SYS 0x8
#define PAPI_GRN_SYS_CPU 0x10
#define PAPI_GRN_MIN PAPI_GRN_THR
#define PAPI_GRN_MAX PAPI_GRN_SYS_CPU

/* For PAPI_set_debug. */
#define PAPI_QUIET 0
#define PAPI_VERB_ECONT 1
#define PAPI_VERB_ESTOP 2

/* The program's locks, and its pointers for each thread. */
#define PAPI_USR1_LOCK 0
#define PAPI_USR2_LOCK 1
#define PAPI_NUM_LOCK 2
#define PAPI_LOCK_USR1 0
#define PAPI_LOCK_USR2 1
#define PAPI_LOCK_NUM 2
#define PAPI_USR1_TLS 0
#define PAPI_USR2_TLS 1
#define PAPI_TLS_USR1 0
#define PAPI_TLS_USR2 1
#define PAPI_TLS_ALL_THREADS 0x10

/* For PAPI_get_opt and PAPI_set_opt. */
#define PAPI_DETACH 1
#define PAPI_DEBUG 2
#define PAPI_MULTIPLEX 3
#define PAPI_DEFDOM 4
#define PAPI_DOMAIN 5
#define PAPI_DEFGRN 6
#define PAPI_GRANUL 7
#define PAPI_DEF_MPX_NS 8
#define PAPI_MAX_MPX_CTRS 11
#define PAPI_PROFIL 12
#define PAPI_PRELOAD 13
#define PAPI_CLOCKRATE 14
#define PAPI_MAX_HWCTRS 15
#define PAPI_HWINFO 16
#define PAPI_EXEINFO 17
#define PAPI_MAX_CPUS 18
#define PAPI_ATTACH 19
#define PAPI_SHLIBINFO 20
#define PAPI_LIB_VERSION 21
#define PAPI_COMPONENTINFO 22
#define PAPI_DATA_ADDRESS 23
#define PAPI_INSTR_ADDRESS 24
#define PAPI_DEF_ITIMER 25
#define PAPI_DEF_ITIMER_NS 26
#define PAPI_CPU_ATTACH 27
#define PAPI_INHERIT 28
#define PAPI_USER_EVENTS_FILE 29
#define PAPI_INHERIT_NONE 0
#define PAPI_INHERIT_ALL 1
#define PAPI_MULTIPLEX_DEFAULT 0
#define PAPI_MULTIPLEX_FORCE_SW 1

/* For PAPI_enum_event. */
#define PAPI_ENUM_EVENTS 0
#define PAPI_ENUM_FIRST 1
#define PAPI_ENUM_ALL PAPI_ENUM_EVENTS
#define PAPI_PRESET_ENUM_FIRST_COMP 2
#define PAPI_PRESET_ENUM_AVAIL 3
#define PAPI_PRESET_ENUM_CPU 16
#define PAPI_PRESET_ENUM_CPU_AVAIL 17
#define PAPI_NTV_ENUM_UMASKS 18
#define PAPI_NTV_ENUM_UMASK_COMBOS 19

/* In PAPI_event_info_t. */
#define PAPI_DATATYPE_INT64 0
#define PAPI_DATATYPE_UINT64 1
#define PAPI_DATATYPE_FP64 2
#define PAPI_DATATYPE_BIT64 3
#define PAPI_VALUETYPE_RUNNING_SUM 0
#define PAPI_VALUETYPE_ABSOLUTE 1
#define PAPI_TIMESCOPE_SINCE_START 0
#define PAPI_TIMESCOPE_SINCE_LAST 1
#define PAPI_TIMESCOPE_UNTIL_NEXT 2
#define PAPI_TIMESCOPE_POINT 3
#define PAPI_LOCATION_CORE 0
#define PAPI_LOCATION_CPU 1
#define PAPI_LOCATION_PACKAGE 2
#define PAPI_LOCATION_UNCORE 3
#define PAPI_UPDATETYPE_ARBITRARY 0
#define PAPI_UPDATETYPE_PUSH 1
#define PAPI_UPDATETYPE_PULL 2
#define PAPI_UPDATETYPE_FIXEDFREQ 3
#define PAPI_DERIVED 1

/* In PAPI_hw_info_t. */
#define PAPI_VENDOR_UNKNOWN 0
#define PAPI_VENDOR_INTEL 1
#define PAPI_VENDOR_AMD 2
#define PAPI_VENDOR_IBM 3
#define PAPI_VENDOR_CRAY 4
#define PAPI_VENDOR_SUN 5
#define PAPI_VENDOR_FREESCALE 6
#define PAPI_VENDOR_ARM 7
#define PAPI_VENDOR_MIPS 8
#define PAPI_VENDOR_ARM_ARM 0x41
#define PAPI_VENDOR_ARM_BROADCOM 0x42
#define PAPI_VENDOR_ARM_CAVIUM 0x43
#define PAPI_VENDOR_ARM_FUJITSU 0x46
#define PAPI_VENDOR_ARM_HISILICON 0x48
#define PAPI_VENDOR_ARM_APM 0x50
#define PAPI_VENDOR_ARM_QUALCOMM 0x51
#define PAPI_MH_TYPE_EMPTY 0
#define PAPI_MH_TYPE_INST 1
#define PAPI_MH_TYPE_DATA 2
#define PAPI_MH_TYPE_UNIFIED 3
#define PAPI_MH_TYPE_VECTOR 0x4
#define PAPI_MH_TYPE_TRACE 0x8
#define PAPI_MH_CACHE_TYPE(type) ((type) & 0xf)

/* Further bits of a cache's type, which ergscope never sets. */
#define PAPI_MH_TYPE_WT 0
#define PAPI_MH_TYPE_WB 0x10
#define PAPI_MH_TYPE_UNKNOWN 0
#define PAPI_MH_TYPE_LRU 0x100
#define PAPI_MH_TYPE_PSEUDO_LRU 0x200
#define PAPI_MH_TYPE_FIFO 0x400
#define PAPI_MH_TYPE_TLB 0x1000
#define PAPI_MH_TYPE_PREF 0x2000
#define PAPI_MH_TYPE_RD_ALLOC 0x10000
#define PAPI_MH_TYPE_WR_ALLOC 0x20000
#define PAPI_MH_TYPE_RW_ALLOC 0x40000
#define PAPI_MH_CACHE_WRITE_POLICY(type) ((type) & 0xf0)
#define PAPI_MH_CACHE_REPLACEMENT_POLICY(type) ((type) & 0xf00)
#define PAPI_MH_CACHE_ALLOCATION_POLICY(type) ((type) & 0xf0000)

/* For PAPI_overflow and PAPI_profil, which refuse. */
#define PAPI_OVERFLOW_FORCE_SW 0x40
#define PAPI_OVERFLOW_HARDWARE 0x80
#define PAPI_PROFIL_POSIX 0
#define PAPI_PROFIL_RANDOM 0x1
#define PAPI_PROFIL_WEIGHTED 0x2
#define PAPI_PROFIL_COMPRESS 0x4
#define PAPI_PROFIL_BUCKET_16 0x8
#define PAPI_PROFIL_BUCKET_32 0x10
#define PAPI_PROFIL_BUCKET_64 0x20
#define PAPI_PROFIL_FORCE_SW 0x40
#define PAPI_PROFIL_DATA_EAR 0x80
#define PAPI_PROFIL_INST_EAR 0x100
#define PAPI_PROFIL_BUCKETS 0x38

/* Places in the array of PAPIF_get_dmem_info. */
#define PAPIF_DMEM_VMPEAK 1
#define PAPIF_DMEM_VMSIZE 2
#define PAPIF_DMEM_RESIDENT 3
#define PAPIF_DMEM_HIGH_WATER 4
#define PAPIF_DMEM_SHARED 5
#define PAPIF_DMEM_TEXT 6
#define PAPIF_DMEM_LIBRARY 7
#define PAPIF_DMEM_HEAP 8
#define PAPIF_DMEM_LOCKED 9
#define PAPIF_DMEM_STACK 10
#define PAPIF_DMEM_PAGESIZE 11
#define PAPIF_DMEM_PTE 12
#define PAPIF_DMEM_MAXVAL 12

typedef unsigned long PAPI_thread_id_t;
typedef void *vptr_t;
typedef void (*PAPI_overflow_handler_t)(int set, void *address, long long events, void *context);
typedef int (*PAPI_debug_handler_t)(int code);

typedef struct {
    unsigned event_code;
    char symbol[PAPI_HUGE_STR_LEN], short_descr[PAPI_MIN_STR_LEN], long_descr[PAPI_HUGE_STR_LEN];
    int component_index;
    char units[PAPI_MIN_STR_LEN];
    int location, data_type, value_type, timescope, update_type, update_freq;
    unsigned count; /* For a preset: 1 if it can be counted, by the event in code[0] and name[0]. */
    unsigned event_type;
    char derived[PAPI_MIN_STR_LEN], postfix[PAPI_2MAX_STR_LEN];
    unsigned code[PAPI_MAX_INFO_TERMS];
    char name[PAPI_MAX_INFO_TERMS][PAPI_2MAX_STR_LEN], note[PAPI_HUGE_STR_LEN];
    int num_quals;
    char quals[PAPI_MAX_COMP_QUALS][PAPI_HUGE_STR_LEN], quals_descrs[PAPI_MAX_COMP_QUALS][PAPI_HUGE_STR_LEN];
} PAPI_event_info_t;

typedef struct {
    char name[PAPI_MAX_STR_LEN], short_name[PAPI_MIN_STR_LEN], description[PAPI_MAX_STR_LEN];
    char version[PAPI_MIN_STR_LEN], support_version[PAPI_MIN_STR_LEN], kernel_version[PAPI_MIN_STR_LEN];
    char disabled_reason[PAPI_HUGE_STR_LEN];
    int disabled; /* 0, PAPI_ECMP_DISABLED, or PAPI_EDELAY_INIT until its first event is named. */
    char partially_disabled_reason[PAPI_HUGE_STR_LEN];
    int partially_disabled, initialized, CmpIdx;
    int num_cntrs, num_mpx_cntrs, num_preset_events, num_native_events;
    int default_domain, available_domains, default_granularity, available_granularities;
    int hardware_intr_sig, component_type;
    char *pmu_names[PAPI_PMU_MAX];
    int reserved[8];
    unsigned hardware_intr : 1, precise_intr : 1, posix1b_timers : 1, kernel_profile : 1, kernel_multiplex : 1;
    unsigned fast_counter_read : 1, fast_real_timer : 1, fast_virtual_timer : 1, attach : 1;
    unsigned attach_must_ptrace : 1, cntr_umasks : 1, cpu : 1, inherit : 1, reserved_bits : 19;
} PAPI_component_info_t;

typedef struct { int type, num_entries, page_size, associativity; } PAPI_mh_tlb_info_t;
typedef struct { int type, size, line_size, num_lines, associativity; } PAPI_mh_cache_info_t;

typedef struct {
    PAPI_mh_tlb_info_t tlb[PAPI_MH_MAX_LEVELS];
    PAPI_mh_cache_info_t cache[PAPI_MH_MAX_LEVELS];
} PAPI_mh_level_t;

typedef struct {
    int levels;
    PAPI_mh_level_t level[PAPI_MAX_MEM_HIERARCHY_LEVELS];
} PAPI_mh_info_t;

typedef struct {
    int ncpu, threads, cores, sockets, nnodes, totalcpus, vendor;
    char vendor_string[PAPI_MAX_STR_LEN];
    int model;
    char model_string[PAPI_MAX_STR_LEN];
    float revision;
    int cpuid_family, cpuid_model, cpuid_stepping, cpu_max_mhz, cpu_min_mhz;
    PAPI_mh_info_t mem_hierarchy;
    int virtualized;
    char virtual_vendor_string[PAPI_MAX_STR_LEN], virtual_vendor_version[PAPI_MAX_STR_LEN];
    float mhz;
    int clock_mhz, reserved[8];
} PAPI_hw_info_t;

typedef struct {
    char name[PAPI_HUGE_STR_LEN];
    vptr_t text_start, text_end, data_start, data_end, bss_start, bss_end;
} PAPI_address_map_t;

typedef struct { char fullname[PAPI_HUGE_STR_LEN]; PAPI_address_map_t address_info; } PAPI_exe_info_t;
typedef struct { PAPI_address_map_t *map; int count; } PAPI_shlib_info_t;
typedef struct { void *pr_base; unsigned pr_size; vptr_t pr_off; unsigned pr_scale; } PAPI_sprofil_t;
typedef struct { int num; PAPI_thread_id_t *id; void **data; } PAPI_all_thr_spec_t;

/* In KiB, but for pagesize. */
typedef struct {
    long long peak, size, resident, high_water_mark, shared, text, library, heap, locked, stack, pagesize, pte;
} PAPI_dmem_info_t;

typedef struct { int level; PAPI_debug_handler_t handler; } PAPI_debug_option_t;
typedef struct { int eventset, inherit; } PAPI_inherit_option_t;
typedef struct { int def_cidx, eventset, domain; } PAPI_domain_option_t;
typedef struct { int def_cidx, eventset, granularity; } PAPI_granularity_option_t;
typedef struct { int eventset; unsigned long tid; } PAPI_attach_option_t;
typedef struct { int eventset; unsigned cpu_num; } PAPI_cpu_option_t;
typedef struct { int eventset, ns, flags; } PAPI_multiplex_option_t;
typedef struct { int itimer_num, itimer_sig, ns, flags; } PAPI_itimer_option_t;
typedef struct { int eventset; vptr_t start, end; int start_off, end_off; } PAPI_addr_range_option_t;

typedef struct {
    char lib_preload_env[PAPI_MAX_STR_LEN], lib_preload_sep, lib_dir_env[PAPI_MAX_STR_LEN], lib_dir_sep;
} PAPI_preload_info_t;

typedef union {
    PAPI_debug_option_t debug;
    PAPI_domain_option_t domain, defdomain;
    PAPI_granularity_option_t granularity, defgranularity;
    PAPI_multiplex_option_t multiplex;
    PAPI_hw_info_t *hw_info;
    PAPI_exe_info_t *exe_info;
    PAPI_component_info_t *cmp_info;
    PAPI_inherit_option_t inherit;
    PAPI_attach_option_t attach;
    PAPI_cpu_option_t cpu;
    PAPI_itimer_option_t itimer;
    PAPI_preload_info_t preload;
    PAPI_shlib_info_t *shlib_info;
    PAPI_addr_range_option_t addr;
    char *events_file;
} PAPI_option_t;

/* Regions, with the events in PAPI_EVENTS. They need no other call, and are written at exit. */
int PAPI_hl_region_begin(const char *name);
int PAPI_hl_read(const char *name);
int PAPI_hl_region_end(const char *name);
int PAPI_hl_stop(void);

/* The library. PAPI_library_init takes PAPI_VER_CURRENT, and returns it. */
int PAPI_library_init(int version);
int PAPI_is_initialized(void);
void PAPI_shutdown(void);
char *PAPI_strerror(int code);
void PAPI_perror(const char *prefix);
#define PAPI_descr_error(code) PAPI_strerror(code)

/* Event sets. `values` has one for each event, in the order in which they were added. */
int PAPI_create_eventset(int *set);
int PAPI_cleanup_eventset(int set);
int PAPI_destroy_eventset(int *set);
int PAPI_assign_eventset_component(int set, int component);
int PAPI_get_eventset_component(int set);
int PAPI_add_event(int set, int code);
int PAPI_add_events(int set, int *codes, int count);
int PAPI_add_named_event(int set, const char *name);
int PAPI_remove_event(int set, int code);
int PAPI_remove_events(int set, int *codes, int count);
int PAPI_remove_named_event(int set, const char *name);
int PAPI_num_events(int set);
int PAPI_list_events(int set, int *codes, int *count);
int PAPI_state(int set, int *state);
int PAPI_start(int set);
int PAPI_read(int set, long long *values);
int PAPI_read_ts(int set, long long *values, long long *cycles);
int PAPI_accum(int set, long long *values);
int PAPI_reset(int set);
int PAPI_stop(int set, long long *values);

/* Events. A name needs room for PAPI_MAX_STR_LEN bytes. */
int PAPI_event_name_to_code(const char *name, int *code);
int PAPI_event_code_to_name(int code, char *name);
int PAPI_query_event(int code);
int PAPI_query_named_event(const char *name);
int PAPI_get_event_info(int code, PAPI_event_info_t *info);
int PAPI_get_event_component(int code);
int PAPI_enum_event(int *code, int modifier);
int PAPI_enum_cmp_event(int *code, int modifier, int component);
#define PAPI_COMPONENT_INDEX(code) PAPI_get_event_component(code)

/* Components, the machine and the process. */
int PAPI_num_components(void);
int PAPI_get_component_index(const char *name);
const PAPI_component_info_t *PAPI_get_component_info(int component);
int PAPI_disable_component(int component);
int PAPI_disable_component_by_name(const char *name);
int PAPI_num_cmp_hwctrs(int component);
int PAPI_num_hwctrs(void);
const PAPI_hw_info_t *PAPI_get_hardware_info(void);
const PAPI_exe_info_t *PAPI_get_executable_info(void);
int PAPI_get_dmem_info(PAPI_dmem_info_t *info);

/* Options. */
int PAPI_get_opt(int option, PAPI_option_t *value);
int PAPI_get_cmp_opt(int option, PAPI_option_t *value, int component);
int PAPI_set_opt(int option, PAPI_option_t *value);
int PAPI_set_debug(int level);
int PAPI_set_domain(int domain);
int PAPI_set_cmp_domain(int domain, int component);
int PAPI_set_granularity(int granularity);
int PAPI_set_cmp_granularity(int granularity, int component);
int PAPI_multiplex_init(void);
int PAPI_set_multiplex(int set);
int PAPI_get_multiplex(int set);

/* Threads. */
int PAPI_thread_init(unsigned long (*id)(void));
unsigned long PAPI_thread_id(void);
int PAPI_register_thread(void);
int PAPI_unregister_thread(void);
int PAPI_set_thr_specific(int tag, void *value);
int PAPI_get_thr_specific(int tag, void **value);
int PAPI_lock(int lock);
int PAPI_unlock(int lock);

/* Clocks. The virtual ones run only while the thread does. */
long long PAPI_get_real_cyc(void);
long long PAPI_get_real_nsec(void);
long long PAPI_get_real_usec(void);
long long PAPI_get_virt_cyc(void);
long long PAPI_get_virt_nsec(void);
long long PAPI_get_virt_usec(void);

/* Rates since the thread's last call. The first call starts counting. */
int PAPI_ipc(float *real_s, float *own_s, long long *instructions, float *rate);
int PAPI_epc(int code, float *real_s, float *own_s, long long *nominal_cycles, long long *core_cycles,
             long long *count, float *rate);
int PAPI_flips_rate(int code, float *real_s, float *own_s, long long *count, float *millions);
int PAPI_flops_rate(int code, float *real_s, float *own_s, long long *count, float *millions);
int PAPI_rate_stop(void);

/* PAPI 5's counters of a thread. Each read resets them. */
int PAPI_num_counters(void);
int PAPI_start_counters(int *codes, int count);
int PAPI_read_counters(long long *values, int count);
int PAPI_accum_counters(long long *values, int count);
int PAPI_stop_counters(long long *values, int count);

/* These print why they are not supported, and give PAPI_ENOSUPP or NULL. */
int PAPI_attach(int set, unsigned long thread);
int PAPI_detach(int set);
int PAPI_list_threads(unsigned long *threads, int *count);
int PAPI_write(int set, long long *values);
int PAPI_overflow(int set, int code, int threshold, int flags, PAPI_overflow_handler_t handler);
int PAPI_get_overflow_event_index(int set, long long events, int *places, int *count);
int PAPI_profil(void *buckets, unsigned bytes, vptr_t start, unsigned scale, int set, int code, int threshold,
                int flags);
int PAPI_sprofil(PAPI_sprofil_t *ranges, int count, int set, int code, int threshold, int flags);
const PAPI_shlib_info_t *PAPI_get_shared_lib_info(void);

#ifdef __cplusplus
}
#endif
#endif
