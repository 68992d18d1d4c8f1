! Both kinds of calls, with padded names.
integer function old_style()
  implicit none
  include "f77papi.h"
  old_style = PAPI_ENOEVNT
end function

program regions
  implicit none
  include "f90papi.h"
  integer, external :: preprocessed, old_style
  integer :: check, set = PAPI_NULL
  integer(8) :: values(1)
  character(len=PAPI_MAX_STR_LEN) :: name = "solve"
  real(8), allocatable, volatile :: field(:)

  check = preprocessed()
  call PAPIF_library_init(check)
  if (check /= PAPI_VER_CURRENT) stop 1
  call PAPIF_create_eventset(set, check)
  call PAPIF_add_named_event(set, "perf::TASK-CLOCK   ", check)
  call PAPIF_start(set, check)
  call PAPIF_hl_region_begin(name, check)
  allocate(field(100000))
  field = 1
  call PAPIF_hl_region_end("solve", check)
  if (check /= PAPI_OK) stop 2
  call PAPIF_stop(set, values, check)
  if (check /= PAPI_OK .or. values(1) <= 0) stop 3
  call PAPIF_query_event(PAPI_DP_OPS, check)
  if (check /= old_style()) stop 4
  call PAPIF_event_code_to_name(PAPI_L1_DCM, name, check)
  print "(a, '|')", trim(name)
end program
