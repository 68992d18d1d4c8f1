// Each thread runs `rounds` rounds of four independent multiply-adds, and stores their sum.
extern "C" __global__ void ergscope_burn(float *sums, unsigned rounds) {
    float a = threadIdx.x, b = a + 0.25f, c = a + 0.5f, d = a + 0.75f;
    while (rounds--) {
        a = a * -0.9991f + 1.3f, b = b * -0.9992f + 1.7f;
        c = c * -0.9993f + 1.9f, d = d * -0.9994f + 2.3f;
    }
    *sums = a + b + c + d;
}
