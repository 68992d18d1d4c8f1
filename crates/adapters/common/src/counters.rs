//! Hardware counters: which exist, which fit together, and whose turn it is.

use rustc_hash::FxHashMap;

/// How many names [`nearest`] gives.
const MOST_MATCHES: usize = 5;

/// A [`Rotation`] starts afresh after so many sizes, which fill a table of 2^16 slots.
const MOST_SIZES: usize = 57_344;

/// A counter that a GPU offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offered {
    /// What `--gpu-counters` takes.
    pub name: String,
    /// The vendor's words.
    pub description: String,
    /// What it is measured in, if the vendor says.
    pub unit: Option<String>,
    /// The formula, if it is derived from others.
    pub expression: Option<String>,
}

/// The names that are most like `unknown`, best first.
pub fn nearest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let unknown = unknown.to_lowercase();
    let rate = |name: &'a str| {
        let lower = name.to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&unknown, &lower);
        // Users type the part of a long name that they remember.
        let is_part = unknown.len() > 2 && lower.contains(&unknown);
        (likeness + if is_part { 0.5 } else { 0.0 }, name)
    };
    let mut rated: Vec<_> = known.into_iter().map(rate).collect();
    rated.retain(|(likeness, _)| *likeness >= 0.5);
    rated.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    rated.dedup();
    rated.iter().take(MOST_MATCHES).map(|it| it.1).collect()
}

/// The warning for a counter that `gpu` lacks.
pub fn unknown<'a>(name: &str, gpu: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let advice = match nearest(name, known).join(", ") {
        matches if matches.is_empty() => String::new(),
        matches => format!("the nearest are {matches}, and "),
    };
    format!("{gpu} has no counter {name:?}; {advice}`ergscope list` shows them all")
}

/// Counters in groups, of which the hardware can count one in each launch.
#[derive(Debug, PartialEq, Eq)]
pub struct Passes<T> {
    /// The groups.
    pub groups: Vec<Vec<T>>,
    /// Counters that do not even fit alone.
    pub unfit: Vec<T>,
}

impl<T: Clone> Passes<T> {
    /// Puts each counter in the first group that `fits` with it.
    pub fn plan(counters: &[T], mut fits: impl FnMut(&[T]) -> bool) -> Self {
        let (mut groups, mut unfit) = (Vec::<Vec<T>>::new(), Vec::new());
        for counter in counters {
            let alone = std::slice::from_ref(counter);
            if !fits(alone) {
                unfit.push(counter.clone());
            } else if let Some(group) = groups.iter_mut().find(|it| fits(&[it, alone].concat())) {
                group.push(counter.clone());
            } else {
                groups.push(alone.to_vec());
            }
        }
        Self { groups, unfit }
    }
}

/// Gives each pass its turn among a kernel's launches of one size.
#[derive(Default)]
pub struct Rotation {
    /// By device, kernel and blocks: the launches, and the pass that the first one had.
    launches: FxHashMap<(u32, u32, u64), (u64, u64)>,
    sizes: FxHashMap<(u32, u32), u64>,
}

impl Rotation {
    /// Which of `passes` to count in a launch of `blocks` blocks of the kernel with this name.
    ///
    /// Each round of `passes` launches has every pass once. A kernel's first starts at pass 0 and
    /// the others anywhere, lest a pass always meet the same step of the program's own cycle.
    pub fn next(&mut self, device: u32, kernel: u32, blocks: u64, passes: usize) -> usize {
        if self.launches.len() >= MOST_SIZES {
            self.launches.clear();
        }
        // A kernel whose size never repeats still goes through all passes.
        let new_size = || {
            let sizes = self.sizes.entry((device, kernel)).or_default();
            *sizes += 1;
            (0, *sizes - 1)
        };
        let entry = self.launches.entry((device, kernel, blocks));
        let (launches, first) = entry.or_insert_with(new_size);
        let passes = passes.max(1) as u64;
        let (round, turn) = (*launches / passes, *launches % passes);
        *launches += 1;
        ((*first + scramble(round) + turn) % passes) as usize
    }
}

/// Keeps 0, and makes other numbers look random.
fn scramble(number: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = number.wrapping_mul(ODD);
    (mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [&str; 5] = [
        "SQ_WAVES",
        "SQ_WAVES_sum",
        "TCC_HIT",
        "dram__bytes_read.sum",
        "SQ_WAVES",
    ];

    #[test]
    fn a_slip_another_case_or_a_part_of_a_name_finds_it() {
        assert_eq!(nearest("sq_wavse", KNOWN), ["SQ_WAVES", "SQ_WAVES_sum"]);
        assert_eq!(nearest("bytes", KNOWN), ["dram__bytes_read.sum"]);
        assert!(unknown("TCC_HITS", "gfx90a", KNOWN).contains("the nearest are TCC_HIT,"));
        assert!(!unknown("zzz", "gfx90a", KNOWN).contains("nearest"));
    }

    #[test]
    fn counters_fill_the_first_pass_that_has_room() {
        let passes = Passes::plan(&[3, 3, 9, 1, 2], |set| set.iter().sum::<u32>() <= 4);
        assert_eq!(passes.groups, [vec![3, 1], vec![3], vec![2]]);
        assert_eq!(passes.unfit, [9]);
    }

    #[test]
    fn each_round_has_every_pass_and_no_pass_keeps_step_with_the_program() {
        for passes in 1..=6 {
            let mut rotation = Rotation::default();
            let mut first_of_round = vec![0; passes];
            for round in 0..600 * passes {
                let mut turns: Vec<_> = (0..passes)
                    .map(|_| rotation.next(1, 7, 64, passes))
                    .collect();
                // Other devices, sizes and kernels have their own turns.
                rotation.next(2, 7, 64, passes);
                rotation.next(1, 7, 65, passes);
                rotation.next(1, 8, 64, passes);
                assert!(round > 0 || turns[0] == 0);
                first_of_round[turns[0]] += 1;
                turns.sort_unstable();
                assert!(turns.into_iter().eq(0..passes));
            }
            assert!(first_of_round.iter().all(|n| (520..680).contains(n)));
        }
    }

    #[test]
    fn launches_that_all_differ_in_size_share_the_passes_in_bounded_memory() {
        let (mut rotation, mut turns) = (Rotation::default(), [0; 3]);
        (0..300_000).for_each(|blocks| turns[rotation.next(1, 7, blocks, 3)] += 1);
        assert_eq!(turns, [100_000; 3]);
        assert!(rotation.launches.capacity() <= MOST_SIZES);
    }
}
