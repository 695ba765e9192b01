//! Reads Hadoop's own configuration files.

mod admission;
mod capacities;
mod file;
mod json;
mod mapping;
mod monitors;
mod partitions;
mod placement;
mod problem;
mod properties;
mod queues;
mod section;
mod settings;
mod templates;
mod unused;
mod values;
mod xml;

use std::collections::BTreeSet;
use std::path::Path;

pub use problem::{Invalid, Problem};
pub use properties::Properties;
use section::{Section, Source};
pub use settings::{KnownSetting, known_settings};

use super::{Calculator, Config, ConfigError, CreationStyle, PREFIX, QueueConfig, QueueTree};
use crate::Resource;

pub(super) const JSON_RULES: &str = "yarn.scheduler.capacity.mapping-rule-json";
pub(super) const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";
pub(super) const PREEMPTION_INTERVAL: &str = "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval";
pub(super) const REDISTRIBUTION_INTERVAL: &str =
    "yarn.resourcemanager.monitor.capacity.queue-management.monitoring-interval";
pub(super) const REMOVAL_INTERVAL: &str = "yarn.scheduler.capacity.auto-queue-creation-v2.queue-expiration-time";

/// A configuration as read from Hadoop's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What Heddle will schedule by. It is valid.
    pub config: Config,
    /// The same, resolved.
    pub tree: QueueTree,
    /// Each scheduling setting that has no effect, or that Hadoop misreads. Show these to the user.
    pub warnings: Vec<Problem>,
}

impl TryFrom<Config> for Loaded {
    type Error = super::ConfigErrors;

    /// For one that was built in code, and so has no warnings.
    fn try_from(config: Config) -> Result<Self, Self::Error> {
        Ok(Self { tree: config.resolve()?, config, warnings: Vec::new() })
    }
}

/// Reads and interprets what [`read`] takes.
pub fn load(path: &Path) -> Result<Loaded, Invalid> {
    interpret(&read(path)?)
}

/// Reads a `capacity-scheduler.xml`, the JSON of a ResourceManager's `/scheduler-conf`, or a folder that holds a
/// `capacity-scheduler.xml` and perhaps `yarn-site.xml` and `resource-types.xml`.
pub fn read(path: &Path) -> Result<Properties, Problem> {
    let mut properties = Properties::default();
    if !path.is_dir() {
        return properties.read_file(path).map(|()| properties);
    }
    let (main, fair) = (path.join("capacity-scheduler.xml"), path.join("fair-scheduler.xml"));
    if !main.exists() && fair.exists() {
        return Err(Problem::at(&fair, None, xml::FAIR_SCHEDULER, xml::CONVERT));
    }
    let optional = ["yarn-site.xml", "resource-types.xml"].map(|name| path.join(name));
    optional.iter().filter(|file| file.exists()).chain([&main]).try_for_each(|file| properties.read_file(file))?;
    Ok(properties)
}

/// Builds a configuration from settings with Hadoop's names.
pub fn interpret(properties: &Properties) -> Result<Loaded, Invalid> {
    let source = Source::new(properties);
    let (yarn, scheduler) = (source.section("yarn."), source.section(PREFIX));
    let mut config = read_globals(&yarn, &scheduler);
    let mut reader = queues::Reader::new(&scheduler, &config);
    let mut root = reader.read_tree().map_err(|error| properties.locate(&error))?;
    partitions::give_root_all_labels(&scheduler, &mut root);
    let templates = reader.read_templates(&flexible_parents(&root));
    let queues::Reader { listed, spoilt, .. } = reader;
    let mut review = unused::Review { source: &source, listed: &listed, compared: 0 };
    review.warn_of_unread();
    (config.root, config.templates, config.retired) = (root, templates, review.retired());

    let (resolved, spoilt) = (config.resolve(), BTreeSet::from_iter(spoilt));
    let (mut errors, mut warnings) = (source.errors.take(), source.warnings.take());
    let own =
        resolved.as_ref().err().into_iter().flat_map(|errors| &errors.0).filter(|error| !spoilt.contains(&error.key));
    errors.extend(own.map(|error| properties.locate(error)));
    let overruled = properties.overruled.iter().filter(|(key, _)| unused::bears_on_scheduling(key));
    warnings.extend(overruled.map(|(_, problem)| problem.clone()));
    for problems in [&mut errors, &mut warnings] {
        problems.sort_unstable();
        problems.dedup();
    }
    match resolved {
        Ok(tree) if errors.is_empty() => Ok(Loaded { config, tree, warnings }),
        _ => Err(Invalid { errors, warnings }),
    }
}

