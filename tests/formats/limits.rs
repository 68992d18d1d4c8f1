//! Inputs past the limits of `docs/formats.md`, and small ones that would unpack to a great deal.
//! Each format's own tests have those that are easily reached by damage.

use std::fs;
use std::io::Write;

use ergscope_model::{Activities, NameId, Paths, Samples};
use flate2::write::{GzEncoder, ZlibEncoder};
use flate2::{Compression, CrcWriter};

use crate::commands::{assert_refused, report};
use crate::cube::{DENSE, archive};
use crate::extremes::Tampered;
use crate::made_up;
use crate::support::*;
use crate::traces::gzipped;

const MIB: usize = 1 << 20;
const CALI_HEAD: &str = "__rec=node,id=12,attr=10,data=276,parent=3
__rec=node,id=13,attr=8,data=region,parent=12
__rec=node,id=14,attr=8,data=event.begin#region,parent=3\n";

fn many(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[track_caller]
fn assert_file_refused(name: &str, content: impl AsRef<[u8]>, words: &[&str]) {
    let scratch = Scratch::new();
    fs::write(scratch.path(name), content).unwrap();
    assert_refused(&scratch, &[name], &[&[name], words].concat());
}

/// Gzipped, and about a gigabyte of `text` over and over.
fn bomb(text: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&text.repeat(MIB / text.len())).unwrap();
    packer.finish().unwrap().repeat(1000)
}

fn checksummed(bytes: &[u8]) -> Vec<u8> {
    let mut out = CrcWriter::new(Vec::new());
    out.write_all(bytes).unwrap();
    let sum = out.crc().sum().to_le_bytes();
    [&out.into_inner()[..], &sum].concat()
}

#[test]
fn a_run_whose_facts_unpack_without_end_is_refused() {
    let run = Tampered::new(true);
    let name = format!(
        r#"{{"fact":"name","id":99,"kind":"user","text":"{}"}}"#,
        "n".repeat(MIB)
    );
    let stored = zstd::encode_all(name.as_bytes(), 1).unwrap();
    let sum = checksummed(&stored).split_off(stored.len());
    let sizes = [1, stored.len() as u32, name.len() as u32].map(u32::to_le_bytes);
    let header = checksummed(&[b"\xe7ERG", sizes.as_flattened(), &sum].concat());
    let mut file = fs::File::options().append(true).open(&run.file).unwrap();
    file.write_all(&[header, stored].concat().repeat(500))
        .unwrap();
    assert_refused(&run.scratch, &[RUN], &["node-", "over 300 times its size"]);

    let manifest = fs::File::create(run.scratch.path(RUN).join("run.json")).unwrap();
    manifest.set_len(65 << 20).unwrap();
    assert_refused(&run.scratch, &[RUN], &["run.json is over 64 MiB"]);
}

#[test]
fn a_frame_whose_paths_nest_too_deep_counts_as_damaged() {
    let chain = |depth| {
        let mut paths = Paths::default();
        (0..depth).fold(Default::default(), |path, _| paths.child(path, NameId(0)));
        paths
    };
    for (paths, stacks, is_damaged) in [(8192, 32768, false), (8193, 0, true), (0, 32769, true)] {
        let run = Tampered::new(true);
        run.append(|packer| {
            let (paths, list) = (chain(paths), Vec::new());
            packer.activities(&Activities { paths, list })
        });
        run.append(|packer| {
            packer.samples(&Samples {
                stacks: chain(stacks),
                places: vec![Samples::NOWHERE],
                ..Samples::default()
            })
        });
        let report = run.scratch.report(&[]);
        assert_eq!(
            report.warnings("damaged_input").len(),
            usize::from(is_damaged)
        );
        assert_eq!(report.visits("cudaLaunchKernel"), 12);
    }
}

