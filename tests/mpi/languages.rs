//! Fortran, C++ and Python, and a real application.

use std::path::Path;

use crate::support::{repository, skip, succeed, text};
use crate::trace::assert_matched;
use crate::{each_mpi, function, received, sent};

#[test]
fn each_fortran_call_is_counted_once() {
    each_mpi(|mpi, scratch| {
        for binding in ["-DHEADER", "-DMODULE", "-DF08"]
            .into_iter()
            .filter(|_| !mpi.is_standard_abi)
        {
            let program = mpi.compile(scratch, "bindings.F90", &[binding]);
            let report = mpi.measure(scratch, 2, &program, "");
            report.assert_clean();
            assert_matched(scratch);
            assert_eq!(
                function(&report, "MPI_Allreduce"),
                [20, 80, 80],
                "{binding}"
            );
            assert_eq!(
                [sent(&report), received(&report)],
                [[4, 56]; 2],
                "{binding}"
            );
            let others = "Allgatherv Comm_dup Comm_get_attr Comm_get_name Comm_rank Comm_set_name \
                          Finalize Init Irecv Isend Sendrecv Waitall";
            let others = Vec::from_iter(others.split(' ').map(|name| format!("MPI_{name}")));
            assert!(others.iter().all(|name| report.visits(name) == 2));
            assert_eq!(
                report.paths().len(),
                others.len() + 1,
                "{:?}",
                report.paths()
            );
        }
    });
}

#[test]
fn an_error_handler_can_throw_through_a_call() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "throws.cpp", &[]);
        let report = mpi.measure(scratch, 1, &program, "");
        report.assert_clean();
        assert_eq!(report.path("MPI_Comm_call_errhandler")["visits"], 3);
        assert_eq!(report.path("MPI_Barrier")["visits"], 3);
    });
}

#[test]
fn call_stacks_give_each_call_the_lines_that_made_it() {
    each_mpi(|mpi, scratch| {
        let line_of = |source: &str, code: &str| {
            let text = std::fs::read_to_string(repository("tests/mpi").join(source)).unwrap();
            format!(
                "{source}:{}",
                1 + text.lines().position(|line| line.contains(code)).unwrap()
            )
        };
        let mut cases = vec![("throws.cpp", "MPI_Barrier", 1, 3)];
        cases.extend((!mpi.is_standard_abi).then_some(("bindings.F90", "MPI_Allreduce", 2, 20)));
        for (source, name, ranks, visits) in cases {
            let program = mpi.compile(scratch, source, &["-g", "-O0"]);
            succeed(mpi.run(scratch, &["--call-stacks"], ranks).arg(program));
            let report = scratch.report(&[]);
            report.assert_clean();
            let paths = report.paths();
            let end = format!("@{}/{name}", line_of(source, name));
            let path = paths.iter().find(|path| path.ends_with(&end));
            let path = path.unwrap_or_else(|| panic!("no {end} in {paths:?}"));
            assert!(path.starts_with("main@") && path.matches("MPI_").count() == 1);
            assert_eq!(report.path(path)["visits"], visits);
        }
    });
}

#[test]
fn mpi4py_is_followed() {
    each_mpi(|mpi, scratch| {
        let python = match &mpi.prefix {
            Some(prefix) => prefix.join("bin/python3"),
            // Debian builds it for Open MPI alone.
            None if mpi.is_open_mpi => "/usr/bin/python3".into(),
            None => return,
        };
        let found = scratch
            .command(&python)
            .args(["-c", "import mpi4py"])
            .output();
        if !found.is_ok_and(|output| output.status.success()) {
            return skip("mpi4py is not installed; scripts/test.sh does that");
        }
        let mut command = mpi.run(scratch, &["--call-stacks"], 2);
        succeed(command.arg(python).arg(repository("tests/mpi/script.py")));
        let report = scratch.report(&[]);
        let is_from_script =
            |path: &String| path.starts_with("<module>@script.py:11/MPI_Allreduce");
        assert!(
            report.paths().iter().any(is_from_script),
            "{:?}",
            report.paths()
        );
        assert_matched(scratch);
        for name in ["MPI_Sendrecv", "MPI_Allreduce"] {
            // It calls the large-count form where there is one.
            let large = format!("{name}_c");
            let name = report.find_region(&large).map_or(name, |_| &large);
            assert_eq!(function(&report, name), [2, 1600, 1600]);
        }
        assert_eq!((sent(&report)[0], received(&report)), (4, sent(&report)));
    });
}

#[test]
fn lammps_gives_the_same_results_on_eight_ranks() {
    each_mpi(|mpi, scratch| {
        let lammps = Path::new("/usr/bin/lmp");
        if !mpi.is_open_mpi || mpi.prefix.is_some() {
            return;
        } else if !lammps.exists() {
            return skip("lammps is not installed; scripts/test.sh does that");
        }
        let mut plain = scratch.command("env");
        mpi.launch(&mut plain, 8);
        let [plain, measured] = [plain, mpi.run(scratch, &[], 8)].map(|mut command| {
            let input = repository("tests/mpi/melt.lammps");
            succeed(command.arg(lammps).args(["-log", "none", "-in"]).arg(input));
            let atoms = text(&std::fs::read(scratch.path("atoms.txt")).unwrap());
            std::fs::remove_file(scratch.path("atoms.txt")).unwrap();
            atoms
        });
        assert!(plain.lines().count() > 2048 && plain == measured);
        let report = scratch.report(&[]);
        report.assert_clean();
        assert_matched(scratch);
        assert_eq!(report["run"]["ranks"], 8);
        assert!(sent(&report)[0] > 1000 && received(&report) == sent(&report));
    });
}
