//! MPI's frames give back what was written.

use ergscope_model::mpi::{
    Act, Collective, Exchange, Exchanges, Flow, Message, Pattern, Request, Route, Traffic, Volume,
};
use ergscope_model::{
    Activities, Event, NameId, PathId, Paths, Profile, Reading, Sink, Source, Stint,
};
use ergscope_store::{Packer, Reader, Writer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Sums(Vec<Traffic>);

impl Sink for Sums {
    fn stint(&mut self, _: Stint, _: impl Iterator<Item = (u64, Event)>) {}
    fn activities(&mut self, _: Activities) {}
    fn profile(&mut self, _: Profile) {}
    fn readings(&mut self, _: usize, _: &[Reading]) {}
    fn traffic(&mut self, traffic: Traffic) {
        self.0.push(traffic);
    }
}

/// A choice, a rank, and numbers for the other fields.
type Seed = (u8, Option<u32>, [u32; 3], [u64; 5]);

fn exchange((choice, peer, [tag, members, tid], numbers): Seed) -> Exchange {
    let [bytes, other, id, posted_ticks, communicator] = numbers;
    let (message, request) = (Message { peer, tag, bytes }, Request { id, posted_ticks });
    let maybe = (choice >= 128).then_some(request);
    let collective = Collective {
        pattern: Pattern::from_byte((other % 5) as u8).unwrap(),
        sequence: tag,
        members,
        root: peer,
        sent_bytes: bytes,
        received_bytes: other,
    };
    #[rustfmt::skip]
    let acts = [
        Act::Send { message, request: maybe },
        Act::Post { peer, tag: maybe.map(|_| tag), request },
        Act::Receive { message, request: maybe },
        Act::Probe { message },
        Act::Collective { collective, request: maybe },
        Act::Done { request },
        Act::Cancelled { request, sent: maybe.map(|_| message) },
        Act::OneSided { peer, put_bytes: bytes, got_bytes: other },
        Act::File { read_bytes: bytes, written_bytes: other },
        Act::Skipped { sent: maybe.is_some(), peer: members, tag, count: other },
        Act::Lost,
    ];
    Exchange {
        process: members,
        tid,
        path: PathId(tid % 2),
        start_ticks: bytes.min(other),
        end_ticks: bytes.max(other),
        communicator,
        act: acts[usize::from(choice) % acts.len()],
    }
}

fn volume((choice, peer, [process, path, _], [time_ns, count, bytes, ..]): Seed) -> Volume {
    let route = Route {
        process,
        path: PathId(path % 2),
        flow: Flow::from_byte(choice % 9).unwrap(),
        size_bits: choice % 65,
        peer,
    };
    Volume {
        route,
        time_ns,
        count,
        bytes,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_exchanges_and_sums_come_back(seeds in prop::collection::vec(any::<Seed>(), 0..60)) {
        let mut paths = Paths::default();
        paths.child(PathId::ROOT, NameId(2));
        let list = seeds.iter().copied().map(volume).collect();
        let traffic = Traffic { paths: paths.clone(), list };
        let exchanges = Exchanges { paths, list: seeds.into_iter().map(exchange).collect() };

        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("node.ergs");
        let (mut writer, mut packer) = (Writer::create(&file).unwrap(), Packer::new().unwrap());
        writer.append(&packer.exchanges(&exchanges).unwrap()).unwrap();
        writer.append(&packer.traffic(&traffic).unwrap()).unwrap();

        let (mut reader, mut batches) = (Reader::open(&file).unwrap(), Vec::new());
        let mut sums = Sums(Vec::new());
        reader.exchanges(&mut |batch| batches.push(batch)).unwrap();
        reader.replay(&mut sums).unwrap();
        prop_assert_eq!((batches, sums.0), (vec![exchanges], vec![traffic]));
    }
}
