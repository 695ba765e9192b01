//! Goes through a run's record: the audit, the latencies, and what was left unplaced.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use heddle_engine::{AppId, Command, Config, Event, Locality, NodeId, Resource};

use super::own_data::tasks_on_own_data;
use super::record::Record;
use super::variety::NODE_SIZE;
use super::workload::Workload;
use crate::audit::{Auditor, Violation};
use crate::event_file::{AppNames, EventFile, Names};
use crate::text;

/// The quality of one run.
pub struct Review {
    pub audit: Result<(), Violation>,
    /// How many events were audited, if not all.
    pub cut_at: Option<usize>,
    pub vcores_used: f64,
    pub nodes_used: f64,
    /// Shares of the measured apps' containers.
    pub node_local: f64,
    pub on_own_data: f64,
    pub stranded: Resource,
    /// The measured apps' tasks that were not placed, by cause.
    pub unplaced: BTreeMap<String, u64>,
}

pub fn review(workload: &Workload, record: &mut Record) -> Review {
    let is_measured = |app: AppId| app.0 < workload.shape.apps.into();
    let refusals = refusals(&workload.config, record);
    let mut auditor = Auditor::new(&workload.config);
    record.sent().for_each(|(ticket, commands)| auditor.sent(ticket, commands.to_vec()));
    record.forget_commands();
    let waiting = record
        .events
        .iter()
        .try_for_each(|event| auditor.observe(&event))
        .and_then(|()| if record.is_cut { Ok(Vec::new()) } else { auditor.finish() });

    let mut nodes = HashSet::default();
    let (mut placed, mut node_local, mut stranded) = (0, 0, Resource::ZERO);
    let mut of_apps =
        vec![
            Vec::new();
            if workload.shape.has_preferences() && workload.shape.duration.is_none() { workload.apps.len() } else { 0 }
        ];
    for event in record.events.iter() {
        if let Event::Allocated(container) = event {
            nodes.insert(container.node);
            placed += u64::from(is_measured(container.app));
            node_local += u64::from(container.locality == Locality::Node);
            of_apps.get_mut(container.app.0 as usize).into_iter().for_each(|own| own.push(container));
        } else if let Event::Inspected(status) = event {
            stranded = status.stranded;
        }
    }

    let mut unplaced = BTreeMap::new();
    for (app, cause) in refusals.into_iter().filter(|&(app, _)| is_measured(app)) {
        *unplaced.entry(cause).or_default() += u64::from(workload.apps[app.0 as usize].tasks);
    }
    // Churn's backlog is meant to stay.
    for left in waiting.iter().flatten().filter(|left| is_measured(left.app) && !workload.shape.scenario.churns()) {
        *unplaced.entry(left.cause.to_string()).or_default() += left.containers;
    }
    let node_count = f64::from(workload.shape.nodes);
    let on_own_data: usize = workload.apps.iter().zip(&of_apps).map(|(app, own)| tasks_on_own_data(app, own)).sum();
    Review {
        node_local: node_local as f64 / placed.max(1) as f64,
        on_own_data: on_own_data as f64 / placed.max(1) as f64,
        stranded,
        audit: waiting.map(drop),
        cut_at: record.is_cut.then(|| record.events.iter().len()),
        // The memory calculator overbooks vcores.
        vcores_used: (auditor.used().vcores() as f64 / (node_count * NODE_SIZE.vcores() as f64)).min(1.0),
        nodes_used: nodes.len() as f64 / node_count,
        unplaced,
    }
}

/// The first refusal of each app that had one.
fn refusals(config: &Config, record: &Record) -> HashMap<AppId, String> {
    let (sent, mut refusals): (HashMap<_, _>, _) = (record.sent().collect(), HashMap::default());
    for event in record.events.iter() {
        if let Event::Refused { ticket, index, reason } = event
            && let Command::Submit(heddle_engine::App { id: app, .. }) | Command::Ask(app, _) = &sent[&ticket][index]
        {
            refusals.entry(*app).or_insert_with(|| format!("the app was refused: {}", text::refusal(&reason, config)));
        }
    }
    refusals
}

impl Names for Workload {
    fn app(&self, id: AppId) -> AppNames<'_> {
        let app = &self.apps[id.0 as usize];
        AppNames { app: format!("a{}", id.0).into(), user: &app.user }
    }

    fn node(&self, id: NodeId) -> std::borrow::Cow<'_, str> {
        format!("n{}", id.0).into()
    }
}

/// Writes a run's events, timed from its first allocation. With `repeatable`, all times are 0.
pub fn write_events(
    workload: &Workload,
    record: &Record,
    repeatable: bool,
    file: &mut EventFile,
) -> anyhow::Result<()> {
    let (mut events, mut first): (_, Option<Duration>) = (record.events.iter(), None);
    for arrival in &record.arrivals {
        for event in events.by_ref().take(arrival.events) {
            if matches!(event, Event::Allocated(_)) {
                first.get_or_insert(arrival.at);
            }
            let since_first =
                first.filter(|_| !repeatable).map_or(0, |first| arrival.at.saturating_sub(first).as_millis());
            file.write(since_first as u64, &event, workload)?;
        }
    }
    Ok(())
}
