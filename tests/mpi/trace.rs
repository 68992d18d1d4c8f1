//! Checks that what the ranks of a trace recorded fits together.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::mpi::{Act, Exchange, MpiFact};
use ergscope_model::{Fact, Source};
use ergscope_store::Reader;

use crate::support::{RUN, Scratch};

/// Each with its rank.
pub fn exchanges(scratch: &Scratch) -> Vec<(u32, Exchange)> {
    let mut all = Vec::new();
    for file in std::fs::read_dir(scratch.path(RUN)).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_none_or(|it| it != "ergs") {
            continue;
        }
        let (mut reader, mut ranks) = (Reader::open(&path).unwrap(), BTreeMap::new());
        let mut learn = |fact| {
            if let Fact::Mpi(MpiFact::Started { process, rank, .. }) = fact {
                ranks.insert(process, rank);
            }
        };
        reader.facts(&mut learn).unwrap();
        let ranked = |exchange: Exchange| (ranks[&exchange.process], exchange);
        let read = reader.exchanges(&mut |batch| all.extend(batch.list.into_iter().map(ranked)));
        read.unwrap();
        assert_eq!(reader.damage(), None);
    }
    all
}

/// Every send has its receive, every posted receive its end, and every collective all its members.
/// Returns how many communicators were used.
#[track_caller]
pub fn assert_matched(scratch: &Scratch) -> usize {
    let (mut in_flight, mut posted) = (BTreeMap::<_, i64>::new(), BTreeSet::new());
    let mut meetings = BTreeMap::<_, Vec<_>>::new();
    let exchanges = exchanges(scratch);
    for &(rank, exchange) in &exchanges {
        let mut channel = |ends: [Option<u32>; 2], tag, change| {
            let key = (exchange.communicator, ends.map(Option::unwrap), tag);
            *in_flight.entry(key).or_default() += change;
        };
        match exchange.act {
            Act::Send { message, .. } => channel([Some(rank), message.peer], message.tag, 1),
            Act::Receive { message, .. } => channel([message.peer, Some(rank)], message.tag, -1),
            Act::Collective { collective, .. } => {
                let agreed = (collective.members, collective.pattern, collective.root);
                let key = (exchange.communicator, collective.sequence);
                meetings.entry(key).or_default().push((rank, agreed));
            }
            _ => {}
        }
        if let Some(request) = exchange.act.request() {
            assert!(request.posted_ticks <= exchange.start_ticks);
            let key = (rank, request.id, request.posted_ticks);
            match exchange.act {
                Act::Post { .. } => assert!(posted.insert(key)),
                Act::Receive { .. } => assert!(posted.remove(&key), "{exchange:?}"),
                Act::Cancelled { .. } => drop(posted.remove(&key)),
                _ => {}
            }
        }
    }
    in_flight.retain(|_, count| *count != 0);
    assert_eq!((in_flight, posted), Default::default());
    for parts in meetings.values() {
        let (ranks, agreed): (BTreeSet<u32>, Vec<_>) = parts.iter().copied().unzip();
        assert!(agreed.iter().all(|it| *it == agreed[0]), "{parts:?}");
        assert_eq!(
            [ranks.len(), parts.len()],
            [agreed[0].0 as usize; 2],
            "{parts:?}"
        );
    }
    BTreeSet::from_iter(exchanges.iter().map(|it| it.1.communicator)).len()
}
