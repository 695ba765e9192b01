//! Every scheduling setting of Hadoop's, and what Heddle does with it. The docs hold the same table.

use std::sync::LazyLock;

use crate::config::PREFIX;

const QUEUE: &str = "<queue>.";

/// One of the settings that bear on scheduling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownSetting {
    /// Its key, with parts such as `<queue>` to be filled in.
    pub pattern: &'static str,
    /// Whether Heddle schedules by it.
    pub is_honoured: bool,
    /// If so, when it has an effect, unless that is always. If not, why it does not apply.
    pub note: &'static str,
}

/// All of them.
pub fn known_settings() -> &'static [KnownSetting] {
    static TABLE: LazyLock<Vec<KnownSetting>> = LazyLock::new(|| {
        let row = |line: &'static str| {
            let mut cells = line.split('\t');
            let (pattern, is_honoured) = (cells.next().unwrap_or_default(), cells.next() == Some("yes"));
            KnownSetting { pattern, is_honoured, note: cells.next().unwrap_or_default() }
        };
        include_str!("settings.tsv").lines().map(row).collect()
    });
    &TABLE
}

impl KnownSetting {
    /// Its pattern after the queue's path, if it is a queue's setting.
    pub(super) fn of_queue(&self) -> Option<&'static str> {
        self.pattern.strip_prefix(PREFIX)?.strip_prefix(QUEUE)
    }
}

/// Whether `text` is the pattern with something in place of its one part in angle brackets, if it has one.
fn fills(pattern: &str, text: &str) -> bool {
    let Some((before, (part, after))) =
        pattern.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    else {
        return pattern == text;
    };
    let filling = text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
    filling.is_some_and(|filling| !filling.is_empty() && (part != "label" || !filling.contains('.')))
}

/// What a key stands for.
pub(super) struct Identity<'a> {
    pub setting: &'static KnownSetting,
    /// For a queue's setting: the path, and the rest of the key.
    pub queue: Option<(&'a str, &'a str)>,
}

pub(super) fn of_queue(name: &str) -> Option<&'static KnownSetting> {
    known_settings().iter().find(|setting| setting.of_queue().is_some_and(|pattern| fills(pattern, name)))
}

/// The ways to split a key into a path and a setting, the shortest path first.
pub(super) fn splits(key: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let rest =
        key.strip_prefix(PREFIX).filter(|rest| rest.len() <= 2 * crate::QueueTree::MAX_PATH_BYTES).unwrap_or_default();
    rest.match_indices('.').map(move |(dot, _)| (&rest[..dot], &rest[dot + 1..]))
}

pub(super) fn identify(key: &str) -> Option<Identity<'_>> {
    let global = known_settings().iter().find(|setting| setting.of_queue().is_none() && fills(setting.pattern, key));
    let of_a_queue =
        || splits(key).find_map(|split| Some(Identity { setting: of_queue(split.1)?, queue: Some(split) }));
    global.map(|setting| Identity { setting, queue: None }).or_else(of_a_queue)
}
