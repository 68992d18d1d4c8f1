/* Adiak's interface for programs, as ergscope's libadiak provides it.
 * The names and values become the metadata of the run and of other tools' outputs. */
#ifndef ADIAK_H_
#define ADIAK_H_

#include <stddef.h>

/* The release whose interface this is. */
#define ADIAK_VERSION 0
#define ADIAK_MINOR_VERSION 5
#define ADIAK_POINT_VERSION 0
#define ADIAK_HAVE_LONGLONG 1
#define ADIAK_HAVE_JSONSTRING 1
#define ADIAK_HAVE_TIMESTAMPS 1

/* Categories. A program may add its own, from 1000 on. Only tools hear of adiak_control. */
typedef int adiak_category_t;
#define adiak_category_unset 0
#define adiak_category_all 1
#define adiak_general 2
#define adiak_performance 3
#define adiak_control 4

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    adiak_numerical_unset, adiak_categorical, adiak_ordinal, adiak_interval, adiak_rational
} adiak_numerical_t;

typedef enum {
    adiak_type_unset, adiak_long, adiak_ulong, adiak_int, adiak_uint, adiak_double, adiak_date,
    adiak_timeval, adiak_version, adiak_string, adiak_catstring, adiak_path, adiak_range,
    adiak_set, adiak_list, adiak_tuple, adiak_longlong, adiak_ulonglong, adiak_jsonstring
} adiak_type_t;

typedef struct adiak_datatype_t {
    adiak_type_t dtype;
    adiak_numerical_t numerical;
    int num_elements; /* of a container that was copied */
    int num_subtypes; /* one for each element of a tuple, and one for any other container */
    struct adiak_datatype_t **subtype;
    int is_reference;     /* the value points into the program's memory */
    int num_ref_elements; /* of a container that does */
    size_t num_bytes;     /* of a scalar there */
} adiak_datatype_t;

typedef union adiak_value_t {
    long v_long;
    int v_int;
    short v_short;
    char v_char;
    double v_double;
    void *v_ptr; /* a text, or a struct timeval */
    union adiak_value_t *v_subval;
    long long v_longlong;
} adiak_value_t;

static const adiak_datatype_t adiak_unset_datatype __attribute__((unused)) = {
    adiak_type_unset, adiak_numerical_unset, 0, 0, NULL, 0, 0, 0};

/* Takes the address of an MPI_Comm, or NULL without MPI. */
void adiak_init(void *communicator);
/* Takes the times that were asked for. */
void adiak_fini(void);
/* Passes `location` on to the tools that have registered. */
int adiak_flush(const char *location);
/* Forgets all names and tools. The run keeps what it has. */
int adiak_clean(void);

/* Sets a name's value, which follows the format. Like all calls below, it gives 0 or -1.
 *
 *   %d %u %ld %lu %lld %llu %f        numbers; also %i8 to %i64, %u8 to %u64, %f32 and %f64
 *   %s %v %p %r %j                    a text, version, path, category or JSON
 *   %D %t                             seconds since 1970; the address of a struct timeval
 *   {X} [X] <X> (X,Y)                 a list, set, range or tuple, as an array without padding
 *   &X                                not copied, so it has to last until adiak_clean
 *
 * The lengths of up to nine lists, sets and tuples come last, the outermost first. */
int adiak_namevalue(const char *name, int category, const char *subcategory, const char *format,
                    ...);

/* The type for a format and its lengths, or NULL. */
adiak_datatype_t *adiak_new_datatype(const char *format, ...);
/* The type of a scalar, or NULL. */
adiak_datatype_t *adiak_get_basetype(adiak_type_t type);
adiak_numerical_t adiak_numerical_from_type(adiak_type_t type);
/* Takes over the type, and the value with all that it points to, which are from malloc. */
int adiak_raw_namevalue(const char *name, int category, const char *subcategory,
                        adiak_value_t *value, adiak_datatype_t *type);

/* Makes all calls of the next group. Under MPI it is collective. */
int adiak_collect_all(void);

int adiak_adiakversion(void);
int adiak_user(void);
int adiak_uid(void);
int adiak_launchdate(void);
int adiak_launchday(void);
int adiak_executable(void);
int adiak_executablepath(void);
int adiak_workdir(void);
int adiak_libraries(void);
int adiak_cmdline(void);
int adiak_hostname(void);
int adiak_clustername(void);
int adiak_job_size(void);
int adiak_num_hosts(void); /* collective */
int adiak_hostlist(void);  /* collective */
int adiak_mpi_version(void);
int adiak_mpi_library_version(void);

int adiak_mpi_library(void);
/* These three are taken by adiak_fini. */
int adiak_walltime(void);
int adiak_cputime(void);
int adiak_systime(void);

#ifdef __cplusplus
}
#endif
#endif
