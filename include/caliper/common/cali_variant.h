/* A value of any of Caliper's types. One of a text only points to it.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_VARIANT_H
#define ERGSCOPE_CALIPER_CALI_VARIANT_H

#include <stdbool.h>
#include <string.h>

#include "cali_types.h"

typedef struct {
    uint64_t type_and_size;
    union {
        uint64_t v_uint;
        int64_t v_int;
        double v_double;
        bool v_bool;
        cali_attr_type v_type;
        void *unmanaged_ptr;
        const void *unmanaged_const_ptr;
    } value;
} cali_variant_t;

#define CALI_VARIANT_TYPE_MASK 0xFF

ERGSCOPE_CALI_API cali_variant_t cali_make_variant(cali_attr_type type, const void *data,
                                                   size_t size);
ERGSCOPE_CALI_API cali_variant_t cali_make_empty_variant(void);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_bool(bool value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_int(int value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_int64(int64_t value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_uint(uint64_t value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_double(double value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_string(const char *value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_type(cali_attr_type value);
ERGSCOPE_CALI_API cali_variant_t cali_make_variant_from_ptr(void *value);

ERGSCOPE_CALI_API bool cali_variant_is_empty(cali_variant_t variant);
ERGSCOPE_CALI_API cali_attr_type cali_variant_get_type(cali_variant_t variant);
ERGSCOPE_CALI_API size_t cali_variant_get_size(cali_variant_t variant);
ERGSCOPE_CALI_API const void *cali_variant_get_data(const cali_variant_t *variant);
ERGSCOPE_CALI_API void *cali_variant_get_ptr(cali_variant_t variant);

/* `ok` may be NULL. */
ERGSCOPE_CALI_API int cali_variant_to_int(cali_variant_t variant, bool *ok);
ERGSCOPE_CALI_API int64_t cali_variant_to_int64(cali_variant_t variant, bool *ok);
ERGSCOPE_CALI_API uint64_t cali_variant_to_uint(cali_variant_t variant, bool *ok);
ERGSCOPE_CALI_API double cali_variant_to_double(cali_variant_t variant, bool *ok);
ERGSCOPE_CALI_API bool cali_variant_to_bool(cali_variant_t variant, bool *ok);
ERGSCOPE_CALI_API cali_attr_type cali_variant_to_type(cali_variant_t variant, bool *ok);

ERGSCOPE_CALI_API int cali_variant_compare(cali_variant_t left, cali_variant_t right);
ERGSCOPE_CALI_API bool cali_variant_eq(cali_variant_t left, cali_variant_t right);

#endif
