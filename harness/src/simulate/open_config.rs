//! The configuration that serves without `--conf`. It holds nothing back.

use std::collections::{BTreeMap, BTreeSet};

use heddle_engine::{Calculator, Capacity, Config, QueueConfig, Resource};

/// The leaf that takes the apps of a name that is also the parent of other names.
const OWN_LEAF: &str = "_own";

pub struct OpenConfig {
    pub config: Config,
    /// The full path of the leaf for each name.
    pub paths: BTreeMap<String, String>,
}

/// An equal leaf for each name. Dots in a name make parents, so that a full path stays as it is.
pub fn open_config(names: &BTreeSet<&str>, extra_resources: Vec<String>) -> OpenConfig {
    let named = names.iter().map(|&name| {
        let below_root = name.strip_prefix("root.").unwrap_or(if name == "root" { "" } else { name });
        (name, below_root.split('.').filter(|part| !part.is_empty()).collect())
    });
    let mut paths = BTreeMap::new();
    let mut config = Config::new(children("root", 0, named.collect(), &mut paths));
    config.calculator = Calculator::Dominant;
    config.extra_resources = extra_resources;
    config.maximum_allocation = Resource::UNBOUNDED;
    config.admission.maximum_applications = u32::MAX;
    OpenConfig { config, paths }
}

fn children(
    path: &str,
    depth: usize,
    named: Vec<(&str, Vec<&str>)>,
    paths: &mut BTreeMap<String, String>,
) -> Vec<QueueConfig> {
    let mut by_child: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (name, parts) in named {
        by_child.entry(parts.get(depth).copied().unwrap_or(OWN_LEAF)).or_default().push((name, parts));
    }
    let child = |(child, named): (&str, Vec<(&str, Vec<&str>)>)| {
        let path = format!("{path}.{child}");
        let (leaves, beneath) = if named.iter().all(|(_, parts)| parts.len() <= depth + 1) {
            paths.extend(named.iter().map(|&(name, _)| (name.to_owned(), path.clone())));
            (1, Vec::new())
        } else {
            (
                named.iter().map(|(_, parts)| parts).collect::<BTreeSet<_>>().len(),
                children(&path, depth + 1, named, paths),
            )
        };
        // Weights count leaves, scaled to stay under the largest weight allowed.
        QueueConfig::unlimited(child, Capacity::Weight(leaves as f32 / 16.0)).with_children(beneath)
    };
    by_child.into_iter().map(child).collect()
}
