//! Warnings, in full or in a few lines.

use std::io;

use ergscope_model::{Warning, code};

use crate::text::{Page, Style, units};

const HEADING: (Style, &str) = (Style::Alert, "warning:");
/// Holds any real message about a missing sensor, with its cure.
const LINES_FOR_NO_SENSOR: usize = 5;
const LINES_FOR_OTHERS: usize = 2;
/// How many a view shows, unless it shows all.
pub(super) const FEW: usize = 3;

/// Every warning, whole and with its code.
pub(crate) fn in_full(warnings: &[Warning], page: &mut Page) -> io::Result<()> {
    for Warning { code, message } in warnings {
        page.entry(HEADING, &format!("{message} [{code}]"), usize::MAX)?;
    }
    Ok(())
}

/// The `count` gravest of different codes, and the first about a missing sensor.
pub(super) fn in_brief(warnings: &[Warning], count: usize, page: &mut Page) -> io::Result<()> {
    let no_sensor = warnings
        .iter()
        .position(|warning| warning.code == code::NO_SENSOR);
    let mut codes = vec![code::NO_SENSOR];
    let (mut shown, mut all_whole) = (0, true);
    for (index, warning) in warnings.iter().enumerate() {
        let max_lines = if Some(index) == no_sensor {
            LINES_FOR_NO_SENSOR
        } else if codes.len() <= count && !codes.contains(&warning.code.as_str()) {
            codes.push(&warning.code);
            LINES_FOR_OTHERS
        } else {
            continue;
        };
        all_whole &= page.entry(HEADING, &warning.message, max_lines)?;
        shown += 1;
    }
    match warnings.len() - shown {
        0 if all_whole => Ok(()),
        0 => page.paragraph(Style::Faint, "… in full in --view metadata"),
        more => {
            let more = units::counted(more as u64, "more warning");
            page.paragraph(Style::Faint, &format!("… {more} in --view metadata"))
        }
    }
}
