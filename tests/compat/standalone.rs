//! Programs that start their own collector, with Caliper as the tool that asks for it.

use crate::site::Site;
use crate::support::{Report, eventually, number, repository, skip};

const BUILD: &str = "c++ $PROGRAMS/standalone.cpp -lcaliper -o app";
const REPORT: &str = "CALI_CONFIG=runtime-report,region.count";

/// The numbers in a report's row.
#[track_caller]
fn row(report: &str, region: &str) -> Vec<f64> {
    let is_its = |line: &&str| line.split_whitespace().next() == Some(region);
    let rows = Vec::from_iter(report.lines().filter(is_its));
    assert_eq!(rows.len(), 1, "{region} in\n{report}");
    rows[0].split_whitespace().flat_map(str::parse).collect()
}

#[track_caller]
fn assert_calls(report: &str, region: &str, calls: f64) {
    assert!(row(report, region).contains(&calls), "{calls}\n{report}");
}

#[test]
fn a_linked_program_stays_itself_and_leaves_nothing() {
    let site = Site::new();
    site.shell(&format!("{BUILD} && ln -s app alias"));
    let output = site.shell(&format!(
        "trap '' USR1
         {REPORT} ./alias identity 'a b' 2>&1 >told & wait $! || echo \"$! gave $?\""
    ));
    let told = site.read("told");
    let (pid, rest) = told.split_once(' ').unwrap();
    assert_eq!(rest, "alias ./alias [a b] ignored=1 blocked=0\n");
    assert!(output.stdout.ends_with(&format!("{pid} gave 7\n")));
    assert_calls(&output.stdout, "identity", 2.0);
    assert!(site.leftovers().is_empty());

    let killed = site.try_shell(&format!("{REPORT} ./app killed"));
    assert_eq!(killed.code, 128 + libc::SIGKILL);
    eventually("the run to go", || {
        site.leftovers().is_empty().then_some(())
    });

    // The loader as the program, and closed streams.
    let loaded = site.shell(&format!("{REPORT} ld.so ./app loaded"));
    assert_calls(&loaded.stderr, "loaded", 2.0);
    site.shell(&format!("{REPORT},output=out ./app closed <&- >&- 2>&-"));
    assert_calls(&site.read("out"), "closed", 2.0);

    site.shell("cc $PROGRAMS/caliper/locked.c -pthread -lcaliper -o locked");
    let locked = site.shell(&format!("{REPORT} ./locked"));
    assert_calls(&locked.stderr, "locked", 1.0);
    site.shell("./app getenv");

    let lost = site.shell(&format!("ERGSCOPE_BINARY=/missing {REPORT} ./app lost"));
    assert!(lost.stderr.contains("run `ergscope env` again"));
    let unwritable = site.shell(&format!("TMPDIR=/missing {REPORT} ./app unwritable"));
    assert!(unwritable.stderr.contains("set ERGSCOPE_OUTPUT"));
}

#[test]
fn each_program_reports_itself_alone_with_and_without_run() {
    let site = Site::new();
    site.shell(BUILD);
    for launcher in ["", "ergscope run -q --sample-hz 0 --force -o run.erg --"] {
        let script = format!("{REPORT} {launcher} sh -c './app first && ./app parent'");
        let stderr = site.shell(&script).stderr;
        assert_eq!(stderr.matches("Path").count(), 3, "{stderr}");
        for (region, calls) in [("first", 2.0), ("child", 2.0), ("parent", 1.0)] {
            assert_calls(&stderr, region, calls);
        }
    }
    Report(site.report("run.erg")).assert_clean();

    let workers = site.shell(&format!("{REPORT} ./app workers")).stderr;
    assert!(workers.contains("of forked children (3)"), "{workers}");
    let forked = site.shell("CALI_CONFIG=spot,output=s.cali ./app fork");
    assert!(!forked.stderr.contains("children"), "{}", forked.stderr);
    let child = forked.stdout;
    for (file, own, other) in [
        ("s", "parent", "forked"),
        (&format!("s.{child}"), "forked", "parent"),
    ] {
        let tree = site.shell(&format!("cali-query -T {file}.cali")).stdout;
        assert!(tree.contains(own) && !tree.contains(other), "{tree}");
    }
    assert!(site.leftovers().is_empty());
}

