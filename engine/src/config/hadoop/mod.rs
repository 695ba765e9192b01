//! Reads Hadoop's own configuration files.

mod partitions;
mod placement;
mod properties;
mod queues;
mod unhonoured;
mod values;
mod xml;

use std::fmt;
use std::path::{Path, PathBuf};

pub use properties::Properties;

use super::{Calculator, Config};
use crate::Resource;

const PREFIX: &str = "yarn.scheduler.capacity.";
const RESOURCE_TYPES: &str = "yarn.resource-types";

pub(super) fn queue_key(path: &str, setting: &str) -> String {
    format!("{PREFIX}{path}.{setting}")
}

/// Something wrong with a configuration, or left out of it, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Problem {
    /// The file.
    pub file: PathBuf,
    /// The line, from 1. A setting that is missing has none.
    pub line: Option<u64>,
    /// The setting and the cause.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

/// A configuration as read from Hadoop's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What Heddle will schedule by. It is valid.
    pub config: Config,
    /// Each scheduling setting that was given and has no effect. Show these to the user.
    pub warnings: Vec<Problem>,
}

/// Reads a `capacity-scheduler.xml`, or a folder that holds one and perhaps `yarn-site.xml` and `resource-types.xml`.
pub fn load(path: &Path) -> Result<Loaded, Problem> {
    let mut properties = Properties::default();
    if path.is_dir() {
        for optional in ["yarn-site.xml", "resource-types.xml"].map(|name| path.join(name)) {
            if optional.exists() {
                properties.read_file(&optional)?;
            }
        }
        properties.read_file(&path.join("capacity-scheduler.xml"))?;
    } else {
        properties.read_file(path)?;
    }
    interpret(&properties)
}

/// Builds a configuration from settings with Hadoop's names.
pub fn interpret(properties: &Properties) -> Result<Loaded, Problem> {
    let mut config = Config::new([]);
    let calculator_key = format!("{PREFIX}resource-calculator");
    config.calculator = properties.parse(&calculator_key, calculator)?.unwrap_or_default();
    read_resources(properties, &mut config)?;
    if let Some(priority) = properties.parse("yarn.cluster.max-application-priority", values::int)? {
        config.maximum_app_priority = priority;
    }
    if let Some(most) = properties.parse(&format!("{PREFIX}maximum-applications"), values::int)? {
        config.maximum_applications = most.max(0) as u32;
    }
    placement::read(properties, &mut config)?;
    config.partitions = partitions::read_rules(properties)?;
    config.root = queues::read_tree(properties, &config)?;
    config.resolve().map_err(|error| properties.problem(&error.key, &error.cause))?;
    Ok(Loaded { config, warnings: unhonoured::warnings(properties)? })
}

fn calculator(class: &str) -> Result<Calculator, String> {
    match class.trim().strip_prefix("org.apache.hadoop.yarn.util.resource.") {
        Some("DefaultResourceCalculator") => Ok(Calculator::Memory),
        Some("DominantResourceCalculator") => Ok(Calculator::Dominant),
        _ => {
            Err("org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator or .DominantResourceCalculator".into())
        }
    }
}

fn read_resources(properties: &Properties, config: &mut Config) -> Result<(), Problem> {
    let listed = properties.get(RESOURCE_TYPES)?.unwrap_or_default();
    let extras = listed.split(',').map(str::trim).filter(|name| !["", "memory-mb", "vcores"].contains(name));
    config.extra_resources = extras.map(String::from).collect();
    let names: Vec<String> = config.resource_names().take(Resource::MAX_TYPES).map(String::from).collect();
    for (bound, amounts) in [("minimum", &mut config.minimum_allocation), ("maximum", &mut config.maximum_allocation)] {
        for (index, name) in names.iter().enumerate() {
            let of_type = format!("{RESOURCE_TYPES}.{name}.{bound}-allocation");
            let of_scheduler =
                ["mb", "vcores"].get(index).map(|unit| format!("yarn.scheduler.{bound}-allocation-{unit}"));
            for key in of_scheduler.iter().chain([&of_type]) {
                if let Some(amount) = properties.parse(key, values::long)?.filter(|&amount| amount != -1) {
                    amounts[index] = amount;
                }
            }
        }
    }
    Ok(())
}
