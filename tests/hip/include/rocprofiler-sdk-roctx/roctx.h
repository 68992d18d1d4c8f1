// What the examples need of ROCTx's header. The weak functions are missing from libroctx64, and
// come from ergscope's preloaded library.
#pragma once
#include <cstdint>

extern "C" {
int roctxRangePushA(const char *), roctxRangePop();
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t), roctxMarkA(const char *);
__attribute__((weak)) int roctxProfilerPause(uint64_t), roctxProfilerResume(uint64_t), roctxNameOsThread(const char *);
}
