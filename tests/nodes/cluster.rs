//! Jobs on several nodes, each with its own host name, network, sensors and boot clock.

use std::process::Output;

use crate::launchers::SLURM;
use crate::support::{number, repository, skip, succeed, text};
use crate::{Site, WATTS, assert_whole, summaries};

pub const OPEN_MPI: &str =
    "mpirun.openmpi --oversubscribe --bind-to none --host node0:2,node1:2,node2:2 -n 6";
const MPICH: &str = "mpiexec.mpich -launcher-exec /run/nodes/ssh -hosts node0,node1,node2 -n 6";
const FILES: [&str; 4] = [
    "node-node0.ergs",
    "node-node1.ergs",
    "node-node2.ergs",
    "run.json",
];

pub fn cluster() -> Option<Site> {
    let site = Site::new();
    let probe = site
        .shell(repository("rigs/nodes.sh"))
        .args(["1", "true"])
        .output()
        .unwrap();
    if !probe.status.success() {
        skip(&format!(
            "this machine cannot make namespaces: {}",
            text(&probe.stderr)
        ));
    }
    probe.status.success().then_some(site)
}

impl Site {
    pub fn on_cluster(&self, script: &str) -> Output {
        let mut command = self.shell(repository("rigs/nodes.sh"));
        succeed(
            command
                .env("ERGSCOPE_SYSFS", "sys")
                .args(["3", "bash", "-ec", script]),
        )
    }
}

#[test]
fn both_styles_give_one_run_under_both_launchers() {
    let Some(site) = cluster() else { return };
    let measure = "ergscope run --sysfs sys --mode profile";
    for launcher in [OPEN_MPI, MPICH] {
        let home = "env ERGSCOPE_HOME=$ERGSCOPE_HOME";
        for script in [
            format!("{measure} -o a.erg --force -- {launcher} ./work 1000"),
            format!("{launcher} {home} {measure} -o a.erg --force -- ./work 1000"),
            format!(
                "rm -r *.erg; {launcher} {home} {measure} -- ./work 1000; mv ergscope-work-*.erg a.erg"
            ),
        ] {
            let output = site.on_cluster(&script);
            assert_eq!(summaries(&output), 1, "{script}: {}", text(&output.stderr));
            assert_eq!(site.entries("a.erg"), FILES, "{script}");
            let report = site.report("a.erg");
            assert_whole(&report, 6, &WATTS);
            assert!(
                number(&report["run"]["wall_s"]) < 100.0,
                "the clocks are 1,000 s apart"
            );
        }
    }
}

#[test]
fn open_mpi_still_passes_on_the_users_own_variables() {
    let Some(site) = cluster() else { return };
    for (before, option) in [
        ("", "-x OURS"),
        ("OMPI_MCA_mca_base_env_list=OURS", ""),
        ("", "--mca mca_base_env_list OURS"),
    ] {
        let job = format!("{OPEN_MPI} {option} sh -c './work 500; echo $OURS'");
        let output = site.on_cluster(&format!(
            "OURS=x {before} ergscope run -o a.erg --force -- {job}"
        ));
        assert_eq!(text(&output.stdout), "x\n".repeat(6));
        match option.starts_with("--mca") {
            true => site
                .report("a.erg")
                .assert_warns("not_measured", &["ranks 2-5 of 6"]),
            false => assert_whole(&site.report("a.erg"), 6, &WATTS),
        }
    }
}

#[test]
fn a_step_is_closed_before_the_batch_system_kills_what_is_left() {
    let Some(site) = cluster() else { return };
    // Like `srun` from a login node. Ending the process namespace kills the collector too.
    let task =
        format!("on node$((rank + 1)) env {SLURM} SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=$step");
    let step = "unshare --pid --fork --mount-proc bash -c './work 700; true'";
    let steps = format!("for step in 0 1; do for rank in 0 1; do {task} {step} & done; wait; done");
    std::fs::write(site.scratch.path("job.sh"), steps).unwrap();
    site.on_cluster("ergscope run -o a.erg -- bash job.sh");
    let report = site.report("a.erg");
    assert_eq!(
        (report.visits("work"), &report["run"]["complete"]),
        (4, &true.into()),
        "{:#}",
        report["trust"]
    );
    let domains = report["energy"]["domains"].as_array().unwrap().iter();
    let counted: Vec<_> = domains
        .filter(|it| it["counted"] == true)
        .map(|it| &it["name"])
        .collect();
    let expected = ["node1", "node1#2", "node2", "node2#2"].map(|host| format!("{host}/package-0"));
    assert_eq!(counted, expected.iter().collect::<Vec<_>>());
    report.assert_warns("shared_hardware", &["node0 ran only the launcher"]);

    std::fs::remove_file(site.scratch.path("a.erg/node-node1.2.ergs")).unwrap();
    site.report("a.erg")
        .assert_warns("not_measured", &["had 5 node files and now has 4"]);
}

#[test]
fn a_lost_or_cut_node_file_is_named() {
    let Some(site) = cluster() else { return };
    site.on_cluster(&format!("ergscope run -o a.erg -- {OPEN_MPI} ./work 1500"));
    std::fs::remove_file(site.scratch.path("a.erg/node-node1.ergs")).unwrap();
    let cut = site.scratch.path("a.erg/node-node2.ergs");
    let bytes = std::fs::read(&cut).unwrap();
    std::fs::write(&cut, &bytes[..bytes.len() * 2 / 3]).unwrap();
    let report = site.report("a.erg");
    report.assert_warns("not_measured", &["lacks ranks 2-3 of 6"]);
    report.assert_warns("incomplete", &["of node2 breaks off"]);
}

#[test]
fn a_rank_that_comes_after_its_node_has_closed_joins_its_job() {
    let Some(site) = cluster() else { return };
    let wait = "[ $PMI_RANK != 3 ] || until [ $(ls a.erg | grep -c ergs) = 3 -a ! -e a.erg/open ]; do sleep 0.2; done";
    let rank = format!("{wait}; exec ergscope run -q -o a.erg --force ./work 300");
    site.on_cluster(&format!("{MPICH} sh -c '{rank}'"));
    let report = site.report("a.erg");
    assert_eq!(
        (report.visits("work"), &report["run"]["complete"]),
        (6, &true.into())
    );
}

#[test]
fn a_remote_rank_is_not_held_up_by_what_it_cannot_have() {
    let Some(site) = cluster() else { return };
    std::fs::remove_dir_all(site.scratch.path("sys-node2/class")).unwrap();
    let task = format!("env {SLURM} SLURM_STEP_NUM_TASKS=2");
    let job = format!(
        "rank=0; on node1 unshare --pid --fork {task} ./work 100\nrank=1; on node2 {task} sh -c './work 100; ./work 100'"
    );
    std::fs::write(site.scratch.path("job.sh"), job).unwrap();
    site.on_cluster("ergscope run --sensors rapl -o a.erg -- bash job.sh");
    assert_eq!(
        site.entries("a.erg"),
        ["node-node0.ergs", "node-node2.ergs", "run.json"]
    );
    let report = site.report("a.erg");
    report.assert_warns("no_sensor", &["--sensors on node2"]);
    report.assert_warns("not_measured", &["lacks rank 0 of 2"]);
}
