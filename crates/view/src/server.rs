//! Serves the page on loopback to whoever knows its token.
//!
//! Every user of a login node can connect to the port. So the token is in the path, and not in a
//! cookie, which a browser would also send to their servers on other ports.

mod api;
mod guests;
mod http;

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use subtle::ConstantTimeEq;

use crate::page::secret;
use crate::{Index, Page};
use guests::{Guest, Guests};
use http::{Connection, Refusal, Request};

/// How long a request may take to arrive: one that has yet to show the token, and a later one.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
const LATER_REQUEST: Duration = Duration::from_secs(120);

/// A port on the loopback interface, and its token.
pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
}

impl Server {
    /// With a `port` of 0, any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: secret()?,
        })
    }

    /// The one that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The page's address, with the token.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Answers until the process ends. Requests for the timeline wait for `index` to be set.
    pub fn serve(&self, page: &Page, index: &OnceLock<Index>) {
        let (guests, site) = (Guests::default(), &api::Site::new(page, index));
        thread::scope(|scope| {
            for stream in self.listener.incoming() {
                let Ok((guest, stream)) = stream.and_then(|it| Ok((guests.admit(&it)?, it))) else {
                    // As when descriptors have run out.
                    thread::sleep(Duration::from_millis(50));
                    continue;
                };
                let talk = move || self.talk(stream, guest, site);
                // Without a thread, the connection closes.
                drop(thread::Builder::new().spawn_scoped(scope, talk));
            }
        });
    }

    /// The body that [`serve`](Self::serve) gives for `target`, such as `api/timeline`, or why it
    /// refuses.
    pub fn answer(page: &Page, index: &OnceLock<Index>, target: &str) -> Result<Vec<u8>, String> {
        match api::Site::new(page, index).answer(target) {
            Ok(response) => Ok(response.body.into_owned()),
            Err(Refusal(_, cause)) => Err(cause),
        }
    }

    fn talk(
        &self,
        stream: TcpStream,
        mut guest: Guest<'_>,
        site: &api::Site<'_>,
    ) -> io::Result<()> {
        let (mut connection, mut patience) = (Connection::new(stream)?, FIRST_REQUEST);
        loop {
            let admitted = connection.request(patience)?.and_then(|request| {
                let target = self.check(&request)?.to_owned();
                guest.trust()?;
                Ok((request, target))
            });
            let (request, target) = match admitted {
                Ok(admitted) => admitted,
                Err(refusal) => return connection.turn_away(refusal),
            };
            let response = match target.strip_prefix('/') {
                Some(target) => site.answer(target).unwrap_or_else(Into::into),
                None => http::Response::redirect(&format!("{}/", self.token)),
            };
            connection.respond(&response, request.wants_body)?;
            if request.is_last {
                return Ok(());
            }
            patience = LATER_REQUEST;
        }
    }

    /// What follows the token in the request's target.
    fn check<'a>(&self, request: &'a Request) -> Result<&'a str, Refusal> {
        // Another site's name can be made to resolve to this address. The port is not compared,
        // because `ssh -L` may forward any.
        let is_port = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
        let name = match request.host.rsplit_once(':') {
            Some((name, port)) if is_port(port) => name,
            _ => &request.host,
        };
        if !["127.0.0.1", "localhost", "[::1]"].contains(&&*name.to_ascii_lowercase()) {
            let text = "ergscope answers only as 127.0.0.1 or localhost; reach it through ssh -L";
            return Err(Refusal(http::FORBIDDEN, text.into()));
        }
        let path = request.target.strip_prefix('/').unwrap_or_default();
        let (token, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            let text =
                "the token is missing or wrong; open the whole address that ergscope printed";
            return Err(Refusal(http::FORBIDDEN, text.into()));
        }
        Ok(rest)
    }
}
