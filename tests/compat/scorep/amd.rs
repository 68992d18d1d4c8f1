//! The AMD energy set-up, on AMD's real runtime over the stand-in driver and sensors of `rigs/amd`.

use super::{assert_has, entries, report, site, values};
use crate::amd_sensors::Sensors;
use crate::oracles::Oracles;
use crate::site::Site;
use crate::support::{number, repository};

/// A node of this kind, with `./gemm` built by `scorep-hipcc`, and `node.sh` to source.
fn node(kind: &str, gpu: &str) -> Option<(Site, Sensors)> {
    let rig = crate::support::rig("amd")?;
    Oracles::find()?;
    let site = site();
    let sensors = Sensors::start(&site.scratch, kind);

    // The rig has HIP's runtime and no hipcc, which is Clang with flags like these.
    let (rig, include) = (rig.display(), repository("tests/hip/include"));
    let hipcc = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo HIP version: 6.3\n\
         exec clang++-19 -nogpuinc -nogpulib --offload-arch={gpu} \
         -I{include:?} \"$@\" -L{rig}/hip/lib -Wl,-rpath,{rig}/hip/lib -lamdhip64\n"
    );
    site.write("hipcc", &hipcc);
    site.shell("chmod +x hipcc && PATH=$PWD:$PATH scorep-hipcc -O1 gemm.hip -o gemm");
    let node = format!(
        "unset ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES\n\
         export FAKE_AMD_ROOT=$PWD/tree ERGSCOPE_SYSFS=$PWD/tree/sys LD_PRELOAD={rig}/fake_kfd.so\n"
    );
    site.write("node.sh", &node);
    Some((site, sensors))
}

const TRACE: &str = "experiments/scorep-experiment/traces.otf2";

fn greatest(printed: &str, metric: &str) -> f64 {
    let values = values(printed, metric).into_iter().map(|it| it.1);
    values
        .reduce(f64::max)
        .unwrap_or_else(|| panic!("no values of {metric}"))
}

#[test]
fn the_set_up_for_mi300a_gives_kernels_and_power_with_nothing_else_built() {
    let Some((site, _sensors)) = node("mi300a", "gfx942") else {
        return;
    };
    let run = site.shell(
        r#"eval "$(ergscope env --scorep-amd)" && test -x "$INSTALL_DIR/bin/scorep-hipcc" &&
           . ./amd.sh && . ./node.sh && ./gemm"#,
    );
    assert!(!run.stderr.contains("not supported"), "{}", run.stderr);
    let printed = site.shell(&format!("otf2-print {TRACE}")).stdout;
    assert_eq!(
        ["gemm(Plant)", "hipLaunchKernel", "multiply()\""].map(|it| entries(&printed, it)),
        [3; 3]
    );
    assert!(greatest(&printed, "apu-0 power") > 400.0);
    for device in 0..4 {
        // Each socket idles 10 W above the one before, and the first runs the kernels.
        let idle_uw = 1e6 * f64::from(120 + 10 * device);
        let smi = |event| format!("A2rocm_smi:::{event}:device={device}");
        for power in [
            smi("current_socket_power"),
            format!("A2coretemp:::hwmon{}:power1_input", device + 2),
        ] {
            let peak_uw = greatest(&printed, &power);
            assert!(
                peak_uw >= idle_uw && (device == 0 || peak_uw == idle_uw),
                "{power}: {peak_uw}"
            );
        }
        let kernels_uj = if device == 0 { 100e6 } else { 0.0 };
        assert!(greatest(&printed, &smi("energy_count")) > 0.2 * idle_uw + kernels_uj);
        assert!(greatest(&printed, &smi("busy_percent")) <= 100.0);
    }
    let trace = report(&site, TRACE);
    let joules = |region| number(&trace.region(region)["energy_j"]);
    assert!(joules("gemm(Plant)") > 100.0);
    // The node's meter holds the APUs, so the kernels' joules must not go to the threads as well.
    assert!(joules("main") <= 1.01 * number(&trace["energy"]["total_j"]));
    // The filtered power changes with each of the rig's tables, which a read every 100 ms misses.
    let mut power = values(&printed, "A2rocm_smi:::current_socket_power:device=0");
    power.dedup_by_key(|it| it.1);
    assert!(power.windows(2).any(|it| it[1].0 - it[0].0 < 20_000_000));
    assert_has(
        &site.read("experiments/scorep-experiment/samples.folded"),
        &["noise()"],
    );
    assert!(
        !site
            .path("experiments/scorep-experiment/profile.cubex")
            .exists()
    );
}

#[test]
fn frontier_s_meters_are_traced_under_their_names_with_a_filter() {
    let Some((site, _sensors)) = node("mi250x", "gfx90a") else {
        return;
    };
    site.write(
        "filter",
        "SCOREP_REGION_NAMES_BEGIN EXCLUDE noise* SCOREP_REGION_NAMES_END",
    );
    let run = site.shell(
        ". ./amd.sh && . ./node.sh && SCOREP_FILTERING_FILE=filter SCOREP_ENABLE_UNWINDING=false \
         SCOREP_CUDA_ENABLE=no \
         SCOREP_METRIC_AROCM_SMI_PLUGIN=$(echo rocm_smi:::energy_count:device={0,1} | tr ' ' ,) \
         SCOREP_METRIC_CORETEMP_PLUGIN=$(echo coretemp:::craypm:{power,accel0_energy,accel3_powr,power_cap} | tr ' ' ,) ./gemm",
    );
    assert_has(
        &run.stderr,
        &[
            "accel3_powr (no such sensor here; did you mean coretemp:::craypm:accel3_power?)",
            "craypm:power_cap (it is not polled; SCOREP_METRIC_PAPI reads it",
        ],
    );
    let printed = site.shell(&format!("otf2-print {TRACE}")).stdout;
    assert_eq!(
        ["gemm(Plant)", "noise"].map(|it| entries(&printed, it)),
        [3, 0]
    );
    assert!((400.0..3000.0).contains(&greatest(&printed, "A2coretemp:::craypm:power")));
    assert!(greatest(&printed, "A2coretemp:::craypm:accel0_energy") > 50.0);
    // Both dies share one counter, which a sum over the devices must hold once.
    let die_uj = |die| greatest(&printed, &format!("A2rocm_smi:::energy_count:device={die}"));
    assert!(die_uj(0) > 100e6 && die_uj(1) == 0.0);
}
