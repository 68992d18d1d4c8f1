//! Cube's profiles as input, in the encodings that the corpus has and those that it lacks.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::Value;

use crate::commands::{assert_refused, report};
use crate::corpus;
use crate::support::*;
use crate::traces::gzipped;

/// `main { a { c }, b }` and `KERNELS { gemm }`, on two threads of two hosts and a GPU stream.
const ANCHOR: &str = r#"<?xml version="1.0"?><cube version="4.8"><attr key="site" value="a &amp; b"/>
<metrics><metric id="4" type="STORAGE"><uniq_name>time</uniq_name><dtype>DTYPE</dtype><uom>sec</uom></metric></metrics>
<program><region id="7"><name>main</name></region><region id="1"><name>a&lt;&#49;></name></region>
<region id="2"><name>b</name></region><region id="3"><name>c</name></region>
<region id="4"><name>KERNELS</name><role>artificial</role></region>
<region id="5"><name>gemm</name><paradigm>hip</paradigm></region>
<cnode id="0" calleeId="7"><cnode id="2" calleeId="1"><cnode id="3" calleeId="3"/></cnode>
<cnode id="1" calleeId="2"/></cnode><cnode id="4" calleeId="4"><cnode id="5" calleeId="5"/></cnode></program>
<system><systemtreenode Id="0"><name>node x</name><locationgroup Id="0"><name>P0</name><rank>0</rank>
<type>process</type><location Id="1"><type>thread</type></location></locationgroup></systemtreenode>
<systemtreenode Id="1"><name>node y</name><locationgroup Id="1"><name>P1</name><rank>1</rank>
<type>process</type><location Id="0"><type>thread</type></location></locationgroup>
<locationgroup Id="2"><type>accelerator</type><attr key="Creating location group" value="P0"/>
<location Id="2"><name>HIP[0:1]</name><type>accelerator stream</type></location></locationgroup>
</systemtreenode></system></cube>"#;

/// By location, for main, a, b, c, KERNELS and gemm.
const INCLUSIVE_S: [[f64; 3]; 6] = [
    [20.0, 10.0, 0.0],
    [8.0, 4.0, 0.0],
    [0.0, 3.0, 0.0],
    [2.0, 1.0, 0.0],
    [0.0, 0.0, 5.0],
    [0.0, 0.0, 5.0],
];

/// Without checksums, as Score-P 9.4 might as well write it.
pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, content) in members {
        let mut header = [0; 512];
        header[..name.len()].copy_from_slice(name.as_bytes());
        write!(&mut header[124..], "{:011o}", content.len()).unwrap();
        header[257..262].copy_from_slice(b"ustar");
        archive.extend([&header[..], content].concat());
        archive.resize(archive.len().next_multiple_of(512), 0);
    }
    [archive, vec![0; 1024]].concat()
}

fn anchor(storage: &str, value_type: &str) -> Vec<u8> {
    ANCHOR
        .replace("STORAGE", storage)
        .replace("DTYPE", value_type)
        .into()
}

pub const DENSE: &[u8] = b"CUBEX.INDEX\x01\0\0\0\0\0\x03";

fn plain_data() -> Vec<u8> {
    let values = INCLUSIVE_S
        .as_flattened()
        .iter()
        .flat_map(|it| it.to_le_bytes());
    b"CUBEX.DATA".iter().copied().chain(values).collect()
}

fn read(scratch: &Scratch, file: Vec<u8>) -> Report {
    fs::write(scratch.path("p.cubex"), file).unwrap();
    report(scratch, &["p.cubex"])
}

#[track_caller]
fn assert_times(read: &Report) {
    let seconds = ["main", "a<1>", "b", "c", "gemm"].map(|name| read.seconds(name));
    assert_eq!(seconds, [30.0, 12.0, 3.0, 3.0, 5.0]);
    assert_eq!(read["regions"].as_array().unwrap().len(), 5);
    assert_eq!(read["tree"][0]["slowest_rank"], 1);
    assert_eq!(read["gpu"]["kernels"][0]["name"], "gemm");
}

#[test]
fn the_corpus_gives_its_values() {
    corpus::check("cubex");
}

#[test]
fn threads_kinds_and_counters_are_kept() {
    let Some(hybrid) = corpus::file("otf2/scorep-hybrid/profile.cubex") else {
        return;
    };
    let scratch = Scratch::new();
    let read = report(&scratch, &[hybrid.to_str().unwrap()]);
    assert_eq!(
        (read.visits("cell"), number(&read["run"]["threads"])),
        (110_000, 6.0)
    );
    assert_eq!(read.region("MPI_Init_thread")["kind"], "mpi");
    assert_eq!(read.region("MPI_Isend")["counters"]["bytes_sent"], 61680);
    assert_eq!(
        [&read["run"]["wall_s"], &read["mpi"]["messages"]],
        [&Value::Null; 2]
    );
}

