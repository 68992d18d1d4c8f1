//! The configs of regions' totals.

use anyhow::Result;

use super::{ALL_JOULES, Draft, ENERGY, OWN_JOULES, loops};
use crate::recipe::Shape;

impl Draft<'_> {
    pub(super) fn runtime_report(&mut self) -> Result<()> {
        self.print_tree("path")?;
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

    pub(super) fn runtime_profile(&mut self) -> Result<()> {
        self.write_profile("region_profile")?;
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

    pub(super) fn spot(&mut self) -> Result<()> {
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
        let given = options.0.options.iter().filter(|it| it.1 == "true");
        let mut on = Vec::from_iter(given.map(|it| it.0.as_str()));
        on.retain(|it| !DEFAULTS.contains(it));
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
}
