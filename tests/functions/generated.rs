//! Random call graphs, with the stack frames that make a caller hard to recognise.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::cc;
use crate::support::{Scratch, succeed};

const FUNCTIONS: usize = 14;
const ROUNDS: u64 = 80_000;

const KINDS: [&str; 3] = [
    "static inline __attribute__((always_inline))",
    "static",
    "__attribute__((noinline))",
];

const FRAMES: [&str; 5] = [
    "int room = a0;",
    "char room[5000];",
    "char room[16 + (sink & 255) * 16];",
    "_Alignas(128) char room[8];",
    "double room = a0 / 3.0;",
];

/// The program, and each function's callees. A function calls only later ones.
fn generate(random: &mut fastrand::Rng) -> (String, Vec<Vec<usize>>) {
    // From the seventh on, arguments go on the stack.
    let arguments: Vec<usize> = (0..FUNCTIONS).map(|_| random.usize(1..11)).collect();
    let list = |function: usize, word: &str| {
        let words = (0..arguments[function]).map(|index| word.replace('#', &index.to_string()));
        words.collect::<Vec<_>>().join(", ")
    };
    let (mut text, mut callees) = (
        String::from("volatile int sink;\n"),
        vec![vec![]; FUNCTIONS],
    );
    for function in (0..FUNCTIONS).rev() {
        let (kind, frame) = (KINDS[random.usize(..3)], FRAMES[random.usize(..5)]);
        let parameters = list(function, "long a#");
        let _ = writeln!(text, "{kind} void f{function}({parameters}) {{ {frame}");
        text += "  __asm__ volatile(\"\" :: \"r\"(&room) : \"memory\"); sink += 37;\n";
        for _ in 0..random.usize(1..4) {
            let callee = function + random.usize(1..8);
            if callee < FUNCTIONS {
                let _ = writeln!(text, "  f{callee}({});", list(callee, "a0 + #"));
                callees[function].push(callee);
            }
        }
        text += "}\n";
    }
    let call = list(0, "i");
    text += &format!("int main(void) {{ for (long i = 0; i < {ROUNDS}; i++) f0({call}); }}\n");
    (text, callees)
}

fn walk(path: &str, function: usize, callees: &[Vec<usize>], visits: &mut BTreeMap<String, u64>) {
    let path = format!("{path}/f{function}");
    *visits.entry(path.clone()).or_default() += ROUNDS;
    for &callee in &callees[function] {
        walk(&path, callee, callees, visits);
    }
}

#[test]
fn gcc_gives_the_sources_tree_before_and_after_throttling() {
    let scratch = Scratch::new();
    for (seed, level) in (1..).zip(["-O2", "-O3", "-Os", "-O1", "-O0", "-O2 -fPIC"]) {
        let (text, callees) = generate(&mut fastrand::Rng::with_seed(seed));
        std::fs::write(scratch.path("app.c"), text).unwrap();
        succeed(&mut cc(&scratch, &format!("gcc {level} app.c -o app")));
        let mut expected = BTreeMap::from([("main".to_owned(), 1)]);
        walk("main", 0, &callees, &mut expected);
        let report = scratch.measure(&[], "./app", &[]);
        let visits = |path: String| (path.clone(), report.path(&path)["visits"].as_u64().unwrap());
        let found: BTreeMap<_, _> = report.paths().into_iter().map(visits).collect();
        assert_eq!(found, expected, "seed {seed}");
        report.assert_warns("throttled", &[]);
    }
}
