//! Caliper's built-in configs. Joules come last, so that Caliper's columns keep their places.

use anyhow::{Result, bail};

use super::metrics::Clauses;
use super::{Loops, Options, Recipe, Shape, Source, Vendor};
use crate::destination::Destination;
use crate::filter::MpiCalls;
use crate::records::{FUNCTION, MODULE, STACK};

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
    fn as_tree(&mut self, steps: &str) -> Result<()> {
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

    fn as_profile(&mut self, stem: &str) -> Result<()> {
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

    fn runtime_report(&mut self) -> Result<()> {
        self.as_tree("path")?;
        let (options, clauses) = (self.options, &mut self.clauses);
        clauses.local += " let report.t=scale(sum#time.duration.ns,1e-9) where path ";
        clauses.local("sum(report.t)", "Time (E)", "");
        clauses.local("inclusive_sum(report.t)", "Time (I)", "");
        clauses.local("percent_total(report.t)", "Time % (E)", "");
        clauses.local("inclusive_percent_total(report.t)", "Time % (I)", "");

        let has_both = options.is_on("time.exclusive");
        let (time, share, joules) = match has_both || options.is_on("calc.inclusive") {
            true => ("inclusive#report.t", "inclusive_percent_total", ALL_JOULES),
            false => ("sum#report.t", "percent_total", OWN_JOULES),
        };
        let columns = [
            ("min", "Min time/rank"),
            ("max", "Max time/rank"),
            ("avg", "Avg time/rank"),
        ];
        clauses.over_ranks(time, "", &columns);
        clauses.over_ranks("sum#report.t", "", &[(share, "Time %")]);
        if has_both {
            let columns = [
                ("min", "Min time/rank (E)"),
                ("avg", "Avg time/rank (E)"),
                ("max", "Max time/rank (E)"),
                ("percent_total", "Time % (E)"),
            ];
            clauses.over_ranks("sum#report.t", "", &columns);
        }
        clauses.add_options(options, &[]);
        clauses.local(OWN_JOULES, "Energy (J, E)", "");
        clauses.local(ALL_JOULES, "Energy (J, I)", "");
        clauses.cross(joules, ENERGY, "");
        if options.is_on("order_by_time") {
            clauses.local += " order by sum(report.t) desc ";
            clauses.cross += " order by sum(sum#report.t) desc ";
        }
        Ok(())
    }

    fn runtime_profile(&mut self) -> Result<()> {
        self.as_profile("region_profile")?;
        let clauses = &mut self.clauses;
        clauses.local += " let sum#time.duration=scale(sum#time.duration.ns,1e-9) ";
        clauses.local("sum(sum#time.duration)", "time", "sec");
        if self.options.is_on("time.inclusive") {
            clauses.local(
                "inclusive_scale(sum#time.duration.ns,1e-9)",
                "time (inc)",
                "sec",
            );
        }
        clauses.add_options(self.options, &["node.order"]);
        clauses.local(OWN_JOULES, "energy", "J");
        clauses.local(ALL_JOULES, "energy (inc)", "J");
        Ok(())
    }

    fn spot(&mut self) -> Result<()> {
        const DEFAULTS: [&str; 3] = ["node.order", "region.count", "time.exclusive"];
        self.send_to("", false);
        self.is_across_ranks = true;
        let (options, clauses) = (self.options, &mut self.clauses);
        clauses.both("group by path,spot.channel");
        clauses.local += " let sum#time.duration=scale(sum#time.duration.ns,1e-9) ";
        clauses.local +=
            &format!(" aggregate inclusive_sum(sum#time.duration),{OWN_JOULES},{ALL_JOULES} ");
        let mut over_ranks = |attribute, ending| {
            let columns = [
                ("min", "Min time/rank"),
                ("max", "Max time/rank"),
                ("avg", "Avg time/rank"),
                ("sum", "Total time"),
            ];
            for (operation, title) in columns {
                clauses.cross(
                    &format!("{operation}({attribute})"),
                    &format!("{title}{ending}"),
                    "sec",
                );
            }
        };
        over_ranks("inclusive#sum#time.duration", "");
        if options.flag("time.exclusive", true) {
            over_ranks("scale#sum#time.duration.ns", " (exc)");
            clauses.local += " aggregate scale(sum#time.duration.ns,1e-9) ";
        }
        if options.is_on("time.variance") {
            clauses.cross(
                "variance(inclusive#sum#time.duration)",
                "Variance time/rank",
                "",
            );
        }
        clauses.add_options(options, &DEFAULTS);
        clauses.cross(ALL_JOULES, "Total energy", "J");
        clauses.cross("sum(sum#energy.j)", "Total energy (exc)", "J");

        let has_series = options.is_on("timeseries");
        if has_series {
            self.recipe.shape = Shape::SpotWithSeries;
            self.recipe.loops = loops(options, "timeseries.")?;
        }
        let given = options.0.options.keys().map(String::as_str);
        let mut on = Vec::from_iter(given.filter(|it| !DEFAULTS.contains(it) && options.is_on(it)));
        on.extend(DEFAULTS.into_iter().filter(|it| options.flag(it, true)));
        let series = |text| if has_series { text } else { "" };
        let globals = [
            ("spot.metrics", String::new()),
            (
                "spot.timeseries.metrics",
                series(crate::loop_report::SPOT_METRICS).into(),
            ),
            ("spot.format.version", "2".into()),
            ("spot.options", on.join(",")),
            (
                "spot.channels",
                format!("regionprofile{}", series(",timeseries")),
            ),
        ];
        self.recipe.globals = globals.map(|(key, value)| (key.into(), value)).into();
        self.recipe.channel = Some("regionprofile");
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

    /// Gives the attributes that the options ask for, each with its title.
    fn use_samples(&mut self, has_module: bool) -> Vec<(&'static str, &'static str)> {
        self.recipe.sources = vec![Source::Samples];
        self.recipe.has_stacks = self.options.is_on("callpath");
        let function = self
            .options
            .flag("source.function", true)
            .then_some((FUNCTION, "Function"));
        let module = self
            .options
            .flag("source.module", has_module)
            .then_some((MODULE, "Module"));
        function.into_iter().chain(module).collect()
    }

    fn sample_report(&mut self) -> Result<()> {
        let labels = self.use_samples(false);
        self.as_tree(if self.recipe.has_stacks {
            STACK
        } else {
            "path"
        })?;
        let clauses = &mut self.clauses;
        clauses.local("count()", "Samples", "");
        clauses.local("sum(scount)", "Time (sec)", "");
        let columns = [
            ("min", "Min time/rank"),
            ("max", "Max time/rank"),
            ("avg", "Avg time/rank"),
            ("sum", "Total time"),
            ("percent_total", "Time %"),
        ];
        clauses.over_ranks("sum#scount", "", &columns);
        // Before the names, which have spaces, so that a line still splits into its numbers.
        clauses.both(&format!("select {OWN_JOULES} as \"{ENERGY}\""));
        for (attribute, title) in labels {
            clauses.both(&format!(
                "select {attribute} as {title} group by {attribute}"
            ));
        }
        Ok(())
    }

    fn sample_profile(&mut self) -> Result<()> {
        let labels = self.use_samples(true);
        self.as_profile("sample_profile")?;
        let clauses = &mut self.clauses;
        clauses.local += &format!(" select count() group by {STACK} ");
        clauses.local("sum(scount)", "time", "sec");
        clauses.local(OWN_JOULES, "energy", "J");
        for (attribute, _) in labels {
            clauses.local += &format!(" group by {attribute} ");
        }
        Ok(())
    }

    fn activity_report(&mut self, vendor: Vendor) -> Result<()> {
        (self.recipe.gpu, self.recipe.filter.has_gpu_calls) = (Some(vendor), true);
        self.as_tree("path")?;
        let (names, clauses) = (vendor.names(), &mut self.clauses);
        let (host, gpu) = ("sum#time.duration.ns", names.summed_ns);
        if self.options.is_on("show_kernels") {
            clauses.both(&format!("select {0} as Kernel group by {0}", names.kernel));
        }
        clauses.local(&format!("inclusive_scale({host},1e-9)"), "Host Time", "");
        clauses.local(&format!("inclusive_scale({gpu},1e-9)"), "GPU Time", "");
        clauses.local(&format!("inclusive_ratio({gpu},{host},100)"), "GPU %", "");
        let (host, gpu) = (format!("iscale#{host}"), format!("iscale#{gpu}"));
        clauses.over_ranks(
            &host,
            "",
            &[("avg", "Avg Host Time"), ("max", "Max Host Time")],
        );
        clauses.over_ranks(
            &gpu,
            "",
            &[("avg", "Avg GPU Time"), ("max", "Max GPU Time")],
        );
        clauses.cross(&format!("ratio({gpu},{host},100)"), "GPU %", "");
        clauses.both(&format!("select {ALL_JOULES} as \"{ENERGY}\""));
        clauses.local += &format!(" let gpu.j=first(sum#energy.j) if {} ", names.activity);
        clauses.local("inclusive_sum(gpu.j)", "GPU Energy (J)", "");
        clauses.cross("sum(inclusive#gpu.j)", "GPU Energy (J)", "");
        Ok(())
    }

    fn activity_profile(&mut self, vendor: Vendor, stem: &str) -> Result<()> {
        (self.recipe.gpu, self.recipe.filter.has_gpu_calls) = (Some(vendor), true);
        self.as_profile(stem)?;
        let (names, clauses) = (vendor.names(), &mut self.clauses);
        clauses.local += &format!(" group by {},{} ", names.kernel, names.activity);
        clauses.local("scale(sum#time.duration.ns,1e-9)", "time", "sec");
        clauses.local(
            &format!("scale({},1e-9)", names.summed_ns),
            "time (gpu)",
            "sec",
        );
        clauses.local(&format!("sum({})", names.count), "count", "");
        clauses.add_options(self.options, &["node.order"]);
        clauses.local(OWN_JOULES, "energy", "J");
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
