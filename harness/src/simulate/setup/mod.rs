//! Brings a trace, a cluster and a configuration together, and fills in what they leave out.

pub mod cluster;
mod defaults;
mod open_config;
pub mod routing;
mod scenario;
mod settings;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use heddle_engine::hadoop::{self, Loaded, Properties};
use heddle_engine::{Config, Name, QueueTree, Resource};

use super::options::Variant;
use crate::bench::variety::NODE_SIZE;
use crate::partitions;
use crate::text::{clipped, count};
use crate::trace::job::SizeId;
use crate::trace::{
    Amounts, KnownResources, NamedNode, NodeList, Nodes, Trace, ensure_defined, extra_names, recording, rounded,
};
use cluster::{Change, Cluster, Timed};
use defaults::DefaultSizes;
use routing::Routing;
use scenario::{Action, Step};
pub use settings::PREFIX;

const LABELS_ENABLED: &str = "yarn.node-labels.enabled";

/// The files of a variant, read before the trace so that it knows their resource types.
pub struct Given {
    pub variant: Variant,
    /// With `--set` applied.
    conf: Option<(Properties, Loaded)>,
    defaults: DefaultSizes,
    pub nodes: NodeList,
    scenario: Vec<Step>,
    pub known: KnownResources,
}

impl Given {
    pub fn read(variant: Variant) -> Result<Self> {
        let read = |path: &PathBuf| {
            if let Some(recording) = recording::find(path)? {
                let sets = variant.what_ifs.set.is_empty();
                ensure!(sets, "--set changes Hadoop's settings, and {} holds none; give it a --conf", path.display());
                return Ok((Properties::default(), recording.config.try_into()?));
            }
            let mut properties = hadoop::read(path)?;
            settings::interpret_with(&mut properties, "--set", &variant.what_ifs.set).map(|loaded| (properties, loaded))
        };
        let conf = variant.conf.as_ref().map(read).transpose()?;
        let of_conf = conf.as_ref().map(|(_, loaded)| loaded.config.extra_resources.clone());
        let known = KnownResources(of_conf.unwrap_or_else(|| extra_names(&variant.what_ifs.node_size)));
        let scenario = variant.what_ifs.scenario.as_deref().map(scenario::read).transpose()?.unwrap_or_default();
        let (defaults, nodes) = (DefaultSizes::beside(variant.conf.as_deref())?, variant.nodes.read(&known)?);
        Ok(Self { variant, conf, defaults, nodes, scenario, known })
    }

    /// The files that it has read.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let nodes = if let Nodes::File(path) = &self.variant.nodes { Some(path) } else { None };
        self.variant.conf.iter().chain(&self.variant.what_ifs.scenario).chain(nodes)
    }

    /// The sizes and the partitions of the nodes, those that the scenario adds included.
    fn all_nodes<'a>(&'a self, listed: &'a NodeList) -> impl Iterator<Item = (&'a Amounts, &'a Name)> {
        let added = self.scenario.iter().filter_map(|step| match &step.action {
            Action::AddNodes { size, partition, .. } => Some((size, partition)),
            _ => None,
        });
        listed.nodes.iter().map(|node| (&node.size, &node.partition)).chain(added)
    }
}

/// All that a simulation runs on.
pub struct Setup<'a> {
    pub trace: &'a Trace,
    pub config: Config,
    pub tree: Arc<QueueTree>,
    pub cluster: Cluster,
    pub routing: Routing,
    /// Those that have nodes.
    pub partitions: BTreeSet<Name>,
    /// By the trace's size ids: as a task's, and as a master's.
    sizes: Vec<[Resource; 2]>,
    /// What was left out or assumed. Show these to the user.
    pub notes: Vec<String>,
}

