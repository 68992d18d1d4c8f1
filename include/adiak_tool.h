/* Adiak's interface for tools that read the names and values, as ergscope's libadiak provides it.
 * What a tool is given lasts until the name is set again, or until adiak_clean. */
#ifndef ADIAK_TOOL_H_
#define ADIAK_TOOL_H_

#include <time.h>

#include "adiak.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct adiak_record_info_t {
    int category;
    const char *subcategory;
    struct timespec timestamp; /* when it was set, on CLOCK_REALTIME */
} adiak_record_info_t;

typedef void (*adiak_nameval_cb_t)(const char *name, int category, const char *subcategory,
                                   adiak_value_t *value, adiak_datatype_t *type, void *argument);
typedef void (*adiak_nameval_info_cb_t)(const char *name, adiak_value_t *value,
                                        adiak_datatype_t *type, adiak_record_info_t *info,
                                        void *argument);

/* Has the function called for each later value of a category, or of adiak_category_all. */
void adiak_register_cb(int version, int category, adiak_nameval_cb_t function, int on_all_ranks,
                       void *argument);
void adiak_register_cb_with_info(int version, int category, adiak_nameval_info_cb_t function,
                                 int on_all_ranks, void *argument);

/* Calls it for each value so far. */
void adiak_list_namevals(int version, int category, adiak_nameval_cb_t function, void *argument);
void adiak_list_namevals_with_info(int version, int category, adiak_nameval_info_cb_t function,
                                   void *argument);

/* Fill in what is not NULL, and give -1 for an unknown name. */
int adiak_get_nameval(const char *name, adiak_datatype_t **type, adiak_value_t **value,
                      int *category, const char **subcategory);
int adiak_get_nameval_with_info(const char *name, adiak_datatype_t **type, adiak_value_t **value,
                                adiak_record_info_t **info);

/* A container's length and elements, whether or not it was copied. */
int adiak_num_subvals(adiak_datatype_t *type);
int adiak_get_subval(adiak_datatype_t *type, adiak_value_t *value, int index,
                     adiak_datatype_t **subtype, adiak_value_t *subvalue);

/* As a format, or in words. The caller frees it. */
char *adiak_type_to_string(adiak_datatype_t *type, int in_words);

#ifdef __cplusplus
}
#endif
#endif
