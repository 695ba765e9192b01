//! Reads the settings of queues that are created on demand.
//!
//! Hadoop layers a created queue's settings one by one. Here each way that they can combine is worked out on loading.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::queues::{Inherited, Reader};
use super::section::Section;
use super::settings;
use crate::config::creation::with_wildcards;
use crate::config::{PREFIX, queue_key};
use crate::{Capacity, CreationStyle, QueueConfig, Template, Templates};

const FLEXIBLE: &str = "auto-queue-creation-v2.";
const TEMPLATE_KINDS: [&str; 3] = ["template.", "leaf-template.", "parent-template."];

impl<'a> Reader<'a> {
    /// Hadoop starts with a template that is wrong, and fails each creation. `is_fatal` picks the errors that stop it.
    fn read_template(
        &self,
        section: &Section<'_>,
        mut queue: QueueConfig,
        mut inherited: Inherited,
        is_fatal: fn(&str) -> bool,
    ) -> Option<QueueConfig> {
        let before = self.source.errors.borrow().len();
        let is_leaf = queue.creation.style == CreationStyle::Off;
        self.read_settings(section, &mut queue, is_leaf, &mut inherited);
        if section.names().all(|name| !name.starts_with("maximum-allocation")) {
            queue.maximum_allocation = None;
        }
        let mut errors = self.source.errors.borrow_mut();
        let is_valid = errors.len() == before;
        for mut problem in errors.extract_if(before.., |problem| !is_fatal(&problem.message)) {
            problem.message += ", so no queue can be created from it";
            self.source.warnings.borrow_mut().push(problem);
        }
        is_valid.then_some(queue)
    }

    pub fn read_managed(&self, section: &Section<'_>, inherited: Inherited) -> CreationStyle {
        section.parse("auto-create-child-queue.management-policy", |class| {
            let is_stock = class.trim_ascii().ends_with(".GuaranteedOrZeroCapacityOverTimePolicy");
            if is_stock { Ok(()) } else { Err("Hadoop's own policy, or nothing; Heddle loads no classes".into()) }
        });
        let own = section.within("leaf-queue-template.");
        let template = self.read_template(&own, self.defaults.clone(), inherited, |error| error.contains("capacity: "));
        let strict = section.flag("auto-create-child-queue.fail-on-exceeding-parent-capacity", false);
        CreationStyle::Managed { template: template.map(Arc::new), strict }
    }

    /// The templates that apply beneath a parent, whose path may end in `*` parts.
    fn layers(&self, parent: &str, kind: &str) -> Section<'a> {
        let own_depth =
            self.source.section(&queue_key(parent, FLEXIBLE)).parse("maximum-queue-depth", super::values::count);
        let most_stars = own_depth.unwrap_or(self.defaults.creation.maximum_depth) as usize;
        let patterns: Vec<String> = with_wildcards(parent).take(most_stars.saturating_add(1)).collect();
        let layer = |kind: &str, pattern: &str| self.source.section(&queue_key(pattern, &format!("{FLEXIBLE}{kind}")));
        let layers =
            [kind, "template."].into_iter().flat_map(|kind| patterns.iter().map(move |pattern| layer(kind, pattern)));
        layers.reduce(Section::over).expect("a path is its own first pattern")
    }

    /// `own` is what is set for one created queue by its path.
    fn read_flexible(&self, parent: &str, own: Option<&Section<'a>>) -> Template {
        let above = std::iter::successors(Some(parent), |path| Some(path.rsplit_once('.')?.0));
        let (_, inherited) = above.filter_map(|path| self.listed.get(path)).next().unwrap_or(&self.listed["root"]);
        let read = |kind: &str, blank: QueueConfig| {
            let section = own.cloned().into_iter().fold(self.layers(parent, kind), |layers, own| own.over(layers));
            let mut queue = self.read_template(&section, blank, *inherited, |_| false)?;
            queue.creation.removable = section.flag("auto-queue-creation-v2.queue-auto-removal.enable", true);
            if queue.capacity == Capacity::Unset && !self.config.legacy_mode {
                section.misread(
                    "maximum-capacity",
                    "has no effect while the capacity is not set",
                    "set the capacity to 1w",
                );
                queue.maximum = Capacity::Unset;
            }
            let capacities = queue.partitions.values_mut().map(|own| &mut own.capacity).chain([&mut queue.capacity]);
            capacities
                .filter(|capacity| **capacity == Capacity::Unset)
                .for_each(|unset| *unset = Capacity::Weight(1.0));
            Some(queue)
        };
        let mut leaf = read(
            "leaf-template.",
            QueueConfig { user_limit_factor: None, master_fraction: Some(1.0), ..self.defaults.clone() },
        );
        if let Some((leaf, own)) = leaf.as_mut().zip(own) {
            // Hadoop overwrites these two when it creates the leaf.
            let is_lost = |name| {
                own.key(name)
                    .inspect(|_| own.misread(name, "is lost on a created queue", "move it to a template"))
                    .is_some()
            };
            leaf.user_limit_factor.take_if(|_| is_lost("user-limit-factor"));
            leaf.master_fraction =
                if is_lost("maximum-am-resource-percent") { Some(1.0) } else { leaf.master_fraction };
        }
        let mut blank = self.defaults.clone();
        blank.creation.style = CreationStyle::Flexible;
        Template { leaf: leaf.map(Arc::new), parent: read("parent-template.", blank).map(Arc::new) }
    }

    /// `flexible` holds the paths of the listed parents that create queues flexibly.
    pub fn read_templates(&self, flexible: &BTreeSet<String>) -> Templates {
        let mut templates = Templates { default: self.read_flexible("", None), ..Templates::default() };
        let is_creatable = |path: &str| path.match_indices('.').any(|(end, _)| flexible.contains(&path[..end]));
        let unread = self.source.properties.starting_with(PREFIX).filter(|(_, setting)| !setting.was_read.get());
        let keys = unread.filter(|_| !flexible.is_empty()).filter_map(|(key, _)| settings::identify(key));
        for (path, name) in keys.filter_map(|key| key.queue).collect::<Vec<_>>() {
            let is_template = name
                .strip_prefix(FLEXIBLE)
                .is_some_and(|rest| TEMPLATE_KINDS.iter().any(|kind| rest.starts_with(kind)));
            let may_be_parent = flexible.contains(path) || is_creatable(path) || path.ends_with(".*");
            if is_template && may_be_parent && !templates.under_parent.contains_key(path) {
                templates.under_parent.insert(path.into(), self.read_flexible(path, None));
            } else if let Some((parent, _)) = path.rsplit_once('.')
                && !is_template
                && is_creatable(path)
                && !path.contains('*')
                && !self.listed.contains_key(path)
                && !templates.of_queue.contains_key(path)
            {
                let own = self.source.section(&queue_key(path, ""));
                templates.of_queue.insert(path.into(), self.read_flexible(parent, Some(&own)));
            }
        }
        templates
    }
}
