//! The page with all its data in one file, made coarser until that is small enough.

use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::index::Layer;
use crate::{Index, Page};

const MAX_BYTES: usize = 20_000_000;
/// The most pieces of each layer. The page holds them all in its memory.
const BUDGETS: [(Layer, usize); 3] = [
    (Layer::Rows, 1_500_000),
    (Layer::Power, 200_000),
    (Layer::Arrows, 400_000),
];
/// A timeline with fewer steps than this is of no use.
const FEWEST_STEPS: u64 = 8;

/// A page that needs no server.
pub struct SingleFile {
    /// At most 20 MB.
    pub html: String,
    /// What was made coarser, as the page says it too.
    pub coarsened: Option<String>,
}

/// Fails if even the coarsest timeline does not fit.
pub fn single_file(page: &Page, index: &Index) -> io::Result<SingleFile> {
    fit(page, index, MAX_BYTES)
}

fn fit(page: &Page, index: &Index, max_bytes: usize) -> io::Result<SingleFile> {
    let length_ns = index.outline.end_ns.abs_diff(index.outline.start_ns);
    let coarsest_ns = (length_ns / FEWEST_STEPS).next_power_of_two();
    let mut budgets = BUDGETS;
    loop {
        let mut steps_ns = [0; 3];
        for (step_ns, (layer, budget)) in steps_ns.iter_mut().zip(budgets) {
            *step_ns = finest_step_ns(index, layer, budget, coarsest_ns)?;
        }
        let coarsened = describe(steps_ns);
        let data = pack(page, index, steps_ns, &coarsened)?;
        let html = page.html(Some(&STANDARD.encode(data)));
        if html.len() <= max_bytes {
            return Ok(SingleFile { html, coarsened });
        }
        let is_coarsest = budgets.iter().all(|it| it.1 == 0);
        if is_coarsest || html_bytes_of_report(page)? > max_bytes {
            return Err(io::Error::other(format!(
                "the page takes over {} MB however coarse its timeline; narrow the run with --ranks \
                 or --region, or serve it by leaving out -o",
                MAX_BYTES / 1_000_000
            )));
        }
        for ((layer, budget), step_ns) in budgets.iter_mut().zip(steps_ns) {
            *budget = index.pieces(*layer, step_ns)?.min(*budget);
        }
        let share = (0.9 * max_bytes as f64 / html.len() as f64).min(0.7);
        // A dragged range's joules depend on the power, so that gives way last.
        let [rows, power, arrows] = budgets.map(|it| it.1);
        for (layer, budget) in &mut budgets {
            if !matches!(layer, Layer::Power) || power > rows + arrows {
                *budget = (*budget as f64 * share) as usize;
            }
        }
    }
}

fn html_bytes_of_report(page: &Page) -> io::Result<usize> {
    let data = pack(page, &Index::default(), [0; 3], &None)?;
    Ok(page.html(Some(&STANDARD.encode(data))).len())
}

/// 0 if the whole layer fits. Going from coarse to fine reads little more than will be kept.
fn finest_step_ns(index: &Index, layer: Layer, budget: usize, coarsest_ns: u64) -> io::Result<u64> {
    if index.pieces(layer, 0)? <= budget {
        return Ok(0);
    }
    let mut step_ns = coarsest_ns;
    while step_ns > 1 && index.pieces(layer, step_ns / 2)? <= budget {
        step_ns /= 2;
    }
    Ok(step_ns)
}

fn describe([rows_ns, power_ns, arrows_ns]: [u64; 3]) -> Option<String> {
    let parts = [
        (rows_ns, "visits shorter than {} are merged"),
        (power_ns, "power is averaged over {}"),
        (arrows_ns, "arrows are thinned to one in {}"),
    ];
    let parts = parts.into_iter().filter(|it| it.0 > 0);
    let parts = Vec::from_iter(parts.map(|(ns, text)| text.replace("{}", &duration(ns))));
    (!parts.is_empty()).then(|| {
        format!(
            "The timeline was coarsened to keep this file quick to open and under {} MB: {}. The \
             other views are exact. For full detail, narrow it with --since and --until, or leave \
             out -o.",
            MAX_BYTES / 1_000_000,
            parts.join(", and ")
        )
    })
}

fn duration(ns: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    match units.into_iter().find(|unit| ns as f64 >= unit.0) {
        Some((size, unit)) => format!("{:.1} {unit}", ns as f64 / size),
        None => format!("{ns} ns"),
    }
}

/// The server's answers for the whole run, as gzipped JSON.
fn pack(
    page: &Page,
    index: &Index,
    [rows_ns, power_ns, arrows_ns]: [u64; 3],
    note: &Option<String>,
) -> io::Result<Vec<u8>> {
    let mut outline = index.outline.clone();
    outline.resolution_ns = rows_ns;
    outline.notes.extend(note.clone());
    let mut out = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
    out.write_all(b"{\"report\":")?;
    out.write_all(&page.report)?;
    out.write_all(b",\"names\":")?;
    out.write_all(&page.short_names)?;
    out.write_all(b",\"timeline\":")?;
    serde_json::to_writer(&mut out, &outline)?;
    for (key, layer, step_ns) in [
        ("rows", Layer::Rows, rows_ns),
        ("power", Layer::Power, power_ns),
        ("arrows", Layer::Arrows, arrows_ns),
    ] {
        write!(out, ",\"{key}\":")?;
        index.write(layer, 0..index.ids(layer), index.whole(step_ns), &mut out)?;
    }
    out.write_all(b"}")?;
    out.into_inner()?.finish()
}

#[cfg(test)]
mod tests {
    use ergscope_analysis::Analysis;

    use super::*;
    use crate::Bundle;

    #[test]
    fn a_page_gets_coarser_until_it_fits_or_is_refused() {
        let (script, style) = ("", "");
        let page = Page::new(Bundle { script, style }, &Analysis::default()).unwrap();
        let index = Index::of_noise(20_000);
        let whole = single_file(&page, &index).unwrap();
        assert_eq!(whole.coarsened, None);
        for max_bytes in [whole.html.len() - 1, whole.html.len() / 10] {
            let file = fit(&page, &index, max_bytes).unwrap();
            assert!((max_bytes / 4..=max_bytes).contains(&file.html.len()));
            assert!(file.coarsened.unwrap().contains("visits shorter than"));
        }
        let bare = html_bytes_of_report(&page).unwrap();
        for max_bytes in [bare - 1, bare + 1] {
            let refusal = fit(&page, &index, max_bytes).err().unwrap();
            assert!(refusal.to_string().contains("however coarse"));
        }
    }
}
