//! A wait that is planted across nodes, in seconds and joules.

use crate::WATTS;
use crate::cluster::{OPEN_MPI, cluster};
use crate::support::{assert_near, number, repository, succeed, text};

#[test]
fn a_late_rank_costs_the_others_their_share_of_their_nodes_draw() {
    let Some(site) = cluster() else { return };
    let mut compiler = site.shell("mpicc.openmpi");
    compiler
        .args(["-w", "-o", "waits"])
        .arg(repository("tests/mpi/waits.c"));
    succeed(compiler.args(site.scratch.build_flags()));
    let over_tcp = "--mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1";
    let job = format!("{OPEN_MPI} {over_tcp} ./waits on_nodes");
    let output = site.on_cluster(&format!("ergscope run --sysfs sys -o a.erg -- {job}"));
    let planted_s = Vec::from_iter(
        text(&output.stdout)
            .lines()
            .map(|it| it.parse::<f64>().unwrap()),
    );
    let planted_j = (0..6).map(|rank| planted_s[rank] * WATTS[rank / 2] / 2.0);

    let report = site.report("a.erg");
    let mpi = &report["mpi"];
    println!(
        "{planted_s:?} {:#} {}",
        mpi["waits"][0]["places"][0], mpi["clocks"]
    );
    assert_eq!(
        (
            number(&mpi["clocks"]["nodes"]),
            number(&mpi["clocks"]["reversed"])
        ),
        (3.0, 0.0)
    );
    let mut waits = mpi["waits"].as_array().unwrap().iter();
    let place = &waits.find(|wait| wait["kind"] == "collective").unwrap()["places"][0];
    assert_near(number(&place["seconds"]), planted_s.iter().sum(), 5.0);
    assert_near(number(&place["energy_j"]), planted_j.sum(), 5.0);
    let summary = text(&output.stderr);
    assert!(
        summary.contains("Imbalance in `assemble` on rank 3"),
        "{summary}"
    );
}
