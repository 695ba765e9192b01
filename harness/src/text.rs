//! Reading text, and the wording and numbers that several reports share.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use heddle_engine::{Config, Refusal, Resource};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::audit::Violation;

/// A file of at most `max_bytes`, in the encoding that its byte-order mark gives.
pub fn read_text(path: &Path, max_bytes: u64) -> anyhow::Result<String> {
    let read = || {
        let (file, limit) = (File::open(path)?, format!("it is over the limit of {} GB", max_bytes >> 30));
        ensure!(file.metadata()?.len() <= max_bytes, limit);
        let mut text = String::new();
        let mut decoder =
            encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file.take(max_bytes + 1));
        ensure!(decoder.read_to_string(&mut text)? as u64 <= max_bytes, limit);
        Ok(text)
    };
    read().with_context(|| format!("{}: cannot read it", path.display()))
}

/// The auditor's verdict, as reports give it.
#[derive(Serialize)]
pub struct Verdict {
    audit: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    violation: Option<String>,
}

impl Verdict {
    pub fn of(audit: Result<(), Violation>) -> Self {
        let violation = audit.err().map(|violation| violation.to_string());
        Self { audit: if violation.is_none() { "passed" } else { "failed" }, violation }
    }

    pub fn passed(&self) -> bool {
        self.violation.is_none()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.violation {
            None => f.write_str(self.audit),
            Some(violation) => write!(f, "{}: {violation}", self.audit),
        }
    }
}

/// With commas between thousands.
pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// The amount of each configured resource.
pub fn by_name(resource: Resource, config: &Config) -> BTreeMap<String, i64> {
    config.resource_names().enumerate().map(|(index, name)| (name.to_owned(), resource[index])).collect()
}

/// The amounts that are not 0, by resource name.
pub fn amounts(by_name: &BTreeMap<String, i64>) -> String {
    let positive = by_name.iter().filter(|&(_, &amount)| amount > 0);
    positive
        .map(|(name, &amount)| format!("{} {}", count(amount as u64), printable(name)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Someone's text, made safe for a terminal.
pub fn printable(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut safe, c| {
        if c.is_control() {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
        safe
    })
}

/// A refusal, with any resource named.
pub fn refusal(reason: &Refusal, config: &Config) -> String {
    match *reason {
        Refusal::InvalidSize { resource, asked, maximum } => {
            let name = config.resource_names().nth(resource.into()).unwrap_or("an unknown resource");
            format!(
                "it asks for {name}={asked}, and the maximum allocation and the largest node allow at most {maximum}"
            )
        }
        _ => reason.to_string(),
    }
}

pub fn awaits_restart(key: &str) -> String {
    format!("{key}: a reload does not change it, so it keeps its old value until a restart")
}

/// It draws on stderr, and only on a terminal.
pub fn progress_bar(length: u64, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} {msg}").expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_message(unit)
}