#[test]
fn measuring_starts_in_mid_run_and_flushes_repeatedly() {
    let site = Site::new();
    site.write(
        "host.c",
        r#"#include <dlfcn.h>
           #include <stdio.h>
           int main(void) {
               puts("once");
               fflush(stdout);
               ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "flush_twice"))();
           }"#,
    );
    site.shell(
        "c++ -c -fPIC $PROGRAMS/standalone.cpp && c++ standalone.o -lcaliper -o app
         c++ -shared standalone.o -lcaliper -o plugin.so && cc host.c -ldl -o host",
    );
    let measured = "ergscope run -q --sample-hz 0 -- ./app flush";
    for command in ["./app flush", "./host", measured] {
        let output = site.shell(&format!("rm -f ?.txt; {command}"));
        assert!(!output.stderr.contains("before"), "{}", output.stderr);
        assert_calls(&site.read("1.txt"), "early", 3.0);
        assert_calls(&site.read("2.txt"), "early", 7.0);
        assert_calls(&site.read("3.txt"), "late", 5.0);
        assert!(!site.read("3.txt").contains("early"), "{command}");
        assert!(site.leftovers().is_empty());
    }
    let output = site.shell(&format!("{REPORT} ./host"));
    assert_eq!(output.stdout, "once\n");
    assert_calls(&output.stderr, "late", 5.0);
}

#[test]
fn ranks_write_once_between_them() {
    let Some(site) = Site::with_mpi("openmpi") else {
        return;
    };
    site.shell("$MPICXX -DWITH_MPI $PROGRAMS/standalone.cpp -lcaliper -o app");
    for measure in ["", "ergscope run -q --sample-hz 0 --"] {
        let job = format!("$MPIRUN -n 2 {measure} ./app");
        let at_exit = site.shell(&format!("{REPORT},profile.mpi {job}"));
        site.shell(&format!("rm -f flushed.txt; {job} flush"));
        for report in [at_exit.stderr, site.read("flushed.txt")] {
            assert_calls(&report, "work", 3.0);
            assert_calls(&report, "MPI_Barrier", 2.0);
        }
    }
    assert!(site.leftovers().is_empty());
}

#[test]
fn nodes_share_the_working_folder_and_do_without_a_lost_rank() {
    let Some(site) = Site::with_mpi("mpich") else {
        return;
    };
    // Having the library makes it a rank.
    site.shell("$MPICXX $PROGRAMS/standalone.cpp -lcaliper -Wl,--no-as-needed -o app");
    let job = "export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NODEID=0 \
               SLURM_STEP_TASKS_PER_NODE=1,1 SLURM_CLUSTER_NAME=$PWD";
    let both = site.shell(&format!(
        "{job} {REPORT}; SLURM_PROCID=0 ./app work & SLURM_PROCID=1 ./app work; wait"
    ));
    assert_calls(&both.stderr, "work", 4.0);
    let one = site.shell(&format!("{job} {REPORT}; SLURM_PROCID=1 ./app work"));
    assert!(one.stderr.contains("hold 1 of 2 ranks"), "{}", one.stderr);
    assert_calls(&one.stderr, "work", 2.0);
    assert!(site.leftovers().is_empty());
}

