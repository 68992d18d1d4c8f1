// For CUDA and for HIP, whose headers it does without.
#ifdef __HIP__
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#endif

__attribute__((noinline)) __host__ __device__ int both(int value) { return 3 * value; }

__device__ int (*on_device)(int) = both;

int main(int argc, char **) { return both(argc) - 3; }
