use fastrand::Rng;

use super::*;
use crate::index::rows::Visits;

/// Visits in bursts, with lengths and gaps of all sizes.
fn row(count: usize, dice: &mut Rng, disk: &mut Disk) -> (Vec<Piece<Visits>>, Pyramid<Visits>) {
    let (mut builder, mut end_ns) = (Builder::default(), 1 << 60);
    let visit = |_| {
        let mut some_ns = || dice.u64(..1000) * if dice.u32(..500) == 0 { 100_000 } else { 1 };
        let start_ns = end_ns + some_ns();
        end_ns = start_ns + some_ns();
        let piece = Visits::of(start_ns, end_ns, dice.u32(..100), dice.u64(1..3));
        builder.push(piece, disk);
        piece
    };
    let visits = (0..count).map(visit).collect();
    (visits, builder.finish(disk))
}

fn window(from_ns: u64, to_ns: u64, step_ns: u64) -> Window {
    Window {
        from_ns,
        to_ns,
        step_ns,
        origin_ns: (1 << 60) + 12_345,
    }
}

fn slice(pyramid: &Pyramid<Visits>, disk: &Disk, window: Window) -> Vec<Piece<Visits>> {
    let mut pieces = Vec::new();
    pyramid.slice(disk, window, |it| pieces.push(*it)).unwrap();
    pieces
}

#[test]
fn rows_of_every_size_read_back_both_ways() {
    let (mut dice, mut disk) = (Rng::with_seed(1), Disk::default());
    let edges = [1, FAN, PAGE, PAGE * FAN, PAGE * FAN * FAN, 300_000];
    for count in edges.into_iter().flat_map(|it| it - 1..=it + 1) {
        let (mut visits, pyramid) = row(count, &mut dice, &mut disk);
        assert!(slice(&pyramid, &disk, window(0, u64::MAX, 0)) == visits);
        let see = |piece: &Piece<Visits>, is_joined: bool| {
            assert!(is_joined || visits.pop() == Some(*piece));
            Go::Inside
        };
        pyramid.walk(&disk, true, see).unwrap();
        assert_eq!(visits, []);
    }
    disk.check().unwrap();
}

#[test]
fn a_slice_is_small_and_loses_nothing() {
    let (mut dice, mut disk) = (Rng::with_seed(2), Disk::default());
    let (visits, pyramid) = row(40_003, &mut dice, &mut disk);
    let totals = |pieces: &[Piece<Visits>]| {
        let loads = pieces.iter().map(|it| it.load);
        loads.fold((0, 0), |sum, it| (sum.0 + it.count, sum.1 + it.busy_ns))
    };
    for _ in 0..200 {
        let from_ns = visits[dice.usize(..visits.len())].start_ns;
        let step_ns = 1 << dice.u32(..28);
        let to_ns = from_ns + 100 * step_ns;
        let pieces = slice(&pyramid, &disk, window(from_ns, to_ns, step_ns));
        assert!(pieces.len() <= 2 * 102);
        let mut rest = &visits[visits.partition_point(|it| it.end_ns < from_ns)..];
        // A merged piece may begin before the window.
        if let Some(first) = visits
            .iter()
            .position(|it| it.start_ns >= pieces[0].start_ns)
        {
            assert!(visits.len() - first >= rest.len());
            rest = &visits[first..];
        }
        let covered = rest.partition_point(|it| it.end_ns <= pieces[pieces.len() - 1].end_ns);
        assert!(rest.get(covered).is_none_or(|it| it.start_ns > to_ns));
        assert_eq!(totals(&pieces), totals(&rest[..covered]));
        let long = rest[..covered]
            .iter()
            .filter(|it| it.length_ns() >= step_ns);
        assert!(long.clone().all(|it| pieces.contains(it)));
        let longer = pieces.iter().filter(|it| it.length_ns() >= 2 * step_ns);
        assert!(longer.count() <= long.count());
    }
}

#[test]
fn a_walk_sees_as_much_of_a_long_row_as_of_a_short_one() {
    let (mut dice, mut disk) = (Rng::with_seed(3), Disk::default());
    for count in [10_000, 1_000_000] {
        let (visits, pyramid) = row(count, &mut dice, &mut disk);
        let (step_ns, mut seen) = ((visits[count - 1].end_ns - visits[0].start_ns) / 100, 0);
        let see = |piece: &Piece<Visits>, _| {
            seen += 1;
            match piece.length_ns() < step_ns {
                true => Go::Past,
                false => Go::Inside,
            }
        };
        pyramid.walk(&disk, false, see).unwrap();
        assert!(seen < 2 * FAN * 100, "{seen} of {count}");
    }
}

#[test]
fn a_long_visit_among_short_ones_is_seen_from_above() {
    let (mut builder, mut disk, mut end_ns) = (Builder::default(), Disk::default(), 0);
    for index in 1..=1_000_000 {
        let start_ns = end_ns + 1;
        end_ns = start_ns + if index % 100_003 == 0 { 1 << 30 } else { 9 };
        builder.push(Visits::of(start_ns, end_ns, 0, 1), &mut disk);
    }
    let (mut opened, mut long) = (0, 0);
    let see = |piece: &Piece<Visits>, is_joined| {
        if piece.length_ns() < 1 << 29 {
            return Go::Past;
        }
        *(if is_joined { &mut opened } else { &mut long }) += 1;
        Go::Inside
    };
    builder.finish(&mut disk).walk(&disk, false, see).unwrap();
    assert!(long == 9 && opened <= 9, "{opened} opened for {long}");
}

#[test]
fn levels_shrink_however_many_outliers_there_are() {
    let (mut builder, mut disk) = (Builder::default(), Disk::default());
    for index in 0..100_000 {
        let start_ns = ((index / 9) << 30) + index % 9;
        builder.push(Visits::of(start_ns, start_ns + 1, 0, 1), &mut disk);
    }
    let counts = builder.finish(&mut disk).counts;
    assert!(counts.windows(2).all(|it| 3 * it[1] < it[0]), "{counts:?}");
}
