//! The queue tree as a table.

use std::fmt;

use heddle_engine::{Config, CreationStyle, Resource};

use super::rows::{Row, Rows, counted_types};
use crate::text::{count, printable};

pub const COLUMNS: [&str; 5] = ["guarantee", "maximum", "one user", "masters", "preemptable"];

/// The types that count, without further ones that are 0.
pub fn spell(amounts: &Resource, config: &Config) -> String {
    let memory = match amounts.memory_mb().max(0) as u64 {
        mb if mb < 102_400 => format!("{} MB", count(mb)),
        mb => format!("{} GB", count(mb.saturating_add(512) / 1024)),
    };
    let others = config.resource_names().enumerate().take(counted_types(config)).skip(1);
    let others = others.filter(|&(i, _)| i == Resource::VCORES || amounts[i] > 0);
    others.fold(memory, |text, (i, name)| {
        let name = if (i, amounts[i]) == (Resource::VCORES, 1) { "vcore" } else { name };
        format!("{text}, {} {}", count(amounts[i].max(0) as u64), printable(name))
    })
}

impl Row<'_> {
    /// One for each of [`COLUMNS`].
    pub fn cells(&self) -> [String; 5] {
        let masters = match self.masters {
            Some([all, own]) if own < all => format!("{} ({} a user)", count(all as u64), count(own as u64)),
            Some([all, _]) => count(all as u64),
            None => "any".into(),
        };
        let of_leaf = |text: String| if self.queue.is_leaf() { text } else { String::new() };
        [
            format!("{} {:>5.1}%", spell(&self.share.guarantee, self.config), self.share.fraction * 100.0),
            spell(&self.share.maximum, self.config),
            self.outlook.map(|outlook| spell(&outlook.of_user, self.config)).unwrap_or_default(),
            of_leaf(masters),
            of_leaf(if self.is_preemptable() { "yes" } else { "no" }.into()),
        ]
    }

    fn label(&self) -> String {
        let creates = self.queue.settings.creation.style != CreationStyle::Off;
        let remarks = [(self.queue.stopped, " (stopped)"), (creates, " (creates queues)")];
        remarks
            .iter()
            .filter(|(holds, _)| *holds)
            .fold(printable(&self.queue.settings.name), |name, (_, remark)| name + remark)
    }
}

impl Rows {
    /// The lines that lead to a queue's name.
    fn branches(&self, index: usize) -> String {
        let is_last = |queue: usize| {
            self.tree[queue].parent.map(|up| self.tree.children_as_listed(up).next_back() == Some(queue))
        };
        let parts = self.tree.lineage(index).filter_map(|queue| {
            Some(match (queue == index, is_last(queue)?) {
                (true, true) => "└─ ",
                (true, false) => "├─ ",
                (false, true) => "   ",
                (false, false) => "│  ",
            })
        });
        parts.collect::<Vec<_>>().into_iter().rev().collect()
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (config, nodes) = (self.tree.config(), count(self.nodes as u64));
        let place =
            if self.partition.is_empty() { String::new() } else { format!(" in {}", printable(&self.partition)) };
        writeln!(f, "On {nodes} idle nodes{place}, with masters of {}:\n", spell(&self.master, config))?;
        let line = |index| (self.branches(index) + &self.get(index).label(), self.get(index).cells());
        let lines: Vec<_> =
            [("queue".into(), COLUMNS.map(String::from))].into_iter().chain(self.indices().map(line)).collect();
        let names = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(100);
        let [a, b, c, d, e] = std::array::from_fn(|i| lines.iter().map(|(_, cells)| cells[i].len()).max().unwrap_or(0));
        for (name, [guarantee, maximum, user, masters, taken]) in &lines {
            let line = format!("{name:names$}  {guarantee:>a$}  {maximum:>b$}  {user:>c$}  {masters:>d$}  {taken:>e$}");
            writeln!(f, "{}", line.trim_end())?;
        }
        let others: Vec<_> = self.tree[0]
            .settings
            .partition_names()
            .filter(|name| !name.is_empty() && *name != self.partition)
            .collect();
        if !others.is_empty() {
            writeln!(f, "\n--partition shows the others: {}", printable(&others.join(", ")))?;
        }
        Ok(())
    }
}
