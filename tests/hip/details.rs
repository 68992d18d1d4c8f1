//! Kernels' shapes, device memory and calls' arguments, as far as HIP's callback tells them.

use serde_json::json;

use crate::Node;

#[test]
fn each_way_of_launching_gives_its_grid_and_what_the_call_does_not_say_is_null() {
    let Some(node) = Node::mi250x() else { return };
    let (_, report) = node.measure(&["--gpu-arguments"], "shapes");
    let shapes = report["gpu"]["shapes"].as_array().unwrap();
    assert_eq!(shapes.len(), 3);
    for (name, grid, block) in [
        ("hot(Plant)", [4, 3, 2], [32, 2, 1]),
        ("cool(Plant)", [5, 1, 1], [64, 1, 1]),
        ("cool(Plant)", [8, 1, 1], [128, 1, 1]),
    ] {
        let shape = shapes.iter().find(|it| it["grid"] == json!(grid)).unwrap();
        assert_eq!(
            (&shape["name"], &shape["block"]),
            (&json!(name), &json!(block))
        );
        for unknown in ["registers", "shared_bytes", "scratch_bytes"] {
            assert!(shape[unknown].is_null());
        }
    }
    let arguments = report["gpu"]["arguments"].to_string();
    for part in [
        "numBlocks=(4, 3, 2), dimBlocks=(32, 2, 1), args=0x",
        "sharedMemBytes=128, stream=0x0",
        "gridDimX=5, gridDimY=1",
        "localWorkSizeX=128",
        "extra=0x0, startEvent=0x0, stopEvent=0x0, flags=0",
    ] {
        assert!(arguments.contains(part), "{part} in {arguments}");
    }
}

#[test]
fn device_memory_and_kernels_are_followed_through_a_failure_and_a_reset() {
    let Some(node) = Node::mi250x() else { return };
    let (printed, report) = node.measure(&[], "memory");
    let on_second = 5000 + 2 * printed.trim().parse::<u64>().unwrap();
    let mut devices = report["gpu"]["devices"].as_array().unwrap().clone();
    devices.sort_by_key(|device| device["device"].to_string());
    let devices = devices.iter();
    let figures =
        devices.map(|it| json!([it["allocations"], it["allocated_bytes"], it["peak_bytes"]]));
    let expected = [
        json!([3, 5_500_000, 3_000_000]),
        json!([2, on_second, on_second]),
    ];
    assert_eq!(figures.collect::<Vec<_>>(), expected);
    let copies = [("device_to_host", 1024), ("peer_to_peer", 4096)];
    assert_eq!(report.copies(), copies);
    for path in ["before/tiny(Plant)", "after/tiny(Plant)"] {
        assert_eq!(report.path(path)["visits"], 1);
    }
    assert_eq!(report["gpu"]["arguments"], json!([]));
    assert!(report.warnings("not_measured").is_empty());
}
