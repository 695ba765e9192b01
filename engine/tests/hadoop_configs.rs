//! Reading Hadoop's configuration files.

mod common;

use std::path::Path;

use heddle_engine::hadoop::{Loaded, Problem, load};
use heddle_engine::*;
use serde_json::Value;

fn xml(settings: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| {
        let prefix = if key.starts_with("root") { "yarn.scheduler.capacity." } else { "" };
        format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n")
    };
    format!("<configuration>\n{}</configuration>\n", settings.iter().map(property).collect::<String>())
}

fn load_files(files: &[(&str, &[u8])]) -> Result<Loaded, Problem> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    load(folder.path())
}

fn load_text(text: &str) -> Result<Loaded, Problem> {
    load_files(&[("capacity-scheduler.xml", text.as_bytes())])
}

/// Two valid queues on lines 2 to 4, then `more`.
fn two_queues(more: &[(&str, &str)]) -> String {
    xml(&[&[("root.queues", "a,b"), ("root.a.capacity", "30"), ("root.b.capacity", "70")], more].concat())
}

#[test]
fn a_bad_value_is_named_with_its_file_line_and_cause() {
    for (key, value, line, cause) in [
        ("root.a.capacity", "30%", 5, "no % sign"),
        ("root.a.capacity", "130", 5, "130 must lie from 0 to 100"),
        ("root.a.capacity", "29", 2, "add up to 99.00%"),
        ("root.a.capacity", "2w", 2, "mix weights and percentages"),
        ("root.a.capacity", "[memory=4096,vcores=4]", 5, "absolute capacities"),
        ("root.a.capacity", "${nothing}", 5, "${nothing}"),
        ("root.a.capacity", "${yarn.scheduler.capacity.root.a.capacity}", 5, "substitutions"),
        ("root.a.user-limit-factor", "NaN", 5, "a number"),
        ("root.a.user-settings.bob.weight", "2", 5, "from 0 to 1"),
        ("root.a.maximum-allocation-mb", "9000", 5, "maximum allocation of 8192"),
        ("root.a.ordering-policy", "lifo", 5, "fifo or fair"),
        ("root.queues", "a,b,a", 5, "a is listed twice"),
        ("yarn.resource-types", "yarn.io/gpu", 5, "DominantResourceCalculator"),
        ("yarn.scheduler.minimum-allocation-mb", "0", 5, "from 1"),
    ] {
        let problem = load_text(&two_queues(&[(key, value)])).unwrap_err();
        assert!(problem.file.ends_with("capacity-scheduler.xml") && problem.line == Some(line), "{problem}");
        assert!(problem.message.contains(cause), "{problem}");
    }
}

#[test]
fn every_scheduling_setting_without_effect_is_named() {
    let ignored = [
        ("root.a.disable_preemption", "true"),
        ("root.a.maximum-capcity", "50"),
        ("root.c.capacity", "5"),
        ("root.a.maximum-capacity", "[memory=1024]"),
        ("root.b.ordering-policy.fair.enable-size-based-weight", "yes"),
        ("yarn.acl.enable", "true"),
    ];
    let others = [("root.b.user-limit-factor", "2"), ("yarn.resourcemanager.hostname", "localhost")];
    let warnings = load_text(&two_queues(&[&ignored[..], &others].concat())).unwrap().warnings;
    assert_eq!(warnings.len(), ignored.len(), "{warnings:?}");
    assert!(warnings.iter().zip(ignored).all(|(warning, (key, _))| warning.message.contains(key)), "{warnings:?}");
}

#[test]
fn each_of_hadoops_settings_changes_the_configuration_or_is_named() {
    let Some(table) = common::shared("properties.tsv") else { return };
    let base = [("root.queues", "p"), ("root.p.capacity", "100"), ("root.p.queues", "a"), ("root.p.a.capacity", "100")];
    let base = [&base[..], &[("root.p.a.ordering-policy", "fair")]].concat();
    let plain = load_text(&xml(&base)).unwrap().config;
    for row in std::fs::read_to_string(table).unwrap().lines().skip(1) {
        let pattern =
            row.split('\t').next().unwrap().replace("<parent-queue>", "root.p").replace("<queue>", "root.p.a");
        let key = pattern.replace("<resource>", "vcores").replace(['<', '>'], "");
        let noticed =
            ["2", "0.5", "true"].iter().any(|value| match load_text(&xml(&[&base[..], &[(&key, value)]].concat())) {
                Ok(loaded) => {
                    loaded.config != plain || loaded.warnings.iter().any(|warning| warning.message.contains(&key))
                }
                Err(_) => true,
            });
        assert!(noticed, "{key} is ignored in silence");
    }
}

#[test]
fn files_as_editors_save_them_read_the_same() {
    let text = two_queues(&[("root.a.user-settings.zoë.weight", " 0.5\n")]);
    let clean = load_text(&text).unwrap().config;
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> =
        format!("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>{text}").chars().map(|c| c as u8).collect();
    for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16, latin1] {
        assert_eq!(load_files(&[("capacity-scheduler.xml", &bytes)]).unwrap().config, clean);
    }
    assert_eq!(clean.root.children[0].user_weights["zoë"], 0.5);
}

