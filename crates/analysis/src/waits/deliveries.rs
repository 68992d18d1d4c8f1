//! Tells of each message whose two ends are both in the selected part of the run.

use super::NodeClock;
use super::calls::Item;
use super::channels::{Channels, Met};
use super::strands::{self, Cursor, Strand};
use crate::tape::Store;

/// Where a message was sent or received.
#[derive(Clone, Copy, Debug)]
pub struct MessageEnd {
    /// The process's rank, which need not be a selected one.
    pub rank: u32,
    /// The Linux id of the thread.
    pub tid: u32,
    /// When the sending call began, or the receiving call ended, on the common clock.
    pub time_ns: u64,
}

/// Takes a message's sender and receiver.
pub type OnMessage<'a> = &'a mut dyn FnMut(MessageEnd, MessageEnd);

/// `is_selected` goes by call path.
pub fn tell(
    strands: &[Strand],
    store: &Store,
    clocks: &[NodeClock],
    is_selected: &[bool],
    each: OnMessage<'_>,
) {
    let mut channels = Channels::new(strands);
    let mut cursors = Vec::from_iter(strands.iter().map(|it| Cursor::new(it, store)));
    strands::in_turn(strands.len(), |index| {
        let (strand, cursor) = (&strands[index], &mut cursors[index]);
        let (call, clock) = (&cursor.call, &clocks[strand.node]);
        for &item in &call.items {
            match item {
                Item::Message { lane, receipt, .. } => {
                    let boot_ns = call.begin_ns + receipt.ended_ns;
                    let is_shown =
                        is_selected[call.path.index()] && strand.selected_ns.contains(&boot_ns);
                    let end = is_shown.then(|| MessageEnd {
                        rank: strand.rank,
                        tid: strand.tid,
                        time_ns: clock.common_ns(boot_ns).max(0) as u64,
                    });
                    if let Met::Pair { own, other } = channels.meet(strand, lane, end)
                        && let Some((own, other)) = own.zip(other)
                    {
                        match lane.sends {
                            true => each(own, other),
                            false => each(other, own),
                        }
                    }
                }
                Item::Skipped(lane, count) => channels.skip(strand, lane, count),
                Item::Lost => channels.lose(strand),
                _ => {}
            }
        }
        let next_ns = cursor.advance();
        if next_ns.is_none() {
            channels.retire(strand);
        }
        next_ns.map(|boot_ns| clock.common_ns(boot_ns))
    });
}
