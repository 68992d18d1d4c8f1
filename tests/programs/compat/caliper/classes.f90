! Caliper's types in polymorphic variables, and more phases than the library keeps a copy of.
program classes
  use caliper_mod
  implicit none
  type(ConfigManager) :: manager
  type(BufferedRegionProfile) :: profile
  class(ConfigManager), allocatable :: empty, copy
  character(len=4) :: name
  integer :: visit

  manager = ConfigManager_new()
  allocate(empty)
  allocate(copy, source=manager)
  if (same_type_as(copy, profile)) error stop
  call copy%add("foo")
  print "(2l1,3a)", empty%associated(), copy%error(), "[", copy%error_msg(), "]"
  print "(f3.1)", seconds(profile)

  do visit = 1, 5002
    name = merge("many", "last", visit <= 5000)
    call cali_begin_phase(name)
    call cali_end_phase(name)
  end do
contains
  real(8) function seconds(any)
    class(BufferedRegionProfile) :: any
    seconds = any%total_region_time()
  end function
end program
