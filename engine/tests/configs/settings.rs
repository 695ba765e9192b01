//! Holds the table of settings to the docs, to Hadoop's list, and to what reading them does.

use heddle_engine::hadoop::{KnownSetting, known_settings};

use super::{common, load_text, two_queues, xml};

const PREFIX: &str = "yarn.scheduler.capacity.";
const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";

#[test]
fn the_docs_list_every_setting_as_the_code_has_it() {
    let row = |setting: &KnownSetting| {
        let key =
            setting.pattern.replace(PREFIX, "C.").replace(PREEMPTION, "P.").replace("yarn.resourcemanager.", "R.");
        let row = format!("| `{key}` | {} | {} |", if setting.is_honoured { "yes" } else { "no" }, setting.note);
        row.replace("|  |", "| |")
    };
    let docs = include_str!("../../../docs/settings.md").lines().filter(|line| line.starts_with("| `"));
    let table: Vec<_> = known_settings().iter().map(row).collect();
    assert!(docs.eq(&table), "docs/settings.md should have these rows:\n{}", table.join("\n"));
}

#[test]
fn each_of_hadoops_settings_is_in_the_table() {
    let Some(list) = common::shared("properties.tsv") else { return };
    for row in std::fs::read_to_string(list).unwrap().lines().skip(1) {
        let pattern = row.split('\t').next().unwrap().replace("<parent-queue>", "<queue>");
        assert!(known_settings().iter().any(|setting| setting.pattern == pattern), "{pattern}");
    }
}

/// A tree with a queue of each kind, and with all switched on that other settings depend on.
const BASE: [(&str, &str); 22] = [
    ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"),
    ("root.queues", "p,m,f"),
    ("root.p.capacity", "1w"),
    ("root.p.queues", "a"),
    ("root.p.a.capacity", "1w"),
    ("root.p.a.ordering-policy", "fair"),
    ("root.m.capacity", "1w"),
    ("root.m.auto-create-child-queue.enabled", "true"),
    ("root.f.capacity", "1w"),
    ("root.f.auto-queue-creation-v2.enabled", "true"),
    ("workflow-priority-mappings", "w:root.p:1"),
    ("workflow-priority-mappings-override.enable", "true"),
    ("ordering-policy.priority-utilization.underutilized-preemption.enabled", "true"),
    ("yarn.node-labels.enabled", "true"),
    ("yarn.resourcemanager.application-tag-based-placement.enable", "true"),
    ("yarn.resourcemanager.application-tag-based-placement.username.whitelist", "hive"),
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    (
        "yarn.resourcemanager.scheduler.monitor.policies",
        "org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy,\
         org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.QueueManagementDynamicEditPolicy,\
         org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AutoCreatedQueueDeletionPolicy",
    ),
    ("yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled", "true"),
    ("yarn.resourcemanager.monitor.capacity.preemption.preemption-to-balance-queue-after-satisfied.enabled", "true"),
    ("yarn.resource-types", "gpu"),
    ("queue-mappings", "u:ana:a"),
];

const VALUES: [&str; 16] = [
    "2",
    "0.5",
    "true",
    "false",
    "2w",
    "fifo",
    "fit",
    "pack",
    "json",
    "STOPPED",
    "priority_first",
    "w:root.p:2",
    "u:bo:a",
    "etl:a",
    "memory-mb=2048,vcores=1",
    "[user=ana max_priority=1]",
];

fn keys_of(setting: &KnownSetting) -> [String; 5] {
    let key = setting.pattern.replace("<resource>", "gpu").replace("<property>", "priority");
    ["root.p.a", "root.p", "root.m", "root.f", "root.f.new"]
        .map(|queue| key.replace("<queue>", queue).replace(['<', '>'], ""))
}

#[test]
fn each_setting_that_is_honoured_changes_the_configuration() {
    let rules = tempfile::NamedTempFile::new().unwrap();
    let json = r#"{"rules":[{"type":"user","matches":"*","policy":"reject"}]}"#;
    std::fs::write(&rules, json).unwrap();
    let values = [&VALUES[..], &[json, rules.path().to_str().unwrap(), "2048"]].concat();
    let other_modes = [("mapping-rule-format", "json"), ("schedule-asynchronously.enable", "false")];
    let bases = [BASE.to_vec(), [&BASE[..], &other_modes].concat()].map(|base| (load_text(&xml(&base)).unwrap(), base));
    // Hadoop's own classes are the only values of these two that Heddle takes, and are their defaults.
    let only_checked = [".management-policy", ".queue-placement-rules"];
    for setting in known_settings().iter().filter(|setting| setting.is_honoured) {
        let has_effect = |key: &String| {
            bases.iter().flat_map(|base| values.iter().map(move |value| (base, value))).any(|((plain, base), value)| {
                match load_text(&xml(&[&base[..], &[(key, value)]].concat())) {
                    Ok(loaded) => loaded.config != plain.config,
                    Err(_) => only_checked.iter().chain(&["resource-calculator"]).any(|end| key.ends_with(end)),
                }
            })
        };
        assert!(keys_of(setting).iter().any(has_effect), "{} changes nothing", setting.pattern);
    }
}

#[test]
fn each_setting_that_is_not_honoured_is_named_with_the_reason() {
    for setting in known_settings().iter().filter(|setting| !setting.is_honoured) {
        let key = setting.pattern.replace("<queue>", "root.a").replace(['<', '>'], "");
        let warnings = load_text(&two_queues(&[(&key, "true")])).unwrap().warnings;
        let is_named =
            |warning: &heddle_engine::hadoop::Problem| warning.message.starts_with(&format!("{key}: not honoured: "));
        assert!(!setting.note.is_empty() && warnings.iter().any(is_named), "{key}: {warnings:?}");
    }
}
