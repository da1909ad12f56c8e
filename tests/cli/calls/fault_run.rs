//! A thousand calls with side effects, while all that carries them is killed, frozen and starved of memory.
//!
//! The seed fixes which fault meets which call, and after what delay. `PRESTAGE_FAULT_SEED` picks another.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use super::{Inside, launch};
use crate::support::{Run, Running, Sandbox, World, eventually};

const SHELLS: usize = 4;
const CALLS: usize = 1000;
/// How long a process stays frozen. The checks hold for any length.
const FREEZE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
enum Fault {
    Signal(&'static str, Signal),
    /// The test then kills it as the watchdog would, whose patience a busy machine could outlast at any other moment too.
    FreezeWorker,
    KillClient,
    FreezeClient,
    KillKeeper,
    FillMemory,
}

const FAULTS: [Fault; 10] = [
    Fault::Signal("bash", Signal::KILL),
    Fault::Signal("bash", Signal::STOP),
    Fault::Signal("prestage-worker", Signal::KILL),
    Fault::FreezeWorker,
    Fault::Signal("prestage-runner", Signal::KILL),
    Fault::Signal("prestage-runner", Signal::STOP),
    Fault::KillClient,
    Fault::FreezeClient,
    Fault::KillKeeper,
    Fault::FillMemory,
];

struct Site<'a> {
    world: &'a World,
    sandbox: &'a Sandbox<'a>,
    inside: Inside,
}

impl Site<'_> {
    /// The call notes its start and its end in the shell's folder, under a name that only the shell's exports give.
    fn send(&self, number: usize, fault: Option<Fault>) -> Running {
        let middle = match fault {
            Some(Fault::FillMemory) => "tail /dev/zero 2>/dev/null",
            Some(_) => "sleep 0.03",
            None => ":",
        };
        let text = format!(
            "echo began {number} >> \"$LOG\"; echo out {number}; {middle}; echo ended {number} >> \"$LOG\"; return {}",
            number % 5
        );
        let (shell, call) = (format!("s{}", number % SHELLS), format!("c{number}"));
        self.world
            .command(&["exec", &self.sandbox.id, "--json", "--shell", &shell, "--call", &call, "-c", &text])
            .start()
    }

    fn answer(&self, number: usize, fault: Option<Fault>, delay: Duration) -> Value {
        let mut client = self.send(number, fault);
        if let Some(fault) = fault {
            thread::sleep(delay);
            match fault {
                Fault::Signal(name, signal) => self.inside.signal(name, signal),
                Fault::FreezeWorker => {
                    self.inside.signal("prestage-worker", Signal::STOP);
                    thread::sleep(FREEZE);
                    self.inside.signal("prestage-worker", Signal::KILL);
                }
                Fault::KillClient => client.signal(Signal::KILL),
                Fault::KillKeeper => _ = self.world.kill_keepers(),
                Fault::FillMemory => {}
                Fault::FreezeClient => {
                    client.signal(Signal::STOP);
                    thread::sleep(FREEZE);
                    client.signal(Signal::CONT);
                }
            }
        }
        let mut ran = client.finish();
        eventually(format!("an answer to call {number}"), || {
            if ran.stdout.ends_with('\n') {
                return true;
            }
            assert!(ran.code == 137 || ran.stderr.contains("error[sandbox."), "{ran}");
            ran = self.send(number, fault).finish();
            false
        });
        ran.json()
    }
}

#[test]
fn no_call_goes_unanswered_runs_twice_or_is_misreported() {
    let seed = std::env::var("PRESTAGE_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut plan =
        |_| (FAULTS.get(random.usize(..FAULTS.len() * 10)).copied(), Duration::from_micros(random.u64(..60_000)));
    let plan: Vec<_> = (0..CALLS).map(&mut plan).collect();

    let mut world = World::new();
    world.set("PRESTAGE_RUNNER_PAUSE", "300ms");
    let sandbox = launch(&world, &["--memory", "96MiB"]);
    for shell in 0..SHELLS {
        sandbox.run("exec", &["--shell", &format!("s{shell}"), "-c", "cd /tmp; export LOG=effects"]).ok();
    }
    let site = Site { world: &world, sandbox: &sandbox, inside: Inside::of(&sandbox) };
    let answers: BTreeMap<usize, Value> = thread::scope(|scope| {
        let (site, plan) = (&site, &plan);
        let answer = move |number: usize| (number, site.answer(number, plan[number].0, plan[number].1));
        let callers: Vec<_> = (0..SHELLS)
            .map(|first| scope.spawn(move || Vec::from_iter((first..CALLS).step_by(SHELLS).map(answer))))
            .collect();
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });

    let mut effects = String::new();
    eventually("the sandbox to answer", || {
        let read = sandbox.sh("cat /tmp/effects");
        effects = read.stdout;
        read.code == 0
    });
    let mut journal = Vec::new();
    eventually("the journal to have every answer", || {
        journal = sandbox.run("calls", &["--json"]).ok().json_lines();
        journal.iter().all(|call| !call["outcome"].is_null())
    });
    assert_eq!(journal.len(), CALLS + SHELLS);
    let mut counts = BTreeMap::<&str, usize>::new();
    for (number, answer) in &answers {
        let times = |what: &str| effects.matches(&format!("{what} {number}\n")).count();
        let (effect, outcome, printed) =
            ((times("began"), times("ended")), &answer["outcome"], answer["stdout"].as_str().unwrap());
        let (kind, is_true) = match (outcome["result"].as_str().unwrap(), outcome["code"].as_u64()) {
            ("exited", Some(137)) => ("killed", effect.0 <= 1),
            ("exited", code) => ("exited", code == Some(*number as u64 % 5) && effect == (1, 1) && !printed.is_empty()),
            ("did_not_run", _) => ("did not run", effect == (0, 0) && printed.is_empty()),
            ("unknown", _) => ("unknown", effect.0 <= 1),
            _ => ("other", false),
        };
        let recorded = &journal.iter().find(|call| call["id"] == answer["call"]).unwrap()["outcome"];
        assert!(
            is_true
                && effect.1 <= effect.0
                && ["", &format!("out {number}\n")].contains(&printed)
                && recorded == outcome,
            "seed {seed}: call {number} met {:?}, had the effects {effect:?}, is journalled as {recorded} and got {answer}",
            plan[*number]
        );
        *counts.entry(kind).or_default() += 1;
    }
    println!("seed {seed}: {} faults, {counts:?}", plan.iter().filter(|(fault, _)| fault.is_some()).count());
    assert!(counts["exited"] > CALLS / 2 && counts.len() >= 3, "the faults were too many or too few: {counts:?}");
}
