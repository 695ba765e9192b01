//! Says why each scheduling setting that was given and not used has no effect.

use std::collections::{BTreeMap, BTreeSet};

use strsim::damerau_levenshtein;

use super::queues::Inherited;
use super::section::Source;
use super::settings::{self, Identity, KnownSetting, known_settings};
use crate::config::{PREFIX, queue_key};

const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";
/// An unknown key that starts with one of these is surely meant for the scheduler. yarn-site.xml holds many others.
const SCHEDULING: [&str; 4] = [
    PREFIX,
    "yarn.resourcemanager.monitor.capacity.",
    "yarn.resourcemanager.scheduler.monitor.",
    "yarn.resource-types.",
];
/// The edits within which any other key is taken to be misspelt.
const MOST_TYPOS: usize = 2;
/// The search for a nearest match compares with every queue, so it stops after comparing this many pairs of letters.
const MOST_COMPARED: usize = 200_000_000;

/// Whether a key is one that Heddle should account for.
pub fn bears_on_scheduling(key: &str) -> bool {
    SCHEDULING.iter().any(|prefix| key.starts_with(prefix)) || settings::identify(key).is_some()
}

pub struct Review<'a> {
    pub source: &'a Source<'a>,
    pub listed: &'a BTreeMap<String, (bool, Inherited)>,
    pub compared: usize,
}

