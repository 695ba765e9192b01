//! What a reload changes: the settings as written, and what the queues get.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use heddle_engine::Name;
use heddle_engine::hadoop::Properties;
use serde::Serialize;

use super::drawing::{COLUMNS, spell};
use super::rows::{Row, Rows};
use crate::text::{awaits_restart, count, printable};

/// `None` is not set.
#[derive(Serialize)]
struct Change {
    from: Option<String>,
    to: Option<String>,
}

#[derive(Serialize)]
pub struct Changes {
    added: Vec<Name>,
    removed: Vec<Name>,
    /// By queue, and then by what it gets.
    changed: BTreeMap<Name, BTreeMap<&'static str, Change>>,
    settings: BTreeMap<String, Change>,
    awaiting_restart: Vec<&'static str>,
}

fn facts(row: &Row<'_>) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let others = [
        ("state", row.state().to_owned()),
        ("largest container", spell(&row.queue.maximum_allocation, row.config)),
        ("apps", if row.queue.is_leaf() { count(row.applications.into()) } else { String::new() }),
    ];
    COLUMNS.into_iter().zip(row.cells()).chain(others)
}

impl Changes {
    pub(super) fn between(
        before: &Rows,
        after: &Rows,
        settings: [&Properties; 2],
        awaiting_restart: Vec<&'static str>,
    ) -> Self {
        let only_in = |own: &Rows, other: &Rows| {
            own.iter().map(|row| row.queue.path.clone()).filter(|path| other.find(path).is_none()).collect()
        };
        let changes_of = |row: Row<'_>| {
            let differing = facts(&before.find(&row.queue.path)?).zip(facts(&row)).filter(|(from, to)| from != to);
            let given = |text: String| Some(text).filter(|text| !text.is_empty());
            let changes = differing.map(|((what, from), (_, to))| (what, Change { from: given(from), to: given(to) }));
            Some((row.queue.path.clone(), changes.collect::<BTreeMap<_, _>>())).filter(|(_, own)| !own.is_empty())
        };
        let [was, is] = settings.map(|properties| properties.in_use().collect::<BTreeMap<_, _>>());
        let setting = |&key: &&str| {
            let [from, to] = [&was, &is].map(|values| values.get(key).map(|value| value.to_string()));
            (from != to).then(|| (key.to_owned(), Change { from, to }))
        };
        Self {
            added: only_in(after, before),
            removed: only_in(before, after),
            changed: after.iter().filter_map(changes_of).collect(),
            settings: was.keys().chain(is.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(setting).collect(),
            awaiting_restart,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| match value.as_deref().map(str::trim) {
            Some("") => "a blank".into(),
            value => value.unwrap_or("unset").replace("  ", " "),
        });
        write!(f, "{from} → {to}")
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = self
            .changed
            .iter()
            .flat_map(|(path, own)| own.iter().map(move |(what, change)| format!("{path}: {what} {change}")));
        let sections: [(&str, Vec<String>); 5] = [
            ("Settings", self.settings.iter().map(|(key, change)| format!("{key}: {change}")).collect()),
            ("Queues added", self.added.iter().map(Name::to_string).collect()),
            ("Queues removed", self.removed.iter().map(Name::to_string).collect()),
            ("Queues changed", changed.collect()),
            ("Not yet", self.awaiting_restart.iter().map(|key| awaits_restart(key)).collect()),
        ];
        if sections.iter().all(|(_, lines)| lines.is_empty()) {
            return writeln!(f, "Nothing changes.\n");
        }
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(f, "{title}:")?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
