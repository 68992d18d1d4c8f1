//! What is written is read back, and damage costs only the frames that it hits.

use std::fs;
use std::path::Path;

use ergscope_model::{
    Activities, Activity, Detail, Details, Event, EventSink, Fold, Launch, NameId, PathId, Profile,
    Reading, Shape, Sink, Source, Stint, Subject, Tally, Thread,
};
use ergscope_store::{Packer, Reader, TraceEncoder, Writer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The content of one frame.
#[derive(Clone, Debug, PartialEq)]
enum Item {
    Stint(Stint, Vec<(u64, Event)>),
    Activities(Activities),
    Profile(Profile),
    Details(Details),
    Readings(Vec<Reading>),
}

#[derive(Default)]
struct Items(Vec<Item>);

impl Sink for Items {
    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        self.0.push(Item::Stint(stint, events.collect()));
    }

    fn activities(&mut self, activities: Activities) {
        self.0.push(Item::Activities(activities));
    }

    fn profile(&mut self, profile: Profile) {
        self.0.push(Item::Profile(profile));
    }

    fn details(&mut self, details: Details) {
        self.0.push(Item::Details(details));
    }

    fn readings(&mut self, _: usize, readings: &[Reading]) {
        self.0.push(Item::Readings(readings.to_vec()));
    }
}

fn feed(stint: &Stint, events: &[(u64, Event)], sink: &mut impl EventSink) {
    sink.begin(stint.thread, stint.start_ticks, &stint.open);
    for &(ticks, event) in events {
        sink.event(ticks, event);
    }
    sink.end(stint.end_ticks, stint.last);
}

/// Returns where each item's frame ends.
fn write(path: &Path, items: &[Item]) -> Vec<usize> {
    let (mut writer, mut packer) = (Writer::create(path).unwrap(), Packer::new().unwrap());
    let append = |item: &Item| {
        let frame = match item {
            Item::Stint(stint, events) => {
                let mut encoder = TraceEncoder::default();
                feed(stint, events, &mut encoder);
                packer.trace(&mut encoder)
            }
            Item::Activities(batch) => packer.activities(batch),
            Item::Profile(totals) => packer.profile(totals),
            Item::Details(batch) => packer.details(batch),
            Item::Readings(readings) => packer.readings(std::slice::from_ref(readings)),
        };
        writer.append(&frame.unwrap()).unwrap();
        writer.bytes() as usize
    };
    items.iter().map(append).collect()
}

/// The items, and whether damage was reported.
fn read(path: &Path) -> (Vec<Item>, bool) {
    let (mut reader, mut items) = (Reader::open(path).unwrap(), Items::default());
    reader.replay(&mut items).unwrap();
    (items.0, reader.damage().is_some())
}

fn name() -> impl Strategy<Value = NameId> {
    prop_oneof![0..4_u32, 0..NameId::LIMIT].prop_map(NameId)
}

fn time() -> impl Strategy<Value = u64> {
    prop_oneof![0..300_u64, 0..1_u64 << 50]
}

fn stint() -> impl Strategy<Value = (Stint, Vec<(u64, Event)>)> {
    let event = prop_oneof![
        Just(Event::Exit),
        name().prop_map(Event::Enter),
        name().prop_map(Event::Reopen),
        name().prop_map(Event::Mark),
        (name(), -1e300..1e300).prop_map(|(name, value)| Event::Metric(name, value)),
    ];
    let steps = prop::collection::vec((time(), event), 0..30);
    let open = prop::collection::vec(name(), 0..4);
    (any::<([u32; 3], [bool; 2])>(), time(), open, steps).prop_map(
        |(([process, lane, tid], [nested, last]), start_ticks, open, mut events)| {
            let mut now = start_ticks;
            for (ticks, _) in &mut events {
                now += *ticks;
                *ticks = now;
            }
            let thread = Thread {
                process,
                lane,
                tid,
                nested,
            };
            (
                Stint {
                    thread,
                    start_ticks,
                    end_ticks: now + 7,
                    open,
                    last,
                },
                events,
            )
        },
    )
}