#[test]
fn a_shard_that_unpacks_without_end_or_refers_to_nothing_is_refused() {
    let scratch = Scratch::new();
    made_up::gpu(&scratch.path(RUN), true);
    succeed(
        scratch
            .ergscope()
            .args(["report", RUN, "--shard", "0/1", "-o", "shards"]),
    );
    let path = scratch.path("shards/shard-0-of-1.ergshard");
    let sound = fs::read(&path).unwrap();
    let head = Vec::from_iter(sound.split_inclusive(|&it| it == b'\n').take(2)).concat();
    let replace = |head: &[u8], sums: &[u8]| {
        let packed = zstd::encode_all(sums, 1).unwrap();
        fs::write(&path, checksummed(&[head, &packed].concat())).unwrap();
    };

    let mut zeros = vec![0; 100 * MIB];
    zeros[..4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    replace(&head, &zeros);
    assert_refused(
        &scratch,
        &["shards"],
        &["over 2000 times its size", "without --shard"],
    );
    replace(&head, &[0xff; 4]);
    assert_refused(
        &scratch,
        &["shards"],
        &["over 1 GiB", "make shard 0/1 again"],
    );

    let endless = text(&head).replace(":1,\"finger", &format!(":{},\"finger", u64::MAX));
    replace(
        endless
            .replace("\"end\":1", &format!("\"end\":{}", u64::MAX))
            .as_bytes(),
        &[],
    );
    assert_refused(&scratch, &["shards"], &["do not add up"]);
}

#[test]
fn caliper_files_past_a_limit_are_refused() {
    let chain = many(17_000, |n| {
        format!(
            "__rec=node,id={},attr=14,data=a,parent={}\n",
            100 + n,
            99 + n
        )
    });
    let name = "n".repeat(MIB + 1);
    for (lines, words) in [
        (
            format!("__rec=node,id=99,attr=14,data=a\n{chain}"),
            "over 16384 ancestors",
        ),
        (
            format!("__rec=node,id=99,attr=13,data={name}\n__rec=ctx\n"),
            "longer than 1 MiB",
        ),
        (name.repeat(16), "longer than 16 MiB"),
    ] {
        assert_file_refused("p.cali", format!("{CALI_HEAD}{lines}"), &["line", words]);
    }
    let nested = format!("{{\"data\":[[{}", "[".repeat(100_000));
    assert_file_refused("p.json", nested, &["recursion limit"]);
    let rows = [gzipped(b"{\"data\":["), bomb(b"[1,0],")].concat();
    assert_file_refused("p.json.gz", rows, &["over 300 times its size"]);
}

fn cube_anchor(metrics: &str, calls: &str, threads: usize) -> String {
    let threads = many(threads, |id| format!("<location Id=\"{id}\"/>"));
    format!(
        "<cube>{metrics}<region id=\"0\"><name>main</name></region>{calls}\
         <systemtreenode Id=\"0\"><locationgroup Id=\"0\">{threads}\
         </locationgroup></systemtreenode></cube>"
    )
}

#[test]
fn cube_files_past_a_limit_are_refused() {
    const TIME: &str = "<metric id=\"0\"><uniq_name>time</uniq_name><dtype>UINT8</dtype></metric>";
    const CALL: &str = "<cnode id=\"0\" calleeId=\"0\">";
    for (anchor, words) in [
        (
            cube_anchor(&TIME.repeat(4097), "", 1).into(),
            "over 4096 metrics",
        ),
        (
            cube_anchor(TIME, &CALL.repeat(5000), 1).into(),
            "over 4096 deep",
        ),
        (bomb(b" ")[..20_000].to_vec(), "unpacks to over"),
    ] {
        assert_file_refused("p.cubex", archive(&[("anchor.xml", &anchor)]), &[words]);
    }

    let (rows, threads) = (1000, 10_000);
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&vec![1; threads]).unwrap();
    let row = packer.finish().unwrap();
    let entries = (0..rows).flat_map(|at| [at * threads, at * row.len(), row.len()]);
    let table = [rows]
        .into_iter()
        .chain(entries)
        .flat_map(|it| (it as u64).to_le_bytes());
    let data = [
        b"ZCUBEX.DATA",
        &Vec::from_iter(table)[..],
        &row.repeat(rows),
    ]
    .concat();
    let anchor = cube_anchor(TIME, &format!("{CALL}</cnode>").repeat(rows), threads);
    let anchor = gzipped(anchor.as_bytes());
    let file = archive(&[
        ("0.index", DENSE),
        ("0.data", &data),
        ("anchor.xml", &anchor),
    ]);
    assert_file_refused("p.cubex", file, &["over 16 values a byte", "uncompressed"]);
}

/// Exports a run, and adds to the archive's definitions.
fn otf2_with(records: &[(u8, Vec<u8>)]) -> Scratch {
    const CHUNK_SIZE_AT: usize = 20;
    const END_OF_FILE: u8 = 2;
    let scratch = Scratch::new();
    made_up::mpi(&scratch.path(RUN));
    succeed(
        scratch
            .ergscope()
            .args(["export", RUN, "--to", "otf2", "-o", "t.otf2"]),
    );
    let mut anchor = fs::read(scratch.path("t.otf2")).unwrap();
    anchor[CHUNK_SIZE_AT..][..8].copy_from_slice(&(16_u64 << 20).to_le_bytes());
    fs::write(scratch.path("t.otf2"), anchor).unwrap();
    let mut file = fs::read(scratch.path("t.def")).unwrap();
    file.truncate(file.iter().rposition(|&it| it == END_OF_FILE).unwrap());
    for (kind, fields) in records {
        file.extend([*kind, 0xff]);
        file.extend((fields.len() as u64).to_le_bytes().iter().chain(fields));
    }
    file.push(END_OF_FILE);
    fs::write(scratch.path("t.def"), file).unwrap();
    scratch
}

