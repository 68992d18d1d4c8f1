! Caliper's Fortran module. The argument is a config string.
program marks
  use caliper_mod
  implicit none
  type(ConfigManager) :: manager
  type(Annotation) :: phases
  type(ScopeAnnotation) :: scope
  integer(cali_id_t) :: iteration
  character(len=200) :: config, padded = "main"
  integer :: number

  call get_command_argument(1, config)
  manager = ConfigManager_new()
  call manager%set_default_parameter_for_config("runtime-report", "output", "stdout")
  call manager%add(config)
  if (manager%error()) print "(a)", manager%error_msg()
  call manager%start
  call cali_set_global_string_byname("language", "Fortran  ")
  call cali_set_global_double_byname("dt", 0.25d0)

  call cali_begin_region(padded)
  phases = Annotation("phase")
  call phases%begin("solve")
  iteration = cali_make_loop_iteration_attribute("steps")
  call cali_begin_string(cali_find_attribute("loop"), "steps")
  do number = 1, 3
    call cali_begin_int(iteration, number)
    scope = ScopeAnnotation_begin("step")
    call scope%end
    call cali_end(iteration)
  end do
  call cali_end_byname("loop")
  call phases%end
  call phases%delete
  call cali_end_region("main")

  call manager%flush
  call ConfigManager_delete(manager)
  if (manager%associated()) error stop
end program
