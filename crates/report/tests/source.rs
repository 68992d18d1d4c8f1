//! The `source` view on any names, source text and depth of inlining.

use ergscope_analysis::{Analysis, HotCode, HotInstruction, HotLine, HotSpots, SourceLine, Weight};
use ergscope_model::Frame;
use ergscope_report::{Terminal, View};
use ergscope_symbols::columns::width;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Code whose lines have these numbers, the innermost first, and this text wherever there is any.
fn code(text: &str, lines: &[(Vec<u32>, u64)]) -> HotCode {
    let mut code = HotCode {
        name: text.to_owned(),
        ..HotCode::default()
    };
    for (numbers, samples) in lines {
        let weight = Weight {
            samples: *samples,
            seconds: None,
            joules: Some(*samples as f64),
            stalls: [(text.to_owned(), *samples)].into(),
        };
        let frames = numbers.iter().map(|&line| SourceLine {
            frame: Frame {
                function: text.into(),
                file: Some(text.into()),
                line: Some(line),
            },
            text: (line % 2 == 0).then(|| text.into()),
        });
        code.weight.add(&weight);
        code.lines.push(HotLine {
            frames: frames.collect(),
            instructions: vec![HotInstruction {
                symbol: Some(format!("_{text}").into()),
                offset: *samples,
                text: Some(text.into()),
                weight: weight.clone(),
            }],
            weight,
        });
    }
    code
}

fn shown(code: HotCode, width: usize) -> String {
    let analysis = Analysis {
        source: Some(HotSpots {
            kernels: vec![code],
            ..HotSpots::default()
        }),
        ..Analysis::default()
    };
    let (mut out, colour) = (Vec::new(), false);
    let terminal = Terminal { colour, width };
    ergscope_report::text(&analysis, View::Source, terminal, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_long_chain_of_calls_shows_its_ends_and_where_it_forks() {
    let chain = |leaf| [leaf].into_iter().chain((1..=30).rev()).collect();
    let lines = [(chain(41), 600), (chain(42), 395), (vec![50], 5)];
    let shown = shown(code("f", &lines), 100);
    let rows = shown.lines().filter(|row| row.trim().starts_with("f:"));
    let rows: Vec<_> = rows.map(|row| &row[..row.find(':').unwrap() + 3]).collect();
    assert_eq!(
        rows,
        ["f:1 ", "  f:2 ", "    f:30", "      f:41", "      f:42"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_visible_and_fits(
        text in "[a-z<>(), /\t\n\u{1b}\u{202e}漢]{0,120}",
        lines in prop::collection::vec((prop::collection::vec(1..4_u32, 0..24), 1..1_u64 << 40), 1..30),
        columns in 40..160_usize,
    ) {
        let shown = shown(code(&text, &lines), columns);
        let steers = shown.contains(['\t', '\u{1b}', '\u{202e}']);
        prop_assert!(!steers && shown.lines().all(|row| width(row) <= columns), "{}", shown);
    }
}