#[test]
fn a_dense_index_several_roots_and_a_gpu_are_read() {
    let scratch = Scratch::new();
    let (anchor, data) = (anchor("INCLUSIVE", "DOUBLE"), plain_data());
    let whole = read(
        &scratch,
        archive(&[
            ("4.data", &data),
            ("4.index", DENSE),
            ("anchor.xml", &anchor),
        ]),
    );
    assert_times(&whole);
    assert_eq!(whole.region("main")["visits"], Value::Null);
    assert_eq!(whole["run"]["metadata"]["site"], "a & b");
    let first = report(&scratch, &["p.cubex", "--ranks", "0"]);
    assert_eq!([first.seconds("main"), first.seconds("gemm")], [10.0, 5.0]);
}

#[test]
fn compressed_big_endian_rows_are_read_in_any_order() {
    let (mut table, mut blocks) = (vec![6_u64], Vec::new());
    for (row, values) in INCLUSIVE_S.iter().enumerate().rev() {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder
            .write_all(values.map(f64::to_be_bytes).as_flattened())
            .unwrap();
        let block = encoder.finish().unwrap();
        table.extend([24 * row, blocks.len(), block.len()].map(|it| it as u64));
        blocks.extend(block);
    }
    let table = Vec::from_iter(table.into_iter().flat_map(u64::to_be_bytes));
    let data = [b"ZCUBEX.DATA", &table[..], &blocks].concat();
    let rows = [6_u32, 0, 1, 2, 3, 4, 5].map(u32::to_be_bytes);
    let index = [b"CUBEX.INDEX\0\0\0\x01\0\0\x01", rows.as_flattened()].concat();
    let anchor = gzipped(&anchor("INCLUSIVE", "DOUBLE"));
    let file = archive(&[
        ("./4.index", &index),
        ("./4.data", &data),
        ("./anchor.xml", &anchor),
    ]);
    assert_times(&read(&Scratch::new(), gzipped(&file)));
}

#[test]
fn exclusive_tuples_give_time_and_visits() {
    // In preorder: main, a, c, b, KERNELS and gemm.
    let exclusive_s = [
        [12.0, 3.0, 0.0],
        [6.0, 3.0, 0.0],
        [2.0, 1.0, 0.0],
        [0.0, 3.0, 0.0],
        [0.0; 3],
        [0.0, 0.0, 5.0],
    ];
    let mut data = b"CUBEX.DATA".to_vec();
    for &seconds in exclusive_s.as_flattened() {
        data.extend((2 * u32::from(seconds > 0.0)).to_le_bytes());
        data.extend(
            [0.1, 0.2, seconds, 0.3]
                .map(f64::to_le_bytes)
                .as_flattened(),
        );
    }
    let anchor = anchor("EXCLUSIVE", "TAU_ATOMIC");
    let read = read(
        &Scratch::new(),
        archive(&[
            ("4.data", &data),
            ("4.index", DENSE),
            ("anchor.xml", &anchor),
        ]),
    );
    assert_times(&read);
    assert_eq!([read.visits("main"), read.visits("gemm")], [4, 2]);
}

#[test]
fn a_cut_file_gives_what_it_holds_and_a_damaged_one_its_position() {
    let scratch = Scratch::new();
    let (anchor, data) = (anchor("INCLUSIVE", "DOUBLE"), plain_data());
    let file = archive(&[
        ("anchor.xml", &anchor),
        ("4.index", DENSE),
        ("4.data", &data),
    ]);
    let end = file.len() - 1024 - 512 + 10 + 2 * 24 + 5;
    let cut = read(&scratch, file[..end].to_vec());
    cut.assert_warns("damaged_input", &["p.cubex", &format!("byte {end}")]);
    assert_eq!([cut.seconds("main"), cut.seconds("a<1>")], [30.0, 12.0]);
    assert!(cut.find_region("c").is_none());

    let refuse = |file: &[u8], words: &[&str]| {
        fs::write(scratch.path("bad.cubex"), file).unwrap();
        assert_refused(&scratch, &["bad.cubex"], &[&["bad.cubex"], words].concat());
    };
    let with = |anchor: &[u8], index, data: &[u8]| {
        archive(&[("4.data", data), ("4.index", index), ("anchor.xml", anchor)])
    };
    let changed = |from, to| with(text(&anchor).replace(from, to).as_bytes(), DENSE, &data);
    let whole = with(&anchor, DENSE, &data);
    refuse(&whole[..3000], &["breaks off at byte 3000"]);
    refuse(
        &[&whole[..1024], &[7; 512][..]].concat(),
        &["byte 1024", "header"],
    );
    refuse(&with(&anchor, DENSE, &data[..100]), &["4.data, byte 100"]);
    refuse(
        &with(
            &anchor,
            b"CUBEX.INDEX\x01\0\0\0\0\0\x01\xff\xff\xff\xff",
            &data,
        ),
        &["4.index, byte 18"],
    );
    refuse(
        &changed("calleeId=\"3\"", "calleeId=\"9\""),
        &["anchor.xml, line 7", "no region 9"],
    );
    refuse(
        &changed("location Id=\"2\"", "location Id=\"4000000000\""),
        &["4000000000"],
    );
    refuse(&changed(">time<", ">tim<"), &["no metric \"time\""]);
}
