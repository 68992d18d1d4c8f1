//! What stands behind `ConfigManager`, in all three languages.

use ergscope_caliper_config::{Parser, Values, unknown_word};

use crate::channels::{self, Id};
use crate::{log, settings};

#[derive(Default)]
pub struct Manager {
    pub parser: Parser,
    /// With their names.
    pub channels: Vec<(String, Id)>,
    /// The last one. It stays, as in Caliper.
    error: Option<String>,
    /// Ascent never asks, and its users would get no output and no reason.
    was_error_read: bool,
    unsupported: Vec<String>,
}

impl Manager {
    /// Lets the parser do something that may fail.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Parser) -> Result<T, String>) -> Option<T> {
        let result = work(&mut self.parser);
        let failed = |error| (self.error, self.was_error_read) = (Some(error), false);
        result.map_err(failed).ok()
    }

    /// Gives inactive channels with their names, and the words that mean nothing.
    pub fn parse(&mut self, text: &str) -> (Vec<(String, Id)>, Values) {
        let parsed = self.attempt(|it| it.parse(text)).unwrap_or_default();
        self.unsupported.extend(parsed.unsupported);
        let ids = (parsed.channels.into_iter()).map(|it| channels::create(Some(it), false));
        (parsed.names.into_iter().zip(ids).collect(), parsed.unknown)
    }

    /// Leaves the words that mean nothing to the caller.
    pub fn add_leniently(&mut self, text: &str) -> Values {
        let (channels, unknown) = self.parse(text);
        self.channels.extend(channels);
        unknown
    }

    /// Caliper's constructor gives no error for unknown words, so they go in the warning.
    pub fn with(text: &str) -> Self {
        let mut manager = Self::default();
        let unknown = manager.add_leniently(text);
        manager.ignore(&unknown);
        manager
    }

    pub fn ignore(&mut self, unknown: &Values) {
        (self.unsupported).extend(unknown.keys().map(|it| ergscope_caliper_config::hinted(it)));
    }

    pub fn add(&mut self, text: &str) -> bool {
        if let Some(word) = self.add_leniently(text).keys().next() {
            self.attempt(|_| Err::<(), _>(unknown_word(word)));
        }
        !self.has_error()
    }

    /// The error that `text` would give, or nothing.
    pub fn check(&self, text: &str, allows_unknown: bool) -> String {
        match self.parser.clone().parse(text) {
            Err(error) => error,
            Ok(parsed) => {
                let word = parsed.unknown.keys().next().filter(|_| !allows_unknown);
                word.map(|word| unknown_word(word)).unwrap_or_default()
            }
        }
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    pub fn error(&mut self) -> String {
        self.was_error_read = true;
        self.error.clone().unwrap_or_default()
    }

    fn ids(&self) -> Vec<Id> {
        self.channels.iter().map(|channel| channel.1).collect()
    }

    pub fn warn(&mut self) {
        log::unsupported(self.unsupported.drain(..));
    }

    pub fn start(&mut self) {
        if let Some(error) = self.error.as_ref().filter(|_| !self.was_error_read) {
            log::error("ConfigManager", error);
        }
        settings::start(&self.ids());
        self.warn();
    }

    pub fn stop(&self) {
        channels::stop(&self.ids());
    }

    pub fn flush(&self) {
        channels::flush(&self.ids());
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        self.ids().into_iter().for_each(channels::release);
    }
}
