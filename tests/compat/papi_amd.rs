//! PAPI's AMD components: on AMD's real libraries as far as they go, and else on the mock ROCm.

use serde_json::json;

use crate::papi::{FRONTIER, build, first_region, output};
use crate::site::Site;
use crate::support::{Report, repository};

const HIP: &str = "-Lrocm/lib -Wl,-rpath,$PWD/rocm/lib -lamdhip64";

fn with_mock([major, minor]: [u32; 2]) -> Site {
    let mut site = Site::new();
    site.set("ROCM_PATH", site.path("rocm"));
    site.set("PAPI_ROCM_ROOT", "");
    let script = repository("tests/rocprofiler/mock/build.sh");
    let script = script.display();
    site.shell(&format!(
        "mkdir sys/class/kfd; '{script}' rocm {major} {minor}"
    ));
    build(
        &site,
        "gpu",
        &format!("-DMAJOR={major} -DMINOR={minor} {HIP}"),
    );
    site
}

fn check_sets(site: &Site, launcher: &str) {
    let warnings = site.shell(&format!("{launcher} ./gpu sets")).stderr;
    for words in [
        "its GPU is counting other events",
        "gfx90a cannot count SQ_WAVES, L2CacheHit, TCC_READ at once",
        "did you mean rocm:::SQ_WAVES:device=1?",
    ] {
        assert!(warnings.contains(words), "{words} in {warnings}");
    }
}

#[test]
fn the_first_sdk_counts_a_whole_gpu() {
    check_sets(&with_mock([0, 4]), "");
}

#[test]
fn gpus_are_counted_in_sets_and_regions_and_beside_a_run() {
    let site = with_mock([1, 0]);
    check_sets(&site, "");
    check_sets(&site, "ergscope run --quiet -o sets.erg --");

    let events = "PAPI_EVENTS=rocm:::SQ_WAVES:device=0,rocm:::FETCH_SIZE:device=1";
    let set_up = "HSA_TOOLS_LIB=librocprofiler64.so ROCP_METRICS=metrics.xml ROCP_HSA_INTERCEPT=1 \
                  ROCPROFILER_LOG=1 HSA_VEN_AMD_AQLPROFILE_LOG=1 AQLPROFILE_READ_API=1 \
                  PAPI_ROCM_ROOT=$ROCM_PATH PAPI_ROCMSMI_ROOT=$ROCM_PATH ROCP_TOOL_LIB=libpapi.so";
    let values = |script: &str| {
        let warnings = site.shell(&format!("{events} {script} ./gpu")).stderr;
        let json = output(&site);
        let names = ["rocm:::SQ_WAVES:device=0", "rocm:::FETCH_SIZE:device=1"];
        (json!(names.map(|it| &first_region(&json)[it])), warnings)
    };
    for script in [set_up, "ergscope run --quiet -o run.erg --"] {
        assert_eq!(values(script), (json!(["40", 62.5]), String::new()));
    }
    let report = Report(site.report("run.erg"));
    assert_eq!(report.path("solve/hipLaunchKernel")["visits"], 2);
    assert_eq!(report["gpu"]["kernels"][0]["calls"], 3);

    // The second GPU is now the process's first.
    assert_eq!(values("MOCK_FAULT=a-is-hidden").0[0], "100");
    for (script, cause) in [
        ("MOCK_FAULT=no-sample", "rocprofiler-sdk returned none"),
        (
            "ergscope run --quiet --gpu-counters SQ_WAVES -o a.erg --",
            "without --gpu-counters",
        ),
        (
            "ergscope run --quiet --amd-tracer hip -o b.erg --",
            "without --amd-tracer hip",
        ),
    ] {
        let (values, warnings) = values(script);
        assert_eq!(values, json!([null, null]));
        assert!(warnings.contains(cause), "{warnings}");
    }

    build(
        &site,
        "late",
        &format!("-Wl,--no-as-needed {HIP} -lhsa-runtime64"),
    );
    let late = |variables| site.shell(&format!("EVENT=rocm:::SQ_WAVES {variables} ./late"));
    assert!(late("").stderr.contains("set PAPI_ROCM_ROOT"));
    assert_eq!(late("PAPI_ROCM_ROOT=$ROCM_PATH").stdout, "No error\n");
}

#[test]
fn rocm_smi_agrees_with_amds_library_and_rocm_says_what_it_lacks() {
    let Some(rig) = crate::support::rig("amd") else {
        return;
    };
    let mut site = Site::new();
    site.set("RIG", rig);
    site.set("REPOSITORY", repository(""));
    let linked = |part| format!(r#"-L"$RIG/{part}/lib" -Wl,-rpath,"$RIG/{part}/lib""#);
    let smi = format!(
        r#"-isystem "$RIG/smi/include" {} -lrocm_smi64"#,
        linked("smi")
    );
    build(&site, "smi", &smi);
    build(&site, "late", &format!("{} -lhsa-runtime64", linked("hip")));
    let printed = site.shell(&format!(
        r#"{FRONTIER} --at 1.5
        export ERGSCOPE_SYSFS=$PWD/tree/sys FAKE_AMD_ROOT=$PWD/tree LD_PRELOAD=$RIG/fake_kfd.so
        ./smi
        EVENT=rocm:::SQ_WAVES PAPI_ROCM_ROOT=$RIG/hip ./late"#
    ));
    assert_eq!(printed.stdout, "8\nEvent does not exist\n");
    let cause = "built without rocprofiler-register";
    assert!(printed.stderr.contains(cause), "{}", printed.stderr);
}