impl Properties {
    /// Places an error at its setting. One that is inherited or left to its default goes where that comes from.
    pub fn locate(&self, error: &ConfigError) -> Problem {
        let problem = self.problem(&error.key, &error.cause, &error.fix);
        let Some((path, name)) = settings::identify(&error.key).and_then(|key| key.queue) else { return problem };
        let lineage = || std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let inherited =
            lineage().map(|path| super::queue_key(path, name)).take(if name == "queues" { 1 } else { usize::MAX });
        let listing = lineage().skip(1).map(|path| super::queue_key(path, "queues"));
        let place = inherited.chain([format!("{PREFIX}{name}")]).chain(listing).find(|key| self.contains(key));
        place.map(|key| self.problem(&key, "", "")).map_or(problem.clone(), |at| Problem {
            file: at.file,
            line: at.line,
            ..problem
        })
    }
}

fn read_globals(yarn: &Section<'_>, scheduler: &Section<'_>) -> Config {
    let mut config = Config::new([]);
    scheduler.update("resource-calculator", &mut config.calculator, calculator);
    read_resources(yarn, &mut config);
    config.legacy_mode = scheduler.flag("legacy-queue-mode.enabled", true);
    config.admission = admission::read(yarn, scheduler);
    config.mapping = mapping::read(yarn, scheduler);
    config.partitions = partitions::read_rules(yarn);
    placement::read(yarn, scheduler, &mut config);
    monitors::read(yarn, scheduler, &mut config);
    config
}

fn flexible_parents(root: &QueueConfig) -> BTreeSet<String> {
    let (mut found, mut unvisited) = (BTreeSet::new(), vec![("root".to_owned(), root)]);
    while let Some((path, queue)) = unvisited.pop() {
        let parents = queue.children.iter().filter(|child| !child.is_leaf());
        unvisited.extend(parents.map(|child| (format!("{path}.{}", child.name), child)));
        found.extend((queue.creation.style == CreationStyle::Flexible).then_some(path));
    }
    found
}

fn calculator(class: &str) -> Result<Calculator, String> {
    match class.trim_ascii().strip_prefix("org.apache.hadoop.yarn.util.resource.") {
        Some("DefaultResourceCalculator") => Ok(Calculator::Memory),
        Some("DominantResourceCalculator") => Ok(Calculator::Dominant),
        _ => {
            Err("org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator or .DominantResourceCalculator".into())
        }
    }
}

fn read_resources(yarn: &Section<'_>, config: &mut Config) {
    let listed = yarn.text("resource-types").unwrap_or_default();
    config.extra_resources =
        values::list(&listed).filter(|name| !["memory-mb", "vcores"].contains(name)).map(String::from).collect();
    let names: Vec<String> = config.resource_names().take(Resource::MAX_TYPES).map(String::from).collect();
    for (bound, amounts) in [("minimum", &mut config.minimum_allocation), ("maximum", &mut config.maximum_allocation)] {
        for (index, name) in names.iter().enumerate() {
            let of_type = format!("resource-types.{name}.{bound}-allocation");
            let of_scheduler = ["mb", "vcores"].get(index).map(|unit| format!("scheduler.{bound}-allocation-{unit}"));
            let given = of_scheduler.iter().chain([&of_type]).filter_map(|key| yarn.parse(key, values::long));
            given.filter(|&amount| amount != -1).for_each(|amount| amounts[index] = amount);
        }
    }
}
