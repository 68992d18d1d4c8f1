//! Caliper's built-in configs. Joules come last, so that Caliper's columns keep their places.

mod gpu;
mod regions;
mod samples;

use anyhow::{Result, bail};

use super::metrics::Clauses;
use super::{Loops, Options, Recipe, Shape, Source, Vendor};
use crate::destination::Destination;
use crate::filter::MpiCalls;

const OWN_JOULES: &str = "sum(energy.j)";
const ALL_JOULES: &str = "sum(inclusive#sum#energy.j)";
const ENERGY: &str = "Energy (J)";

struct Draft<'a> {
    options: Options<'a>,
    recipe: Recipe,
    clauses: Clauses,
    /// Whether it shows statistics over ranks.
    is_across_ranks: bool,
}

pub fn recipe(config: &str, options: Options<'_>) -> Result<Recipe> {
    let mut draft = Draft::new(options)?;
    match config {
        "runtime-report" => draft.runtime_report(),
        "runtime-profile" | "hatchet-region-profile" => draft.runtime_profile(),
        "spot" => draft.spot(),
        "event-trace" => draft.event_trace(),
        "mpi-report" => draft.mpi_report(),
        "loop-report" => draft.loop_report(),
        "sample-report" => draft.sample_report(),
        "sample-profile" | "hatchet-sample-profile" => draft.sample_profile(),
        "cuda-activity-report" => draft.activity_report(Vendor::Cuda),
        "rocm-activity-report" => draft.activity_report(Vendor::Rocm),
        "cuda-activity-profile" => draft.activity_profile(Vendor::Cuda, "cuda_profile"),
        "rocm-activity-profile" => draft.activity_profile(Vendor::Rocm, "rocm_profile"),
        _ => bail!("no such output can be written"),
    }?;
    draft.finish()
}

impl<'a> Draft<'a> {
    fn new(options: Options<'a>) -> Result<Self> {
        let any_on = |names: &[&str]| names.iter().any(|name| options.is_on(name));
        let mut filter = options.filter([
            "include_regions",
            "exclude_regions",
            "include_branches",
            "level",
        ])?;
        filter.mpi = any_on(&["profile.mpi", "trace.mpi"]).then(|| mpi_calls(options));
        filter.has_gpu_calls = any_on(&[
            "profile.hip",
            "profile.cuda",
            "trace.cuda",
            "rocm.gputime",
            "rocm.activities",
        ]);
        filter.has_openmp = options.is_on("trace.openmp");
        let cuda = any_on(&["cuda.gputime", "cuda.activities"]).then_some(Vendor::Cuda);
        let rocm = any_on(&["rocm.gputime", "rocm.activities"]).then_some(Vendor::Rocm);
        Ok(Self {
            options,
            recipe: Recipe {
                sources: vec![Source::Totals],
                filter,
                gpu: cuda.or(rocm),
                times_visits: any_on(&["region.stats", "loop.stats"]),
                ..Recipe::default()
            },
            clauses: Clauses::default(),
            is_across_ranks: false,
        })
    }

    fn finish(mut self) -> Result<Recipe> {
        let local = self.options.query(&self.clauses.local, "local_query")?;
        (self.recipe.local, self.recipe.query) = match self.is_across_ranks {
            true => (
                Some(local),
                self.options.query(&self.clauses.cross, "cross_query")?,
            ),
            false => (None, local),
        };
        if let Some(metrics) = self
            .recipe
            .globals
            .iter_mut()
            .find(|it| it.0 == "spot.metrics")
        {
            metrics.1 = Vec::from_iter(self.recipe.query.results()).join(",");
        }
        Ok(self.recipe)
    }

    fn send_to(&mut self, default: &str, appends: bool) {
        self.recipe.destination = Destination {
            name: self.options.get("output").unwrap_or(default).into(),
            folder: self.options.get("outdir").unwrap_or_default().into(),
            appends: self.options.flag("output.append", appends),
        };
    }

    /// `steps` is the attribute that makes the tree.
    fn print_tree(&mut self, steps: &str) -> Result<()> {
        let width = self
            .options
            .number::<u16>("max_column_width")?
            .unwrap_or(48);
        let globals = self.options.is_on("print.metadata");
        self.clauses.both(&format!(
            "group by {steps} format tree({steps},{width},{globals})"
        ));
        self.is_across_ranks = self.options.flag("aggregate_across_ranks", true);
        self.send_to("stderr", true);
        Ok(())
    }

    fn write_profile(&mut self, stem: &str) -> Result<()> {
        let format = self.options.parsed("output.format", |format| match format {
            "cali" | "hatchet" => Ok(("cali", ".cali")),
            "json" => Ok(("json", ".json")),
            "json-split" => Ok(("hatchet", ".json")),
            _ => bail!("give cali, hatchet, json or json-split"),
        });
        let (format, ending) = format?.unwrap_or(("cali", ".cali"));
        self.clauses.local += &format!(" select * group by path,mpi.rank format {format} ");
        self.send_to(stem, false);
        let name = &mut self.recipe.destination.name;
        if !name.ends_with(ending) && name != "stdout" && name != "stderr" {
            *name += ending;
        }
        Ok(())
    }

    fn event_trace(&mut self) -> Result<()> {
        self.send_to("", false);
        self.recipe.sources = vec![Source::Events];
        self.recipe.times_visits = self.options.is_on("time.inclusive");
        Ok(())
    }

    fn mpi_report(&mut self) -> Result<()> {
        self.send_to("stdout", false);
        (self.is_across_ranks, self.recipe.shape) = (true, Shape::WithRest);
        self.recipe.filter.has_annotations = false;
        self.recipe.filter.mpi = Some(mpi_calls(self.options));
        let clauses = &mut self.clauses;
        clauses.both("select mpi.function as Function group by mpi.function format table");
        clauses.local += " aggregate sum(region.count),scale(time.duration.ns,1e-9),sum(energy.j) ";
        clauses.over_ranks(
            "sum#region.count",
            "",
            &[("min", "Count (min)"), ("max", "Count (max)")],
        );
        let columns = [
            ("min", "Time (min)"),
            ("max", "Time (max)"),
            ("avg", "Time (avg)"),
            ("percent_total", "Time %"),
        ];
        clauses.over_ranks("scale#time.duration.ns", "", &columns);
        clauses.cross(OWN_JOULES, ENERGY, "");
        clauses.cross += " order by \"Time %\" desc ";
        Ok(())
    }

    fn loop_report(&mut self) -> Result<()> {
        self.send_to("stdout", false);
        self.recipe.shape = Shape::LoopReport;
        self.recipe.loops = loops(self.options, "")?;
        Ok(())
    }
}

fn mpi_calls(options: Options<'_>) -> MpiCalls {
    MpiCalls::new(options.get("mpi.include"), options.get("mpi.exclude"))
}

fn loops(options: Options<'_>, prefix: &str) -> Result<Loops> {
    let names =
        ["target_loops", "iteration_interval", "time_interval"].map(|it| format!("{prefix}{it}"));
    let loops = options.loops(names.each_ref().map(String::as_str))?;
    Ok(Loops {
        seconds: loops
            .seconds
            .or(Some(0.5))
            .filter(|_| loops.iterations.is_none()),
        max_rows: options.number("timeseries.maxrows")?.unwrap_or(20),
        has_summary: options.flag("summary", true),
        has_series: options.flag("timeseries", true),
        ..loops
    })
}
