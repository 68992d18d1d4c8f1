//! The wrappers in a build system, `scorep-score`, `scorep-info` and `scorep-config`.

use super::{assert_has, report, site};

/// The rows of `scorep-score`'s table, without their times.
pub fn rows(table: &str) -> String {
    let rows = table
        .lines()
        .skip_while(|it| !it.starts_with("flt"))
        .skip(1);
    let without_times = |row: &str| {
        let words = row.split_whitespace().filter(|it| !it.contains('.'));
        Vec::from_iter(words).join(" ") + "\n"
    };
    rows.map(without_times).collect()
}

#[test]
fn cmake_configures_with_the_wrapper_off_and_builds_with_it_on() {
    let site = site();
    site.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_executable(app app.c)\n",
    );
    site.shell(
        "SCOREP_WRAPPER=off cmake -B build -DCMAKE_C_COMPILER=scorep-gcc &&
         make -C build SCOREP_WRAPPER_INSTRUMENTER_FLAGS='--user --thread=pthread' \
           SCOREP_WRAPPER_COMPILER_FLAGS='-Dsolve=renamed' &&
         SCOREP_EXPERIMENT_DIRECTORY=out build/app",
    );
    assert_eq!(
        report(&site, "out/profile.cubex").path("main/global/renamed/sweep")["visits"],
        4
    );
    let plain =
        site.shell("SCOREP_WRAPPER=OFF scorep-gcc threads.c -o plain && nm -D plain && ldd plain");
    assert!(!plain.stdout.contains("cyg_profile") && !plain.stdout.contains("scorep"));
}

#[test]
fn the_instrumenter_follows_refuses_or_names_each_option() {
    let site = site();
    site.write(
        "files.filter",
        "SCOREP_FILE_NAMES_BEGIN EXCLUDE */app.c SCOREP_FILE_NAMES_END",
    );
    let has_hooks = |source: &str| {
        let line = site.shell(&format!(
            "scorep --dry-run --instrument-filter=files.filter gcc -c {source}"
        ));
        line.stdout.contains("-finstrument-functions")
    };
    assert_eq!([has_hooks("app.c"), has_hooks("threads.c")], [false, true]);
    let told = site
        .shell("scorep --dry-run --mpp=mpi --memory --io=posix --nohip gcc -c app.c")
        .stderr;
    assert_has(
        &told,
        &["ignored: --memory, --io=posix, --nohip (run with SCOREP_HIP_ENABLE=no)\n"],
    );
    let refused = site.try_shell("scorep --usr gcc app.c");
    assert_eq!(
        (refused.code, &*refused.stderr),
        (1, "scorep: --usr is no option; did you mean --user?\n")
    );
    let misspelt =
        site.shell("SCOREP_WRAPPER=no SCOREP_WRAPPER_COMPILER_FLAG=-g scorep-gcc --version");
    assert_has(
        &misspelt.stderr,
        &[
            "did you mean SCOREP_WRAPPER_COMPILER_FLAGS?",
            "SCOREP_WRAPPER=no (only off",
        ],
    );
    let made =
        site.shell("scorep-wrapper --create echo . && SCOREP_WRAPPER=off ./scorep-echo 'a  b'");
    assert_eq!(made.stdout, "a  b\n");
    // Plug-ins' CMake files split these at blanks only.
    let flags = site.shell("for what in cppflags ldflags libs; do scorep-config --$what; done");
    assert!(flags.stdout.ends_with(" -lscorep -lergscope") && !flags.stdout.contains('\n'));
    site.shell(
        "gcc $(scorep-config --user --cflags) app.c $(scorep-config --ldflags --libs) -o app &&
         SCOREP_EXPERIMENT_DIRECTORY=out ./app",
    );
    assert_eq!(
        report(&site, "out/profile.cubex").path("main/global/solve/sweep")["visits"],
        4
    );
}

#[test]
fn a_scored_filter_leaves_the_tiny_function_out_of_the_next_run() {
    let site = site();
    site.write("initial_scorep.filter", "earlier");
    let scored = site.shell(
        "export SCOREP_EXPERIMENT_DIRECTORY=out && scorep --user gcc -O2 app.c -o app && ./app &&
         scorep-score -r -g timepervisit=1000,visits=100 out/profile.cubex",
    );
    assert_has(&scored.stdout, &["event trace:                   102kB\n"]);
    assert_has(
        &rows(&scored.stdout),
        &["ALL 104,416 4,016 ALL\n", "\nUSR 104,000 4,000 tiny\n"],
    );
    assert_eq!(site.shell("cat initial_scorep_2*").stdout, "earlier");
    let preview = site.shell("scorep-score -f initial_scorep.filter -c 1 out/profile.cubex");
    assert_has(
        &rows(&preview.stdout),
        &["* ALL 928 16 ALL-FLT\n", "+ FLT 232,000 4,000 FLT\n"],
    );
    site.shell(
        "SCOREP_FILTERING_FILE=initial_scorep.filter SCOREP_EXPERIMENT_DIRECTORY=out ./app &&
         cmp initial_scorep.filter out/scorep.filter && scorep-score -g out/profile.cubex",
    );
    let filtered = report(&site, "out/profile.cubex");
    assert_eq!(
        (filtered.find_region("tiny"), filtered.visits("solve")),
        (None, 4)
    );
}

#[test]
fn scorep_info_gives_the_features_and_variables_that_a_shell_can_read_back() {
    let site = site();
    let summary = site.shell("scorep-info config-summary").stdout;
    assert_has(&summary, &["HIP support:", "/gcc\n", "package-0"]);
    assert_has(
        &site.shell("scorep-info config-vars --full").stdout,
        &["SCOREP_ENABLE_TRACING\n"],
    );
    let read_back = site.shell(
        r#"eval "$(SCOREP_MACHINE_NAME='a $(b) c' scorep-info config-vars --values)" &&
           echo "$SCOREP_MACHINE_NAME $SCOREP_TOTAL_MEMORY""#,
    );
    assert_eq!(read_back.stdout, "a $(b) c 16000k\n");
    assert_has(
        &site.try_shell("scorep-info config-sumary").stderr,
        &["did you mean config-summary?"],
    );
}
