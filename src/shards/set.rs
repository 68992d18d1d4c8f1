//! All the shards of one run.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use ergscope_analysis::{Analyser, Selection};

use super::file::MAX_SHRINKAGE;
use super::{Header, Origin};
use crate::input::Progress;

/// More missing shards than this are only counted.
const MAX_NAMED: usize = 20;
/// Far more than a folder holds files.
const MAX_NODES: usize = 1 << 30;

/// In order, and without a gap.
pub struct Shards(Vec<(PathBuf, Header)>);

impl Shards {
    /// `files` must not be empty.
    pub fn open(files: Vec<PathBuf>) -> Result<Self> {
        let mut shards = Vec::new();
        for file in files {
            let header = Header::read(&file)?;
            shards.push((file, header));
        }
        shards.sort_by(|a, b| (a.1.shard.index, &a.0).cmp(&(b.1.shard.index, &b.0)));
        let whole = Self(shards);
        // A header that seems wrong may only be damaged, which is the better thing to hear.
        whole.check().map_err(|cause| {
            let mut contents = whole.0.iter().map(|(path, header)| header.content(path));
            contents.find_map(Result::err).unwrap_or(cause)
        })?;
        Ok(whole)
    }

    fn check(&self) -> Result<()> {
        for pair in self.0.windows(2) {
            let [(first, ours), (second, theirs)] = [&pair[0], &pair[1]];
            if let Some(conflict) = ours.conflict(theirs) {
                bail!("{second:?} cannot be merged with {first:?}: it {conflict}");
            }
            ensure!(
                ours.shard != theirs.shard,
                "{first:?} and {second:?} are both shard {}; give one",
                ours.shard
            );
        }
        let count = self.0[0].1.shard.count;
        let is_missing =
            |index: &u32| (self.0.binary_search_by_key(index, |it| it.1.shard.index)).is_err();
        let missing = (0..count).filter(is_missing).take(MAX_NAMED);
        let mut missing = Vec::from_iter(missing.map(|index| format!("{index}/{count}")));
        let more = (count as usize).saturating_sub(self.0.len() + MAX_NAMED);
        missing.extend((more > 0).then(|| format!("{more} more")));
        ensure!(
            missing.is_empty(),
            "the merge needs every shard, and lacks {}; make what is missing with `report --shard I/N -o DIR`",
            missing.join(", ")
        );
        let reached = self.0.iter().try_fold(0, |next, (_, it)| {
            (it.nodes.start == next && (next..=MAX_NODES).contains(&it.nodes.end))
                .then_some(it.nodes.end)
        });
        ensure!(
            reached == Some(self.origin().nodes),
            "the shards' nodes do not add up to their run; make them again"
        );
        Ok(())
    }

    pub fn origin(&self) -> &Origin {
        &self.0[0].1.origin
    }

    /// That with which they were made, which `asked` may repeat.
    pub fn selection(&self, asked: &Selection) -> Result<Selection> {
        let made = &self.0[0].1.selection;
        match (made.by_rank, asked.by_rank) {
            (true, false) => {
                bail!("these shards are for `export`; make those of a report without --for-export")
            }
            (false, true) => {
                bail!("these shards lack each rank's totals; make them with --for-export")
            }
            _ => {}
        }
        let whole = Selection {
            by_rank: made.by_rank,
            ..Selection::default()
        };
        let asked = &Selection {
            without_waits: false,
            ..asked.clone()
        };
        ensure!(
            asked == made || *asked == whole,
            "shards hold sums, which cannot be narrowed or fitted again; give --since, --until, \
             --region, --ranks and --fit-all-nodes where the shards are made"
        );
        Ok(made.clone())
    }

    pub fn merge_into(&self, analyser: &mut Analyser, progress: &Progress) -> Result<()> {
        progress.expect_steps(self.origin().nodes as u64);
        for (path, header) in &self.0 {
            let mut content = header.content(path)?;
            for _ in header.nodes.clone() {
                if let Err(cause) = analyser.merge(&mut content) {
                    ensure!(
                        content.limit() > 0,
                        "{path:?} unpacks to over {MAX_SHRINKAGE} times its size; report on the \
                         run without --shard"
                    );
                    let cure = match cause.kind() {
                        ErrorKind::Other => String::new(),
                        _ => format!("; make shard {} again", header.shard),
                    };
                    bail!("cannot merge {path:?}: {cause}{cure}");
                }
                progress.advance(1);
            }
        }
        Ok(())
    }
}
