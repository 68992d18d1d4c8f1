//! MPI's time and bytes by function, the sizes of its transfers, and who talks to whom.

use std::io;

use ergscope_analysis::{Analysis, Mpi, Pair, RankMatrix, SizeClass, Talk, Transfers};

use super::{figures, notes, warnings};
use crate::json::{MpiFunction, mpi_functions, mpi_seconds};
use crate::sheet::{Cell, ENERGY_TITLES, Sheet, energy_cells};
use crate::text::{Column, Label, Page, Style, Table, units};

const FEW_FUNCTIONS: usize = 20;
const FEW_PAIRS: usize = 8;

/// A kind of transfer: its title, its word in CSV, and its part of a size class.
type Sort = (&'static str, &'static str, fn(&SizeClass) -> Transfers);

const SORTS: [Sort; 4] = [
    ("Messages", "message_size", |class| class.messages),
    ("Collectives", "collective_size", |class| class.collectives),
    ("One-sided", "one_sided_size", |class| class.one_sided),
    ("File", "file_size", |class| class.files),
];

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    page.gap();
    match &analysis.mpi {
        Some(mpi) => {
            by_function(analysis, mpi, page)?;
            super::waits::text(analysis, page)?;
            by_size(&mpi.sizes, page)?;
            by_pair(&mpi.talk, page)?;
            matrix(&mpi.talk.matrix, page)?;
        }
        None => {
            let text = "No MPI calls were recorded. Those of a statically linked MPI cannot be.";
            page.paragraph(Style::Plain, text)?;
        }
    }
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

/// Blank for none, which is not the same as not measured.
fn bytes(bytes: u64) -> Option<String> {
    let text = (bytes > 0).then(|| format!("{:#}", units::bytes(bytes as f64)));
    text.or(Some(String::new()))
}

fn count(count: u64) -> Option<String> {
    (count > 0)
        .then(|| units::count(count))
        .or(Some(String::new()))
}

fn by_function(analysis: &Analysis, mpi: &Mpi, page: &mut Page) -> io::Result<()> {
    let functions = mpi_functions(analysis, mpi);
    let (all_s, ranks) = (mpi_seconds(&functions), analysis.run.ranks.max(1));
    let mut text = format!(
        "{} spent {} in MPI, {} each on average",
        units::counted(ranks, "rank"),
        units::seconds(all_s),
        units::seconds(all_s / ranks as f64),
    );
    text += &match analysis.run.lacks.messages {
        true => "; the input does not hold their messages.".to_owned(),
        false => format!(
            ", and sent {} of {} in all.",
            units::counted(mpi.sent.count, "message"),
            units::bytes(mpi.sent.bytes as f64),
        ),
    };
    if mpi.received.count != mpi.sent.count {
        let received = units::counted(mpi.received.count, "message");
        text += &format!(" They were seen to receive {received}.");
    }
    page.paragraph(Style::Plain, &text)?;
    let seconds = |seconds| format!("{:#}", units::seconds(seconds));
    let each = |row: &MpiFunction| {
        let calls = row.calls.filter(|&calls| calls > 0)?;
        Some(seconds(row.total_s / calls as f64))
    };
    let joules = |row: &MpiFunction| figures::energy_cell(row.energy);
    let table = Table {
        title: "Function",
        rows: &functions,
        label: |row| Label::text(row.name),
        columns: vec![
            Column::new("Calls", |row: &MpiFunction| row.calls.map(units::count)),
            Column::new("Time", |row: &MpiFunction| Some(seconds(row.total_s))),
            Column::new("Share", |row: &MpiFunction| {
                units::share(row.total_s, all_s)
            })
            .optional(2),
            Column::new("A call", each).optional(1),
            Column::new("Energy", joules).optional(3),
            figures::margin(|row: &MpiFunction| row.energy).optional(3),
            Column::new("Sent", |row: &MpiFunction| bytes(row.sent_bytes?)),
            Column::new("Received", |row: &MpiFunction| bytes(row.received_bytes?)),
        ],
    };
    table.write_first(FEW_FUNCTIONS, page)
}

/// A power of two, exactly.
fn round_size(bytes: u128) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = bytes.max(1).ilog2() / 10;
    format!("{} {}", bytes >> (10 * unit), UNITS[unit as usize])
}

fn by_size(sizes: &[SizeClass], page: &mut Page) -> io::Result<()> {
    type Line<'a> = (String, &'a SizeClass);
    let label = |class: &SizeClass| match [class.min_bytes, class.max_bytes].map(u128::from) {
        [min, max] if min == max => round_size(min),
        [min, max] => format!("{} to under {}", round_size(min), round_size(max + 1)),
    };
    let columns = SORTS.into_iter().flat_map(|(title, _, part)| {
        [
            Column::new(title, move |line: &Line| count(part(line.1).count)),
            Column::new("Bytes", move |line: &Line| bytes(part(line.1).bytes)).optional(1),
        ]
    });
    let table = Table {
        title: "Size",
        rows: &Vec::from_iter(sizes.iter().map(|class| (label(class), class))),
        label: |line| Label::text(&line.0),
        columns: columns.collect(),
    };
    table.write(page)
}

