/* Caliper's call for MPI programs. It may be left out.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_MPI_H
#define ERGSCOPE_CALIPER_CALI_MPI_H

#include <mpi.h>

#include "common/cali_types.h"

ERGSCOPE_CALI_API void cali_mpi_init(void);

#endif
