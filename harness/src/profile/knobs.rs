//! What a profile can be run with, and swept over.

use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, ValueEnum};
use heddle_engine::{Driver, Options, Profiling};
use serde::Serialize;

const MAX_POINTS: usize = 64;
const MAX_RATE: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    /// A proposal passes if it still fits
    #[default]
    Fit,
    /// It fails if another has changed its node
    Version,
}

#[derive(Args, Clone, Copy, Debug, Serialize)]
pub struct Knobs {
    /// Offer this many single containers a second, and count latency from when each was due
    #[arg(long, value_name = "R", value_parser = rate, help_heading = "Load")]
    pub rate: Option<f64>,
    /// Hold a steady state for this long, as in 5s [default: one pass, or 1s with --rate]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Load")]
    #[serde(skip)]
    pub duration: Option<Duration>,
    /// The part of the cluster that other apps hold from the start
    #[arg(long, value_name = "0..1", default_value_t = 0.0, value_parser = part, help_heading = "Load")]
    pub fullness: f64,
    /// The part of the apps that go to one leaf
    #[arg(long, value_name = "0..1", default_value_t = 0.0, value_parser = part, help_heading = "Load")]
    pub skew: f64,

    /// The proposals that a worker sends at once
    #[arg(long, value_name = "N", default_value_t = Options::default().batch_size, value_parser = batch_size, help_heading = "Pipeline")]
    pub batch_size: usize,
    /// The batches that a worker may be ahead of the committer: a power of two
    #[arg(long, value_name = "N", default_value_t = Options::default().queue_capacity, value_parser = queue_capacity, help_heading = "Pipeline")]
    pub queue_capacity: usize,
    /// The most shards for workers to share out [default: one for every 16 nodes]
    #[arg(long, value_name = "N", help_heading = "Pipeline")]
    pub shards: Option<NonZeroU32>,
    /// Add this to each decision on a worker, as in 500ns or 2us
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = cost, help_heading = "Pipeline")]
    pub decision_ns: u64,
    /// Add this to each commit
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = cost, help_heading = "Pipeline")]
    pub commit_ns: u64,
    /// Add this to each event that the caller reads
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = cost, help_heading = "Pipeline")]
    pub caller_ns: u64,

    /// What the committer checks a proposal by
    #[arg(long, value_enum, default_value_t, help_heading = "Design switches")]
    pub validate: Validation,
    /// Reject a whole batch if any of it is rejected
    #[arg(long, help_heading = "Design switches")]
    pub all_or_nothing: bool,
    /// Let every worker plan every ask
    #[arg(long, help_heading = "Design switches")]
    pub no_division: bool,
    /// Let every worker place on any node
    #[arg(long, help_heading = "Design switches")]
    pub no_home_shards: bool,
    /// Hand even a steady stream of tiny rounds to a worker
    #[arg(long, help_heading = "Design switches")]
    pub always_hand_off: bool,
    /// Add this between cutting a snapshot and planning on it
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = cost, help_heading = "Design switches")]
    pub snapshot_ns: u64,
}

impl Knobs {
    pub fn options(&self, driver: Driver) -> Options {
        let mut options = Options::new(driver);
        (options.batch_size, options.queue_capacity, options.shards) =
            (self.batch_size, self.queue_capacity, self.shards);
        options.profiling = Profiling::Full;
        let own = &mut options.experiments;
        (own.validate_by_version, own.all_or_nothing) = (self.validate == Validation::Version, self.all_or_nothing);
        (own.no_division, own.no_home_shards) = (self.no_division, self.no_home_shards);
        own.always_hand_off = self.always_hand_off;
        [own.decision_cost, own.commit_cost, own.event_cost, own.snapshot_delay] =
            [self.decision_ns, self.commit_ns, self.caller_ns, self.snapshot_ns].map(Duration::from_nanos);
        options
    }

    /// The options that turn on rival designs, as they were given.
    pub fn switches(&self) -> Vec<&'static str> {
        let switches = [
            (self.no_division, "--no-division"),
            (self.no_home_shards, "--no-home-shards"),
            (self.validate == Validation::Version, "--validate version"),
            (self.all_or_nothing, "--all-or-nothing"),
            (self.always_hand_off, "--always-hand-off"),
            (self.snapshot_ns > 0, "--snapshot-ns"),
        ];
        switches.into_iter().filter_map(|(is_on, name)| is_on.then_some(name)).collect()
    }
}

