// Uses each part of Kokkos that reports to a tool.
#include <Kokkos_Core.hpp>
#include <cstdio>

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    uint32_t section;
    Kokkos::Profiling::createProfileSection("section", &section);
    Kokkos::Profiling::startSection(section);
    Kokkos::View<long *> values("values", 100), copy("copy", 100);
    long sum = 0;
    for (int step = 0; step < 5; step++) {
        Kokkos::Profiling::pushRegion("step");
        Kokkos::parallel_for("fill", 100, KOKKOS_LAMBDA(int i) { values(i) = i; });
        Kokkos::parallel_scan(
            "scan", 100, KOKKOS_LAMBDA(int i, long &before, bool) { before += values(i); });
        Kokkos::deep_copy(copy, values);
        Kokkos::parallel_reduce(
            "add", 100, KOKKOS_LAMBDA(int i, long &part) { part += copy(i); }, sum);
        Kokkos::Profiling::markEvent("stepped");
        Kokkos::Profiling::popRegion();
    }
    // This version's own fences are silent; later ones make these two calls.
    uint64_t fence;
    Kokkos::Tools::beginFence("results", 0, &fence);
    Kokkos::Tools::endFence(fence);
    Kokkos::Profiling::stopSection(section);
    Kokkos::Tools::declareMetadata("mesh", "coarse");
    std::printf("%ld\n", sum);
}
