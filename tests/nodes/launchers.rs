//! `ergscope run` after the launcher, on one node.

use std::process::Output;

use crate::support::{eventually, succeed, text};
use crate::{Site, WATTS, assert_whole, summaries};

const MEASURE: &str = "ergscope run --sysfs sys-node0";

/// A task of a step of `srun -n 4`.
pub const SLURM: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=$rank SLURM_STEP_NUM_TASKS=4 \
                         SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=4";

impl Site {
    fn script(&self, script: &str) -> Output {
        succeed(self.shell("bash").args(["-c", script]))
    }
}

/// Starts four ranks in the background. The site's name keeps other tests' jobs apart.
fn ranks(site: &Site, variables: &str, command: &str) -> String {
    let own = site.scratch.path("").display().to_string();
    let own = ["SLURM_CLUSTER_NAME", "FLUX_JOB_ID_PATH", "MASTER_ADDR"]
        .map(|name| format!("{name}={own}"));
    format!(
        "for rank in 0 1 2 3; do {} {variables} {MEASURE} {command} & done; ",
        own.join(" ")
    )
}

#[test]
fn mpirun_gives_one_run_and_one_summary_with_or_without_a_folder() {
    let site = Site::new();
    for launcher in [
        "mpirun.openmpi --oversubscribe --bind-to none -n 8",
        "mpiexec.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n 8",
    ] {
        for folder in ["", "-o named.erg --force"] {
            let before = site.runs();
            let output = site.script(&format!("{launcher} {MEASURE} {folder} -- ./work 500"));
            assert_eq!(summaries(&output), 1, "{}", text(&output.stderr));
            let mut new = site.runs();
            new.retain(|run| !before.contains(run) || !folder.is_empty() && run == "named.erg");
            assert_eq!((new.len(), site.entries(&new[0]).len()), (1, 2));
            assert_whole(&site.report(&new[0]), 8, &WATTS[..1]);
        }
    }
}

#[test]
fn each_launchers_ranks_join_and_its_jobs_stay_apart() {
    let flux = "FLUX_JOB_ID=f2x FLUX_TASK_RANK=$rank FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=1";
    let pals = "PALS_APID=$PWD PALS_RANKID=$rank PALS_LOCAL_SIZE=4";
    let torchrun =
        "TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 RANK=$rank WORLD_SIZE=4 LOCAL_WORLD_SIZE=4";
    let jobs = [
        (SLURM, ""),
        (SLURM, "SLURM_STEP_ID=1"),
        (SLURM, "SLURM_JOB_ID=8"),
        (SLURM, "SLURM_RESTART_COUNT=1"),
        (flux, ""),
        (flux, "FLUX_JOB_ID=f3y"),
        (pals, ""),
        (torchrun, ""),
        (torchrun, "TORCHELASTIC_RESTART_COUNT=1"),
    ];
    let site = Site::new();
    let jobs = jobs
        .map(|(launcher, change)| ranks(&site, &format!("{launcher} {change}"), "-- ./work 2000"));
    let output = site.script(&(jobs.concat() + "wait"));
    assert_eq!((summaries(&output), site.runs().len()), (9, 9));
    for run in site.runs() {
        assert_whole(&site.report(&run), 4, &WATTS[..1]);
    }
}

#[test]
fn a_later_job_never_joins_or_harms_an_earlier_ones_folder() {
    let site = Site::new();
    let torchrun = "TORCHELASTIC_RUN_ID=none RANK=$rank WORLD_SIZE=4 LOCAL_WORLD_SIZE=4";
    for (first, second) in [
        (torchrun, torchrun),
        (SLURM, &format!("{SLURM} SLURM_RESTART_COUNT=1")),
    ] {
        let job = |variables, options| {
            site.script(
                &(ranks(&site, variables, &format!("-o a.erg {options} ./work 500")) + "wait"),
            )
        };
        job(first, "--force");
        let refusals = text(&job(second, "").stderr);
        assert_eq!(refusals.matches("already holds a run").count(), 4);
        assert_whole(&site.report("a.erg"), 4, &WATTS[..1]);
        assert_eq!(summaries(&job(second, "--force")), 1);
        assert_whole(&site.report("a.erg"), 4, &WATTS[..1]);
    }
}

#[test]
fn a_batch_script_and_an_interactive_shell_are_no_ranks() {
    let site = Site::new();
    for shell in [
        "SLURM_STEP_ID=",
        "SLURM_STEP_ID=4294967290",
        "SLURM_PTY_PORT=1",
    ] {
        site.script(&format!(
            "rank=0; {SLURM} {shell} {MEASURE} -o a.erg --force -- ./work 300"
        ));
        assert_whole(&site.report("a.erg"), 1, &WATTS[..1]);
    }
}

#[test]
fn ranks_that_were_killed_or_never_measured_are_named() {
    let site = Site::new();
    let job = ranks(&site, SLURM, "-o a.erg -- ./work 300 3 9").replace("0 1 2 3", "0 3");
    assert_eq!(summaries(&site.script(&(job + "wait"))), 1);
    let report = site.report("a.erg");
    report.assert_warns("not_measured", &["lacks ranks 1-2 of 4"]);
    report.assert_warns("incomplete", &["signal 9 ended rank 3"]);
    assert_eq!(
        (&report["run"]["complete"], &report["run"]["signal"]),
        (&false.into(), &9.into())
    );
}

#[test]
fn a_job_that_hits_its_time_limit_leaves_a_closed_run() {
    let site = Site::new();
    for signal in ["TERM", "KILL"] {
        let run = format!("{signal}.erg");
        let job = ranks(&site, SLURM, &format!("-o {run} -- ./work 60000"));
        let all_work = format!("ergscope report {run} --view flat --csv | grep -q ^work,user,4,");
        let limit =
            format!("until {all_work} || ((SECONDS > 50)); do sleep 0.1; done; kill -{signal} 0");
        let mut job_script = site.shell("setsid");
        job_script
            .args(["--wait", "bash", "-c", &(job + &limit)])
            .output()
            .unwrap();
        eventually("the run's close", || {
            (site.entries(&run).len() == 2).then_some(())
        });
        let report = site.report(&run);
        assert_eq!(
            (report.visits("work"), &report["run"]["complete"]),
            (4, &false.into())
        );
        assert!(
            !report["trust"].to_string().contains("breaks off"),
            "{:#}",
            report["trust"]
        );
    }
}

#[test]
fn a_nodes_joules_count_once_however_its_ranks_reach_the_folder() {
    let site = Site::new();
    let job = ranks(&site, SLURM, "-o r$rank/../a.erg -- ./work 500");
    site.script(&format!("mkdir r0 r1 r2 r3; {job} wait"));
    assert_whole(&site.report("a.erg"), 4, &WATTS[..1]);

    let [first, second] = ["", ".2"].map(|it| site.scratch.path(&format!("a.erg/node-x{it}.ergs")));
    let file = site.scratch.path("a.erg").join(&site.entries("a.erg")[0]);
    std::fs::copy(&file, second)
        .and(std::fs::rename(&file, first))
        .unwrap();
    let twice = site.report("a.erg");
    twice.assert_warns("sensor_duplicate", &["could not find each other"]);
    assert_eq!(twice["energy"]["domains"].as_array().unwrap().len(), 1);
}
