// Valid as CUDA and as HIP without its headers. The tests find lines by their comments.
#ifdef __HIP__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define LANE __builtin_amdgcn_workitem_id_x()
#else
#define LANE threadIdx.x
#endif

__device__ inline __attribute__((always_inline)) float inner(float x) {
    return x * x + 1.5f; // inner
}

__device__ inline __attribute__((always_inline)) float middle(float x) {
    for (int i = 0; i < 3; i++)
        x = inner(x) / 3.0f; // middle calls inner
    return x;
}

__device__ __attribute__((noinline)) float apart(float x) {
    return inner(x) * x; // apart calls inner
}

template <typename T> __global__ void hot(T *values) {
    T x = middle(values[LANE]); // hot calls middle
    values[LANE] = apart(x);
}

template __global__ void hot<float>(float *);

extern "C" __global__ void cool(float *values) {
    values[LANE] += inner(values[0]); // cool calls inner
}
