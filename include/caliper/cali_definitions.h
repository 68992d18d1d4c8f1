/* The flags of Caliper's snapshots and channels.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_DEFINITIONS_H
#define ERGSCOPE_CALIPER_CALI_DEFINITIONS_H

typedef enum {
    CALI_SCOPE_PROCESS = 1,
    CALI_SCOPE_THREAD = 2,
    CALI_SCOPE_TASK = 4,
    CALI_SCOPE_CHANNEL = 8
} cali_context_scope_t;

typedef enum { CALI_FLUSH_CLEAR_BUFFERS = 1 } cali_flush_opt;

typedef enum { CALI_CHANNEL_LEAVE_INACTIVE = 1, CALI_CHANNEL_ALLOW_READ_ENV = 2 } cali_channel_opt;

#endif
