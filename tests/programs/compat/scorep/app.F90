! Score-P's annotations in Fortran.
#include "scorep/SCOREP_User.inc"
program app
  implicit none
  character(len=20) :: padded = "by name"
  integer :: i, is_on
  SCOREP_USER_FUNC_DEFINE()
  SCOREP_USER_REGION_DEFINE(loop)
  SCOREP_USER_PARAMETER_DEFINE(solver)
  SCOREP_USER_METRIC_LOCAL(cells)
  SCOREP_USER_FUNC_BEGIN("whole")
  SCOREP_USER_METRIC_INIT(cells, "cells", "#", SCOREP_USER_METRIC_TYPE_INT64, SCOREP_USER_METRIC_CONTEXT_GLOBAL)
  do i = 1, 3
    SCOREP_USER_REGION_BEGIN(loop, "loop", SCOREP_USER_REGION_TYPE_LOOP)
    SCOREP_USER_PARAMETER_STRING(solver, "solver", "cg")
    SCOREP_USER_METRIC_INT64(cells, 7_8)
    SCOREP_USER_REGION_BY_NAME_BEGIN(padded, SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_USER_REGION_BY_NAME_END("by name")
    SCOREP_USER_REGION_END(loop)
  end do
  SCOREP_RECORDING_IS_ON(is_on)
  print '(i0)', is_on
  SCOREP_USER_FUNC_END()
end program
