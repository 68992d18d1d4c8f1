/* The handles of Caliper's classes in C.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_TYPESCALIPER_H
#define ERGSCOPE_CALIPER_TYPESCALIPER_H

#include <stdbool.h>

#include "common/cali_types.h"

typedef struct {
    void *addr;
    int idtor;
} cali_SHROUD_capsule_data, cali_Annotation, cali_BufferedRegionProfile, cali_ConfigManager,
    cali_ScopeAnnotation;

/* A text, in `addr.ccharp` until `cxx` is destroyed. */
typedef struct {
    cali_SHROUD_capsule_data cxx;
    union {
        const void *base;
        const char *ccharp;
    } addr;
    int type;
    size_t elem_len;
    size_t size;
    int rank;
    long shape[7];
} cali_SHROUD_array;

ERGSCOPE_CALI_API void cali_SHROUD_memory_destructor(cali_SHROUD_capsule_data *handle);

#endif
