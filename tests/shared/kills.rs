//! What is left after SIGKILL.

use crate::Machine;

/// `left` lists what is in the temporary folders and Ann's home, but for the libraries.
const LEFT: &str = r#"left() {
    await all_have_ended
    find /tmp /var/tmp /dev/shm . -mindepth 1 -name .cache -prune -o ! -name work -print | sort
    grep -o '@.*' /proc/net/unix || true
}
named() { for pid in $(pids); do [[ $(tr '\0' ' ' </proc/$pid/cmdline) != $1* ]] || echo $pid; done; }
# Stopped first, so that none can act on the end of another.
slay() { kill -STOP "$@" || true; kill -9 "$@" || true; }
# `ergscope run` starts its witness once it has told the collector of the program.
settled() { [ -n "$(named cat)" ] && [ -n "$(named signal-witness)" ]; }
echo node >/proc/sys/kernel/hostname"#;

#[test]
fn a_run_leaves_only_its_folder_whoever_is_killed() {
    let Some(machine) = Machine::new() else {
        return;
    };
    for (victims, left) in [
        ("$(named 'ergscope run'); slay $(named cat)", &[][..]),
        ("$(named ergscope-collector) $(named cat)", &[]),
        ("$(pids)", &["./run.erg/running.json"]),
    ] {
        let output = machine.shell(&format!(
            r#"{LEFT}
            rm -rf run.erg
            ann ergscope run -q -o run.erg -- cat < <(sleep 200) &
            await settled
            slay {victims}
            left"#
        ));
        let run = [
            "./run.erg",
            "./run.erg/node-node.ergs",
            "./run.erg/run.json",
        ];
        output.assert_prints(&[&run, left].concat());
    }
}

#[test]
fn a_temporary_run_goes_with_its_program_or_its_collector_and_else_is_swept() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{LEFT}
        build
        kill_() {{
            ann CALI_CONFIG=runtime-report ./work step 'exec cat' < <(sleep 200) &
            runs() {{ [ -n "$(named cat)" ]; }} && await runs
            eval "slay $1"
            left | grep -c temporary-'[0-9a-f]*$' || true
        }}
        age() {{ find /tmp -mindepth 1 -exec touch -d "$1 ago" {{}} +; }}
        kill_ '$(named ./work) $(named cat)'
        kill_ '$(named ergscope-collector) $(named cat)'
        kill_ '$(named ergscope-collector) $(pids)'
        ann ergscope clean | grep -c temporary || true
        age '11 minutes' && ann ergscope clean | grep -c temporary
        ann ergscope config --prefix >/dev/null
        kill_ '$(named ergscope-collector) $(pids)'
        bob mkdir /tmp/.ergscope-temporary-bobs
        age '8 days' && ann CALI_CONFIG=runtime-report ./work step
        left"#
    ));
    let bobs = "/tmp/.ergscope-temporary-bobs";
    output.assert_prints(&["0", "0", "1", "0", "1", "1", bobs]);
}

#[test]
fn unfinished_work_is_private_and_goes_with_a_killed_command() {
    let Some(machine) = Machine::new() else {
        return;
    };
    // An export waits for a reader of its pipe, and the prefix for a compiler that never ends.
    let output = machine.shell(&format!(
        r#"{LEFT}
        umask 0 && ann mkfifo pipe
        printf 'name,start_ns,end_ns\nstep,0,1000\n' >times.csv
        printf '#!/bin/sh\n[ $1 = --version ] || exec sleep 200\n' >slow && chmod +x slow
        interrupt() {{
            local place=$1 && shift
            ann setsid "$@" &
            is_busy() {{ compgen -G "$place/*" >/dev/null; }} && await is_busy
            stat -c %a $place
            kill -9 -- -$(named 'ergscope ')
            await all_have_ended
        }}
        interrupt '/tmp/.ergscope-export-*' ergscope export times.csv --to folded -o pipe
        interrupt '.cache/ergscope/current/.ergscope-scratch-*' env FC=./slow ergscope config --libs
        find .cache -name '.ergscope-*'
        left"#
    ));
    output.assert_prints(&["700", "700", "./pipe", "./slow", "./times.csv"]);
}
