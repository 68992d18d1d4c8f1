//! Follows a node's threads through the regions that a channel shows.

use std::io;

use ergscope_caliper_config::ITERATION;
use ergscope_calql::{Database, Key, Node};
use ergscope_model::NameId;
use ergscope_model::timeline::{Step, Timeline, Work};
use rustc_hash::FxHashMap;

use super::attribute;
use crate::Totals;
use crate::filter::{Filter, Verdict};

/// A region that is open.
#[derive(Clone, Copy)]
pub struct Visit {
    pub name: NameId,
    pub attribute: Key,
    /// With it, unless it is hidden.
    pub path: Node,
    pub start_ns: u64,
    /// The number and the start of a loop's current one.
    pub iteration: Option<(f64, u64)>,
    is_shown: bool,
    is_in_branch: bool,
}

#[derive(Clone, Copy)]
pub enum Happening {
    /// It is not yet among the open ones.
    Begin(Visit),
    /// It is still among them, as for the next two.
    End(Visit),
    IterationBegins(Visit),
    IterationEnds(Visit),
    Mark(NameId),
    Metric(NameId, f64),
    /// With the path that launched it.
    Work(Work, Node),
}

/// Takes a time, the open regions and what happened then.
pub type Each<'a> = dyn FnMut(&mut Database, u64, &[Visit], Happening) -> io::Result<()> + 'a;

#[derive(Clone, Copy)]
struct Judged {
    attribute: Key,
    verdict: Verdict,
    starts_branch: bool,
}

pub struct Walker<'a> {
    node: &'a Timeline,
    filter: &'a Filter,
    totals: &'a Totals,
    /// By name.
    judged: Vec<Option<Judged>>,
    paths: FxHashMap<(Node, NameId), Node>,
    /// By the id of a call that launched GPU work.
    launchers: FxHashMap<u64, Node>,
}

impl<'a> Walker<'a> {
    pub fn new(node: &'a Timeline, filter: &'a Filter, totals: &'a Totals) -> Self {
        Self {
            node,
            filter,
            totals,
            judged: vec![None; node.names.len()],
            paths: FxHashMap::default(),
            launchers: FxHashMap::default(),
        }
    }

    pub fn rank(&self, lane: usize) -> u32 {
        let process = &self.node.processes[self.node.lanes[lane].process];
        process.rank.unwrap_or(0)
    }

    /// A process's threads must be walked before its streams.
    pub fn walk(
        &mut self,
        lane: usize,
        database: &mut Database,
        each: &mut Each<'_>,
    ) -> io::Result<()> {
        let (node, mut open) = (self.node, Vec::<Visit>::new());
        for (time_ns, step) in node.steps.of(lane) {
            match step {
                Step::Enter { name, launches, .. } => {
                    self.begin(name, time_ns, &mut open, database, each)?;
                    (self.launchers).extend(launches.map(|it| (it.first, path_of(&open))));
                }
                Step::Leave(_) => end(time_ns, &mut open, database, each)?,
                Step::Launch(launches) => {
                    self.launchers.insert(launches.first, path_of(&open));
                }
                Step::Mark(name) => each(database, time_ns, &open, Happening::Mark(name))?,
                Step::Metric(name, value) => match node.name(name).text.strip_prefix(ITERATION) {
                    Some(of) => {
                        let depth = open.iter().rposition(|it| node.name(it.name).text == of);
                        if let Some(depth) = depth.filter(|&it| open[it].is_shown) {
                            end_iteration(time_ns, &mut open, depth, database, each)?;
                            let iteration = Some((value, time_ns));
                            let visit = Visit {
                                iteration,
                                ..open[depth]
                            };
                            each(database, time_ns, &open, Happening::IterationBegins(visit))?;
                            open[depth] = visit;
                        }
                    }
                    None => each(database, time_ns, &open, Happening::Metric(name, value))?,
                },
                Step::Work(work) if node.name(work.name).kind.runs_on_device() => {
                    let path = work.launch.and_then(|it| self.launchers.get(&it.call));
                    let work = Happening::Work(work, path.copied().unwrap_or_default());
                    each(database, time_ns, &open, work)?;
                }
                Step::Work(range) => {
                    self.begin(range.name, time_ns, &mut open, database, each)?;
                    end(range.end_ns, &mut open, database, each)?;
                }
                Step::ExchangeBegins(_) | Step::ExchangeEnds(_) => {}
            }
        }
        Ok(())
    }

    fn begin(
        &mut self,
        id: NameId,
        start_ns: u64,
        open: &mut Vec<Visit>,
        database: &mut Database,
        each: &mut Each<'_>,
    ) -> io::Result<()> {
        let name = self.node.name(id);
        let judged = *self.judged[id.0 as usize].get_or_insert_with(|| {
            let attribute = attribute(self.totals, name.kind, &name.text);
            Judged {
                attribute: database.nested(attribute),
                verdict: self.filter.verdict(name.kind, attribute, &name.text),
                starts_branch: self.filter.starts_branch(&name.text),
            }
        });
        let outer = path_of(open);
        let path = match self.paths.get(&(outer, id)) {
            _ if judged.verdict == Verdict::Hidden => outer,
            Some(&known) => known,
            None => {
                let new = database.child(outer, judged.attribute, name.text.as_str().into())?;
                *self.paths.entry((outer, id)).or_insert(new)
            }
        };
        let is_in_branch = judged.starts_branch || open.last().is_some_and(|it| it.is_in_branch);
        let visit = Visit {
            name: id,
            attribute: judged.attribute,
            path,
            start_ns,
            iteration: None,
            is_shown: judged.verdict.within(is_in_branch) == Verdict::Shown,
            is_in_branch,
        };
        if visit.is_shown {
            each(database, start_ns, open, Happening::Begin(visit))?;
        }
        open.push(visit);
        Ok(())
    }
}

pub fn path_of(open: &[Visit]) -> Node {
    open.last().map_or(Node::NONE, |it| it.path)
}

fn end(
    time_ns: u64,
    open: &mut Vec<Visit>,
    database: &mut Database,
    each: &mut Each<'_>,
) -> io::Result<()> {
    if let Some(&visit) = open.last().filter(|it| it.is_shown) {
        let depth = open.len() - 1;
        end_iteration(time_ns, open, depth, database, each)?;
        each(database, time_ns, open, Happening::End(visit))?;
    }
    open.pop();
    Ok(())
}

/// One lasts until the next, or until its loop ends.
fn end_iteration(
    time_ns: u64,
    open: &mut [Visit],
    depth: usize,
    database: &mut Database,
    each: &mut Each<'_>,
) -> io::Result<()> {
    if open[depth].iteration.is_some() {
        each(
            database,
            time_ns,
            open,
            Happening::IterationEnds(open[depth]),
        )?;
        open[depth].iteration = None;
    }
    Ok(())
}
