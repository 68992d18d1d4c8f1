//! A record for each rank, shown path and sampled stack.

use std::io;

use ergscope_analysis::Step;
use ergscope_calql::{Database, Node, Row};

use super::{Take, attribute};
use crate::Totals;
use crate::filter::Verdict;
use crate::recipe::Recipe;

pub const FUNCTION: &str = "source.function#cali.sampler.pc";
pub const MODULE: &str = "module#cali.sampler.pc";
pub const STACK: &str = "source.function#callpath.address";

/// A tree, and Hatchet, would drop a record without a path.
const OUTSIDE: &str = "(no region)";

pub fn make(
    recipe: &Recipe,
    totals: &Totals,
    database: &mut Database,
    take: &mut Take<'_>,
) -> io::Result<()> {
    let Some(sampled) = &totals.sampled else {
        return Err(io::Error::other(
            "the run has no samples; set its --sample-hz above 0",
        ));
    };
    let [function_key, module_key, stack_key] =
        [FUNCTION, MODULE, STACK].map(|it| database.label(it));
    let (count, seconds) = (database.count("count"), database.amount("scount", "sec"));
    let region = database.nested("region");
    let outside = database.child(Node::NONE, region, OUTSIDE.into())?;
    // The path and the stack at each depth.
    let mut above = Vec::<(Node, Node)>::new();
    for row in &sampled.tree {
        above.truncate(row.depth);
        let (mut path, mut stack) = above.last().copied().unwrap_or_default();
        let function = match &row.step {
            Step::Function(function) => &sampled.functions[*function],
            Step::Region(kind, name) => {
                let attribute = attribute(totals, *kind, name);
                if recipe.filter.verdict(*kind, attribute, name) != Verdict::Hidden {
                    let key = database.nested(attribute);
                    path = database.child(path, key, name.as_str().into())?;
                }
                above.push((path, stack));
                continue;
            }
        };
        if recipe.has_stacks {
            stack = database.child(stack, stack_key, function.name.as_str().into())?;
        }
        above.push((path, stack));
        let mut labels = database.child(stack, function_key, function.name.as_str().into())?;
        if let Some(module) = &function.module {
            labels = database.child(labels, module_key, module.as_str().into())?;
        }
        for &(rank, share) in &row.by_rank {
            let mut record = Row::at(if path == Node::NONE { outside } else { path });
            record.labels = labels;
            record.push(count, share.samples);
            record.push(seconds, share.seconds);
            (record.values).extend(
                share
                    .joules()
                    .map(|it| (database.amount("energy.j", "J"), it.into())),
            );
            take(database, rank, &mut record)?;
        }
    }
    Ok(())
}
