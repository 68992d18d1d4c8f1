//! Any records come back as they were written, and no change to a file makes its reader panic.

use ergscope_formats::cali::{Properties, Reader, Record, Tree, Type, Writer};
use ergscope_formats::{InputFile, Reader as Format};
use ergscope_model::{Activities, Event, Profile, Reading, Sink, Source, Stint};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn text() -> impl Strategy<Value = String> {
    let letters = select(Vec::from_iter("\\,=\n\t n\"#aé🔥\u{2028}".chars()));
    vec(letters, 0..6).prop_map(String::from_iter)
}

fn entries(record: &Record, tree: &Tree) -> Vec<(String, Option<Type>, u32, String)> {
    let entries = record.entries(tree);
    let entries =
        entries.map(|(it, value)| (it.name.into(), it.value_type, it.properties.0, value.into()));
    entries.collect()
}

/// Holds a source to the model's rules on events.
struct Strict;

impl Sink for Strict {
    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        let (mut now, mut depth) = (stint.start_ticks, stint.open.len());
        for (ticks, event) in events {
            assert!((now..=stint.end_ticks).contains(&ticks));
            now = ticks;
            depth = match event {
                Event::Exit => depth.checked_sub(1).expect("a region is open"),
                _ => depth + 1,
            };
        }
        assert!(depth == 0 || !stint.last);
    }
    fn activities(&mut self, _: Activities) {}
    fn profile(&mut self, _: Profile) {}
    fn readings(&mut self, _: usize, _: &[Reading]) {}
}

const TRACE: &str = "\
__rec=node,id=12,attr=10,data=276,parent=3
__rec=node,id=13,attr=8,data=mpi.function,parent=12
__rec=node,id=14,attr=8,data=event.begin#mpi.function,parent=3
__rec=node,id=15,attr=8,data=event.end#mpi.function,parent=3
__rec=node,id=16,attr=8,data=time.offset.ns,parent=2
__rec=node,id=17,attr=8,data=time.duration.ns,parent=2
__rec=node,id=18,attr=8,data=mpi.msg.dst,parent=1
__rec=node,id=20,attr=13,data=a
__rec=node,id=21,attr=13,data=b,parent=20
__rec=ctx,ref=21,attr=15=16=17,data=b=40=10
__rec=ctx,ref=20,attr=15=16=17,data=a=50=10
__rec=ctx,attr=14=16=17,data=a=10=10
__rec=ctx,ref=20,attr=14=16=17,data=b=20=10
__rec=ctx,ref=21,attr=18=16=17,data=1=30=10
__rec=globals,ref=20
";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn records_come_back(records in vec((any::<bool>(), vec((text(), text(), 0..4_u32), 0..6)), 0..5)) {
        let (mut tree, mut file, mut expected) = (Tree::default(), Vec::new(), Vec::new());
        let mut writer = Writer::new(&mut file);
        for (is_globals, values) in records {
            let mut record = Record::default();
            record.is_globals = is_globals;
            for (key, value, place) in values {
                let attribute = tree.define(&key, Type::String, Properties(place), &[]);
                let parent = record.references.pop_if(|_| place > 1);
                match place {
                    0 => record.push(attribute, value),
                    _ => record.references.push(tree.child(parent, attribute, &value)),
                }
            }
            writer.write(&tree, &record)?;
            expected.push((is_globals, entries(&record, &tree)));
        }
        let (mut reader, mut record, mut found) = (Reader::new(&file[..]), Record::default(), Vec::new());
        while reader.read(&mut record)? {
            found.push((record.is_globals, entries(&record, reader.tree())));
        }
        prop_assert_eq!(found, expected);
        prop_assert!(String::from_utf8(file)?.lines().all(|it| it == it.trim() && !it.ends_with("data=")));
    }

    #[test]
    fn a_changed_trace_is_refused_or_well_formed(changes in vec((any::<Index>(), 0..10_u8), 1..4)) {
        let mut bytes = TRACE.as_bytes().to_vec();
        let digits = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()));
        changes.iter().for_each(|(at, digit)| bytes[*at.get(&digits)] = b'0' + digit);
        let path = tempfile::NamedTempFile::new()?;
        std::fs::write(&path, bytes)?;
        let mut file = InputFile::new(path.path());
        let format = Format::recognise(&mut file)?.expect("it starts as a .cali file does");
        match (format.open)(vec![file]) {
            Ok(mut nodes) => nodes.node(0)?.replay(&mut Strict)?,
            Err(error) => prop_assert!(error.to_string().contains("line") || error.to_string().contains("no sum")),
        }
    }
}
