//! The ResourceManager's log. Its facts are sorted by app, so files may come in any order and may overlap.

mod app;
mod held;
pub mod line;
mod starved;

use anyhow::Result;
use foldhash::HashMap;
use heddle_engine::Name;
use smol_str::format_smolstr;

use crate::trace::input::Input;
use crate::trace::intake::Intake;
use crate::trace::sorted::Sorter;
use app::History;
use line::{AppKey, Fact};
use starved::Suspects;

/// No zone is further from UTC. A summary that is stamped later was written again on a restart.
const MAX_ZONE_MS: i64 = 15 * 3_600_000;

pub fn recognises(input: &Input) -> bool {
    let marks = [
        "server.resourcemanager",
        "ResourceManager:",
        "Starting ResourceManager",
        "appId=application_",
        "APPID=application_",
        "Accepted application ",
        "Assigned container ",
        "Container Transitioned ",
        "registered with capability",
    ];
    // Hadoop's XML files name the same classes.
    !input.head().trim_ascii().starts_with(b"<?xml")
        && marks.iter().any(|mark| memchr::memmem::find(input.head(), mark.as_bytes()).is_some())
}

/// What is known of the log as a whole.
#[derive(Default)]
struct Context {
    /// The first and the last stamp, summaries aside: their file is often kept for longer.
    span_ms: Option<(u64, u64)>,
    /// How far stamps are ahead of the summaries' times.
    zone_ms: Option<i64>,
    has_containers: bool,
    /// Some lines give a leaf's path, and others its short name. `None` for a name that several have.
    paths: HashMap<Name, Option<Name>>,
}

#[derive(Default)]
pub struct Reader {
    facts: Sorter<AppKey, (u64, Fact)>,
    context: Context,
}

impl Reader {
    pub fn read(&mut self, input: Input, intake: &mut Intake) -> Result<()> {
        input.for_each_line(|place, text| {
            let Some((app, facts)) = line::facts(text, intake) else { return Ok(()) };
            let stamp = line::stamp(text);
            for fact in facts.into_iter().flatten() {
                if stamp.is_none() && !matches!(fact, Fact::Summary(_)) {
                    intake.remarks.skip("the line has no date and time such as 2026-01-31 23:59:59,999", place);
                    break;
                }
                self.context.note(stamp, &fact);
                self.facts.push(app, &(stamp.unwrap_or(0), fact))?;
            }
            Ok(())
        })
    }

    pub fn finish(self, intake: &mut Intake) -> Result<()> {
        let mut suspects = Suspects::default();
        self.facts.finish().for_each_key(|(cluster, number), facts| {
            let (name, history) = (format_smolstr!("application_{cluster}_{number:04}"), History::of(facts));
            let (grants_ms, read) = (history.grants_ms(), history.job(name.clone(), &self.context, intake));
            let Some((mut job, suspicion)) = intake.remarks.sift(read, name)? else { return Ok(()) };
            job.queue = self.context.paths.get(&job.queue).cloned().flatten().unwrap_or(job.queue);
            suspects.add(job, suspicion, &grants_ms, intake)
        })?;
        suspects.settle(u64::MAX, intake)
    }
}

impl Context {
    fn note(&mut self, stamp: Option<u64>, fact: &Fact) {
        let Some(ms) = stamp else { return };
        match fact {
            Fact::Summary(totals) => {
                let ahead_ms = Some(ms as i64 - totals.end_ms as i64).filter(|ms| ms.abs() <= MAX_ZONE_MS);
                self.zone_ms = self.zone_ms.into_iter().chain(ahead_ms).min();
                return;
            }
            Fact::Container { .. } => self.has_containers = true,
            Fact::Owner { queue: Some(path), is_leaf: true, .. } if path.starts_with("root.") => {
                let short = path.rsplit('.').next().unwrap_or_default().into();
                self.paths.entry(short).or_insert(Some(path.clone())).take_if(|known| known != path);
            }
            _ => {}
        }
        let (first, last) = self.span_ms.unwrap_or((ms, ms));
        self.span_ms = Some((first.min(ms), last.max(ms)));
    }
}