#[test]
fn ranks_on_three_nodes_write_once() {
    let Some(mut site) = Site::with_mpi("mpich") else {
        return;
    };
    site.set("NODES", repository("rigs/nodes.sh"));
    if site.try_shell("$NODES 1 true").code != 0 {
        return skip("this machine cannot make namespaces");
    }
    let launcher = "mpiexec.mpich -launcher-exec /run/nodes/ssh -hosts node0,node1,node2 -n 3";
    let job = format!(
        "{REPORT},output=alone.txt {launcher} ./app
         {REPORT},output=run.txt ergscope run -q --sample-hz 0 -o run.erg -- {launcher} ./app
         {launcher} ./app flush"
    );
    site.write("job.sh", job);
    site.shell(
        "$MPICXX -DWITH_MPI $PROGRAMS/standalone.cpp -lcaliper -o app && $NODES 3 bash -e job.sh",
    );
    for file in ["alone.txt", "run.txt", "flushed.txt"] {
        assert_calls(&site.read(file), "work", 6.0);
    }
    assert_eq!(site.report("run.erg")["run"]["complete"], true);
    assert!(site.leftovers().is_empty());
}

#[test]
fn a_flush_holds_the_kernels_so_far() {
    let Some(rig) = crate::support::rig("amd") else {
        return;
    };
    let mut site = Site::new();
    site.set("RIG", rig);
    site.set("SOURCE", repository(""));
    site.shell(
        "python3 $SOURCE/rigs/amd/fake_sysfs.py tree --node mi300a
         clang++-19 -nogpuinc -nogpulib --no-offload-new-driver --offload-arch=gfx942 \
             -I$SOURCE/tests/hip/include $PROGRAMS/flush.hip -lcaliper -o app \
             -L$RIG/hip/lib -Wl,-rpath,$RIG/hip/lib -lamdhip64",
    );
    let node = "unset ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES
        export FAKE_AMD_ROOT=$PWD/tree ERGSCOPE_SYSFS=$PWD/tree/sys LD_PRELOAD=$RIG/fake_kfd.so";
    for launcher in ["", "ergscope run -q --sample-hz 0 --"] {
        let report = site.shell(&format!("{node}; {launcher} ./app")).stdout;
        assert!(report.contains("stencil"), "{launcher}\n{report}");
    }
    let late = site.shell(&format!("{node}; ./app late")).stderr;
    assert!(late.contains("used its GPU before"), "{late}");
}

#[test]
fn a_kept_run_is_whole_and_names_its_surroundings_but_no_secret() {
    let site = Site::new();
    site.shell(BUILD);
    let script = "SLURM_JOB_ID=4711 API_TOKEN=hunter2 ERGSCOPE_OUTPUT=kept.erg ./app identity ''";
    assert_eq!(site.try_shell(&format!("{REPORT} {script}")).code, 7);
    let report = Report(site.report("kept.erg"));
    assert_eq!(report.visits("identity"), 2);
    assert_eq!(report["run"]["exit_code"], 7);
    assert_eq!(report["run"]["complete"], true);
    assert_eq!(report["run"]["command"][1], "identity");
    assert!(number(&report["energy"]["total_j"]) >= 0.0);
    let metadata = &report["run"]["metadata"];
    assert_eq!(metadata["ergscope.job_id"], "4711");
    let libraries = metadata["ergscope.libraries"].as_str().unwrap();
    assert!(libraries.contains("libstdc++.so") && !libraries.contains("libergscope"));
    assert!(!report.0.to_string().contains("hunter2"));
}

#[test]
fn annotations_of_all_kinds_nest_in_one_tree() {
    let Some(site) = Site::with_mpi("mpich") else {
        return;
    };
    site.shell(
        "scorep --user $MPICC $PROGRAMS/nested.c -lcaliper -lpapi -ladiak -lergscope -o app
         ergscope run -q --sample-hz 0 -o run.erg -- $MPIRUN -n 2 ./app",
    );
    let report = Report(site.report("run.erg"));
    let path = "main/ergscope/caliper/scorep/papi/inner/MPI_Barrier";
    assert_eq!(report.path(path)["visits"], 2);
    assert_eq!(report["run"]["metadata"]["mesh"], "64");
    assert_eq!(report.warnings("region_mismatch"), [""; 0]);
}
