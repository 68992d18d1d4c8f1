//! Many trials side by side, each with a fault at a random moment.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use super::trial::{Fault, Plan, Progress, STEPS, carry_out};
use super::verdict::{Cost, judge};
use super::{first_seed, sized};
use crate::build;
use crate::support::{Scratch, succeed, text};

const KILLS: [Fault; 5] = [
    Fault::KillProgram,
    Fault::KillCollector,
    Fault::KillBoth,
    Fault::KillJob,
    Fault::KillRun,
];

const OTHERS: [Fault; 6] = [
    Fault::StopCollector,
    Fault::FillDisk,
    Fault::FillTmpfs,
    Fault::LimitCollector,
    Fault::LimitProgram,
    Fault::LimitAll,
];

/// They mostly wait.
const SIDE_BY_SIDE: usize = 8;

#[test]
fn no_fault_harms_the_program_or_loses_more_than_is_stated() {
    let (scratch, program) = build("steady");
    Progress::ledger(&scratch);
    let alone = ["paces", "ledger", &STEPS.to_string(), "1"];
    let result = text(&succeed(scratch.command(&program).args(alone)).stdout);

    let kills = KILLS.into_iter().cycle().take(sized(20, 500));
    let others = OTHERS.into_iter().cycle().take(sized(18, 240));
    let waiting = Mutex::new((first_seed() << 32..).zip(kills.chain(others)));
    let next = || waiting.lock().unwrap().next();
    let try_one = |(seed, fault)| {
        let plan = Plan::new(fault, seed);
        let cost = catch_unwind(|| {
            let scratch = Scratch::new();
            judge(
                &plan,
                &carry_out(&plan, &program, &scratch),
                &result,
                &scratch,
            )
        });
        (
            fault,
            cost.inspect_err(|_| eprintln!("that was {plan:?}")).ok(),
        )
    };
    let mut costs = BTreeMap::<_, Vec<_>>::new();
    thread::scope(|scope| {
        let work = || Vec::from_iter(std::iter::from_fn(next).map(try_one));
        let workers = [(); SIDE_BY_SIDE].map(|()| scope.spawn(work));
        for (fault, cost) in workers.into_iter().flat_map(|it| it.join().unwrap()) {
            costs.entry(fault).or_default().push(cost);
        }
    });
    for (fault, costs) in &costs {
        println!("{fault:?}: {}", summary(costs));
    }
    assert!(costs.values().flatten().all(Option::is_some));
}

fn summary(costs: &[Option<Cost>]) -> String {
    let count = |cost| costs.iter().filter(|&&it| it == cost).count();
    let tails = costs.iter().filter_map(|cost| match cost {
        Some(Cost::Tail(lost)) => Some(*lost),
        _ => None,
    });
    format!(
        "{} trials, {} failed, {} before the start, {} lost nothing, {} told their loss, \
         {} broke off at most {} ms early",
        costs.len(),
        count(None),
        count(Some(Cost::NotStarted)),
        count(Some(Cost::Nothing)),
        count(Some(Cost::Told)),
        tails.clone().count(),
        tails.max().unwrap_or(Duration::ZERO).as_millis(),
    )
}