fn shape() -> impl Strategy<Value = Shape> {
    let any_shape = any::<([Option<[u32; 3]>; 2], [Option<u32>; 3])>().prop_map(
        |([grid, block], [registers, shared_bytes, scratch_bytes])| Shape {
            grid,
            block,
            registers,
            shared_bytes,
            scratch_bytes,
        },
    );
    prop_oneof![Just(Shape::default()), any_shape]
}

fn details() -> impl Strategy<Value = Details> {
    let subject = prop_oneof![
        (name(), shape()).prop_map(|(kernel, shape)| Subject::Launches { kernel, shape }),
        (name(), any::<String>()).prop_map(|(call, text)| Subject::Arguments { call, text }),
        (name(), any::<[u64; 2]>()).prop_map(|(device, [code, offset])| Subject::PcSamples {
            kernel: None,
            device,
            function: Some(device),
            stall: None,
            code,
            offset
        }),
    ];
    prop::collection::vec(
        (
            name(),
            time(),
            subject,
            any::<i32>().prop_map(|eighths| f64::from(eighths) / 8.0),
        ),
        0..10,
    )
    .prop_map(|all| {
        let mut batch = Details::default();
        for (region, time_ns, subject, value) in all {
            let path = batch.paths.child(PathId::ROOT, region);
            batch.list.push(Detail {
                process: 3,
                time_ns,
                path,
                subject,
                values: Tally::of(value),
            });
        }
        batch
    })
}

fn activities() -> impl Strategy<Value = Activities> {
    let launch = prop::option::of((name(), 1..u32::MAX, time()));
    let work = (
        [name(), name()],
        [time(), time(), time(), time()],
        launch,
        prop::option::of(shape()),
    );
    prop::collection::vec(work, 0..20).prop_map(|all| {
        let mut batch = Activities::default();
        for ([name, device], [stream, start_ns, length_ns, bytes], launch, shape) in all {
            let launch = launch.map(|(region, tid, time_ns)| Launch {
                path: batch.paths.child(PathId::ROOT, region),
                tid,
                time_ns,
            });
            let end_ns = start_ns + length_ns;
            batch.list.push(Activity {
                shape,
                process: 3,
                name,
                device,
                stream,
                start_ns,
                end_ns,
                bytes,
                launch,
            });
        }
        batch
    })
}

fn items() -> impl Strategy<Value = Vec<Item>> {
    let reading = any::<(u64, u64)>().prop_map(|(time_ns, value)| Reading { time_ns, value });
    let item = prop_oneof![
        stint().prop_map(|(stint, events)| Item::Stint(stint, events)),
        activities().prop_map(Item::Activities),
        details().prop_map(Item::Details),
        (stint(), activities()).prop_map(|((stint, events), work)| {
            let mut fold = Fold::new(1000, 1000);
            feed(&stint, &events, &mut fold);
            fold.activities(work);
            Item::Profile(fold.take())
        }),
        prop::collection::vec(reading, 0..20).prop_map(Item::Readings),
    ];
    prop::collection::vec(item, 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_file_cut_anywhere_gives_its_whole_frames(items in items(), cut: prop::sample::Index) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.ergs");
        let ends = write(&path, &items);
        prop_assert_eq!(read(&path), (items.clone(), false));

        let bytes = fs::read(&path).unwrap();
        let cut = cut.index(bytes.len());
        fs::write(&path, &bytes[..cut]).unwrap();
        let whole = ends.partition_point(|&end| end <= cut);
        prop_assert_eq!(read(&path).0, &items[..whole]);
    }

    #[test]
    fn a_changed_byte_costs_its_frame_and_is_reported(
        mut items in items(),
        place: prop::sample::Index,
        change in 1..=u8::MAX,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.ergs");
        let ends = write(&path, &items);
        let mut bytes = fs::read(&path).unwrap();
        let place = place.index(bytes.len());
        bytes[place] ^= change;
        fs::write(&path, bytes).unwrap();

        items.remove(ends.partition_point(|&end| end <= place));
        prop_assert_eq!(read(&path), (items, true));
    }
}
