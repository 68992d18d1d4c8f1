//! Counts on one device. A round is as many launches of one kernel and grid as there are passes,
//! and gives one value of each metric.

use std::collections::HashMap;

use ergscope_adapter_common::{NameKind, Origin, Recorder, Subject};

use super::api::{Api, Context, Failure};
use super::metrics::Plan;
use super::session::Session;

/// Beyond either limit, the open rounds end early.
const MOST_OPEN_BYTES: usize = 64 << 20;
const MOST_SIZES: usize = 1 << 14;

/// A kernel's name and its number of blocks.
pub type Size = (u32, u64);

struct Round {
    image: Box<[u8]>,
    /// By pass.
    is_done: Vec<bool>,
    /// The last launch's.
    origin: Origin,
}

pub struct Rounds {
    api: Api,
    recorder: Recorder,
    device: u32,
    /// It uses the plan and the rounds' images, so it is dropped before them.
    session: Option<Session>,
    plan: Plan,
    open: HashMap<Size, Round>,
    finished: HashMap<Size, u64>,
}

impl Rounds {
    pub fn new(api: Api, recorder: Recorder, device: u32, plan: Plan) -> Self {
        Self {
            api,
            recorder,
            device,
            session: None,
            plan,
            open: HashMap::new(),
            finished: HashMap::new(),
        }
    }

    pub fn passes(&self) -> usize {
        self.plan.passes
    }

    pub fn finished(&self, size: Size) -> u64 {
        self.finished.get(&size).copied().unwrap_or(0)
    }

    pub fn context(&self) -> Option<Context> {
        self.session.as_ref().map(|session| session.context)
    }

    pub fn end_session(&mut self) {
        self.session = None;
    }

    /// Counts the next kernel.
    ///
    /// # Safety
    /// [`Rounds::end_session`] must be called before the context ends.
    pub unsafe fn start(&mut self, context: Context, size: Size) -> Result<(), Failure> {
        let open_bytes =
            (self.open.values().next()).map_or(0, |it| it.image.len() * self.open.len());
        if open_bytes > MOST_OPEN_BYTES {
            self.end_early();
        }
        let is_done = self.open.get(&size).map_or(&[][..], |round| &round.is_done);
        let is_missing = |pass: &usize| is_done.get(*pass) != Some(&true);
        let fits = |pass| is_missing(&pass) && (pass == 0 || !is_done.is_empty());
        self.session
            .take_if(|session| session.context != context || !fits(session.pass));
        let session = match &mut self.session {
            Some(session) => session,
            none => {
                let pass = (0..self.plan.passes).find(is_missing).unwrap_or(0);
                // SAFETY: the caller's promise.
                none.insert(unsafe { Session::open(self.api, context, pass) }?)
            }
        };
        let mut round = match self.open.remove(&size) {
            Some(round) => round,
            None => Round {
                image: session.new_image(&self.plan)?,
                is_done: vec![false; self.plan.passes],
                origin: Origin::default(),
            },
        };
        // SAFETY: the image stays in `open` until `stop`.
        let started = unsafe { session.start(&self.plan, &mut round.image) };
        self.open.insert(size, round);
        started
    }

    /// Follows the launch, which has waited for its kernel. Says whether a round is finished.
    pub fn stop(&mut self, size: Size, launched: Option<Origin>) -> Result<bool, Failure> {
        let (Some(session), Some(round)) = (&mut self.session, self.open.get_mut(&size)) else {
            return Ok(false);
        };
        let pass = session.pass;
        let stopped = session.stop();
        let Some(origin) = launched else {
            // A pass without a kernel leaves CUPTI's decoder a pass behind.
            self.end_session();
            self.open.remove(&size);
            return Ok(false);
        };
        stopped?;
        round.origin = origin;
        round.is_done[pass % self.plan.passes] = true;
        let is_whole = !round.is_done.contains(&false);
        // CUPTI files the results under the number of times that the session has been through its
        // passes. A round's must all be under one, so no session goes through them twice.
        if self.plan.passes > 1 && pass + 1 >= self.plan.passes {
            self.end_session();
        }
        if is_whole && let Some(round) = self.open.remove(&size) {
            self.record(size, &round)?;
            if self.finished.len() >= MOST_SIZES {
                self.finished.clear();
            }
            *self.finished.entry(size).or_default() += 1;
        }
        Ok(is_whole)
    }

    /// Records the counts whose passes the open rounds have had.
    pub fn end_early(&mut self) {
        self.end_session();
        for (size, round) in std::mem::take(&mut self.open) {
            if round.is_done.contains(&true) {
                let _ = self.record(size, &round);
            }
        }
    }

    fn record(&self, (kernel, blocks): Size, round: &Round) -> Result<(), Failure> {
        let label = |text: &str| self.recorder.define(NameKind::Label, text.as_bytes());
        let values = self.plan.evaluate(&round.image)?;
        // A count that lacks a pass is NaN, but a throughput is just too low.
        let is_whole = !round.is_done.contains(&false);
        let all = self.plan.metrics.iter().zip(values);
        for (metric, value) in all.filter(|(metric, _)| is_whole || metric.adds) {
            let subject = Subject::Counter {
                kernel,
                device: self.device,
                counter: label(metric.typed),
                unit: metric.unit.as_deref().map_or(0, label),
                blocks,
                adds: metric.adds,
            };
            self.recorder.detail(round.origin, subject, value);
        }
        Ok(())
    }
}
