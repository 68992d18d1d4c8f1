//! The HTML around the page's code, and the data that needs no index.

use std::collections::BTreeSet;
use std::io;

use ergscope_analysis::Analysis;
use ergscope_model::Kind;
use ergscope_symbols::{Name, Origin, demangle, shorten};

const NAME_COLUMNS: usize = 56;
const TITLE_CHARACTERS: usize = 100;

/// The page's code, as built from `viewer/`.
#[derive(Clone, Copy)]
pub struct Bundle {
    /// A classic script that can stand inside a `script` element.
    pub script: &'static str,
    /// Its style sheet.
    pub style: &'static str,
}

/// All that the page needs for every view but the timeline.
pub struct Page {
    bundle: Bundle,
    title: String,
    nonce: String,
    /// As JSON.
    pub(crate) report: Vec<u8>,
    pub(crate) short_names: Vec<u8>,
}

impl Page {
    /// Fails only where the system gives no random numbers.
    pub fn new(bundle: Bundle, analysis: &Analysis) -> io::Result<Self> {
        let mut report = Vec::new();
        ergscope_report::json(analysis, &mut report)?;
        let command = analysis.run.command.join(" ");
        let command = String::from_iter(command.chars().take(TITLE_CHARACTERS));
        Ok(Self {
            bundle,
            title: command.replace('&', "&amp;").replace('<', "&lt;"),
            nonce: secret()?,
            report,
            short_names: serde_json::to_vec(&short_names(analysis))?,
        })
    }

    /// Only the page's own script runs, and it can reach nothing but `connects_to`.
    pub(crate) fn policy(&self, connects_to: &str) -> String {
        format!(
            "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; \
             img-src data: blob:; connect-src {connects_to}; base-uri 'none'; form-action 'none'",
            self.nonce
        )
    }

    /// `data` is the base64 of a single file.
    pub(crate) fn html(&self, data: Option<&str>) -> String {
        let Self { title, nonce, .. } = self;
        let Bundle { script, style } = self.bundle;
        let policy = self.policy(if data.is_some() { "'none'" } else { "'self'" });
        let data = data.map_or_else(String::new, |data| {
            format!(
                "<script id=\"ergscope-data\" type=\"application/octet-stream\">{data}</script>"
            )
        });
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · ergscope</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">{style}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<div id="app"></div>
{data}
<script nonce="{nonce}">{script}</script>
</body>
</html>
"#
        )
    }
}

/// 128 random bits as text.
pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// The whole and the short name of each kernel and function, where they differ.
fn short_names(analysis: &Analysis) -> Vec<(String, String)> {
    let named = |kind| {
        let rows = analysis.regions.iter().filter(move |it| it.kind == kind);
        rows.map(|it| it.name.as_str())
    };
    let kernels = demangle(&Vec::from_iter(named(Kind::Kernel)));
    let sampled = analysis.sampled.iter().flat_map(|it| &it.functions);
    let mut whole = BTreeSet::from_iter(kernels.iter().map(|it| &**it));
    whole.extend(named(Kind::Function).chain(sampled.map(|it| it.name.as_str())));
    whole.retain(|text| !text.contains(char::is_control));
    let names = whole.iter().map(|&text| Name {
        text,
        origin: Origin::Compiler,
        width: NAME_COLUMNS,
    });
    let pairs = whole.iter().zip(shorten(&Vec::from_iter(names)));
    let differing = pairs.filter(|(whole, short)| *whole != short);
    Vec::from_iter(differing.map(|(whole, short)| (whole.to_string(), short)))
}
