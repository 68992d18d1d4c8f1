//! As much of HTTP/1.1 as a browser needs to get things, with limits on size and time.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

/// Other programs on `localhost` may have set long cookies.
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 64;
/// For a client that takes nothing of an answer, and for one that is turned away to stop sending.
const WRITE_PATIENCE: Duration = Duration::from_secs(60);
const FAREWELL: Duration = Duration::from_secs(1);

pub const BAD_REQUEST: &str = "400 Bad Request";
pub const FORBIDDEN: &str = "403 Forbidden";
pub const NOT_FOUND: &str = "404 Not Found";
const BAD_METHOD: &str = "405 Method Not Allowed";
const TOO_LONG: &str = "431 Request Header Fields Too Large";
pub const FAILED: &str = "500 Internal Server Error";
pub const UNAVAILABLE: &str = "503 Service Unavailable";

const TEXT: &str = "text/plain";
const ALWAYS: &str = "Allow: GET, HEAD\r\n\
                      Cache-Control: no-store\r\n\
                      Cross-Origin-Opener-Policy: same-origin\r\n\
                      Cross-Origin-Resource-Policy: same-origin\r\n\
                      Referrer-Policy: no-referrer\r\n\
                      X-Content-Type-Options: nosniff\r\n";

/// A status, and its cause in words.
pub struct Refusal(pub &'static str, pub String);

pub struct Request {
    pub target: String,
    pub host: String,
    pub wants_body: bool,
    pub is_last: bool,
}

pub struct Response<'a> {
    status: &'static str,
    content_type: &'static str,
    pub policy: &'a str,
    /// Whole lines.
    headers: String,
    pub body: Cow<'a, [u8]>,
}

impl<'a> Response<'a> {
    pub fn new(content_type: &'static str, body: impl Into<Cow<'a, [u8]>>) -> Self {
        Self {
            status: "200 OK",
            content_type,
            policy: "default-src 'none'",
            headers: String::new(),
            body: body.into(),
        }
    }

    pub fn redirect(to: &str) -> Self {
        Self {
            status: "307 Temporary Redirect",
            headers: format!("Location: {to}\r\n"),
            ..Self::new(TEXT, Vec::new())
        }
    }
}

impl From<Refusal> for Response<'_> {
    fn from(Refusal(status, text): Refusal) -> Self {
        Self {
            status,
            ..Self::new(TEXT, (text + "\n").into_bytes())
        }
    }
}

pub struct Connection {
    stream: TcpStream,
    unparsed: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(WRITE_PATIENCE))?;
        Ok(Self {
            stream,
            unparsed: Vec::new(),
        })
    }

    /// Fails if the client has gone, or is too slow.
    pub fn request(&mut self, patience: Duration) -> io::Result<Result<Request, Refusal>> {
        let deadline = Instant::now() + patience;
        loop {
            if let Some(request) = self.parse().transpose() {
                return Ok(request);
            }
            self.read(deadline)?;
        }
    }

    fn read(&mut self, deadline: Instant) -> io::Result<()> {
        // A timeout of 0 is an error, which here says that the time is up.
        let left = deadline.saturating_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left))?;
        let mut bytes = [0; 4096];
        match self.stream.read(&mut bytes) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.unparsed.extend(&bytes[..count]),
            // As after Ctrl-Z and `bg`.
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    fn parse(&mut self) -> Result<Option<Request>, Refusal> {
        let refuse = |status, text: &str| Err(Refusal(status, text.to_owned()));
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let length = match head.parse(&self.unparsed[..self.unparsed.len().min(MAX_HEAD_BYTES)]) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if self.unparsed.len() < MAX_HEAD_BYTES => {
                return Ok(None);
            }
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return refuse(TOO_LONG, "the request's head is too long");
            }
            Err(_) => return refuse(BAD_REQUEST, "this is not a request in plain HTTP/1"),
        };
        let values = |name: &'static str| {
            let named = (head.headers.iter()).filter(move |it| it.name.eq_ignore_ascii_case(name));
            named.map(|it| it.value)
        };
        if !matches!(head.method, Some("GET" | "HEAD")) {
            return refuse(BAD_METHOD, "only GET and HEAD are answered");
        }
        let mut bodies = values("transfer-encoding").chain(values("content-length"));
        if bodies.any(|it| it != b"0") {
            return refuse(BAD_REQUEST, "a request must have no body");
        }
        let [host] = Vec::from_iter(values("host"))[..] else {
            return refuse(BAD_REQUEST, "a request must have one Host header");
        };
        let request = Request {
            target: head.path.unwrap_or_default().to_owned(),
            host: String::from_utf8_lossy(host).into_owned(),
            wants_body: head.method == Some("GET"),
            is_last: head.version == Some(0)
                || values("connection").any(|it| it.eq_ignore_ascii_case(b"close")),
        };
        self.unparsed.drain(..length);
        Ok(Some(request))
    }

    pub fn respond(&mut self, response: &Response<'_>, with_body: bool) -> io::Result<()> {
        let Response {
            status,
            content_type,
            policy,
            headers,
            body,
        } = response;
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}; charset=utf-8\r\n\
             Content-Length: {}\r\nContent-Security-Policy: {policy}; frame-ancestors 'none'\r\n\
             {ALWAYS}{headers}\r\n",
            body.len()
        );
        self.stream.write_all(head.as_bytes())?;
        self.stream.write_all(if with_body { body } else { &[] })
    }

    /// Says why, and closes.
    pub fn turn_away(mut self, refusal: Refusal) -> io::Result<()> {
        let mut response = Response::from(refusal);
        response.headers += "Connection: close\r\n";
        self.respond(&response, true)?;
        self.stream.shutdown(Shutdown::Write)?;
        // Closing with bytes unread would reset the connection, and lose the answer.
        let deadline = Instant::now() + FAREWELL;
        while self.read(deadline).is_ok() {
            self.unparsed.clear();
        }
        Ok(())
    }
}
