//! Indexes a bundle as `view` does, and asks what the page would ask.

use std::sync::OnceLock;

use anyhow::Result;
use ergscope_view::{Indexer, Messages, Page, Server, single_file};
use serde_json::Value;

use crate::bundle::Bundle;
use crate::commands::{self, SELECTIONS};

/// The server refuses a time beyond this.
const MAX_NS: i64 = 1 << 61;

pub fn view(bundle: &Bundle<'_>) {
    let _ = try_view(bundle);
}

fn try_view(bundle: &Bundle<'_>) -> Result<()> {
    let mut run = commands::open(bundle)?;
    let selection = run.selection(&commands::selection(bundle.command % SELECTIONS))?;
    let mut messages = Messages::default();
    let mut on_message = |sent, received| messages.add(sent, received);
    let analysis = run.analyse_with(&selection, Some(&mut on_message))?;
    let (script, style) = ("", "");
    let page = Page::new(ergscope_view::Bundle { script, style }, &analysis)?;

    run.ensure_has_nodes()?;
    let clocks = analysis.waits.map(|it| it.clocks.nodes).unwrap_or_default();
    let mut indexer = Indexer::new(&selection, run.nodes(), &clocks);
    run.each_node(|mut node| Ok(indexer.add(&mut node)?))?;
    let index = indexer.finish().link(messages)?;
    single_file(&page, &index)?;

    let index = OnceLock::from(index);
    let ask = |target: &str| {
        let body = Server::answer(&page, &index, target).ok()?;
        Some(serde_json::from_slice::<Value>(&body).expect("the answer is JSON"))
    };
    let outline = ask("api/timeline").expect("there is an outline");
    let time_ns = |key| outline[key].as_i64().unwrap().clamp(-MAX_NS, MAX_NS);
    let (start, end) = (time_ns("start_ns"), time_ns("end_ns"));
    let middle = start.midpoint(end);
    for (from, to) in [(start, end), (middle, middle + 4096), (-MAX_NS, MAX_NS)] {
        let span = format!("from={from}&to={to}");
        let step = ((to - from) / 64).max(1);
        for layer in ["rows", "power", "arrows"] {
            // The first id that there is not is refused.
            let tile = |id: &u32| ask(&format!("api/{layer}?ids={id}&{span}&step={step}"));
            (0..16).take_while(|id| tile(id).is_some()).for_each(drop);
        }
        ask(&format!("api/range?{span}"));
        ask(&format!("api/find?text=a&row=0&at={from}"));
        ask(&format!("api/find?text=a&row=1&at={to}&back=1"));
    }
    Ok(())
}
