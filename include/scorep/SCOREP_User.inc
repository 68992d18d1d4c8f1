! ergscope: the annotations of Score-P for Fortran, in either form.
!
!     scorep --user gfortran app.F90 -o app
!
! Without --user every macro is empty.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef SCOREP_USER_INC
#define SCOREP_USER_INC

#ifdef SCOREP_USER_ENABLE
#define SCOREP_CALL_(what) call what
#define SCOREP_HANDLE_(h) integer*8, save :: h = -1
#define SCOREP_RECORDING_IS_ON(is_on) call scorep_f_recordingenabled(is_on)
#else
#define SCOREP_CALL_(what)
#define SCOREP_HANDLE_(h)
#define SCOREP_RECORDING_IS_ON(is_on) is_on = .false.
#endif

#define SCOREP_USER_REGION_HANDLE integer*8
#define SCOREP_USER_METRIC_HANDLE integer*8
#define SCOREP_USER_PARAMETER_HANDLE integer*8
#define SCOREP_USER_TOPOLOGY_HANDLE integer*8
#define SCOREP_USER_INVALID_REGION -1
#define SCOREP_USER_INVALID_METRIC -1
#define SCOREP_USER_INVALID_PARAMETER -1
#define SCOREP_USER_INVALID_TOPOLOGY -1

#define SCOREP_USER_REGION_TYPE_COMMON 0
#define SCOREP_USER_REGION_TYPE_FUNCTION 1
#define SCOREP_USER_REGION_TYPE_LOOP 2
#define SCOREP_USER_REGION_TYPE_DYNAMIC 4
#define SCOREP_USER_REGION_TYPE_PHASE 8
#define SCOREP_USER_METRIC_TYPE_INT64 0
#define SCOREP_USER_METRIC_TYPE_UINT64 1
#define SCOREP_USER_METRIC_TYPE_DOUBLE 2
#define SCOREP_USER_METRIC_CONTEXT_GLOBAL 0
#define SCOREP_USER_METRIC_CONTEXT_CALLPATH 1

#define SCOREP_RECORDING_ON() SCOREP_CALL_(scorep_f_enablerecording())
#define SCOREP_RECORDING_OFF() SCOREP_CALL_(scorep_f_disablerecording())

#define SCOREP_USER_REGION_DEFINE(h) SCOREP_HANDLE_(h)
#define SCOREP_USER_REGION_INIT(h,n,t) SCOREP_CALL_(scorep_f_init(h,n,t))
#define SCOREP_USER_REGION_BEGIN(h,n,t) SCOREP_CALL_(scorep_f_begin(h,n,t))
#define SCOREP_USER_REGION_ENTER(h) SCOREP_CALL_(scorep_f_regionenter(h))
#define SCOREP_USER_REGION_END(h) SCOREP_CALL_(scorep_f_regionend(h))
#define SCOREP_USER_REGION_BY_NAME_BEGIN(n,t) SCOREP_CALL_(scorep_f_regionbynamebegin(n,t))
#define SCOREP_USER_REGION_BY_NAME_END(n) SCOREP_CALL_(scorep_f_regionbynameend(n))
#define SCOREP_USER_GLOBAL_REGION_DEFINE(h)
#define SCOREP_USER_GLOBAL_REGION_EXTERNAL(h)

#define SCOREP_USER_FUNC_DEFINE() SCOREP_HANDLE_(scrpfh)
#define SCOREP_USER_FUNC_BEGIN(n) SCOREP_CALL_(scorep_f_begin(scrpfh,n,1))
#define SCOREP_USER_FUNC_END() SCOREP_CALL_(scorep_f_regionend(scrpfh))

#define SCOREP_USER_PARAMETER_DEFINE(h) SCOREP_HANDLE_(h)
#define SCOREP_USER_PARAMETER_INT64(h,n,v) SCOREP_CALL_(scorep_f_parameterint64(h,n,v))
#define SCOREP_USER_PARAMETER_UINT64(h,n,v) SCOREP_CALL_(scorep_f_parameteruint64(h,n,v))
#define SCOREP_USER_PARAMETER_STRING(h,n,v) SCOREP_CALL_(scorep_f_parameterstring(h,n,v))

#define SCOREP_USER_METRIC_LOCAL(h) SCOREP_HANDLE_(h)
#define SCOREP_USER_METRIC_INIT(h,n,u,t,c) SCOREP_CALL_(scorep_f_initmetric(h,n,u,t,c))
#define SCOREP_USER_METRIC_INT64(h,v) SCOREP_CALL_(scorep_f_metricint64(h,v))
#define SCOREP_USER_METRIC_UINT64(h,v) SCOREP_CALL_(scorep_f_metricuint64(h,v))
#define SCOREP_USER_METRIC_DOUBLE(h,v) SCOREP_CALL_(scorep_f_metricdouble(h,v))

! Rewinding and topologies record nothing, and the run says so.
#define SCOREP_USER_REWIND_DEFINE(h) SCOREP_HANDLE_(h)
#define SCOREP_USER_REWIND_POINT(h,n) SCOREP_CALL_(scorep_f_rewindbegin(h,n))
#define SCOREP_USER_REWIND_CHECK(h,v) SCOREP_CALL_(scorep_f_rewindregionend(h,v))
#define SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(h) SCOREP_HANDLE_(h)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(h,n,d) SCOREP_CALL_(scorep_f_carttopologycreate(h,n,d))
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(h,s,p,n) SCOREP_CALL_(scorep_f_carttopologyadddim(h,s,p,n))
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(h) SCOREP_CALL_(scorep_f_carttopologyinit(h))
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(h,d,c) SCOREP_CALL_(scorep_f_carttopologysetcoords(h,d,c))

#endif
