//! The estimates and the table, in the layout that scripts parse.

use std::collections::BTreeSet;

use ergscope_report::visible;

use super::{Arguments, Entry};

const HEADER: [&str; 6] = [
    "type",
    "max_buf[B]",
    "visits",
    "time[s]",
    "time[%]",
    "time/visit[us]",
];

/// A row's mark in the column `flt`, and the row.
type Row = (char, Entry);

fn with_commas(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

/// Rounded up, in a unit that leaves at most four digits.
fn size(mut amount: u64) -> String {
    let mut units = [" bytes", "kB", "MB", "GB", "TB", "PB"].as_slice();
    while amount >= 4096 && units.len() > 1 {
        (amount, units) = (amount.div_ceil(1024), &units[1..]);
    }
    format!("{amount}{}", units[0])
}

/// `ALL`, and then a row for each type.
fn groups(regions: &[&Entry], arguments: &Arguments) -> Vec<Entry> {
    let classes = BTreeSet::from_iter(regions.iter().map(|it| it.class));
    let of_class = |class| {
        Entry::group(
            class,
            regions.iter().copied().filter(|it| it.class == class),
        )
    };
    let mut groups = Vec::from_iter(classes.into_iter().map(of_class));
    arguments.order.sort(&mut groups);
    groups.insert(0, Entry::group("ALL", regions.iter().copied()));
    groups
}

fn blocks(regions: &[Entry], arguments: &Arguments) -> Vec<Vec<Row>> {
    let has_filter = arguments.filter.is_some();
    let mark = |symbol| if has_filter { symbol } else { ' ' };
    let all = groups(&Vec::from_iter(regions), arguments);
    let mut blocks = vec![Vec::from_iter(all.into_iter().map(|it| (mark('-'), it)))];
    if has_filter {
        let (filtered, kept): (Vec<_>, Vec<_>) = regions.iter().partition(|it| it.is_filtered);
        let after = groups(&kept, arguments).into_iter().map(|mut group| {
            let is_reduced = filtered
                .iter()
                .any(|it| group.class == "ALL" || group.class == it.class);
            group.name += if is_reduced { "-FLT" } else { "" };
            (if is_reduced { '*' } else { '-' }, group)
        });
        let left_out = ('+', Entry::group("FLT", filtered.iter().copied()));
        blocks.push(after.chain([left_out]).collect());
    }
    if arguments.lists_regions {
        let row = |it: &Entry| (mark(if it.is_filtered { '+' } else { '-' }), it.clone());
        blocks.push(regions.iter().map(row).collect());
    }
    blocks
        .iter_mut()
        .for_each(|rows| rows.retain(|it| it.1.all_visits() > 0));
    blocks
}

pub fn text(regions: &[Entry], arguments: &Arguments, visit_bytes: u64) -> String {
    let bytes = |visits: u64| visits.saturating_mul(visit_bytes);
    let kept = Entry::group("ALL", regions.iter().filter(|it| !it.is_filtered));
    let largest = size(bytes(kept.most_visits()));
    let mut text = format!(
        "\nEstimated aggregate size of event trace:                   {}\n\
         Estimated requirements for largest trace buffer (max_buf): {largest}\n\
         Estimated memory requirements (SCOREP_TOTAL_MEMORY):       {largest}\n\
         (hint: ergscope writes events out as they come, and needs no SCOREP_TOTAL_MEMORY.\n \
         The estimates count enters and leaves, and no messages or power.)\n\n",
        size(bytes(kept.all_visits()))
    );
    let total_s: f64 = regions.iter().map(|it| it.exclusive_s).sum();
    let cells = |entry: &Entry| {
        [
            entry.class.to_owned(),
            with_commas(bytes(entry.most_visits())),
            with_commas(entry.all_visits()),
            format!("{:.2}", entry.exclusive_s),
            format!(
                "{:.1}",
                100.0 * entry.exclusive_s / total_s.max(f64::MIN_POSITIVE)
            ),
            format!("{:.2}", entry.visit_us()),
        ]
    };
    let blocks = blocks(regions, arguments);
    let mut widths = HEADER.map(str::len);
    for (_, entry) in blocks.iter().flatten() {
        widths
            .iter_mut()
            .zip(cells(entry))
            .for_each(|(width, cell)| *width = cell.len().max(*width));
    }
    let line = |mark: &str, cells: [String; 6], name: &str| {
        let cells = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:>width$}"));
        format!(
            "{mark:^3} {}  {}\n",
            Vec::from_iter(cells).join(" "),
            visible(name)
        )
    };
    text += &line("flt", HEADER.map(String::from), "region");
    let block = |rows: &Vec<Row>| {
        String::from_iter(
            rows.iter()
                .map(|(mark, it)| line(&mark.to_string(), cells(it), &it.name)),
        )
    };
    text + &Vec::from_iter(blocks.iter().map(block)).join("\n")
}