fn by_pair(talk: &Talk, page: &mut Page) -> io::Result<()> {
    type Line<'a> = (String, &'a Pair);
    let pairs = talk.pairs.iter().take(FEW_PAIRS);
    let lines = Vec::from_iter(pairs.map(|pair| (format!("{} → {}", pair.from, pair.to), pair)));
    let table = Table {
        title: "Ranks",
        rows: &lines,
        label: |line| Label::text(&line.0),
        columns: vec![
            Column::new("Messages", |line: &Line| count(line.1.messages.count)),
            Column::new("Bytes", |line: &Line| bytes(line.1.messages.bytes)),
            Column::new("One-sided", |line: &Line| bytes(line.1.one_sided_bytes)),
        ],
    };
    table.write(page)?;
    let text = match talk.pair_count {
        Some(count) if count == lines.len() as u64 => return Ok(()),
        Some(count) => format!("the heaviest of {} pairs", units::count(count)),
        None => "the heaviest of a part of the pairs; there were too many to keep".to_owned(),
    };
    page.line(Style::Faint, &text)
}

fn matrix(matrix: &RankMatrix, page: &mut Page) -> io::Result<()> {
    const SHADES: [char; 4] = ['█', '▓', '▒', '░'];
    const LABEL_WIDTH: usize = 8;
    let (rows, block) = (&matrix.bytes, u64::from(matrix.ranks_per_block));
    let most = rows.iter().flatten().copied().max().unwrap_or(0);
    let first_of = |index: usize| index as u64 * block;
    let margin = first_of(rows.len().saturating_sub(1)).to_string().len();
    let cell_width = (page.width().saturating_sub(margin + 1) / rows.len().max(1)).min(2);
    // The table has said all that there is to say of two ranks.
    if most == 0 || rows.len() <= 2 || cell_width == 0 {
        return Ok(());
    }
    page.gap();
    page.paragraph(
        Style::Strong,
        "Bytes from each rank (down) to each (across)",
    )?;
    let step = LABEL_WIDTH / cell_width;
    let labels = (0..rows.len()).step_by(step);
    let labels: String = (labels.map(|at| format!("{:<LABEL_WIDTH$}", first_of(at)))).collect();
    page.line(Style::Faint, &format!("{:margin$} {labels}", ""))?;
    for (index, row) in rows.iter().enumerate() {
        let cell = |&bytes: &u64| match most.checked_div(bytes) {
            Some(ratio) => (SHADES[ratio.ilog(4).min(3) as usize].to_string()).repeat(cell_width),
            None => format!("{:<cell_width$}", '·'),
        };
        let cells: String = row.iter().map(cell).collect();
        page.line(
            Style::Plain,
            &format!("{:>margin$} {cells}", first_of(index)),
        )?;
    }
    let blocks = (block > 1).then(|| format!("; a row or column is {} ranks", units::count(block)));
    let legend = format!(
        "█ up to {}, ▓ a quarter of that, ▒ a 16th, ░ a 64th, · none{}",
        units::bytes(most as f64),
        blocks.unwrap_or_default()
    );
    page.paragraph(Style::Faint, &legend)
}

/// One line of the CSV; what does not apply to its kind stays empty.
#[derive(Default)]
struct Line<'a> {
    kind: &'a str,
    name: Option<&'a str>,
    ranks: Option<[u32; 2]>,
    size: Option<[u64; 2]>,
    count: Option<u64>,
    bytes: Option<u64>,
    function: Option<&'a MpiFunction<'a>>,
}

impl Line<'_> {
    fn write(self, sheet: &mut Sheet) -> io::Result<()> {
        let both = |pair: Option<[u64; 2]>| [0, 1].map(|at| Cell::from(pair.map(|it| it[at])));
        let ([from, to], [min, max]) = (
            both(self.ranks.map(|it| it.map(u64::from))),
            both(self.size),
        );
        let function = self.function;
        let [joules, low, high, method] = energy_cells(function.and_then(|it| it.energy));
        sheet.row([
            self.kind.into(),
            self.name.into(),
            self.count.into(),
            function.map(|it| it.total_s).into(),
            joules,
            low,
            high,
            method,
            function.and_then(|it| it.sent_bytes).into(),
            function.and_then(|it| it.received_bytes).into(),
            self.bytes.into(),
            min,
            max,
            from,
            to,
        ])
    }
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &["kind", "name", "count", "total_s"],
        ENERGY_TITLES,
        &["sent_bytes", "received_bytes", "bytes"],
        &["min_bytes", "max_bytes", "from_rank", "to_rank"],
    ])?;
    let Some(mpi) = &analysis.mpi else {
        return Ok(());
    };
    let moved = |kind, Transfers { count, bytes }| Line {
        kind,
        count: Some(count),
        bytes: Some(bytes),
        ..Line::default()
    };
    let functions = mpi_functions(analysis, mpi);
    let mut lines = Vec::from_iter(functions.iter().map(|function| Line {
        kind: "function",
        name: Some(function.name),
        count: function.calls,
        function: Some(function),
        ..Line::default()
    }));
    for (_, kind, part) in SORTS {
        let classes = mpi.sizes.iter().filter(|class| part(class).count > 0);
        lines.extend(classes.map(|class| Line {
            size: Some([class.min_bytes, class.max_bytes]),
            ..moved(kind, part(class))
        }));
    }
    for pair in &mpi.talk.pairs {
        let ranks = Some([pair.from, pair.to]);
        lines.extend((pair.messages.count > 0).then(|| Line {
            ranks,
            ..moved("pair", pair.messages)
        }));
        lines.extend((pair.one_sided_bytes > 0).then(|| Line {
            kind: "one_sided_pair",
            ranks,
            bytes: Some(pair.one_sided_bytes),
            ..Line::default()
        }));
    }
    lines.into_iter().try_for_each(|line| line.write(sheet))?;
    super::waits::csv(analysis, sheet)
}
