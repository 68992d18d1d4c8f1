// Score-P's scopes, across an exception, and the macros that record nothing.
#include <SCOREP_User.h>

static void step(int number) {
    SCOREP_USER_REGION("scope", SCOREP_USER_REGION_TYPE_FUNCTION)
    if (number == 1) throw number;
}

int main() {
    SCOREP_USER_FUNC_BEGIN()
    SCOREP_USER_REWIND_DEFINE(point)
    SCOREP_USER_REWIND_POINT(point, "point")
    for (int number = 0; number < 3; number++) try {
        step(number);
    } catch (int) {}
    SCOREP_USER_REWIND_CHECK(point, true)
    SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(grid, "grid", 2)
    SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(grid, 2, false, "x")
    SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(grid)
    SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(grid, 2, 0, 1)
    SCOREP_User_RegionHandle direct = SCOREP_USER_INVALID_REGION;
    SCOREP_User_RegionBegin(&direct, &SCOREP_User_LastFileName, &SCOREP_User_LastFileHandle, "direct", 0, __FILE__, 1);
    SCOREP_User_RegionByNameBegin("named", SCOREP_USER_REGION_TYPE_COMMON, __FILE__, 1);
    SCOREP_USER_REGION_BY_NAME_END("named")
    SCOREP_User_RegionEnd(direct);
    SCOREP_USER_FUNC_END()
}
