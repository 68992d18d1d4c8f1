// A flush right after a kernel. With an argument, HIP starts before the ConfigManager.
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <hip/hip_runtime.h>
#include <unistd.h>

__global__ void stencil(Plant) {}

int main(int argc, char **) {
    void *memory;
    if (argc > 1) hipMalloc(&memory, 64);
    cali::ConfigManager manager("rocm-activity-report,show_kernels,output=stdout");
    manager.start();
    CALI_MARK_BEGIN("step");
    stencil<<<1, 64>>>(plant(1000000, 100));
    hipDeviceSynchronize();
    CALI_MARK_END("step");
    manager.flush();
    // Leaves no second chance at the exit.
    _exit(0);
}
