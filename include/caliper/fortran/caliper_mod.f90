! Caliper's Fortran interface, on ergscope.
!
! libcaliper holds these procedures for gfortran, so the names and the arguments
! here must stay those of its gfortran exports.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module caliper_mod
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_char, c_double, c_int, &
                                         c_int64_t, c_long, c_null_char, c_null_ptr, c_ptr, c_size_t
  implicit none

  private :: c_associated, c_bool, c_char, c_double, c_int, c_int64_t, c_long, c_null_char
  private :: c_null_ptr, c_ptr, c_size_t, capsule, held_text, terminated

  integer, parameter :: cali_id_t = c_int64_t

  integer(c_int), parameter :: cali_attr_default = 0, cali_attr_asvalue = 1, &
      cali_attr_nomerge = 2, cali_attr_scope_process = 12, cali_attr_scope_thread = 20, &
      cali_attr_scope_task = 24, cali_attr_skip_events = 64, cali_attr_hidden = 128, &
      cali_attr_nested = 256, cali_attr_global = 512, cali_attr_unaligned = 1024, &
      cali_attr_aggregatable = 2048
  integer(c_int), parameter :: cali_type_inv = 0, cali_type_usr = 1, cali_type_int = 2, &
      cali_type_uint = 3, cali_type_string = 4, cali_type_addr = 5, cali_type_double = 6, &
      cali_type_bool = 7, cali_type_type = 8, cali_type_ptr = 9
  integer(c_int), parameter :: cali_flush_clear_buffers = 1

  type, bind(c) :: capsule
    type(c_ptr) :: addr = c_null_ptr
    integer(c_int) :: idtor = 0
  end type

  type, bind(c) :: held_text
    type(capsule) :: owner
    type(c_ptr) :: start
    integer(c_int) :: type
    integer(c_size_t) :: length, elements
    integer(c_int) :: rank
    integer(c_long) :: shape(7)
  end type

  type ScopeAnnotation
    type(capsule) :: cxxmem
  contains
    procedure, non_overridable :: end => scopeannotation_end
    procedure, non_overridable :: associated => scopeannotation_associated
  end type

  interface ScopeAnnotation
    module procedure scopeannotation_begin
  end interface

  type Annotation
    type(capsule) :: cxxmem
  contains
    procedure, non_overridable :: delete => annotation_delete
    procedure, non_overridable :: begin_int => annotation_begin_int
    procedure, non_overridable :: begin_string => annotation_begin_string
    procedure, non_overridable :: set_int => annotation_set_int
    procedure, non_overridable :: set_string => annotation_set_string
    procedure, non_overridable :: end => annotation_end
    procedure, non_overridable :: associated => annotation_associated
    generic :: begin => begin_int, begin_string
    generic :: set => set_int, set_string
  end type

  interface Annotation
    module procedure annotation_new, annotation_new_with_properties
  end interface

  type ConfigManager
    type(capsule) :: cxxmem
  contains
    procedure, non_overridable :: delete => configmanager_delete
    procedure, non_overridable :: set_default_parameter => configmanager_set_default_parameter
    procedure, non_overridable :: set_default_parameter_for_config => &
        configmanager_set_default_parameter_for_config
    procedure, non_overridable :: add_config_spec => configmanager_add_config_spec
    procedure, non_overridable :: add_option_spec => configmanager_add_option_spec
    procedure, non_overridable :: add => configmanager_add
    procedure, non_overridable :: error => configmanager_error
    procedure, non_overridable :: start => configmanager_start
    procedure, non_overridable :: stop => configmanager_stop
    procedure, non_overridable :: flush => configmanager_flush
    procedure, non_overridable :: error_msg => configmanager_error_msg
    procedure, non_overridable :: associated => configmanager_associated
  end type

  interface ConfigManager
    module procedure configmanager_new
  end interface

  type BufferedRegionProfile
    type(capsule) :: cxxmem
  contains
    procedure, non_overridable :: delete => bufferedregionprofile_delete
    procedure, non_overridable :: start => bufferedregionprofile_start
    procedure, non_overridable :: stop => bufferedregionprofile_stop
    procedure, non_overridable :: clear => bufferedregionprofile_clear
    procedure, non_overridable :: fetch_exclusive_region_times => &
        bufferedregionprofile_fetch_exclusive_region_times
    procedure, non_overridable :: fetch_inclusive_region_times => &
        bufferedregionprofile_fetch_inclusive_region_times
    procedure, non_overridable :: total_profiling_time => bufferedregionprofile_total_profiling_time
    procedure, non_overridable :: total_region_time => bufferedregionprofile_total_region_time
    procedure, non_overridable :: region_time => bufferedregionprofile_region_time
    procedure, non_overridable :: associated => bufferedregionprofile_associated
  end type

  interface BufferedRegionProfile
    module procedure bufferedregionprofile_new
  end interface

  interface annotation_begin
    module procedure annotation_begin_int, annotation_begin_string
  end interface

  interface annotation_set
    module procedure annotation_set_int, annotation_set_string
  end interface

  interface
    subroutine cali_init() bind(c, name="cali_init")
    end subroutine
    subroutine cali_mpi_init() bind(c, name="cali_mpi_init")
    end subroutine
    subroutine cali_flush(options) bind(c, name="cali_flush")
      import
      integer(c_int), value :: options
    end subroutine
    subroutine cali_begin_int(attribute, val) bind(c, name="cali_begin_int")
      import
      integer(cali_id_t), value :: attribute
      integer(c_int), value :: val
    end subroutine
    subroutine cali_end(attribute) bind(c, name="cali_end")
      import
      integer(cali_id_t), value :: attribute
    end subroutine
    subroutine c_begin_region(name) bind(c, name="cali_begin_region")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_end_region(name) bind(c, name="cali_end_region")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_begin_phase(name) bind(c, name="cali_begin_phase")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_end_phase(name) bind(c, name="cali_end_phase")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_begin_string(attribute, val) bind(c, name="cali_begin_string")
      import
      integer(cali_id_t), value :: attribute
      character(kind=c_char), intent(in) :: val(*)
    end subroutine
    subroutine c_begin_int_byname(name, val) bind(c, name="cali_begin_int_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: val
    end subroutine
    subroutine c_begin_string_byname(name, val) bind(c, name="cali_begin_string_byname")
      import
      character(kind=c_char), intent(in) :: name(*), val(*)
    end subroutine
    subroutine c_end_byname(name) bind(c, name="cali_end_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_set_global_int_byname(name, val) bind(c, name="cali_set_global_int_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: val
    end subroutine
    subroutine c_set_global_double_byname(name, val) bind(c, name="cali_set_global_double_byname")
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: val
    end subroutine
    subroutine c_set_global_string_byname(name, val) bind(c, name="cali_set_global_string_byname")
      import
      character(kind=c_char), intent(in) :: name(*), val(*)
    end subroutine
    subroutine c_config_preset(key, val) bind(c, name="cali_config_preset")
      import
      character(kind=c_char), intent(in) :: key(*), val(*)
    end subroutine
    subroutine c_config_set(key, val) bind(c, name="cali_config_set")
      import
      character(kind=c_char), intent(in) :: key(*), val(*)
    end subroutine
    function c_create_attribute(name, type, prop) result(answer) &
        bind(c, name="cali_create_attribute")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: type, prop
      integer(cali_id_t) :: answer
    end function
    function c_find_attribute(name) result(answer) bind(c, name="cali_find_attribute")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(cali_id_t) :: answer
    end function
    function c_make_loop_iteration_attribute(name) result(answer) &
        bind(c, name="cali_make_loop_iteration_attribute")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(cali_id_t) :: answer
    end function
    subroutine c_scope_begin(name, handle) bind(c, name="cali_ScopeAnnotation_begin")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(capsule) :: handle
    end subroutine
    subroutine c_scope_end(handle) bind(c, name="cali_ScopeAnnotation_end")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_annotation_new(name, handle) bind(c, name="cali_Annotation_new")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(capsule) :: handle
    end subroutine
    subroutine c_annotation_new_with_properties(name, properties, handle) &
        bind(c, name="cali_Annotation_new_with_properties")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: properties
      type(capsule) :: handle
    end subroutine
    subroutine c_annotation_delete(handle) bind(c, name="cali_Annotation_delete")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_annotation_begin_int(handle, val) bind(c, name="cali_Annotation_begin_int")
      import
      type(capsule) :: handle
      integer(c_int), value :: val
    end subroutine
    subroutine c_annotation_begin_string(handle, val) bind(c, name="cali_Annotation_begin_string")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: val(*)
    end subroutine
    subroutine c_annotation_set_int(handle, val) bind(c, name="cali_Annotation_set_int")
      import
      type(capsule) :: handle
      integer(c_int), value :: val
    end subroutine
    subroutine c_annotation_set_string(handle, val) bind(c, name="cali_Annotation_set_string")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: val(*)
    end subroutine
    subroutine c_annotation_end(handle) bind(c, name="cali_Annotation_end")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_manager_new(handle) bind(c, name="cali_ConfigManager_new")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_manager_delete(handle) bind(c, name="cali_ConfigManager_delete")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_manager_set_default_parameter(handle, option, val) &
        bind(c, name="cali_ConfigManager_set_default_parameter")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: option(*), val(*)
    end subroutine
    subroutine c_manager_set_default_parameter_for_config(handle, config, option, val) &
        bind(c, name="cali_ConfigManager_set_default_parameter_for_config")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: config(*), option(*), val(*)
    end subroutine
    subroutine c_manager_add_config_spec(handle, spec) &
        bind(c, name="cali_ConfigManager_add_config_spec")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: spec(*)
    end subroutine
    subroutine c_manager_add_option_spec(handle, spec) &
        bind(c, name="cali_ConfigManager_add_option_spec")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: spec(*)
    end subroutine
    subroutine c_manager_add(handle, config) bind(c, name="cali_ConfigManager_add")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: config(*)
    end subroutine
    function c_manager_error(handle) result(answer) bind(c, name="cali_ConfigManager_error")
      import
      type(capsule) :: handle
      logical(c_bool) :: answer
    end function
    subroutine c_manager_start(handle) bind(c, name="cali_ConfigManager_start")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_manager_stop(handle) bind(c, name="cali_ConfigManager_stop")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_manager_flush(handle) bind(c, name="cali_ConfigManager_flush")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_new(handle) bind(c, name="cali_BufferedRegionProfile_new")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_delete(handle) bind(c, name="cali_BufferedRegionProfile_delete")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_start(handle) bind(c, name="cali_BufferedRegionProfile_start")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_stop(handle) bind(c, name="cali_BufferedRegionProfile_stop")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_clear(handle) bind(c, name="cali_BufferedRegionProfile_clear")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_fetch_exclusive_region_times(handle) &
        bind(c, name="cali_BufferedRegionProfile_fetch_exclusive_region_times")
      import
      type(capsule) :: handle
    end subroutine
    subroutine c_profile_fetch_inclusive_region_times(handle) &
        bind(c, name="cali_BufferedRegionProfile_fetch_inclusive_region_times")
      import
      type(capsule) :: handle
    end subroutine
    function c_profile_total_profiling_time(handle) result(answer) &
        bind(c, name="cali_BufferedRegionProfile_total_profiling_time")
      import
      type(capsule) :: handle
      real(c_double) :: answer
    end function
    function c_profile_total_region_time(handle) result(answer) &
        bind(c, name="cali_BufferedRegionProfile_total_region_time")
      import
      type(capsule) :: handle
      real(c_double) :: answer
    end function
    function c_profile_region_time(handle, region) result(answer) &
        bind(c, name="cali_BufferedRegionProfile_region_time")
      import
      type(capsule) :: handle
      character(kind=c_char), intent(in) :: region(*)
      real(c_double) :: answer
    end function
    subroutine c_manager_error_msg(handle, text) &
        bind(c, name="cali_ConfigManager_error_msg_bufferify")
      import
      type(capsule) :: handle
      type(held_text) :: text
    end subroutine
    subroutine c_take_text(text, copy, length) bind(c, name="cali_ShroudCopyStringAndFree")
      import
      type(held_text) :: text
      character(kind=c_char) :: copy(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

contains

  ! Every procedure is recursive so that its locals are private to a thread.

  recursive subroutine cali_begin_region(name)
    character(len=*), intent(in) :: name
    call c_begin_region(terminated(name))
  end subroutine

  recursive subroutine cali_end_region(name)
    character(len=*), intent(in) :: name
    call c_end_region(terminated(name))
  end subroutine

  recursive subroutine cali_begin_phase(name)
    character(len=*), intent(in) :: name
    call c_begin_phase(terminated(name))
  end subroutine

  recursive subroutine cali_end_phase(name)
    character(len=*), intent(in) :: name
    call c_end_phase(terminated(name))
  end subroutine

  recursive subroutine cali_begin_string(attribute, val)
    integer(cali_id_t), value :: attribute
    character(len=*), intent(in) :: val
    call c_begin_string(attribute, terminated(val))
  end subroutine

  recursive subroutine cali_begin_int_byname(name, val)
    character(len=*), intent(in) :: name
    integer(c_int), value :: val
    call c_begin_int_byname(terminated(name), val)
  end subroutine

  recursive subroutine cali_begin_string_byname(name, val)
    character(len=*), intent(in) :: name, val
    call c_begin_string_byname(terminated(name), terminated(val))
  end subroutine

  recursive subroutine cali_end_byname(name)
    character(len=*), intent(in) :: name
    call c_end_byname(terminated(name))
  end subroutine

  recursive subroutine cali_set_global_int_byname(name, val)
    character(len=*), intent(in) :: name
    integer(c_int), value :: val
    call c_set_global_int_byname(terminated(name), val)
  end subroutine

  recursive subroutine cali_set_global_double_byname(name, val)
    character(len=*), intent(in) :: name
    real(c_double), value :: val
    call c_set_global_double_byname(terminated(name), val)
  end subroutine

  recursive subroutine cali_set_global_string_byname(name, val)
    character(len=*), intent(in) :: name, val
    call c_set_global_string_byname(terminated(name), terminated(val))
  end subroutine

  recursive subroutine cali_config_preset(key, val)
    character(len=*), intent(in) :: key, val
    call c_config_preset(terminated(key), terminated(val))
  end subroutine

  recursive subroutine cali_config_set(key, val)
    character(len=*), intent(in) :: key, val
    call c_config_set(terminated(key), terminated(val))
  end subroutine

  recursive function cali_create_attribute(name, type, prop) result(answer)
    character(len=*), intent(in) :: name
    integer(c_int), value :: type, prop
    integer(cali_id_t) :: answer
    answer = c_create_attribute(terminated(name), type, prop)
  end function

  recursive function cali_find_attribute(name) result(answer)
    character(len=*), intent(in) :: name
    integer(cali_id_t) :: answer
    answer = c_find_attribute(terminated(name))
  end function

  recursive function cali_make_loop_iteration_attribute(name) result(answer)
    character(len=*), intent(in) :: name
    integer(cali_id_t) :: answer
    answer = c_make_loop_iteration_attribute(terminated(name))
  end function

  recursive function scopeannotation_begin(name) result(answer)
    character(len=*), intent(in) :: name
    type(ScopeAnnotation) :: answer
    call c_scope_begin(terminated(name), answer%cxxmem)
  end function

  recursive subroutine scopeannotation_end(obj)
    class(ScopeAnnotation) :: obj
    call c_scope_end(obj%cxxmem)
  end subroutine

  recursive function scopeannotation_associated(obj) result(answer)
    class(ScopeAnnotation) :: obj
    logical :: answer
    answer = c_associated(obj%cxxmem%addr)
  end function

  recursive function annotation_new(name) result(answer)
    character(len=*), intent(in) :: name
    type(Annotation) :: answer
    call c_annotation_new(terminated(name), answer%cxxmem)
  end function

  recursive function annotation_new_with_properties(name, properties) result(answer)
    character(len=*), intent(in) :: name
    integer(c_int), value :: properties
    type(Annotation) :: answer
    call c_annotation_new_with_properties(terminated(name), properties, answer%cxxmem)
  end function

  recursive subroutine annotation_delete(obj)
    class(Annotation) :: obj
    call c_annotation_delete(obj%cxxmem)
  end subroutine

  recursive subroutine annotation_begin_int(obj, val)
    class(Annotation) :: obj
    integer(c_int), value :: val
    call c_annotation_begin_int(obj%cxxmem, val)
  end subroutine

  recursive subroutine annotation_begin_string(obj, val)
    class(Annotation) :: obj
    character(len=*), intent(in) :: val
    call c_annotation_begin_string(obj%cxxmem, terminated(val))
  end subroutine

  recursive subroutine annotation_set_int(obj, val)
    class(Annotation) :: obj
    integer(c_int), value :: val
    call c_annotation_set_int(obj%cxxmem, val)
  end subroutine

  recursive subroutine annotation_set_string(obj, val)
    class(Annotation) :: obj
    character(len=*), intent(in) :: val
    call c_annotation_set_string(obj%cxxmem, terminated(val))
  end subroutine

  recursive subroutine annotation_end(obj)
    class(Annotation) :: obj
    call c_annotation_end(obj%cxxmem)
  end subroutine

  recursive function annotation_associated(obj) result(answer)
    class(Annotation) :: obj
    logical :: answer
    answer = c_associated(obj%cxxmem%addr)
  end function

  recursive function configmanager_new() result(answer)
    type(ConfigManager) :: answer
    call c_manager_new(answer%cxxmem)
  end function

  recursive subroutine configmanager_delete(obj)
    class(ConfigManager) :: obj
    call c_manager_delete(obj%cxxmem)
  end subroutine

  recursive subroutine configmanager_set_default_parameter(obj, option, val)
    class(ConfigManager) :: obj
    character(len=*), intent(in) :: option, val
    call c_manager_set_default_parameter(obj%cxxmem, terminated(option), terminated(val))
  end subroutine

  recursive subroutine configmanager_set_default_parameter_for_config(obj, config, option, val)
    class(ConfigManager) :: obj
    character(len=*), intent(in) :: config, option, val
    call c_manager_set_default_parameter_for_config(obj%cxxmem, terminated(config), &
        terminated(option), terminated(val))
  end subroutine

  recursive subroutine configmanager_add_config_spec(obj, spec)
    class(ConfigManager) :: obj
    character(len=*), intent(in) :: spec
    call c_manager_add_config_spec(obj%cxxmem, terminated(spec))
  end subroutine

  recursive subroutine configmanager_add_option_spec(obj, spec)
    class(ConfigManager) :: obj
    character(len=*), intent(in) :: spec
    call c_manager_add_option_spec(obj%cxxmem, terminated(spec))
  end subroutine

  recursive subroutine configmanager_add(obj, config)
    class(ConfigManager) :: obj
    character(len=*), intent(in) :: config
    call c_manager_add(obj%cxxmem, terminated(config))
  end subroutine

  recursive function configmanager_error(obj) result(answer)
    class(ConfigManager) :: obj
    logical :: answer
    answer = c_manager_error(obj%cxxmem)
  end function

  recursive subroutine configmanager_start(obj)
    class(ConfigManager) :: obj
    call c_manager_start(obj%cxxmem)
  end subroutine

  recursive subroutine configmanager_stop(obj)
    class(ConfigManager) :: obj
    call c_manager_stop(obj%cxxmem)
  end subroutine

  recursive subroutine configmanager_flush(obj)
    class(ConfigManager) :: obj
    call c_manager_flush(obj%cxxmem)
  end subroutine

  recursive function configmanager_associated(obj) result(answer)
    class(ConfigManager) :: obj
    logical :: answer
    answer = c_associated(obj%cxxmem%addr)
  end function

  recursive function bufferedregionprofile_new() result(answer)
    type(BufferedRegionProfile) :: answer
    call c_profile_new(answer%cxxmem)
  end function

  recursive subroutine bufferedregionprofile_delete(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_delete(obj%cxxmem)
  end subroutine

  recursive subroutine bufferedregionprofile_start(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_start(obj%cxxmem)
  end subroutine

  recursive subroutine bufferedregionprofile_stop(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_stop(obj%cxxmem)
  end subroutine

  recursive subroutine bufferedregionprofile_clear(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_clear(obj%cxxmem)
  end subroutine

  recursive subroutine bufferedregionprofile_fetch_exclusive_region_times(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_fetch_exclusive_region_times(obj%cxxmem)
  end subroutine

  recursive subroutine bufferedregionprofile_fetch_inclusive_region_times(obj)
    class(BufferedRegionProfile) :: obj
    call c_profile_fetch_inclusive_region_times(obj%cxxmem)
  end subroutine

  recursive function bufferedregionprofile_total_profiling_time(obj) result(answer)
    class(BufferedRegionProfile) :: obj
    real(c_double) :: answer
    answer = c_profile_total_profiling_time(obj%cxxmem)
  end function

  recursive function bufferedregionprofile_total_region_time(obj) result(answer)
    class(BufferedRegionProfile) :: obj
    real(c_double) :: answer
    answer = c_profile_total_region_time(obj%cxxmem)
  end function

  recursive function bufferedregionprofile_region_time(obj, region) result(answer)
    class(BufferedRegionProfile) :: obj
    character(len=*), intent(in) :: region
    real(c_double) :: answer
    answer = c_profile_region_time(obj%cxxmem, terminated(region))
  end function

  recursive function bufferedregionprofile_associated(obj) result(answer)
    class(BufferedRegionProfile) :: obj
    logical :: answer
    answer = c_associated(obj%cxxmem%addr)
  end function

  recursive function configmanager_error_msg(obj) result(answer)
    class(ConfigManager) :: obj
    character(len=:), allocatable :: answer
    type(held_text) :: text
    call c_manager_error_msg(obj%cxxmem, text)
    allocate(character(len=text%length) :: answer)
    call c_take_text(text, answer, text%length)
  end function

  pure recursive function terminated(text) result(answer)
    character(len=*), intent(in) :: text
    character(len=len_trim(text) + 1) :: answer
    answer = trim(text) // c_null_char
  end function

end module