impl<'a> Setup<'a> {
    /// `resized` stands in for the given nodes. Nodes and racks that the scenario names may then be absent.
    pub fn new(given: &Given, trace: &'a Trace, resized: Option<&NodeList>) -> Result<Self> {
        let (what_ifs, survey, nodes) = (&given.variant.what_ifs, &trace.survey, resized.unwrap_or(&given.nodes));
        let (mut routing, mut notes) = (Routing::new(what_ifs, survey)?, nodes.notes.clone());
        let partitions = partitions_in_use(given, trace, nodes, &mut notes);
        let used = survey.sizes.iter().filter(|size| size.tasks + size.masters > 0);
        let named = [
            ("--node-size", extra_names(&what_ifs.node_size)),
            ("--nodes", extra_names(given.all_nodes(nodes).map(|(size, _)| size))),
            ("--trace", extra_names(used.map(|size| &size.amounts))),
        ];
        let open = |routing: &mut Routing, apps| {
            let resources = Vec::from_iter(BTreeSet::from_iter(named.iter().flat_map(|(_, names)| names.clone())));
            let mut open = open_config::open_config(&routing.names(survey), &resources, &partitions, apps);
            routing.paths = open.paths;
            let loaded = settings::interpret_with(&mut open.properties, "--set", &what_ifs.set);
            let context = "with no --conf, the trace's queues and resources and --set make no configuration";
            loaded.map(|loaded| (open.properties, loaded)).context(context)
        };
        let (mut properties, mut loaded) = given.conf.clone().map_or_else(|| open(&mut routing, u32::MAX), Ok)?;
        named.iter().try_for_each(|(source, names)| ensure_defined(names, source, &loaded.config))?;

        let size = |amounts: &Amounts| {
            [given.defaults.task, given.defaults.master].map(|own| amounts.over(own, &loaded.config))
        };
        let sizes = survey.sizes.iter().map(|own| size(&own.amounts)).collect();
        let (config, tree, cluster) = (loaded.config.clone(), Arc::new(loaded.tree.clone()), Cluster::default());
        let mut setup = Self { trace, config, tree, cluster, routing, partitions: partitions.clone(), sizes, notes };
        let default_node = setup.default_node(given, nodes);
        nodes.nodes.iter().for_each(|node| _ = setup.cluster.add(node, default_node, &setup.partitions, &setup.config));
        setup.cluster.initial = nodes.nodes.len();
        setup.cluster.partitions =
            setup.partitions.iter().map(|own| (own.clone(), !nodes.lending.contains(own))).collect();
        if let Some(apps) = setup.room_for_masters().filter(|_| given.conf.is_none()) {
            (properties, loaded) = open(&mut setup.routing, apps)?;
        }
        (setup.config, setup.tree) = setup.adapt(given, &properties, loaded, given.conf.is_none())?;
        setup.routing.meet(&setup.tree, setup.capacity(), what_ifs, survey)?;
        setup.schedule(given, properties, default_node, resized.is_none())?;
        setup.note_mismatches(given);
        Ok(setup)
    }

    pub fn task_size(&self, size: SizeId) -> Resource {
        self.sizes[size.0 as usize][0]
    }

    pub fn master_size(&self, size: SizeId) -> Resource {
        self.sizes[size.0 as usize][1]
    }

    /// That of the nodes that are there from the start.
    pub fn capacity(&self) -> Resource {
        self.cluster.initial_nodes().iter().fold(Resource::ZERO, |total, node| total + node.capacity)
    }

    /// It holds the largest task beside the largest master. Where a list says which nodes have a further resource, the
    /// others have none.
    fn default_node(&self, given: &Given, nodes: &NodeList) -> Resource {
        let largest = |role: usize| {
            let sizes = self.sizes.iter().zip(&self.trace.survey.sizes);
            let used = sizes.filter(|(_, size)| [size.tasks, size.masters][role] > 0);
            let sizes = used.map(|(sizes, _)| rounded(sizes[role], &self.config));
            sizes.fold(Resource::ZERO, |most, size| Resource::from_fn(|i| most[i].max(size[i])))
        };
        let (needed, is_sized) = (largest(0) + largest(1), nodes.nodes.iter().any(|node| !node.size.0.is_empty()));
        let amount = |i| {
            if is_sized && i > Resource::VCORES { 0 } else { NODE_SIZE[i].max(needed[i]).min(Resource::MAX_AMOUNT) }
        };
        let default = given.defaults.node.unwrap_or(Resource::from_fn(amount));
        given.variant.what_ifs.node_size.as_ref().map_or(default, |size| size.over(default, &self.config))
    }

    /// How many apps' masters fill half the cluster, if the trace has more. With no limit at all they could fill it
    /// whole, and wait for their tasks for ever.
    fn room_for_masters(&self) -> Option<u32> {
        let sizes = self.sizes.iter().zip(&self.trace.survey.sizes);
        let total = |i| {
            sizes
                .clone()
                .map(|([_, size], own)| rounded(*size, &self.config)[i] as f64 * own.masters as f64)
                .sum::<f64>()
        };
        let (capacity, masters) = (self.capacity(), sizes.clone().map(|(_, own)| own.masters).sum::<u64>());
        let part = [Resource::MEMORY, Resource::VCORES]
            .map(|i| capacity[i] as f64 / 2.0 / total(i))
            .into_iter()
            .fold(1.0, f64::min);
        (part < 1.0).then(|| ((part * masters as f64) as u32).max(1))
    }

    /// Fits a configuration to this cluster and to the options.
    fn adapt(
        &mut self,
        given: &Given,
        properties: &Properties,
        loaded: Loaded,
        is_open: bool,
    ) -> Result<(Config, Arc<QueueTree>)> {
        let (mut config, mut notes) = (loaded.config, Vec::new());
        if is_open {
            open_config::lift_master_limits(&mut config, properties);
        } else {
            notes.extend(loaded.warnings.iter().map(ToString::to_string));
        }
        notes.extend(partitions::confine(&mut config, &self.partitions));
        if !self.partitions.is_empty() && !std::mem::replace(&mut config.partitions.enabled, true) {
            notes.push(format!("{LABELS_ENABLED} is taken to be true, since nodes have labels"));
        }
        notes.extend(given.variant.what_ifs.choices.apply(&mut config).map(String::from));
        notes.retain(|note| !self.notes.contains(note));
        self.notes.append(&mut notes);
        let tree = Arc::new(config.resolve()?);
        Ok((config, tree))
    }

