//! The configs of sampled functions.

use anyhow::Result;

use super::{Draft, ENERGY, OWN_JOULES};
use crate::recipe::Source;
use crate::records::{FUNCTION, MODULE, STACK};

impl Draft<'_> {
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

    pub(super) fn sample_report(&mut self) -> Result<()> {
        let labels = self.use_samples(false);
        self.print_tree(if self.recipe.has_stacks {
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
        for (attribute, title) in labels {
            clauses.both(&format!(
                "select {attribute} as {title} group by {attribute}"
            ));
        }
        clauses.both(&format!("select {OWN_JOULES} as \"{ENERGY}\""));
        Ok(())
    }

    pub(super) fn sample_profile(&mut self) -> Result<()> {
        let labels = self.use_samples(true);
        self.write_profile("sample_profile")?;
        let clauses = &mut self.clauses;
        clauses.local += &format!(" select count() group by {STACK} ");
        clauses.local("sum(scount)", "time", "sec");
        clauses.local(OWN_JOULES, "energy", "J");
        for (attribute, _) in labels {
            clauses.local += &format!(" group by {attribute} ");
        }
        Ok(())
    }
}
