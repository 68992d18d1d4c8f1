//! Bounds the connections, so that those without the token cannot crowd out those with it.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::http::{Refusal, UNAVAILABLE};

/// One more ends the oldest.
const MAX_STRANGERS: usize = 64;
/// A browser opens six.
const MAX_TRUSTED: usize = 32;

#[derive(Default)]
struct List {
    admitted: u64,
    /// Those that have not shown the token, by their turn.
    strangers: BTreeMap<u64, TcpStream>,
    trusted: usize,
}

#[derive(Default)]
pub struct Guests(Mutex<List>);

/// A connection's place among them.
pub struct Guest<'a> {
    guests: &'a Guests,
    turn: u64,
    is_trusted: bool,
}

impl Guests {
    fn list(&self) -> MutexGuard<'_, List> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn admit(&self, stream: &TcpStream) -> io::Result<Guest<'_>> {
        let mut list = self.list();
        if list.strangers.len() == MAX_STRANGERS
            && let Some((_, oldest)) = list.strangers.pop_first()
        {
            // It may have closed already.
            let _ = oldest.shutdown(Shutdown::Both);
        }
        list.admitted += 1;
        let turn = list.admitted;
        list.strangers.insert(turn, stream.try_clone()?);
        Ok(Guest {
            guests: self,
            turn,
            is_trusted: false,
        })
    }
}

impl Guest<'_> {
    pub fn trust(&mut self) -> Result<(), Refusal> {
        if self.is_trusted {
            return Ok(());
        }
        let mut list = self.guests.list();
        if list.trusted == MAX_TRUSTED {
            let text = format!("{MAX_TRUSTED} connections are open; close some");
            return Err(Refusal(UNAVAILABLE, text));
        }
        list.strangers.remove(&self.turn);
        list.trusted += 1;
        self.is_trusted = true;
        Ok(())
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        let mut list = self.guests.list();
        list.strangers.remove(&self.turn);
        list.trusted -= usize::from(self.is_trusted);
    }
}
