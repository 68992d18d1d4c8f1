/* The eight regions of ../recording/pairs.c, through other tools' annotations. */
#define NAME(number) "solver_region_" #number

#if defined CALIPER
#include <caliper/cali.h>
#define ENTER(number) CALI_MARK_BEGIN(NAME(number))
#define EXIT(number) CALI_MARK_END(NAME(number))
#elif defined CALIPER_PHASES
#include <caliper/cali.h>
#define ENTER(number) CALI_MARK_PHASE_BEGIN(NAME(number))
#define EXIT(number) CALI_MARK_PHASE_END(NAME(number))
#elif defined CALIPER_GUARDS
#include <caliper/cali.h>
#define ENTER(number) CALI_CXX_MARK_SCOPE(NAME(number))
#define EXIT(number)
#elif defined SCOREP_HANDLES
#include <scorep/SCOREP_User.h>
#define ENTER(number)                 \
    SCOREP_USER_REGION_DEFINE(handle) \
    SCOREP_USER_REGION_BEGIN(handle, NAME(number), SCOREP_USER_REGION_TYPE_COMMON)
#define EXIT(number) SCOREP_USER_REGION_END(handle)
#elif defined SCOREP_NAMES
#include <scorep/SCOREP_User.h>
#define ENTER(number) SCOREP_USER_REGION_BY_NAME_BEGIN(NAME(number), SCOREP_USER_REGION_TYPE_COMMON)
#define EXIT(number) SCOREP_USER_REGION_BY_NAME_END(NAME(number))
#endif

#include "../recording/pairs.c"
