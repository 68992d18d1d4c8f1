//! What each address gives.

use std::borrow::Cow;
use std::io;
use std::sync::OnceLock;

use serde::Serialize;

use super::http::{BAD_REQUEST, FAILED, NOT_FOUND, Refusal, Response};
use crate::index::Layer;
use crate::{Index, Page};

const JSON: &str = "application/json";
/// These bound an answer, which has about two pieces for each step of each id.
const MAX_IDS: usize = 512;
const MAX_STEPS: u64 = 8192;
const MAX_STEPS_IN_ALL: u64 = 1 << 20;
/// No sum of two such numbers overflows.
const MAX_NUMBER: u64 = 1 << 61;

pub struct Site<'a> {
    page: &'a Page,
    html: String,
    policy: String,
    index: &'a OnceLock<Index>,
}

impl<'a> Site<'a> {
    pub fn new(page: &'a Page, index: &'a OnceLock<Index>) -> Self {
        Self {
            page,
            html: page.html(None),
            policy: page.policy("'self'"),
            index,
        }
    }

    /// `target` is what follows the token and its slash.
    pub fn answer(&self, target: &str) -> Result<Response<'_>, Refusal> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (query, index) = (Query(query), || self.index.wait());
        match path {
            "" => {
                let mut response = Response::new("text/html", self.html.as_bytes());
                response.policy = &self.policy;
                Ok(response)
            }
            "api/report" => Ok(Response::new(JSON, &self.page.report)),
            "api/names" => Ok(Response::new(JSON, &self.page.short_names)),
            "api/timeline" => json(&index().outline),
            "api/rows" => tile(index(), Layer::Rows, query),
            "api/power" => tile(index(), Layer::Power, query),
            "api/arrows" => tile(index(), Layer::Arrows, query),
            "api/find" => {
                let from = (query.number("at")?, query.number("row")?);
                let backwards = query.text("back").is_ok_and(|it| it == "1");
                json(&index().find(&query.text("text")?, from, backwards)?)
            }
            "api/range" => {
                let [from_ns, to_ns] = query.span_ns()?.map(|it| index().absolute(it));
                json(&index().measure(from_ns..to_ns)?)
            }
            _ => Err(Refusal(NOT_FOUND, "there is no such page".into())),
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self(FAILED, format!("cannot read the timeline's index: {cause}"))
    }
}

fn bad(text: String) -> Refusal {
    Refusal(BAD_REQUEST, text)
}

fn json(value: &impl Serialize) -> Result<Response<'static>, Refusal> {
    let body = serde_json::to_vec(value).map_err(io::Error::from)?;
    Ok(Response::new(JSON, body))
}

fn tile(index: &Index, layer: Layer, query: Query<'_>) -> Result<Response<'static>, Refusal> {
    let (ids, [from_ns, to_ns]) = (query.ids(index.ids(layer))?, query.span_ns()?);
    let step_ns = query.number("step")?;
    if step_ns < 1 {
        return Err(bad("step must be at least 1".into()));
    }
    let steps = ((to_ns - from_ns) / step_ns) as u64;
    if steps > MAX_STEPS || steps * ids.len() as u64 > MAX_STEPS_IN_ALL {
        return Err(bad(format!(
            "a request takes at most {MAX_STEPS} steps, and {MAX_STEPS_IN_ALL} over all its ids"
        )));
    }
    let (window, mut body) = (index.window(from_ns, to_ns, step_ns as u64), Vec::new());
    index.write(layer, ids.into_iter(), window, &mut body)?;
    Ok(Response::new(JSON, body))
}

#[derive(Clone, Copy)]
struct Query<'a>(&'a str);

impl<'a> Query<'a> {
    fn text(self, key: &str) -> Result<Cow<'a, str>, Refusal> {
        let found = form_urlencoded::parse(self.0.as_bytes()).find(|pair| pair.0 == key);
        Ok(found.ok_or_else(|| bad(format!("{key} is missing")))?.1)
    }

    fn number(self, key: &str) -> Result<i64, Refusal> {
        let number = self.text(key)?.parse::<i64>().ok();
        let number = number.filter(|it| it.unsigned_abs() <= MAX_NUMBER);
        number.ok_or_else(|| bad(format!("{key} must be a whole number within ±2^61")))
    }

    fn span_ns(self) -> Result<[i64; 2], Refusal> {
        match [self.number("from")?, self.number("to")?] {
            [from_ns, to_ns] if from_ns > to_ns => Err(bad("from must not lie after to".into())),
            span_ns => Ok(span_ns),
        }
    }

    fn ids(self, count: usize) -> Result<Vec<usize>, Refusal> {
        let text = self.text("ids")?;
        let id = |text: &str| text.parse().ok().filter(|&id| id < count);
        let ids: Option<Vec<_>> = text.split_terminator(',').map(id).collect();
        (ids.filter(|ids| ids.len() <= MAX_IDS))
            .ok_or_else(|| bad(format!("ids takes up to {MAX_IDS} numbers below {count}")))
    }
}
