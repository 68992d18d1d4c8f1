//! Programs that were written for PAPI: regions, event sets, sensors and commands.

use std::fs;

use serde_json::{Value, json};

use crate::site::Site;
use crate::support::{Report, repository};

/// A site with this program built, and `$REPOSITORY`.
pub fn built(program: &str, flags: &str) -> Site {
    let mut site = Site::new();
    site.set("REPOSITORY", repository(""));
    build(&site, program, flags);
    site
}

pub fn build(site: &Site, program: &str, flags: &str) {
    site.shell(&format!(
        r#"cc -Wall -Werror -pthread "$PROGRAMS/papi/{program}.c" -o {program} -lpapi {flags}"#
    ));
}

/// The names in a folder that begin so, sorted.
fn names(site: &Site, folder: &str, prefix: &str) -> Vec<String> {
    let entries = fs::read_dir(site.path(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
    names.sort();
    names
}

fn outputs(site: &Site, folder: &str) -> Vec<Value> {
    let read = |name| serde_json::from_str(&site.read(&format!("{folder}/{name}"))).unwrap();
    names(site, folder, "").into_iter().map(read).collect()
}

/// The JSON of the only process.
pub fn output(site: &Site) -> Value {
    let [only] = outputs(site, "papi_hl_output").try_into().unwrap();
    only
}

pub fn first_region(output: &Value) -> &Value {
    &output["threads"]["0"]["regions"]["0"]
}

#[track_caller]
fn assert_faults(value: &Value, planted: i64) {
    let faults: i64 = value.as_str().unwrap().parse().unwrap();
    assert!((planted..planted + 100).contains(&faults), "{faults}");
}

#[test]
fn regions_are_written_as_papi_does_and_nest_in_a_run() {
    let site = built("regions", "-lergscope");
    let script = "PAPI_EVENTS=' perf::PAGE-FAULTS, PAPI_TOT_CYCC,,appio:::READ_BYTES,faults=instant,cs=instnat' \
                  PAPI_REPROT=1 PAPI_DEBUG=API PAPI_ROOT=/opt PAPI_ROCM_SMI_ROOT=/opt PAPI_OUTPUT_DIR=a \
                  PAPI_UNHEARD_OF=1 PAPI_DISABLE_COMPONENTS=sysdetect,rocm_sim ./regions";
    let warnings = site.shell(script).stderr;
    let [variables, events] = Vec::from_iter(warnings.lines()).try_into().unwrap();
    assert_eq!(
        variables,
        "ergscope: PAPI: not supported, and ignored: PAPI_DEBUG, \
         PAPI_OUTPUT_DIR (unknown; did you mean PAPI_OUTPUT_DIRECTORY?), \
         PAPI_REPROT (unknown; did you mean PAPI_REPORT?), \
         PAPI_ROCM_SMI_ROOT (unknown; did you mean PAPI_ROCMSMI_ROOT?), PAPI_UNHEARD_OF (unknown), \
         rocm_sim in PAPI_DISABLE_COMPONENTS (unknown; did you mean rocm_smi?)"
    );
    assert!(events.contains("did you mean =instant?"));
    assert!(events.contains("did you mean PAPI_TOT_CYC?") && events.contains("no component appio"));

    let json = output(&site);
    let definitions = json!({
        "perf::PAGE-FAULTS": {"component": "perf_event", "type": "delta"},
        "faults": {"component": "perf_event", "type": "instant"},
    });
    assert_eq!(json["event_definitions"], definitions);
    let regions = &json["threads"]["0"]["regions"];
    assert_eq!(regions["0"]["parent_region_id"], "-1");
    assert_faults(&regions["0"]["perf::PAGE-FAULTS"]["read_1"], 1000);
    assert_faults(&regions["0"]["perf::PAGE-FAULTS"]["region_value"], 1600);
    for (id, so_far) in [("1", 1300), ("2", 1600)] {
        assert_eq!(regions[id]["name"], "in\"ner\\");
        assert_eq!(regions[id]["parent_region_id"], "0");
        assert_faults(&regions[id]["perf::PAGE-FAULTS"], 300);
        assert_faults(&regions[id]["faults"], so_far);
    }
    assert_faults(&json["threads"]["1"]["regions"]["0"]["faults"], 300);

    let printed = site.shell("PAPI_REPORT=1 ergscope run --quiet -o run.erg -- ./regions");
    assert_eq!(printed.stderr, "");
    let second: Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!(second, output(&site));
    assert!(first_region(&second)["perf::TASK-CLOCK"].is_object());
    let [earlier] = names(&site, ".", "papi_hl_output-").try_into().unwrap();
    assert_eq!(outputs(&site, &earlier), [json]);
    let report = Report(site.report("run.erg"));
    assert_eq!(report.path("outer/native/in\"ner\\")["visits"], 2);
    assert_eq!(report.path("thread")["visits"], 1);
}

#[test]
fn ranks_children_and_mistakes_lose_no_output() {
    let site = built("regions", "-lergscope");
    let rank = "PAPI_OUTPUT_DIRECTORY=a/b PMI_RANK=3 PAPI_EVENTS=cs,absent ./regions careless";
    let warnings = site.shell(rank).stderr;
    assert!(warnings.contains("\"never begun\" is not open"));
    assert!(warnings.contains("\"never ended\" was never ended"));
    let folder = "a/b/papi_hl_output";
    let files = ["rank_000003.json", "rank_000003_000001.json"];
    assert_eq!(names(&site, folder, ""), files);
    let [child, parent] = outputs(&site, folder).try_into().unwrap();
    assert_eq!(child["threads"].as_object().unwrap().len(), 1);
    assert_eq!(first_region(&child)["name"], "child");
    // Only the first rank prints it.
    let refusal = parent["not_counted"][0].as_str().unwrap();
    assert!(refusal.starts_with("absent cannot be counted") && !warnings.contains("absent"));
    let regions = parent["threads"]["0"]["regions"].as_object().unwrap();
    assert_eq!(regions.len(), 3);

    // Another rank has just written there, so the folder is this job's.
    site.shell(&format!(
        "touch -d tomorrow {folder}; PAPI_OUTPUT_DIRECTORY=a/b PMI_RANK=4 ./regions"
    ));
    assert_eq!(names(&site, folder, "").len(), 3);
    let blocked = site.shell("PAPI_OUTPUT_DIRECTORY=regions ./regions").stderr;
    assert!(blocked.contains("cannot write to") && blocked.contains("PAPI_OUTPUT_DIRECTORY"));
}

#[test]
fn event_sets_count_and_say_what_goes_wrong() {
    let site = built("sets", "$(pkg-config --cflags --libs papi)");
    let script = r#"cc -shared -fPIC "$REPOSITORY/tests/functions/pmu.c" -o pmu.so -ldl
        LD_PRELOAD=./pmu.so ./sets"#;
    let warnings = site.shell(script).stderr;
    for words in [
        "PAPI_DP_OPS cannot be counted: Linux has no event",
        "did you mean PAPI_TOT_INS?",
        "cache-misses:u is scaled up",
        "PAPI_overflow is not supported",
        "\nlast: There is no such event set\n",
        "PAPI_TOT_INS gave no value",
    ] {
        assert!(warnings.contains(words), "{words} in {warnings}");
    }
    assert!(!warnings.contains("PAPI_FP_OPS"), "{warnings}");
}

#[test]
fn fortran_has_both_kinds_of_calls() {
    let site = Site::new();
    let script = r#"gfortran $(pkg-config --cflags papi) "$PROGRAMS"/papi/{regions.f90,constants.F90} -lpapi
        PAPI_EVENTS=page-faults,unheard-of ./a.out"#;
    let printed = site.shell(script);
    assert_eq!(printed.stdout, "PAPI_L1_DCM|\n");
    assert_eq!(printed.stderr.lines().count(), 1);
    assert!(printed.stderr.contains("unheard-of cannot be counted"));
    let json = output(&site);
    assert_eq!(first_region(&json)["name"], "solve");
    assert_ne!(first_region(&json)["page-faults"].as_str().unwrap(), "0");
}

#[test]
fn a_binary_that_asks_for_an_earlier_release_finds_this_library() {
    let site = Site::new();
    site.shell(
        r#"echo 'int PAPI_library_init(int version) { return -1; }' |
            cc -xc -shared - -Wl,-soname,libpapi.so.7.0 -o earlier.so
        echo 'int PAPI_library_init(int); int main(void) { return PAPI_library_init(7 << 24) != 7 << 24; }' |
            cc -xc - -xnone earlier.so -o old
        ./old"#,
    );
}

pub const FRONTIER: &str = r#"python3 "$REPOSITORY/rigs/amd/fake_sysfs.py" tree --node mi250x"#;

#[test]
fn sensors_come_in_papis_units() {
    let site = built("sensors", "");
    // The second package draws 100 W, as does the CPU, whose counter wraps after a second.
    let events = [
        ("rocm_smi:::energy_count:device=2", None, 200_000_000),
        ("rocm_smi:::energy_count:device=3", Some(0), 0),
        (
            "rocm_smi:::power_average:device=0:sensor=0",
            Some(90_000_000),
            0,
        ),
        ("rocm_smi:::temp_current:sensor=1:device=1", Some(55_000), 0),
        ("coretemp:::craypm:cpu_energy", Some(1_000_000), 200),
        ("coretemp:::craypm:memory_power", Some(70), 0),
        ("ENERGY_UJ:ZONE0", Some(0), 200_000_000),
        (
            "rapl:::PACKAGE_ENERGY:PACKAGE0",
            Some(0),
            200_000_000_000_i64,
        ),
    ];
    let list = events.map(|(name, ..)| name).join(",");
    let printed = site.shell(&format!(
        "{FRONTIER}; export ERGSCOPE_SYSFS=tree/sys PAPI_EVENTS={list}
        ./sensors '{FRONTIER} --at 2' ${{PAPI_EVENTS//,/ }}"
    ));
    let json = output(&site);
    assert_eq!(printed.stdout.lines().count(), events.len());
    for (line, (name, first, gain)) in printed.stdout.lines().zip(events) {
        let (before, after) = line.split_once(' ').unwrap();
        let [before, after] = [before, after].map(|it| it.parse::<i64>().unwrap());
        assert_eq!(
            (before, after - before),
            (first.unwrap_or(before), gain),
            "{name}"
        );
        let (rule, value) = match name.to_lowercase().contains("energy") {
            true => ("delta", gain),
            false => ("instant", after),
        };
        assert_eq!(json["event_definitions"][name]["type"], rule);
        assert_eq!(first_region(&json)[name], value.to_string(), "{name}");
    }
    assert!(printed.stderr.contains("device=3. Stays at 0"));

    let events = "coretemp:::craypm:cpu_energy";
    let removal = "rm tree/sys/cray/pm_counters/cpu_energy";
    let broken = site.try_shell(&format!(
        "ERGSCOPE_SYSFS=tree/sys ./sensors '{removal}' {events}"
    ));
    assert!(broken.code == 1 && broken.stderr.contains("cpu_energy gave no value"));
}

#[test]
fn a_region_that_outlasts_several_wraps_has_all_its_joules() {
    let site = built("wraps", "");
    for (file, content) in [
        ("name", "package-0\n"),
        ("max_energy_range_uj", "50000000\n"),
        ("energy_uj", "00000000\n"),
    ] {
        site.write(
            &format!("zones/class/powercap/intel-rapl:0/{file}"),
            content,
        );
    }
    site.shell("ERGSCOPE_SYSFS=zones PAPI_EVENTS=powercap:::ENERGY_UJ:ZONE0 ./wraps");
    let json = output(&site);
    let microjoules = first_region(&json)["powercap:::ENERGY_UJ:ZONE0"].as_str();
    let joules = microjoules.unwrap().parse::<f64>().unwrap() / 1e6;
    assert!((joules - 160.0).abs() < 1e-3, "{joules}");
}

#[test]
fn the_commands_list_what_works_and_why_the_rest_does_not() {
    let site = Site::new();
    let components = site.shell("PAPI_DISABLE_COMPONENTS=powercap papi_components_avail");
    let (all, active) = components.stdout.split_once("Active components:").unwrap();
    for (name, reason) in [
        ("powercap", "PAPI_DISABLE_COMPONENTS"),
        ("rocm_smi", "lists no AMD GPU"),
        ("rocm", "no AMD GPU driver"),
        ("cuda", "--gpu-counters"),
    ] {
        let title = format!("Name:   {name} ");
        let mut lines = all.lines().skip_while(|line| !line.starts_with(&title));
        let line = lines.nth(1).unwrap();
        assert!(
            line.contains("Disabled: ") && line.contains(reason),
            "{line}"
        );
        assert!(!active.contains(&title));
    }
    assert!(active.contains("Name:   perf_event ") && active.contains("Name:   rapl "));

    site.shell("papi_avail | grep '^PAPI_DP_OPS  0x80000068  No '");
    let natives = site.shell("papi_native_avail -x powercap").stdout;
    assert!(natives.contains("| perf::TASK-CLOCK ") && !natives.contains("| powercap:::"));
    site.shell("papi_command_line rapl:::PACKAGE_ENERGY:PACKAGE0 | grep ' : [0-9]* nJ$'");
    let misspelt = site.try_shell("papi_native_avail -e rapl:::PAKAGE_ENERGY:PACKAGE0");
    assert!(misspelt.code == 1 && misspelt.stderr.contains("did you mean rapl:::PACKAGE_"));
}
