//! One output that a program asked for, and what must be recorded for it.

use crate::Values;
use crate::options::has;
use crate::scanner::{Scanner, quoted};
use crate::services::{SERVICES, WRITERS, apply_option, list};

/// A config with its options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    /// A built-in config's name, or `services`.
    pub config: String,
    /// Those that were set, without the config's own defaults. For `services`, the variables.
    pub options: Values,
    /// What `metadata(…)` adds.
    pub globals: Vec<(String, String)>,
}

/// What a run must record for a channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for a setting of `run`")]
pub struct Needs {
    /// Every event, and not only totals.
    pub events: bool,
    pub mpi: bool,
    pub gpu: bool,
    pub openmp: bool,
    pub kokkos: bool,
    pub sample_hz: Option<u32>,
}

impl Needs {
    /// What serves all of them.
    pub fn of(channels: &[Channel]) -> Self {
        let both = |one: Self, other: Self| Self {
            events: one.events | other.events,
            mpi: one.mpi | other.mpi,
            gpu: one.gpu | other.gpu,
            openmp: one.openmp | other.openmp,
            kokkos: one.kokkos | other.kokkos,
            sample_hz: one.sample_hz.max(other.sample_hz),
        };
        channels
            .iter()
            .map(Channel::needs)
            .fold(Self::default(), both)
    }

    /// The names of what a run that was started for `granted` lacks.
    pub fn beyond(self, granted: Self) -> impl Iterator<Item = &'static str> {
        let lacks = [
            ("MPI calls", self.mpi && !granted.mpi),
            ("OpenMP constructs", self.openmp && !granted.openmp),
            ("Kokkos kernels", self.kokkos && !granted.kokkos),
            (
                "samples",
                self.sample_hz.is_some() && granted.sample_hz.is_none(),
            ),
        ];
        lacks.into_iter().filter(|it| it.1).map(|it| it.0)
    }
}

/// Caliper's spellings of true and false.
pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" => Some(true),
        "false" | "f" => Some(false),
        number => number.parse::<i64>().ok().map(|number| number != 0),
    }
}

impl Channel {
    fn any_on(&self, options: &[&str]) -> bool {
        let value = |name: &&str| boolean(self.options.get(*name)?);
        options.iter().any(|name| value(name) == Some(true))
    }

    fn is_off(&self, option: &str) -> bool {
        self.options.get(option).and_then(|it| boolean(it)) == Some(false)
    }

    fn any_service(&self, names: &[&str]) -> bool {
        let enabled = self.options.get(SERVICES).map_or("", String::as_str);
        list(enabled).any(|service| names.contains(&service))
    }

    fn frequency(&self, key: &str, default: u32) -> u32 {
        let given = self.options.get(key).and_then(|text| text.parse().ok());
        given.unwrap_or(default)
    }

    /// Whether it gives one output for all ranks, and not one for each process.
    pub fn joins_ranks(&self) -> bool {
        match self.config.as_str() {
            "services" => self.any_service(&["mpireport"]),
            "event-trace" => false,
            _ => !self.is_off("aggregate_across_ranks") && !self.is_off("use.mpi"),
        }
    }

    /// Whether a forked child has it from its parent.
    pub fn is_inherited(&self) -> bool {
        self.globals.iter().any(|it| it.0 == crate::PARENT_KEY)
    }

    /// Whether a channel of services writes when the program ends, which stands for
    /// `MPI_Finalize` too.
    pub fn writes_at_exit(&self) -> bool {
        !self.is_off("CALI_CHANNEL_FLUSH_ON_EXIT")
            || self.any_service(&["mpiflush"])
            || self.any_service(&["mpireport"]) && !self.is_off("CALI_MPIREPORT_WRITE_ON_FINALIZE")
    }

    /// The same with its output in `path`, and for services with `query` as the only report.
    pub fn redirected(&self, path: &str, query: Option<&str>) -> Self {
        let mut channel = self.clone();
        let options = &mut channel.options;
        if self.config != "services" {
            options.insert("output".into(), path.into());
            return channel;
        }
        apply_option("output", path, options);
        if let Some(query) = query {
            let enabled = self.options.get(SERVICES).map_or("", String::as_str);
            let kept = list(enabled).filter(|it| !has(WRITERS, it));
            options.insert(
                SERVICES.into(),
                Vec::from_iter(kept.chain(["report"])).join(","),
            );
            options.insert("CALI_REPORT_CONFIG".into(), query.into());
        }
        channel
    }

    /// Whether it writes anything unless it is [redirected](Self::redirected) with a query.
    pub fn has_writer(&self) -> bool {
        self.config != "services" || self.any_service(&Vec::from_iter(WRITERS.split(' ')))
    }

    /// What the run must record.
    pub fn needs(&self) -> Needs {
        let config = self.config.as_str();
        let gpu_options = [
            "profile.hip",
            "profile.cuda",
            "trace.cuda",
            "cuda.gputime",
            "rocm.gputime",
            "cuda.activities",
            "rocm.activities",
        ];
        let by_service = self
            .any_service(&["sampler"])
            .then(|| self.frequency("CALI_SAMPLER_FREQUENCY", 50));
        let by_config = config
            .starts_with("sample-")
            .then(|| self.frequency("sample.frequency", 200));
        Needs {
            events: matches!(config, "event-trace" | "loop-report")
                || self.any_on(&["timeseries", "region.stats", "loop.stats"])
                || self.any_service(&["trace", "loop_monitor"]),
            mpi: config == "mpi-report"
                || self.any_on(&["profile.mpi", "trace.mpi"])
                || self.any_service(&["mpi"]),
            gpu: config.contains("-activity-")
                || self.any_on(&gpu_options)
                || self.any_service(&["cupti", "cuptitrace", "roctracer", "rocprofiler"]),
            openmp: self.any_on(&["trace.openmp"]) || self.any_service(&["ompt"]),
            kokkos: self.any_on(&["profile.kokkos", "trace.kokkos"]),
            sample_hz: by_config.or(by_service),
        }
    }
}

/// The channels as text, for another process to [`decode`].
pub fn encode(channels: &[Channel]) -> String {
    let mut text = String::new();
    let mut add = |words: [&str; 3]| text.extend(words.map(|word| quoted(word) + " "));
    for channel in channels {
        add(["config", &channel.config, ""]);
        for (key, value) in &channel.options {
            add(["option", key, value]);
        }
        for (key, value) in &channel.globals {
            add(["global", key, value]);
        }
    }
    text
}

/// The inverse of [`encode`].
pub fn decode(text: &str) -> Vec<Channel> {
    let (mut scanner, mut channels) = (Scanner::new(text), Vec::<Channel>::new());
    while scanner.peek().is_some() {
        let [kind, key, value] = [(); 3].map(|()| scanner.word(""));
        match (kind.as_str(), channels.last_mut()) {
            ("option", Some(last)) => last.options.extend([(key, value)]),
            ("global", Some(last)) => last.globals.push((key, value)),
            ("config", _) => channels.push(Channel {
                config: key,
                ..Channel::default()
            }),
            _ => break,
        }
    }
    channels
}
