//! The dense linear algebra of a fit, put in terms of matrix products, which are fast.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, s};

/// Matrix products on panels this wide run near full speed, and waste little of a triangle.
const PANEL: usize = 256;
/// A small triangle would be half of one panel, and gets these.
const NARROW_PANEL: usize = 64;

/// Adds `rows`ᵀ `rows` to the lower triangle of `sum`; above it, `sum` is left undefined.
pub fn add_gram(sum: &mut Array2<f64>, rows: ArrayView2<'_, f64>) {
    let width = (rows.ncols() / 4).clamp(NARROW_PANEL, PANEL);
    for start in (0..rows.ncols()).step_by(width) {
        let end = rows.ncols().min(start + width);
        let (left, right) = (rows.slice(s![.., start..end]), rows.slice(s![.., ..end]));
        let mut panel = sum.slice_mut(s![start..end, ..end]);
        general_mat_mul(1.0, &left.t(), &right, 1.0, &mut panel);
    }
}

/// Copies the lower triangle to the upper.
pub fn mirror(matrix: &mut Array2<f64>) {
    for row in 0..matrix.nrows() {
        for column in 0..row {
            matrix[[column, row]] = matrix[[row, column]];
        }
    }
}

/// The inverse of a symmetric matrix, if it is positive definite.
pub fn inverse(mut matrix: Array2<f64>) -> Option<Array2<f64>> {
    invert_factor(matrix.view_mut())?;
    let mut inverse = Array2::zeros(matrix.raw_dim());
    add_gram(&mut inverse, matrix.view());
    mirror(&mut inverse);
    Some(inverse)
}

/// Replaces L Lᵀ, of which it reads the lower triangle, by the inverse of L.
fn invert_factor(mut matrix: ArrayViewMut2<'_, f64>) -> Option<()> {
    let half = matrix.nrows() / 2;
    if half == 0 {
        let pivot = matrix.first_mut()?;
        *pivot = pivot.sqrt().recip();
        return pivot.is_normal().then_some(());
    }
    let (mut first, mut above, mut below, mut second) = matrix.multi_slice_mut((
        s![..half, ..half],
        s![..half, half..],
        s![half.., ..half],
        s![half.., half..],
    ));
    invert_factor(first.view_mut())?;
    let factor = below.dot(&first.t());
    general_mat_mul(-1.0, &factor, &factor.t(), 1.0, &mut second);
    invert_factor(second.view_mut())?;
    general_mat_mul(-1.0, &second, &factor.dot(&first), 0.0, &mut below);
    above.fill(0.0);
    Some(())
}

/// The factors on a few `causes`, one a row, which may be empty or repeat each other.
///
/// A search asks this thousands of times, and at such a size matrix products are mostly overhead.
pub fn least_squares(causes: &Array2<f64>, values: &Array1<f64>) -> Option<Array1<f64>> {
    let (count, mut factors) = (causes.nrows(), causes.dot(values));
    // Cholesky's L, and with it the first of the two substitutions.
    let mut lower = Array2::<f64>::zeros((count, count));
    for row in 0..count {
        for column in 0..=row {
            let product = causes.row(row).dot(&causes.row(column));
            let known = (0..column).map(|it| lower[[row, it]] * lower[[column, it]]);
            let known: f64 = known.sum();
            lower[[row, column]] = match column < row {
                true => (product - known) / lower[[column, column]],
                false => (product * (1.0 + 1e-8) + 1e-12 - known).sqrt(),
            };
        }
        let known: f64 = (0..row).map(|it| lower[[row, it]] * factors[it]).sum();
        factors[row] = (factors[row] - known) / lower[[row, row]];
    }
    for row in (0..count).rev() {
        let known = (row + 1..count).map(|it| lower[[it, row]] * factors[it]);
        factors[row] = (factors[row] - known.sum::<f64>()) / lower[[row, row]];
    }
    (lower.diag().iter().all(|it| it.is_normal())).then_some(factors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inverse_wider_than_a_panel_undoes_its_matrix() {
        let size = PANEL + 45;
        let rows = Array2::from_shape_fn((400, size), |(r, c)| ((r * c + r) as f64).sin());
        let mut matrix = Array2::eye(size);
        add_gram(&mut matrix, rows.view());
        mirror(&mut matrix);
        assert!(
            (&matrix - &rows.t().dot(&rows) - Array2::<f64>::eye(size))
                .iter()
                .all(|it| it.abs() < 1e-9)
        );
        let product = inverse(matrix.clone()).unwrap().dot(&matrix);
        assert!(
            (product - Array2::<f64>::eye(size))
                .iter()
                .all(|it| it.abs() < 1e-9)
        );
    }

    #[test]
    fn causes_that_are_empty_or_repeated_leave_the_others_their_factors() {
        let wave = |it: f64| Array1::from_shape_fn(50, |row| (it * row as f64).sin());
        let causes = [0.3, 0.0, 1.1, 0.3, 2.0].map(wave);
        let values = 4.0 * &causes[0] - 7.0 * &causes[2] + &causes[4];
        let causes = Array2::from_shape_fn((5, 50), |(cause, row)| causes[cause][row]);
        let found = least_squares(&causes, &values).unwrap();
        let misses = found - ndarray::array![2.0, 0.0, -7.0, 2.0, 1.0];
        assert!(misses.iter().all(|it| it.abs() < 1e-5), "{misses}");
    }

    #[test]
    fn a_matrix_that_is_not_positive_has_none() {
        assert_eq!(inverse(ndarray::array![[1.0, 2.0], [2.0, 1.0]]), None);
    }
}
