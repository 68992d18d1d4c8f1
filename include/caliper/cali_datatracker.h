/* Caliper's labels for memory. They are accepted, and not recorded.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_DATATRACKER_H
#define ERGSCOPE_CALIPER_CALI_DATATRACKER_H

#include <stdlib.h>

#include "common/cali_types.h"

ERGSCOPE_CALI_API void cali_datatracker_track(const void *memory, const char *label, size_t size);
ERGSCOPE_CALI_API void cali_datatracker_track_dimensional(const void *memory, const char *label,
                                                          size_t element_size,
                                                          const size_t *dimensions, size_t rank);
ERGSCOPE_CALI_API void cali_datatracker_untrack(const void *memory);

#define CALI_DATATRACKER_TRACK(memory, size) cali_datatracker_track(memory, #memory, size)
#define CALI_DATATRACKER_TRACK_DIMENSIONAL(memory, element_size, dimensions, rank) \
    cali_datatracker_track_dimensional(memory, #memory, element_size, dimensions, rank)
#define CALI_DATATRACKER_UNTRACK(memory) cali_datatracker_untrack(memory)

/* Caliper's earlier releases also allocate. */
static __inline__ void *cali_datatracker_allocate_dimensional(const char *label, size_t size,
                                                              const size_t *dimensions,
                                                              size_t rank) {
    (void)label;
    while (rank-- > 0)
        if (__builtin_mul_overflow(size, dimensions[rank], &size)) return NULL;
    return malloc(size);
}

static __inline__ void cali_datatracker_free(void *memory) { free(memory); }

#endif
