//! Random clusters and commands under the auditor, which checks every container against strict order.
//!
//! A failure names its seed. `HEDDLE_SEEDS=FIRST..END` runs other seeds than CI does.

mod gangs;
mod operations;
mod restarts;
mod setup;
mod world;

use std::time::Duration;

use heddle_engine::*;
use heddle_harness::audit::Auditor;
use world::World;

const BATCHES: usize = 40;
/// No batch of these worlds needs nearly so many steps, so more means a livelock.
const MOST_STEPS: u32 = 5_000_000;

fn seeds(default: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("HEDDLE_SEEDS") else { return 0..default };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

struct Run {
    seed: u64,
    world: World,
    engine: Engine,
    auditor: Auditor,
    events: Vec<Event>,
    unapplied: usize,
}

impl Run {
    fn new(seed: u64, driver: Driver) -> Self {
        Self::experimenting(seed, driver, Experiments::default())
    }

    fn experimenting(seed: u64, driver: Driver, experiments: Experiments) -> Self {
        let mut options = Options::new(driver);
        options.experiments = experiments;
        Self::of(World::new(seed), seed, options)
    }

    fn of(world: World, seed: u64, mut options: Options) -> Self {
        let (driver, experiments) = (options.driver, options.experiments);
        options.profiling = [Profiling::Counters, Profiling::Full][(seed / 5 % 2) as usize];
        options.batch_size = [1, 2, 8, 128][seed as usize % 4];
        (options.pin, options.clock) = (false, world.clock);
        // The bound that docs/architecture.md gives.
        let grace = 36 * options.batch_size.max(driver.workers()) as u64;
        let auditor = Auditor::new(&world.config);
        let auditor = if experiments == Experiments::default() { auditor.checking_order(grace) } else { auditor };
        Self {
            seed,
            engine: Engine::start(&world.config, &options).unwrap(),
            world,
            auditor,
            events: Vec::new(),
            unapplied: 0,
        }
    }

    fn send(&mut self, commands: Vec<Command>) {
        self.auditor.sent(self.engine.send(commands.clone()).unwrap(), commands);
        self.unapplied += 1;
    }

    fn step(&mut self) {
        for event in self.engine.poll(Duration::from_micros(50)).unwrap().into_iter().flatten() {
            self.auditor.observe(&event).unwrap_or_else(|violation| panic!("seed {}: {violation}", self.seed));
            self.world.follow(&event);
            self.unapplied -= usize::from(matches!(event, Event::Applied(_)));
            self.events.push(event);
        }
    }

    fn settle(&mut self) {
        for _ in 0..MOST_STEPS {
            if self.unapplied == 0 && self.events.last() == Some(&Event::Settled) {
                return;
            }
            self.step();
        }
        panic!("seed {}: the engine never settled", self.seed);
    }

    /// With `overlap`, some batches arrive in the middle of placement.
    fn play(self, overlap: bool) -> Self {
        self.start(overlap).finish()
    }

    fn start(mut self, overlap: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(!self.seed);
        for index in 0..BATCHES {
            let commands = if index == 0 { self.world.first_batch() } else { self.world.next_batch() };
            self.send(commands);
            if overlap && random.bool() {
                let steps = 1 << random.u8(..10);
                (0..steps).for_each(|_| {
                    if self.unapplied > 0 || self.events.last() != Some(&Event::Settled) {
                        self.step()
                    }
                });
            } else {
                self.settle();
            }
        }
        self
    }

    fn finish(mut self) -> Self {
        let commands = self.world.last_batch();
        self.send(commands);
        self.settle();
        assert_eq!(self.auditor.finish(), Ok(Vec::new()), "seed {}", self.seed);
        assert_eq!(self.auditor.used(), Resource::ZERO, "seed {}", self.seed);
        self
    }
}

fn virtual_workers(seed: u64) -> Driver {
    Driver::Virtual { workers: 1 + (seed / 4 % 16) as usize, seed }
}

#[test]
fn one_thread_places_in_strict_order() {
    let placed: u64 = seeds(300).map(|seed| Run::new(seed, Driver::Inline).play(false).engine.stats().accepted).sum();
    assert!(placed > 100_000);
}

#[test]
fn the_worlds_reach_every_kind_of_placement() {
    let events: Vec<Event> = (0..60).flat_map(|seed| Run::new(seed, Driver::Inline).play(false).events).collect();
    let count = |is_counted: &dyn Fn(&Event) -> bool| events.iter().filter(|event| is_counted(event)).count();
    let granted = |level, per_task| {
        count(
            &|event| matches!(event, Event::Allocated(new) if new.locality == level && new.task.is_some() == per_task),
        )
    };
    let unreserved = |why| count(&|event| matches!(event, Event::Unreserved { cause, .. } if *cause == why));
    let counts = [
        [Locality::Node, Locality::Rack, Locality::Any].map(|level| granted(level, false)),
        [Locality::Node, Locality::Rack, Locality::Any].map(|level| granted(level, true)),
        [UnreserveCause::Fulfilled, UnreserveCause::Traded, UnreserveCause::Dropped].map(unreserved),
        [
            count(&|event| matches!(event, Event::Resized(_))),
            count(&|event| matches!(event, Event::Verdict { verdict: Ok(Some(_)), .. })),
            count(&|event| matches!(event, Event::Delayed(_))),
        ],
    ];
    assert!(counts.as_flattened().iter().all(|&count| count >= 20), "{counts:?}");
}

#[test]
fn the_worlds_reach_every_kind_of_operation() {
    let runs: Vec<_> = (0..200).map(|seed| Run::new(seed, Driver::Inline).play(false).events).collect();
    let count = |is_counted: &dyn Fn(&Event) -> bool| runs.iter().flatten().filter(|event| is_counted(event)).count();
    let has_retired = |tree: &QueueTree| tree.queues().iter().any(|queue| queue.origin == Origin::Retired);
    let moves = runs.iter().map(|events| {
        let mut accepted = std::collections::HashSet::new();
        events.iter().filter(|event| matches!(event, Event::Accepted { app, .. } if !accepted.insert(*app))).count()
    });
    let counts = [
        moves.sum(),
        count(&|event| matches!(event, Event::Reloaded(new) if has_retired(&new.tree))),
        count(&|event| matches!(event, Event::Refused { reason: Refusal::InvalidReload(_), .. })),
        count(&|event| matches!(event, Event::QueuesChanged(all) if matches!(all[0], QueueChange::Set { .. }))),
        count(&|event| matches!(event, Event::QueuesChanged(all) if matches!(all[0], QueueChange::Removed(_)))),
        count(&|event| matches!(event, Event::Expired(_))),
        count(&|event| matches!(event, Event::WouldPreempt { .. })),
        count(&|event| matches!(event, Event::Released { cause: ReleaseCause::Preempted, .. })),
        count(&|event| matches!(event, Event::Unreserved { cause: UnreserveCause::Preempted, .. })),
    ];

    assert!(counts.iter().all(|&count| count >= 20), "{counts:?}");
}

#[test]
fn stalling_workers_place_in_strict_order() {
    let stats: Vec<Stats> =
        seeds(900).map(|seed| Run::new(seed, virtual_workers(seed)).play(false).engine.stats()).collect();
    assert!(stats.iter().filter(|stats| stats.divided_rounds > 0 && stats.takeovers > 0).count() > 20);
}

#[test]
fn commands_that_overtake_proposals_break_no_rule() {
    let stats: Vec<Stats> =
        seeds(600).map(|seed| Run::new(seed, virtual_workers(seed)).play(true).engine.stats()).collect();
    use Rejection::*;
    for reason in [
        AskGone,
        NodeGone,
        NodeFull,
        Blacklisted,
        WrongPartition,
        WrongLocality,
        AlreadyReleased,
        UserLimit,
        QueueLimit,
        Voided,
    ] {
        assert!(stats.iter().any(|stats| stats.rejected_for(reason) > 0), "no seed met {reason:?}");
    }
}

#[test]
fn real_threads_break_no_rule() {
    let run =
        |seed: u64| Run::new(seed, Driver::Threads { workers: 1 + seed as usize % 5 }).play(!seed.is_multiple_of(3));
    assert!(seeds(100).map(|seed| run(seed).engine.stats().accepted).sum::<u64>() > 30_000);
}

#[test]
fn modelled_workers_place_in_strict_order() {
    let driver = |seed| Driver::Modelled { workers: 1 + (seed / 4 % 16) as usize, costs: CostModel::FIXED };
    let stats: Vec<Stats> = seeds(120).map(|seed| Run::new(seed, driver(seed)).play(false).engine.stats()).collect();
    assert!(stats.iter().any(|stats| stats.divided_rounds > 0));
}

#[test]
fn rival_designs_pass_no_limit_and_leave_nothing_waiting() {
    let run = |seed: u64| {
        let mut own = Experiments::default();
        [own.validate_by_version, own.all_or_nothing, own.no_division, own.no_home_shards] =
            [1, 2, 4, 8].map(|bit| (1 + seed % 15) & bit > 0);
        Run::experimenting(seed, virtual_workers(seed), own).play(seed.is_multiple_of(2)).engine.stats()
    };
    let stats: Vec<Stats> = seeds(300).map(run).collect();
    for reason in [Rejection::NodeChanged, Rejection::BatchFailed] {
        assert!(stats.iter().any(|stats| stats.rejected_for(reason) > 0), "no seed met {reason:?}");
    }
}

#[test]
fn seeds_that_reach_rare_states_break_no_rule() {
    // A reservation after the trades were drawn up, a barrier behind a strict ask, a reload during a round of
    // preemption, and rounds that are always due.
    Run::new(22_328, Driver::Inline).play(false);
    for (seed, overlap) in [(3263, false), (22_710, false), (23_360, true)] {
        Run::new(seed, virtual_workers(seed)).play(overlap);
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in seeds(20) {
        let [first, second] = [(); 2].map(|()| Run::new(seed, virtual_workers(seed)).play(true).events);
        assert!(first == second, "seed {seed}");
    }
}
