//! Real recordings, which lie beside the repository.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use ergscope_model::NameId;
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::{Report, Scratch, number, repository, skip};
use crate::verdict::{Baselines, Case, Figure, Truth, Verdict};

pub const BOTH: &[&str] = &["sensor.csv.gz", "samples.csv.gz"];
pub const COUNTER: &[&str] = &["sensor.csv.gz"];

pub struct Recordings(PathBuf);

impl Recordings {
    /// `None`, with a note, if they are absent.
    pub fn find() -> Option<Self> {
        let folder = repository("../shared/energy");
        if !folder.exists() {
            skip(&format!("{folder:?} is absent"));
        }
        folder.exists().then_some(Self(folder))
    }

    /// The rows of a table without quoted cells.
    fn rows(&self, name: &str) -> Vec<Vec<String>> {
        let text = io::read_to_string(GzDecoder::new(File::open(self.0.join(name)).unwrap()));
        let cells = |line: &str| line.split(',').map(str::to_owned).collect();
        text.unwrap().lines().skip(1).map(cells).collect()
    }

    fn case(
        &self,
        folder: &str,
        inputs: &[&str],
        logs: &[&str],
        truths: BTreeMap<String, Truth>,
    ) -> Case {
        let path = |name: &&str| self.0.join(folder).join(name).into_os_string();
        let logs = logs.iter().flat_map(|log| ["--sensor".into(), path(log)]);
        Case::new(
            truths,
            Scratch::new(),
            inputs.iter().map(path).chain(logs).collect(),
        )
    }

    /// Of a recording without a truth by kernel.
    pub fn report(&self, folder: &str, inputs: &[&str], logs: &[&str]) -> Report {
        self.case(folder, inputs, logs, BTreeMap::new())
            .judge()
            .report
    }

    pub fn mi300(&self) -> Report {
        self.report("amd/mi300-two-kernels", &["kernels.csv"], &["sensors.csv"])
    }

    pub fn frontier_hpl(&self) -> Report {
        let inputs = ["kernels.csv.gz", "kernel_names.csv.gz"];
        self.report("amd/frontier-hpl", &inputs, &["gpu_energy.csv.gz"])
    }

    /// Where only the joules above idle have a truth, those are what is judged.
    pub fn nvidia(&self, name: &str, logs: &[&str]) -> Verdict {
        let folder = format!("nvidia/{name}");
        let truth = fs::read(self.0.join(&folder).join("truth.json")).unwrap();
        let truth: Value = serde_json::from_slice(&truth).unwrap();
        let kernels: Vec<_> = truth["kernels"].as_object().unwrap().iter().collect();
        let is_above_idle = kernels[0].1["joules"].is_null();
        let idle_watts = if is_above_idle {
            number(&truth["idle_watts"])
        } else {
            0.0
        };

        let scaled = |cell: &str, by: f64| cell.parse::<f64>().unwrap() * by;
        let mut baselines = Baselines::default();
        let mut polls = self.rows(&format!("{folder}/sensor.csv.gz"));
        polls.dedup_by(|a, b| a[1] == b[1]);
        baselines.counter.extend(polls.iter().map(|row| {
            let time_s = scaled(&row[0], 1e-9);
            (time_s, scaled(&row[1], 1e-3) - idle_watts * time_s)
        }));
        let launches = self.rows(&format!("{folder}/kernels.csv.gz"));
        baselines.add_work(launches.iter().map(|row| {
            let index = kernels
                .iter()
                .position(|(name, _)| **name == row[0])
                .unwrap();
            (
                NameId(index as u32),
                scaled(&row[1], 1e-9)..scaled(&row[2], 1e-9),
            )
        }));
        let truths = baselines
            .finish()
            .into_iter()
            .map(|(index, [integrated, by_time])| {
                let (name, kernel) = kernels[index.0 as usize];
                let truth = Truth {
                    joules: number(
                        &kernel[if is_above_idle {
                            "joules_above_idle"
                        } else {
                            "joules"
                        }],
                    ),
                    seconds: number(&kernel["seconds"]),
                    integrated,
                    by_time,
                };
                (name.clone(), truth)
            });
        let mut verdict = self
            .case(&folder, &["kernels.csv.gz"], logs, truths.collect())
            .judge();
        for figure in verdict.figures.iter_mut().filter(|_| is_above_idle) {
            let idle_j =
                figure.joules - number(&verdict.report.region(&figure.name)["above_idle_j"]);
            figure.joules -= idle_j;
            figure.interval = (figure.interval.0 - idle_j, figure.interval.1 - idle_j);
        }
        verdict
    }
}

/// Those with over 5% of the joules.
pub fn large(figures: &[Figure]) -> Vec<Figure> {
    let total: f64 = figures.iter().map(|it| it.truth.joules).sum();
    let large = figures.iter().filter(|it| it.truth.joules > 0.05 * total);
    large.cloned().collect()
}
