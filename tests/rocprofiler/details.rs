//! Kernels' shapes, device memory and calls' arguments.

use serde_json::json;

use crate::{Node, VERSIONS, by_device, rows};

#[test]
fn a_kernels_grid_is_in_blocks_of_which_the_last_may_be_partial() {
    for version in VERSIONS {
        let report = Node::new(version).measure(&[], "few");
        let fields = ["name", "grid", "block", "registers", "calls"];
        assert_eq!(
            rows(&report["gpu"]["shapes"], &fields),
            [json!(["step(int)", [32, 1, 1], [64, 2, 1], 32, 95])]
        );
        let fields = ["shared_bytes", "scratch_bytes"];
        assert_eq!(rows(&report["gpu"]["shapes"], &fields), [json!([4096, 16])]);
        assert_eq!(report["gpu"]["arguments"], json!([]));
    }
}

#[test]
fn device_memory_follows_frees_failures_a_reset_and_calls_that_bypass_hip() {
    for (version, options) in [([0, 4], &[][..]), ([1, 0], &["--hsa-calls"])] {
        let report = Node::new(version).measure(options, "memory");
        report.assert_clean();
        let fields = ["allocations", "allocated_bytes", "peak_bytes"];
        assert_eq!(
            by_device(&report["gpu"]["devices"], &fields),
            [json!([4, 3017, 3000]), json!([3, 701, 700])]
        );
        let regions = report["gpu"]["regions"].as_array().unwrap();
        let bytes = |name: &str| {
            let region = regions.iter().find(|it| it["name"] == name).unwrap();
            by_device(&region["devices"], &["allocated_bytes"])
        };
        assert_eq!(bytes("grow"), [json!([3000]), json!([500])]);
        assert_eq!(bytes("offload"), [json!([0]), json!([200])]);
        assert_eq!(bytes("reset"), [json!([7]), json!([1])]);
        assert_eq!((report.visits("before"), report.visits("after")), (1, 1));
        assert_eq!(report.find_region("hsa_amd_pointer_info"), None);
        let hsa_call = report.find_region("hsa_amd_memory_pool_free");
        assert_eq!(hsa_call.is_some(), !options.is_empty());

        // A kernel made each of these, so only the addresses tell which way it went.
        let expected = [
            ("device_to_device", 100),
            ("device_to_host", 300),
            ("peer_to_peer", 200),
        ];
        assert_eq!(report.copies(), expected);
    }
}

#[test]
fn memory_that_cannot_be_counted_is_named() {
    let report = Node::new([1, 0]).measure(&[], "mapped");
    report.assert_warns("not_measured", &["device memory", "hipMemCreate"]);
}

#[test]
fn arguments_are_recorded_on_request() {
    for version in [[0, 5], [1, 2]] {
        let report = Node::new(version).measure(&["--gpu-arguments"], "few");
        let all = rows(&report["gpu"]["arguments"], &["name", "arguments", "calls"]);
        assert_eq!(all.len(), 2, "{all:?}");
        assert!(all.contains(&json!(["hipMalloc", "second=64, third=0", 1])));
        assert!(all.contains(&json!(["hipLaunchKernel", "second=1, third=3", 95])));
    }
}
