//! Whom the server answers, and what it refuses.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;

use crate::served::*;
use crate::support::*;

fn small(scratch: &Scratch) -> Served {
    fs::write(
        scratch.path("a.csv"),
        "name,start_ns,end_ns\nsolve,0,9000\n",
    )
    .unwrap();
    Served::start(scratch, &["a.csv"])
}

#[test]
fn only_the_token_and_a_loopback_name_get_an_answer() {
    let scratch = Scratch::new();
    let (served, other) = (small(&scratch), small(&scratch));
    let token = &served.token;
    assert!(token.len() == 32 && *token != other.token);
    let report = format!("/{token}/api/report");
    // Through `ssh -L`, the browser's port is another.
    for host in ["127.0.0.1:9", "localhost:8080", "LOCALHOST", "[::1]:80"] {
        assert_eq!(served.get_as(host, &report).0, 200, "{host}");
    }
    let hosts = ["example.org", "localhost.example.org:80", "localhost:x", ""];
    let targets = [
        "/".to_owned(),
        "/api/report".to_owned(),
        format!("/{}/api/report", other.token),
        format!("/{}/", &token[..31]),
        format!("/{token}0/"),
        format!("/api/report?token={token}"),
        format!("http://example.org/{token}/"),
    ];
    let wrong_hosts = hosts.iter().map(|host| (*host, &report));
    for (host, target) in wrong_hosts.chain(targets.iter().map(|it| ("localhost", it))) {
        let (status, head, body) = served.get_as(host, target);
        assert_eq!(status, 403, "{host} {target}");
        assert!(!(head + &body).contains(token) && !body.contains("solve"));
    }
    let (status, head, _) = served.get_as("localhost", &format!("/{token}"));
    assert!(status == 307 && head.contains(&format!("Location: {token}/")));
    assert_eq!(served.get("../../etc/passwd").0, 404);

    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let listening = format!(" 0100007F:{:04X} 00000000:0000 0A", served.port);
    assert!(sockets.contains(&listening), "{sockets}");
}

#[test]
fn the_page_may_run_only_its_own_script_and_names_no_referrer() {
    let scratch = Scratch::new();
    let (status, head, html) = small(&scratch).get("");
    assert_eq!(status, 200);
    let nonce = &html.split_once("<script nonce=\"").unwrap().1[..32];
    for line in [
        &format!("Content-Security-Policy: default-src 'none'; script-src 'nonce-{nonce}';"),
        "connect-src 'self'",
        "frame-ancestors 'none'",
        "Referrer-Policy: no-referrer",
        "Cache-Control: no-store",
        "X-Content-Type-Options: nosniff",
    ] {
        assert!(head.contains(line), "no {line} in {head}");
    }
    assert!(!head.contains("Set-Cookie") && !head.contains("unsafe-"));
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let scratch = Scratch::new();
    let served = small(&scratch);
    let start = format!("/{}/ HTTP/1.1\r\nHost: localhost\r\n", served.token);
    for (request, status) in [
        (format!("POST {start}\r\n"), 405),
        (format!("GET {start}Host: localhost\r\n\r\n"), 400),
        (format!("GET {start}Content-Length: 2\r\n\r\nab"), 400),
        (format!("GET {start}Cookie: {}", "x".repeat(50_000)), 431),
        (format!("GET /{}/ HTTP/1.1\r\n\r\n", served.token), 400),
        ("\x16\x03\x01".to_owned(), 400),
    ] {
        assert_eq!(served.send(&request).0, status, "{request:.80}");
    }
    let many = |count| vec!["0"; count].join(",");
    for (target, cause) in [
        ("rows?ids=0&from=0&to=9", "step is missing"),
        ("rows?ids=0&from=0&to=9&step=0", "at least 1"),
        ("rows?ids=1&from=0&to=9&step=1", "below 1"),
        ("power?ids=0&from=0&to=9&step=1", "below 0"),
        ("rows?ids=0&from=0&to=9000&step=1", "8192 steps"),
        (&format!("rows?ids={}&from=0&to=9&step=1", many(513)), "512"),
        (
            &format!("rows?ids={}&from=0&to=8000&step=1", many(200)),
            "over all",
        ),
        ("range?from=2&to=1", "after"),
        ("range?from=0.5&to=1", "whole number"),
        ("range?from=-9223372036854775808&to=1", "whole number"),
    ] {
        let (status, _, body) = served.get(&format!("api/{target}"));
        assert!(status == 400 && body.contains(cause), "{target}: {body}");
    }
    let far = 1_i64 << 61;
    let rows = served.json(&format!("api/rows?ids=0&from=-{far}&to={far}&step={far}"));
    assert_eq!(pieces(&rows[0])[0].end_ns, 9000);
}

#[test]
fn silent_strangers_crowd_out_neither_new_connections_nor_kept_ones() {
    let scratch = Scratch::new();
    let served = small(&scratch);
    let mut kept = BufReader::new(served.connect());
    let mut ask_again = || {
        let request = format!(
            "HEAD /{}/ HTTP/1.1\r\nHost: localhost\r\n\r\n",
            served.token
        );
        kept.get_mut().write_all(request.as_bytes()).unwrap();
        let head = (&mut kept).lines().map(Result::unwrap);
        let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
        assert_eq!(head[0], "HTTP/1.1 200 OK");
    };
    ask_again();
    let mut strangers = Vec::from_iter((0..100).map(|_| served.connect()));
    assert_eq!(served.get("api/report").0, 200);
    ask_again();
    assert_eq!(strangers[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn it_prints_the_ssh_line_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let program = scratch.compile("bench/export/events.c", &[]);
    succeed(scratch.run(&["--mode=trace"]).arg(program).arg("1000000"));
    let temporary = scratch.path("temporary");
    let view = || {
        Served::of(
            scratch
                .ergscope()
                .args(["view", RUN])
                .env("TMPDIR", &temporary),
        )
    };

    // Without room for the index, the other views remain.
    let served = view();
    let timeline = served.json("api/timeline");
    assert!(list(&timeline["lanes"]).is_empty());
    assert!(
        timeline["notes"][0]
            .as_str()
            .unwrap()
            .contains("set TMPDIR")
    );
    assert_eq!(served.json("api/report"), scratch.report(&[]).0);

    fs::create_dir(&temporary).unwrap();
    let mut served = view();
    assert_eq!(list(&served.json("api/timeline")["lanes"]).len(), 2);
    let (port, mut command) = (served.port.to_string(), scratch.ergscope());
    let taken = command
        .args(["view", RUN, "--port", &port])
        .output()
        .unwrap();
    assert!(taken.status.code() == Some(2) && text(&taken.stderr).contains("another --port"));

    succeed(scratch.command("kill").arg(served.child.id().to_string()));
    assert_eq!(served.child.wait().unwrap().signal(), Some(libc::SIGTERM));
    let said = std::io::read_to_string(served.child.stderr.take().unwrap()).unwrap();
    assert!(said.contains(&format!("ssh -L {port}:127.0.0.1:{port} ")));
    assert!(!said.contains(&served.token));
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}
