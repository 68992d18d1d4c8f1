! The constants that come through the preprocessor.
integer function preprocessed()
  implicit none
#include "fpapi.h"
  preprocessed = PAPI_VER_CURRENT
end function