impl Review<'_> {
    /// The paths that are not listed and are marked as stopped.
    pub fn retired(&self) -> BTreeSet<String> {
        let stopped = self.source.properties.starting_with(PREFIX).filter(|(_, setting)| setting.value == "STOPPED");
        let paths = stopped.filter_map(|(key, _)| key[PREFIX.len()..].strip_suffix(".state"));
        paths.filter(|&path| !self.listed.contains_key(path)).map(String::from).collect()
    }

    pub fn warn_of_unread(&mut self) {
        let source = self.source;
        for (key, setting) in source.properties.starting_with("").filter(|(_, setting)| !setting.was_read.get()) {
            let (cause, fix) = match settings::identify(key) {
                _ if key == SCHEDULER_CLASS && setting.value.trim_ascii().ends_with(".CapacityScheduler") => continue,
                _ if key.starts_with("yarn.scheduler.fair.") => {
                    ("not honoured: it is the Fair Scheduler's".into(), super::xml::CONVERT.into())
                }
                Some(Identity { queue: Some((path, name)), .. })
                    if !self.is_a_queue(path) && !self.has_a_typo(key, name) =>
                {
                    let (cause, fix) = self.no_such_queue(path);
                    let retires = (name, &*setting.value) == ("state", "STOPPED");
                    (if retires { cause + ", so this only lets a reload remove it" } else { cause }, fix)
                }
                Some(Identity { setting, queue }) if queue.is_none_or(|(path, _)| self.is_a_queue(path)) => {
                    self.without_effect(setting, queue)
                }
                _ => match self.unknown(key) {
                    Some(fix) => ("the CapacityScheduler has no such setting".into(), fix),
                    None => continue,
                },
            };
            source.warn(key, &cause, &fix);
        }
    }

    fn is_a_queue(&self, path: &str) -> bool {
        self.listed.contains_key(path) || path.ends_with(".*")
    }

    /// Whether a key that reads as the setting of an unknown queue is more likely a misspelt one of a known queue.
    fn has_a_typo(&mut self, key: &str, reads_as: &str) -> bool {
        let name = settings::splits(key).rfind(|(path, _)| self.listed.contains_key(*path)).map(|(_, name)| name);
        name.and_then(|name| self.nearest_of_queue(name))
            .is_some_and(|(edits, meant)| edits <= MOST_TYPOS && meant != reads_as)
    }

    fn no_such_queue(&mut self, path: &str) -> (String, String) {
        let (listed, parent) = (self.listed, path.rsplit_once('.').map_or("", |(parent, _)| parent));
        let nearest =
            self.nearest(path, listed.keys().cloned()).map(|(_, nearest)| format!("the nearest is {nearest}"));
        let listing =
            listed.contains_key(parent).then(|| format!("to add it, list it in {}", queue_key(parent, "queues")));
        (format!("there is no queue {path:?}"), nearest.into_iter().chain(listing).collect::<Vec<_>>().join(", and "))
    }

    fn without_effect(&mut self, setting: &KnownSetting, queue: Option<(&str, &str)>) -> (String, String) {
        let property = setting.of_queue().and_then(|pattern| pattern.strip_suffix("<property>"));
        let property = property.zip(queue).and_then(|(template, (_, name))| name.strip_prefix(template));
        match property.map(|property| (property, settings::of_queue(property))) {
            Some((property, None)) => {
                let nearest = self.nearest_of_queue(property).map(|(_, nearest)| format!("the nearest is {nearest}"));
                (format!("a queue has no setting {property:?}"), nearest.unwrap_or_default())
            }
            Some((_, Some(inner))) if !inner.is_honoured => self.without_effect(inner, None),
            _ if !setting.is_honoured => (format!("not honoured: {}", setting.note), String::new()),
            _ if setting.note.is_empty() => ("it has no effect here".into(), String::new()),
            _ => (format!("it has no effect here, but only {}", setting.note), String::new()),
        }
    }

    /// The fix for a key that is no setting, unless it is not meant for the scheduler.
    fn unknown(&mut self, key: &str) -> Option<String> {
        let globals = known_settings().iter().filter(|setting| setting.of_queue().is_none());
        let mut nearest = self.nearest(key, globals.map(|setting| fill_from(setting.pattern, key)));
        // The prefix may be what is misspelt.
        let is_the_prefix =
            |&dot: &usize| dot < 2 * PREFIX.len() && damerau_levenshtein(&key[..=dot], PREFIX) <= MOST_TYPOS;
        let tail =
            key.find(".root.").filter(is_the_prefix).map_or(key.into(), |dot| format!("{PREFIX}{}", &key[dot + 1..]));
        let split = settings::splits(&tail).rfind(|(path, _)| self.listed.contains_key(*path));
        if let Some((path, (_, name))) = split.and_then(|(path, name)| Some((path, self.nearest_of_queue(name)?))) {
            nearest = nearest.into_iter().chain(self.nearest(key, [queue_key(path, &name)].into_iter())).min();
        }
        let is_for_scheduler =
            split.is_some() || bears_on_scheduling(key) || key.starts_with("mapred.capacity-scheduler.");
        match nearest.filter(|&(edits, _)| edits <= if is_for_scheduler { key.len() / 2 } else { MOST_TYPOS }) {
            Some((_, nearest)) => Some(format!("the nearest is {nearest}")),
            None => is_for_scheduler.then(String::new),
        }
    }

    fn nearest_of_queue(&mut self, name: &str) -> Option<(usize, String)> {
        self.nearest(
            name,
            known_settings().iter().filter_map(KnownSetting::of_queue).map(|pattern| fill_from(pattern, name)),
        )
    }

    fn nearest(&mut self, text: &str, candidates: impl Iterator<Item = String>) -> Option<(usize, String)> {
        let (text, mut nearest) = (text.to_ascii_lowercase(), None::<(usize, String)>);
        for candidate in candidates {
            // Lengths alone rule out most.
            self.compared += candidate.len();
            if nearest.as_ref().is_none_or(|(edits, _)| text.len().abs_diff(candidate.len()) < *edits) {
                self.compared += text.len() * candidate.len();
                (self.compared <= MOST_COMPARED).then_some(())?;
                let edits = damerau_levenshtein(&text, &candidate.to_ascii_lowercase());
                nearest = nearest.filter(|(least, _)| *least <= edits).or(Some((edits, candidate)));
            }
        }
        nearest
    }
}

/// A pattern with its open part taken from the same place in `text`.
fn fill_from(pattern: &str, text: &str) -> String {
    let parts: Vec<&str> = text.split('.').collect();
    let fill = |(index, part): (usize, &'_ str)| match (part, parts.get(index..).filter(|rest| !rest.is_empty())) {
        ("<property>", Some(rest)) => rest.join("."),
        (_, Some(rest)) if part.starts_with('<') => rest[0].into(),
        _ => part.into(),
    };
    pattern.split('.').enumerate().map(fill).collect::<Vec<_>>().join(".")
}
