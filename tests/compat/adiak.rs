//! Adiak's values as the metadata of a run, and of Caliper's outputs.

use serde_json::Value;

use crate::site::Site;

#[track_caller]
fn assert_holds(metadata: &Value, expected: &[(&str, &str)]) {
    for (name, value) in expected {
        assert_eq!(metadata[name], *value, "{name} in {metadata:#}");
    }
}

#[test]
fn values_and_collectors_reach_the_run_and_tools() {
    let site = Site::new();
    site.shell("cc -Wall -Wextra -Werror $PROGRAMS/adiak.c $(pkg-config --libs adiak) -o app");
    for command in ["./app 'x y'", "ergscope run -q -o run.erg -- ./app 'x y'"] {
        let output = site.shell(command);
        assert_eq!(
            output.stdout,
            "step fini %d\nlisted walltime %t\nstep clean %d\n"
        );
        assert!(output.stderr.contains("ignores \"bad\": its format"));
    }
    let metadata = &site.report("run.erg")["run"]["metadata"];
    let expected = [
        ("negative", "-3"),
        ("large", "18446744073709551615"),
        ("ratio", "0.25"),
        ("text", "a \"b\", c"),
        ("time", "1.000500"),
        ("pairs", "[[1,a],[2,b]]"),
        ("bytes", "[200,3]"),
        ("range", "[-0.5,2.0]"),
        ("lent", "[1,5]"),
        ("empty", "[]"),
        ("executable", "app"),
        ("cmdline", "[./app,x y]"),
        ("jobsize", "1"),
        ("hostname", metadata["host"].as_str().unwrap()),
    ];
    assert_holds(metadata, &expected);
    let number = |name: &str| metadata[name].as_str().unwrap().parse::<f64>().unwrap();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    assert!((0.0..3600.0).contains(&(now + 2.0 - number("launchdate") - number("walltime"))));
    assert!(
        metadata["libraries"]
            .as_str()
            .unwrap()
            .contains("libc.so.6")
    );
    assert!(metadata["hostlist"].is_null() && metadata["bad"].is_null());
}

#[test]
fn the_first_rank_speaks_for_the_job() {
    for (family, vendor) in [("mpich", "MPICH"), ("openmpi", "Open MPI")] {
        let Some(site) = Site::with_mpi(family) else {
            continue;
        };
        let output = site.shell(
            "$MPICC -DWITH_MPI $PROGRAMS/adiak.c -ladiak -o app
             ergscope run -q --sample-hz 0 -o run.erg -- $MPIRUN -n 2 ./app",
        );
        assert_eq!(output.stdout.matches("step fini").count(), 1);
        let metadata = &site.report("run.erg")["run"]["metadata"];
        let text = |name: &str| metadata[name].as_str().unwrap();
        let hosts = format!("[{}]", text("host").split('.').next().unwrap());
        let expected = [
            ("rank", "0"),
            ("jobsize", "2"),
            ("numhosts", "1"),
            ("hostlist", &hosts),
            ("mpi_library_vendor", vendor),
        ];
        assert_holds(metadata, &expected);
        let version = text("mpi_library_version");
        assert!(version.contains('.') && text("mpi.library").ends_with(version));
    }
}

#[test]
fn a_cmake_project_s_values_outlast_a_late_start() {
    let site = Site::new();
    site.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)
         project(app CXX)
         set(CMAKE_CXX_STANDARD 11)
         find_package(adiak 0.4 REQUIRED)
         find_package(caliper REQUIRED)
         add_executable(app $ENV{PROGRAMS}/adiak.cpp)
         target_compile_options(app PRIVATE -Wall -Wextra -Werror)
         target_link_libraries(app adiak::adiak caliper)",
    );
    site.shell("cmake -B build && cmake --build build");
    let output = site.shell("env -u LD_LIBRARY_PATH build/app");
    let (report, told) = (output.stdout, output.stderr);
    assert!(told.contains("Adiak ignores \"opaque\""), "{told}");
    let expected = [
        ("ragged", "[[1],[2,3,4],[]]"),
        ("span", "[1.5,2.5]"),
        ("names", "[a,b]"),
        ("mixed", "[x,2,/p]"),
        ("compiler", "1.2"),
        ("day", "86400"),
        ("flag", "1"),
        ("executable", "app"),
    ];
    for (name, value) in expected {
        let states = |line: &str| line.starts_with(name) && line.trim_end().ends_with(value);
        assert!(report.lines().any(states), "{name} in\n{report}");
    }
}
