//! The order of keys' values: 9 before 10, `mesh2` before `mesh10`, and a missing one last.

use std::cmp::Ordering;

pub(super) fn of_rows(a: &[Option<&str>], b: &[Option<&str>]) -> Ordering {
    let mut pairs = a.iter().zip(b).map(|(&a, &b)| match (a, b) {
        (Some(a), Some(b)) => of_values(a, b),
        _ => b.cmp(&a),
    });
    pairs.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn of_values(a: &str, b: &str) -> Ordering {
    let number = |text: &str| text.trim().parse().ok().filter(|it: &f64| it.is_finite());
    let order = match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        (None, None) => pieces(a).cmp(pieces(b)),
        (a, b) => b.is_some().cmp(&a.is_some()),
    };
    order.then_with(|| a.cmp(b))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Digits { count: usize, digits: &'a [u8] },
    Other(&'a [u8]),
}

fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let pieces = (text.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    pieces.map(|piece| {
        if piece[0].is_ascii_digit() {
            let (count, digits) = (piece.len(), piece);
            Piece::Digits { count, digits }
        } else {
            Piece::Other(piece)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_count_as_numbers_wherever_they_stand() {
        let texts = [
            "-1", "0.5", "9", "10", "1e3", "", "8x8", "16x16", "mesh2", "mesh10",
        ];
        let expected = Vec::from_iter(texts.map(Some).into_iter().chain([None]));
        let mut values = Vec::from_iter(expected.iter().rev().copied());
        values.sort_by(|&a, &b| of_rows(&[a], &[b]));
        assert_eq!(values, expected);
    }
}
