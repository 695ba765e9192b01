//! Stress tests as an operator runs them: `simulate`, `explain`, `compare` and `size`.

mod answers;
mod apps;
mod causes;
mod formats;
mod gangs;
mod logs;
mod recordings;
mod reports;
mod tables;
mod what_ifs;

use serde_json::Value;

use super::{Folder, Row};

const HEADER: &str = "app,queue,user,submit_ms,tasks,memory_mb,vcores,duration_ms";
const RUN: &str = "simulate --trace t.csv";
/// One node for ten containers of 1 GB.
const TEN: &str = "--nodes 1 --node-size memory-mb=10240,vcores=10";

/// A folder with `t.csv`: the usual columns, then `more`, and rows with blanks between them.
fn table(more: &str, rows: &str) -> Folder {
    Folder::new().with("t.csv", format!("{HEADER}{more}\n{}\n", rows.split_whitespace().collect::<Vec<_>>().join("\n")))
}

fn halves() -> Vec<(&'static str, &'static str)> {
    vec![("root.queues", "a,b"), ("root.a.capacity", "50"), ("root.b.capacity", "50")]
}

fn number(row: &Row, column: &str) -> u64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} in {row:?}"))
}

impl Folder {
    /// The report, and the rows of `apps.csv` by name.
    fn apps(&self, arguments: &str) -> (Value, std::collections::BTreeMap<String, Row>) {
        let report = self.json(&format!("{arguments} --out out"));
        (report, self.rows("out/apps.csv").into_iter().map(|row| (row["app"].clone(), row)).collect())
    }

    fn assert_refuses(&self, arguments: &str, message: &str) {
        let outcome = self.run(arguments);
        assert!(outcome.status == 1 && outcome.stderr.contains(message), "{arguments}: {}", outcome.stderr);
    }
}
