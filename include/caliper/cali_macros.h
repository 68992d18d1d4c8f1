/* Caliper's annotation macros.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_MACROS_H
#define ERGSCOPE_CALIPER_CALI_MACROS_H

#include "cali.h"

#define CALI_MARK_BEGIN(name) cali_begin_region(name)
#define CALI_MARK_END(name) cali_end_region(name)
#define CALI_MARK_FUNCTION_BEGIN cali_begin_region(__func__)
#define CALI_MARK_FUNCTION_END cali_end_region(__func__)
#define CALI_MARK_PHASE_BEGIN(name) cali_begin_phase(name)
#define CALI_MARK_PHASE_END(name) cali_end_phase(name)
#define CALI_MARK_COMM_REGION_BEGIN(name) cali_begin_comm_region(name)
#define CALI_MARK_COMM_REGION_END(name) cali_end_comm_region(name)

/* No block around it: the statement may declare a variable. */
#define CALI_WRAP_STATEMENT(name, statement) \
    CALI_MARK_BEGIN(name);                   \
    statement;                               \
    CALI_MARK_END(name)

#define CALI_MARK_LOOP_BEGIN(id, name)          \
    cali_begin_string(cali_loop_attr_id, name); \
    cali_id_t cali_iteration_of_##id __attribute__((unused)) = \
        cali_make_loop_iteration_attribute(name)
#define CALI_MARK_LOOP_END(id) cali_end(cali_loop_attr_id)
#define CALI_MARK_ITERATION_BEGIN(id, number) cali_begin_int(cali_iteration_of_##id, (int)(number))
#define CALI_MARK_ITERATION_END(id) cali_end(cali_iteration_of_##id)

#ifdef __cplusplus
extern "C++" {
#include "Annotation.h"
}

#define ERGSCOPE_CALI_JOIN(first, second) first##second
#define CALI_CREATE_VAR_NAME(first, second) ERGSCOPE_CALI_JOIN(first, second)

#define CALI_CXX_MARK_FUNCTION \
    ::cali::Function CALI_CREATE_VAR_NAME(cali_function_, __COUNTER__)(__func__)
#define CALI_CXX_MARK_SCOPE(name) \
    ::cali::ScopeAnnotation CALI_CREATE_VAR_NAME(cali_scope_, __COUNTER__)(name)
#define CALI_CXX_MARK_LOOP_BEGIN(id, name) ::cali::Loop cali_loop_##id(name)
#define CALI_CXX_MARK_LOOP_END(id) cali_loop_##id.end()
#define CALI_CXX_MARK_LOOP_ITERATION(id, number) \
    ::cali::Loop::Iteration cali_iteration_##id(cali_loop_##id.iteration(static_cast<int>(number)))
#endif

#endif
