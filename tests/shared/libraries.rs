//! Where the libraries are unpacked, and that no other user can swap them.

use crate::Machine;

/// `home` prints the folder that Ann's prefix is in.
const HOME: &str = r#"home() { dirname "$(ann "$@" ergscope config --prefix)"; }"#;

#[test]
fn a_read_only_home_and_noexec_folders_give_way_to_the_next_place() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        "{HOME}
         ann mkdir runs && mount --bind runs runs && mount --rbind . . && cd \"$PWD\"
         mount -o remount,bind,ro . && cd runs
         home
         mount -o remount,noexec /tmp && home
         ann SLURM_JOB_NUM_NODES=2 ergscope run -q -- true 2>&1 | grep -c 'will load libraries'
         build && ann ergscope run -q -o run.erg -- ./work step
         ann ergscope config --libs >/dev/null
         mount -o remount,noexec /var/tmp && home
         mount -o remount,noexec /dev/shm
         ann ergscope run -- echo started || echo $?"
    ));
    let homes = ["/tmp", "/var/tmp", "/dev/shm"].map(|it| format!("{it}/ergscope-40001"));
    let output = output.assert_prints(&[&homes[0], &homes[1], "1", &homes[2], "125"]);
    output.assert_tells(&[
        "programs will load libraries from /var/tmp/ergscope-40001, which another user can make",
        "found no folder for ergscope's libraries; set ERGSCOPE_HOME",
        "Read-only file system",
        "\"/dev/shm/ergscope-40001\": it is mounted noexec",
    ]);
    let report = machine.report("runs/run.erg");
    assert_eq!(report.visits("step"), 1);
    assert_eq!(report["run"]["complete"], true);
}

#[test]
fn a_temporary_place_that_another_user_made_first_is_passed_over() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        "{HOME}
         ann mkdir -m 700 /tmp/own && ann ln -s own /tmp/alias
         bob mkdir -m 777 /tmp/ergscope-40001 /tmp/bobs
         bob ln -s /tmp/own /var/tmp/ergscope-40001
         home HOME= TMPDIR=/tmp/bobs
         find /tmp/ergscope-40001 /tmp/bobs /tmp/own -mindepth 1
         home HOME= TMPDIR=/tmp/alias"
    ));
    output.assert_prints(&["/dev/shm/ergscope-40001", "/tmp/alias/ergscope-40001"]);
}

#[test]
fn a_chosen_place_that_another_user_could_swap_is_refused_with_the_cause() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        "{HOME}
         cd /tmp && bob mkdir -m 1777 bobs && ann mkdir -m 777 open && ann mkdir -m 1777 sticky
         ann mkdir -m 775 team && ann mkdir own && bob ln -s own link && ann ln -s open detour
         ann mkdir bobs/home open/home
         for place in bobs/home open/home detour/home link/home team team/home sticky/home; do
             home ERGSCOPE_HOME=/tmp/$place
         done
         chmod g+w sticky/home/current/lib && home ERGSCOPE_HOME=/tmp/sticky/home

         # A group of her own, as many systems give each user.
         echo 'ann:x:40001:40001::/:/bin/sh' >passwd && mount --bind passwd /etc/passwd
         echo 'ann:x:40001:' >group && mount --bind group /etc/group
         home ERGSCOPE_HOME=/tmp/team
         echo 'ann:x:40001:bob' >group && home ERGSCOPE_HOME=/tmp/team"
    ));
    let mut homes = ["/mnt/home/ann/.cache/ergscope"; 10];
    (homes[6], homes[8]) = ("/tmp/sticky/home", "/tmp/team");
    output.assert_prints(&homes).assert_tells(&[
        r#""/tmp/bobs/home": "/tmp/bobs" belongs to another user"#,
        r#""/tmp/open/home": every user can write to "/tmp/open""#,
        r#""/tmp/detour/home": every user can write to "/tmp/open""#,
        r#""/tmp/link/home": the link "/tmp/link" is another user's"#,
        r#""/tmp/team": its group can write to it"#,
        r#""/tmp/team/home": its group can write to "/tmp/team""#,
        r#"/lib": its group can write to it"#,
    ]);
}

#[test]
fn no_umask_opens_the_libraries_and_one_that_was_opened_is_replaced() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(
        "umask 0 && ann ergscope env >/dev/null
         prefix=$(ann ergscope config --prefix) && library=$prefix/lib/libergscope.so
         basename $prefix/fortran-*/ergscope.mod
         chmod 666 $library && before=$(stat -c %i $library)
         exec 3<$library && ann ergscope config --prefix >/dev/null
         [ $before != $(stat -c %i $library) ] && echo replaced
         find .cache ! -type l -perm /022
         bob flock -n $prefix/.lock true || echo cannot lock",
    );
    output.assert_prints(&["ergscope.mod", "replaced", "cannot lock"]);
}
