//! The engine's books and counters as text: on each line a name, a tab, and numbers with blanks between them.

use anyhow::Result;
use heddle_engine::{Engine, Metrics, Rejection, Resource};

/// `heddle.yarn.Audit` writes the same lines from Hadoop's books.
pub fn books(engine: &Engine) -> Result<String> {
    let (handle, types) = (engine.handle(), engine.queues().config().resource_types());
    let line = |name: String, amounts: Resource| {
        format!("{name}\t{}\n", (0..types).map(|i| amounts[i].to_string()).collect::<Vec<_>>().join(" "))
    };
    let mut text = String::new();
    for own in handle.nodes().wait()? {
        let id = own.node.id.0;
        text += &line(format!("node {id} free"), own.free);
        text += &format!("node {id} containers\t{}\n", own.containers);
        text += &format!("node {id} reserved for\t{}\n", own.reserved_for.map_or(0, |app| app.0));
    }
    let usage = handle.usage().wait()?;
    for own in usage.queues {
        for (what, amounts) in [("used", own.used), ("reserved", own.reserved), ("pending", own.pending)] {
            text += &line(format!("queue {} [{}] {what}", short(&own.queue), own.partition), amounts);
        }
    }
    for own in usage.apps {
        let id = own.id.0;
        text += &format!("app {id} queue\t{}\napp {id} containers\t{}\n", short(&own.queue), own.containers);
        text += &line(format!("app {id} used"), own.used);
        text += &line(format!("app {id} pending"), own.pending);
    }
    Ok(text)
}

fn short(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// They are named in the style of Hadoop's metrics.
pub fn counters(metrics: &Metrics) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let stats = &metrics.stats;
    let totals = [
        ("ProposalsAccepted", stats.accepted),
        ("ProposalsRejected", stats.rejected()),
        ("Rounds", stats.rounds),
        ("DividedRounds", stats.divided_rounds),
        ("Takeovers", stats.takeovers),
        ("CommitterBusyMillis", metrics.committer.busy.as_millis() as u64),
        ("WorkersBusyMillis", metrics.workers.iter().map(|own| own.busy.as_millis() as u64).sum()),
    ];
    let by_reason = Rejection::ALL.map(|reason| {
        let name: String = reason.name().split('_').map(capitalised).collect();
        format!("ProposalsRejected{name}\t{}\n", stats.rejected_for(reason))
    });
    totals.into_iter().map(|(name, value)| format!("{name}\t{value}\n")).chain(by_reason).collect()
}