fn within<T: FromStr + PartialOrd + std::fmt::Display>(text: &str, least: T, most: T) -> Result<T, String> {
    text.parse()
        .ok()
        .filter(|own| *own >= least && *own <= most)
        .ok_or(format!("{text:?} is not a number from {least} to {most}"))
}

fn rate(text: &str) -> Result<f64, String> {
    within(text, 1.0, MAX_RATE)
}

pub fn part(text: &str) -> Result<f64, String> {
    text.strip_suffix('%').map_or_else(|| within(text, 0.0, 1.0), |percent| Ok(within(percent, 0.0, 100.0)? / 100.0))
}

fn batch_size(text: &str) -> Result<usize, String> {
    within(text, 1, 1 << 16)
}

fn queue_capacity(text: &str) -> Result<usize, String> {
    within(text, 1usize, 1024)
        .ok()
        .filter(|own| own.is_power_of_two())
        .ok_or(format!("{text:?} is not a power of two up to 1024"))
}

/// A bare number is in the given unit.
fn time(text: &str, unit: &str) -> Option<Duration> {
    humantime::parse_duration(text).or_else(|_| humantime::parse_duration(&format!("{text}{unit}"))).ok()
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = time(text, "s").filter(|own| !own.is_zero() && own.as_secs() <= 3600);
    duration.ok_or(format!("{text:?} is not a time such as 500ms or 5s, up to an hour"))
}

fn cost(text: &str) -> Result<u64, String> {
    let cost = time(text, "ns").filter(|&own| own <= Duration::from_millis(100));
    cost.map(|own| own.as_nanos() as u64).ok_or(format!("{text:?} is not a time such as 500ns or 2us, up to 100ms"))
}

/// One run's settings.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub workers: usize,
    pub knobs: Knobs,
}

/// `NAME=V1,V2,...`
#[derive(Clone, Debug)]
pub struct Sweep {
    pub name: String,
    pub values: Vec<String>,
}

impl Sweep {
    /// Returns the value as a number too.
    pub fn apply(&self, value: &str, Point { mut workers, mut knobs }: Point) -> Result<(Point, f64), String> {
        fn set<T: Copy>(knob: &mut T, value: Result<T, String>) -> Result<T, String> {
            value.inspect(|&value| *knob = value)
        }
        let number = match self.name.as_str() {
            "workers" | "virtual-workers" => set(&mut workers, within(value, 1, Driver::MAX_WORKERS))? as f64,
            "shards" => knobs.shards.insert(within(value, NonZeroU32::MIN, NonZeroU32::MAX)?).get().into(),
            "batch-size" | "batch" => set(&mut knobs.batch_size, batch_size(value))? as f64,
            "queue-capacity" | "queue" => set(&mut knobs.queue_capacity, queue_capacity(value))? as f64,
            "fullness" => set(&mut knobs.fullness, part(value))?,
            "skew" => set(&mut knobs.skew, part(value))?,
            "rate" => *knobs.rate.insert(rate(value)?),
            "decision-ns" => set(&mut knobs.decision_ns, cost(value))? as f64,
            "commit-ns" => set(&mut knobs.commit_ns, cost(value))? as f64,
            "caller-ns" => set(&mut knobs.caller_ns, cost(value))? as f64,
            "snapshot-ns" => set(&mut knobs.snapshot_ns, cost(value))? as f64,
            _ => {
                return Err("a sweep is over workers, shards, batch-size, queue-capacity, fullness, skew, rate, \
                            decision-ns, commit-ns, caller-ns or snapshot-ns"
                    .into());
            }
        };
        Ok((Point { workers, knobs }, number))
    }
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) = text.split_once('=').ok_or("expected NAME=V1,V2,... as in workers=1,2,4")?;
        let values = Vec::from_iter(values.split(',').map(str::trim).filter(|own| !own.is_empty()).map(String::from));
        if !(1..=MAX_POINTS).contains(&values.len()) {
            return Err(format!("expected 1 to {MAX_POINTS} values"));
        }
        let sweep = Self { name: name.trim().to_lowercase().replace('_', "-"), values };
        sweep
            .values
            .iter()
            .try_for_each(|value| sweep.apply(value, Point { workers: 1, knobs: Knobs::default() }).map(drop))?;
        Ok(sweep)
    }
}

impl Default for Knobs {
    fn default() -> Self {
        let matches = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        clap::FromArgMatches::from_arg_matches(&matches).expect("every knob has a default")
    }
}
