//! `ergscope env`, evaluated by real shells.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{Outcome, Sandbox, assert_mentions};

const SHELLS: [&str; 2] = ["sh", "bash"];

#[test]
fn env_is_idempotent_and_undo_is_exact() {
    let script = r#"
        env | sort >before
        eval "$(ergscope env --undo)"; env | sort >needlessly-undone
        eval "$(ergscope env --scorep-amd)"; env | sort >once
        eval "$(ergscope env)"; env | sort >twice
        eval "$(ergscope env --undo)"; env | sort >undone"#;
    let awkward = b"/it's  $(touch ran) `touch ran` \"\\\n\xff*";
    for shell in SHELLS {
        let sandbox = Sandbox::new();
        sandbox
            .command(shell)
            .args(["-euc", script])
            .env("CPATH", OsStr::from_bytes(awkward))
            .env("LIBRARY_PATH", "")
            .env("INSTALL_DIR", "/opt/mine")
            .env("PKG_CONFIG_PATH", ":/a::/b:")
            .env("CMAKE_PREFIX_PATH", ":")
            .stdout_text();
        let read = |name: &str| fs::read(sandbox.path("work").join(name)).unwrap();
        assert_eq!(read("before"), read("needlessly-undone"));
        assert_ne!(read("before"), read("once"));
        assert_eq!(read("once"), read("twice"));
        assert_eq!(read("before"), read("undone"));
        assert!(!sandbox.path("work/ran").exists());
    }
}

#[test]
fn env_puts_the_prefix_first_and_never_adds_the_current_folder() {
    for shell in SHELLS {
        let sandbox = Sandbox::new();
        let prefix = sandbox.ergscope(&["config", "--prefix"]).stdout_text();
        let prefix = prefix.trim_end();
        let after = sandbox
            .command(shell)
            .args(["-euc", "eval $(ergscope env); env"])
            .envs([("CPATH", "/mine"), ("LD_LIBRARY_PATH", "")])
            .stdout_text();
        for line in [
            format!("CPATH={prefix}/include:/mine\n"),
            format!("LIBRARY_PATH={prefix}/lib\n"),
            format!("LD_LIBRARY_PATH={prefix}/lib\n"),
            format!("PKG_CONFIG_PATH={prefix}/lib/pkgconfig\n"),
            format!("CMAKE_PREFIX_PATH={prefix}\n"),
        ] {
            assert_mentions(&after, &[&line]);
        }
    }
}

#[test]
fn undo_keeps_later_additions_and_removes_other_versions() {
    let script = r#"
        eval "$(ergscope env)"
        CPATH=/first:$CPATH:/old/prefix-0123456789abcdef/include:/last
        eval "$(ergscope env --undo)"
        echo "$CPATH""#;
    assert_eq!(Sandbox::new().shell(script).stdout_text(), "/first:/last\n");
}
