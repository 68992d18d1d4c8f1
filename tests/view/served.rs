//! A running `ergscope view`, and what the tests of its answers share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

/// It is killed when this is dropped.
pub struct Served {
    pub port: u16,
    pub token: String,
    pub child: Child,
}

impl Served {
    /// `ergscope view ARGUMENTS`.
    #[track_caller]
    pub fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        Self::of(scratch.ergscope().arg("view").args(arguments))
    }

    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, mut url) = (piped.spawn().unwrap(), String::new());
        (BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut url)).unwrap();
        let address = url.strip_prefix("http://127.0.0.1:");
        let Some((port, token)) = address.and_then(|it| it.strip_suffix("/\n")?.split_once('/'))
        else {
            child.kill().unwrap();
            panic!(
                "{url:?}: {}",
                text(&child.wait_with_output().unwrap().stderr)
            );
        };
        Self {
            port: port.parse().unwrap(),
            token: token.to_owned(),
            child,
        }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        (stream.set_read_timeout(Some(Duration::from_secs(120)))).unwrap();
        stream
    }

    /// Sends these bytes, and gives the status, the head and the body.
    #[track_caller]
    pub fn send(&self, request: &str) -> (u16, String, String) {
        let (mut stream, mut response) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    #[track_caller]
    pub fn get_as(&self, host: &str, target: &str) -> (u16, String, String) {
        self.send(&format!(
            "GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
        ))
    }

    /// `target` is relative to the page.
    #[track_caller]
    pub fn get(&self, target: &str) -> (u16, String, String) {
        let host = format!("127.0.0.1:{}", self.port);
        self.get_as(&host, &format!("/{}/{target}", self.token))
    }

    #[track_caller]
    pub fn json(&self, target: &str) -> Value {
        let (status, _, body) = self.get(target);
        assert_eq!(status, 200, "{target}: {body}");
        serde_json::from_str(&body).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn integer(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

/// A real training loop on an H100, with its power.
pub fn training() -> String {
    let path = repository("examples/h100-training.erg");
    path.to_str().unwrap().to_owned()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub start_ns: i64,
    pub end_ns: i64,
    pub name: usize,
    pub count: i64,
    pub busy_ns: i64,
}

pub fn pieces(row: &Value) -> Vec<Piece> {
    let columns = ["gap", "length", "name", "count", "idle"].map(|key| list(&row[key]));
    let mut end_ns = 0;
    let piece = |index: usize| {
        let [gap, length, name, count, idle] = columns.map(|it| integer(&it[index]));
        assert!(index == 0 || gap >= 0, "pieces overlap");
        end_ns += gap + length;
        Piece {
            start_ns: end_ns - length,
            end_ns,
            name: name as usize,
            count,
            busy_ns: length - idle,
        }
    };
    (0..columns[0].len()).map(piece).collect()
}

/// Writes a page, and gives what it says on stderr, the HTML, and the data in that.
#[track_caller]
pub fn single_file(scratch: &Scratch, arguments: &[&str]) -> (String, String, Value) {
    use base64::Engine;

    let mut command = scratch.ergscope();
    let output = succeed(command.arg("view").args(arguments).args(["-o", "-"]));
    let html = text(&output.stdout);
    let (_, data) = html
        .split_once("type=\"application/octet-stream\">")
        .unwrap();
    let data = base64::engine::general_purpose::STANDARD.decode(data.split_once('<').unwrap().0);
    let mut json = Vec::new();
    (flate2::read::GzDecoder::new(&data.unwrap()[..]).read_to_end(&mut json)).unwrap();
    let data = serde_json::from_slice(&json).unwrap();
    (text(&output.stderr), html, data)
}