#[test]
fn a_folder_adds_the_site_file_and_the_resource_types() {
    let calculator = (
        "yarn.scheduler.capacity.resource-calculator",
        "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
    );
    let types =
        xml(&[("yarn.resource-types", "yarn.io/gpu"), ("yarn.resource-types.yarn.io/gpu.maximum-allocation", "4")]);
    let site = xml(&[("yarn.scheduler.maximum-allocation-mb", "16384")]);
    let scheduler = two_queues(&[calculator]);
    let files = [("capacity-scheduler.xml", &scheduler), ("resource-types.xml", &types), ("yarn-site.xml", &site)];
    let config = load_files(&files.map(|(name, text)| (name, text.as_bytes()))).unwrap().config;
    assert_eq!(config.extra_resources, ["yarn.io/gpu"]);
    assert_eq!((config.maximum_allocation.memory_mb(), config.maximum_allocation[2]), (16_384, 4));
}

#[test]
fn endless_or_malformed_input_is_refused() {
    let chain: Vec<String> = (0..300).map(|depth| format!("root{}.queues", ".a".repeat(depth))).collect();
    let include = r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="capacity-scheduler.xml"/></configuration>"#;
    for (text, cause) in [
        (xml(&chain.iter().map(|key| (key.as_str(), "a")).collect::<Vec<_>>()), "levels beneath root"),
        ("<a>".repeat(100_000), "nest more than"),
        (include.into(), "cycle"),
        ("<configuration>".into(), "not well-formed"),
        (String::new(), "not well-formed"),
        ("<allocations/>".into(), "Fair Scheduler"),
        ("<configuration/>".into(), "at least one queue"),
    ] {
        let problem = load_text(&text).unwrap_err();
        assert!(problem.message.contains(cause), "{problem}");
    }
}

/// What differs from Hadoop's recorded verdict, or `None` for a file that needs more than the engine has.
fn differences(folder: &Path) -> Option<Vec<String>> {
    let verdict: Value = serde_json::from_slice(&std::fs::read(folder.join("hadoop.json")).ok()?).unwrap();
    let loaded = match load(folder) {
        Err(_) if verdict["valid"] == false => return Some(Vec::new()),
        Err(problem) if problem.message.contains("Heddle does not honour") => return None,
        Err(problem) => return Some(vec![problem.to_string()]),
        Ok(loaded) => loaded,
    };
    let needs = |feature: &str| loaded.warnings.iter().any(|warning| warning.message.contains(feature));
    if verdict["valid"] == false {
        return (!needs("partitions") && !needs("maps no apps"))
            .then(|| vec![format!("{}: Hadoop refuses it", folder.display())]);
    }
    if needs("advance booking") {
        return None;
    }
    let (tree, names) = (loaded.config.resolve().unwrap(), loaded.config.resource_names().collect::<Vec<_>>());
    let node: Vec<_> =
        verdict["node_size"].as_str().unwrap().split(',').map(|pair| pair.split_once('=').unwrap()).collect();
    let cluster = Resource::from_fn(|i| {
        node.get(i).map_or(0, |(_, amount)| amount.parse::<i64>().unwrap() * verdict["nodes"].as_i64().unwrap())
    });
    let mut found = Vec::new();
    assert_eq!(tree.queues().len(), verdict["queues"].as_object().unwrap().len(), "{}", folder.display());
    for queue in tree.queues() {
        let (recorded, settings) = (&verdict["queues"][&queue.path], &queue.settings);
        let mut values = vec![(&recorded["state"], Value::from(if queue.stopped { "STOPPED" } else { "RUNNING" }))];
        for (field, amounts) in [
            ("min", queue.share.guarantee_of(&cluster)),
            ("max", queue.share.maximum_of(&cluster)),
            ("max_allocation", queue.maximum_allocation),
        ] {
            values.extend(names.iter().enumerate().map(|(i, name)| (&recorded[field][name], amounts[i].into())));
        }
        values.push((&recorded["user_limit_factor"], settings.user_limit_factor.unwrap_or(-1.0).into()));
        values.push((&recorded["minimum_user_limit_percent"], settings.minimum_user_limit_percent.into()));
        values.push((&recorded["max_am_resource_percent"], settings.master_fraction.into()));
        if !needs("partitions") {
            values.push((&recorded["max_applications"], queue.maximum_applications.into()));
        }
        let differs = |(recorded, own): &(&Value, Value)| match recorded.as_f64() {
            Some(number) if recorded.is_f64() => own.as_f64().unwrap() as f32 != number as f32,
            _ => !recorded.is_null() && *recorded != own,
        };
        found.extend(
            values
                .into_iter()
                .filter(differs)
                .map(|(recorded, own)| format!("{} {}: {own}, not {recorded}", folder.display(), queue.path)),
        );
    }
    Some(found)
}

#[test]
fn real_configurations_get_hadoops_verdicts_and_capacities() {
    let (Some(real), Some(made)) = (common::shared("data/configs"), common::shared("hadoop/configs")) else { return };
    let folders = real.read_dir().unwrap().chain(made.read_dir().unwrap());
    let results: Vec<_> = folders.filter_map(|folder| differences(&folder.unwrap().path())).collect();
    assert!(results.concat().is_empty(), "{}", results.concat().join("\n"));
    assert!(results.len() >= 55, "only {} configurations were compared", results.len());
    println!("{} configurations were compared", results.len());
}