    /// Turns the scenario into changes of the cluster.
    fn schedule(&mut self, given: &Given, mut properties: Properties, default: Resource, strict: bool) -> Result<()> {
        let mut is_open = given.conf.is_none();
        for Step { at_ms, place, action } in &given.scenario {
            let timed = |at_ms, change| Timed { at_ms, place: place.clone(), change };
            let mut change = || match action {
                Action::Fail { victims, for_ms } => {
                    let until_ms = for_ms.map(|for_ms| at_ms + for_ms);
                    let nodes = self.cluster.fail(victims, *at_ms, until_ms.unwrap_or(u64::MAX), strict)?;
                    let back = until_ms.map(|until_ms| timed(until_ms, Change::Join(nodes.clone())));
                    Ok([timed(*at_ms, Change::Fail(nodes))].into_iter().chain(back).collect())
                }
                Action::AddNodes { count, size, rack, partition } => {
                    let names = self.cluster.newcomers(*count, rack.as_ref())?.into_iter();
                    let nodes = names.map(|(name, rack)| NamedNode {
                        name,
                        rack,
                        size: size.clone(),
                        partition: partition.clone(),
                        ..NamedNode::default()
                    });
                    let added = nodes.map(|node| self.cluster.add(&node, default, &self.partitions, &self.config));
                    Ok(vec![timed(*at_ms, Change::Join(added.collect()))])
                }
                Action::Reload { conf, set } => {
                    if let Some(path) = conf {
                        (properties, is_open) = (hadoop::read(path)?, false);
                    }
                    let loaded = settings::interpret_with(&mut properties, "set", set)?;
                    anyhow::Ok(vec![timed(*at_ms, Change::Reload(self.adapt(given, &properties, loaded, is_open)?.1))])
                }
            };
            let changes = change().with_context(|| place.clone())?;
            self.cluster.changes.extend(changes);
        }
        self.cluster.changes.sort_by_key(|timed| timed.at_ms);
        Ok(())
    }

    fn note_mismatches(&mut self, given: &Given) {
        let (survey, what_ifs, config) = (&self.trace.survey, &given.variant.what_ifs, &self.config);
        let absent = || survey.hosts.iter().filter(|host| !self.cluster.by_name.contains_key(*host));
        self.notes.extend(absent().min().map(|example| {
            let (hosts, example) = (count(absent().count() as u64), clipped(example, 80));
            format!(
                "preferred hosts that are not among the nodes: {hosts}, such as {example}; their tasks run anywhere"
            )
        }));
        let goes_by_groups = !config.mapping.rules.is_empty() || config.admission.check_acls;
        let is_rerouted = !what_ifs.move_user.is_empty() || !what_ifs.map_queue.is_empty();
        let notes = [
            (
                survey.has_requirements && !self.cluster.has_attributes,
                "the nodes have no attributes, so tasks that require some run anywhere",
            ),
            (survey.queues.get("") > Some(&0), "apps with no queue are submitted to default"),
            (
                goes_by_groups && !survey.has_groups && what_ifs.groups.is_empty(),
                "users have no groups, so placement rules and ACLs that name groups match nobody; --groups gives them some",
            ),
            (
                is_rerouted && config.mapping.overrides && !config.mapping.rules.is_empty(),
                "queue-mappings-override.enable lets placement rules override --move-user and --map-queue",
            ),
            (
                survey.highest_priority > config.admission.maximum_priority,
                "the trace has priorities above yarn.cluster.max-application-priority, which caps them",
            ),
        ];
        self.notes.extend(notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.into()));
    }
}

/// The labels that nodes have and that the trace or the configuration wants. Any other would only idle its nodes.
fn partitions_in_use(given: &Given, trace: &Trace, nodes: &NodeList, notes: &mut Vec<String>) -> BTreeSet<Name> {
    let labels: BTreeSet<&Name> =
        given.all_nodes(nodes).map(|(_, label)| label).filter(|label| !label.is_empty()).collect();
    let is_off = given
        .conf
        .as_ref()
        .is_some_and(|(own, loaded)| own.contains(LABELS_ENABLED) && !loaded.config.partitions.enabled);
    let configured = given.conf.as_ref().map(|(_, loaded)| partitions::named_in(&loaded.config)).unwrap_or_default();
    let is_wanted = |label: &Name| !is_off && (trace.survey.partitions.contains(label) || configured.contains(label));
    let (used, idle): (BTreeSet<Name>, BTreeSet<Name>) = labels.into_iter().cloned().partition(is_wanted);
    let absent: BTreeSet<Name> = trace.survey.partitions.difference(&used).cloned().collect();
    for (names, note) in [
        (idle, "nodes are in the default partition where nothing uses their label"),
        (absent, "tasks run in their queue's partition where theirs has no nodes"),
    ] {
        let list = clipped(&Vec::from_iter(names.iter().map(Name::as_str)).join(", "), 200);
        notes.extend((!names.is_empty()).then(|| format!("{note}: {list}")));
    }
    used
}