#[test]
fn one_long_string_of_otf2_is_not_copied_for_each_reference() {
    const STRING: u8 = 10;
    const REGION: u8 = 15;
    const TREE_NODE_PROPERTY: u8 = 26;
    const LONG: u32 = 1_000_000;
    let ids = |ids: &[u32]| {
        Vec::from_iter(
            ids.iter()
                .flat_map(|id| [4].into_iter().chain(id.to_le_bytes())),
        )
    };
    let string = |id, text: &str| (STRING, [&ids(&[id]), text.as_bytes(), &[0]].concat());
    let long = string(LONG, &"v".repeat(2 * MIB));

    let property = |key: u32| {
        [
            string(key, &key.to_string()),
            (TREE_NODE_PROPERTY, ids(&[0, key, LONG])),
        ]
    };
    let properties = (LONG + 1..LONG + 5000).flat_map(property);
    let scratch = otf2_with(&Vec::from_iter(
        [long.clone()].into_iter().chain(properties),
    ));
    let read = report(&scratch, &["t.otf2"]);
    let keys = read["run"]["metadata"].as_object().unwrap().keys();
    assert_eq!(keys.filter(|it| it.starts_with("100")).count(), 7);

    let renamed = (REGION, [ids(&[0, LONG, 0]), vec![0; 4]].concat());
    assert_refused(
        &otf2_with(&[long, renamed]),
        &["t.otf2"],
        &["t.def", "longer than 1 MiB"],
    );
}

#[test]
fn a_hosts_name_is_cut_and_too_many_sensors_are_told() {
    let counter = |ts| {
        let series = many(300, |n| format!("\"gpu{n}_w\":100,"));
        format!(r#"{{"ph":"C","name":"","pid":1,"ts":{ts},"args":{{{series}}}}}"#)
    };
    let (scratch, host) = (Scratch::new(), "é".repeat(5000));
    let events = [0, 10_000].map(counter).join(",");
    let trace = format!(r#"{{"host_name":"{host}","traceEvents":[{events}]}}"#);
    fs::write(scratch.path("t.json"), trace).unwrap();
    let read = report(&scratch, &["t.json"]);
    read.assert_warns("limit_reached", &["300 metrics", "192 are used"]);
    assert_near(number(&read["energy"]["total_j"]), 192.0, 0.1);
    let exported = succeed(
        scratch
            .ergscope()
            .args(["export", "t.json", "--to", "chrome", "-o", "-"]),
    );
    let exported = text(&exported.stdout);
    assert!(exported.contains(&"é".repeat(512)) && !exported.contains(&"é".repeat(513)));
}

/// A table for each rank would take 1.6 GB.
#[test]
fn ranks_that_share_no_names_take_memory_for_their_own_alone() {
    let scratch = Scratch::new();
    let rows = many(20_000, |n| format!("all,0,{},{n}\nown{n},0,1,{n}\n", n + 2));
    fs::write(
        scratch.path("t.csv"),
        format!("name,start_s,end_s,rank\n{rows}"),
    )
    .unwrap();
    let mut limited = scratch.command("sh");
    limited.args([
        "-c",
        "ulimit -d 500000; exec \"$0\" report --json t.csv",
        ERGSCOPE,
    ]);
    let read = Report::of(&mut limited);
    let extremes = |path| ["rank_min_s", "rank_max_s"].map(|it| number(&read.path(path)[it]));
    assert_eq!(extremes("all"), [2.0, 20_001.0]);
    assert_eq!(extremes("all/own19999"), [0.0, 1.0]);
}

#[test]
fn json_and_rocprofv3_files_past_a_limit_are_refused() {
    let endless = format!("{{\"traceEvents\":[{{\"name\":\"{}", "n".repeat(65 * MIB));
    assert_file_refused("t.json", endless, &["longer than 64 MiB", "quote"]);
    let agents = format!(
        "{{\"rocprofiler-sdk-tool\":[{{\"agents\":[{}]}}]}}",
        "{},".repeat(4097)
    );
    assert_file_refused("7_results.json", agents, &["over 4096 agents"]);
    let header = "Kernel_Name,Agent_Id,Start_Timestamp,End_Timestamp";
    let row = format!("{header}\n\"{}\",1,5,6\n", "k".repeat(MIB));
    assert_file_refused("7_kernel_trace.csv", row, &["line 2", "longer than 1 MiB"]);
}
