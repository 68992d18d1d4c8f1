// A kernel whose one square root, in an inlined function, is where the mock GPUs are sampled most.
static inline __attribute__((device, always_inline)) float root(float value) {
    return __builtin_amdgcn_sqrtf(value);
}

__attribute__((global)) void solve(float *values) {
    unsigned index = __builtin_amdgcn_workitem_id_x();
    values[index] = root(values[index]) + 1;
}
