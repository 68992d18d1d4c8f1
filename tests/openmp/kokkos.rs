//! Debian's Kokkos 3.4, which reads only the older variable.

use crate::support::{Scratch, succeed, text};
use crate::{compile, rig};

#[test]
fn regions_kernels_copies_and_fences_are_recorded() {
    let Some(rig) = rig() else { return };
    let scratch = Scratch::new();
    let include = format!("-I{rig}/debian/usr/include/trilinos");
    let folder = format!("{rig}/debian/usr/lib/x86_64-linux-gnu");
    let library = format!("-Wl,-L{folder},-rpath,{folder},-ltrilinos_kokkoscore");
    compile(
        &scratch,
        "g++",
        "kokkos.cpp",
        "app",
        &["-O0", "-g0", &include, &library],
    );
    // Later versions load the library that KOKKOS_TOOLS_LIBS names, as this one does in the end.
    let by_name =
        r#"exec env -u KOKKOS_TOOLS_LIBS ./app --kokkos-tools-library="$KOKKOS_TOOLS_LIBS""#;
    for command in ["./app", by_name] {
        let output = succeed(scratch.run(&["-q"]).args(["sh", "-c", command]));
        assert_eq!(text(&output.stdout) + &text(&output.stderr), "4950\n");
        let report = scratch.report(&[]);
        report.assert_clean();
        let copy = "deep_copy: values (Host) to copy (Host)";
        for label in ["fill", "scan", "add", copy] {
            assert_eq!(report.path(&format!("step/{label}"))["visits"], 5);
        }
        assert_eq!(report.visits("fence: results"), 1);
        assert!(report.seconds("section") > report.seconds("step"));
        assert_eq!(report["marks"][0]["count"], 5);
        assert_eq!(report["run"]["metadata"]["kokkos.mesh"], "coarse");
    }

    let report = scratch.measure(&["--kokkos", "off"], "./app", &[]);
    assert_eq!(report.paths(), [""; 0]);
    for variable in ["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"] {
        succeed(scratch.run(&[]).arg("./app").env(variable, "libm.so.6"));
        let report = scratch.report(&[]);
        report.assert_warns("not_measured", &["Kokkos", variable]);
    }
    // Later versions abort if they see both.
    let script = "KOKKOS_PROFILE_LIBRARY=libm.so.6 env";
    let output = succeed(scratch.run(&[]).args(["sh", "-c", script]));
    assert!(!text(&output.stdout).contains("KOKKOS_TOOLS_LIBS="));
}
