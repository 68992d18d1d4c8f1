/* Visits a region of Score-P's that is named by its argument. */
#include <scorep/SCOREP_User.h>

int main(int argc, char **argv) {
    SCOREP_USER_REGION_BY_NAME_BEGIN(argv[argc - 1], SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_USER_REGION_BY_NAME_END(argv[argc - 1])
    return 0;
}
