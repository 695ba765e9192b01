use heddle_engine::*;

use super::{load_text, two_queues};

#[test]
fn a_bad_value_is_named_with_its_file_line_and_cause() {
    for (key, value, line, cause) in [
        ("root.a.capacity", "30%", 5, "no % sign"),
        ("root.a.capacity", "30\u{a0}", 5, "30\\u{a0}"),
        ("root.a.capacity", "130", 5, "from 0 to 100"),
        ("root.a.capacity", "29", 2, "add up to 99.00%, not 100%; raise them by 1.00"),
        ("root.queues", "a,c", 5, "root.c has none; give it the missing 70.00"),
        ("root.a.capacity", "2w", 2, "mix percentages, weights or absolute"),
        ("root.a.capacity", "${nothing}", 5, "${nothing}"),
        ("root.a.capacity", "${yarn.scheduler.capacity.root.a.capacity}", 5, "substitutions"),
        ("root.a.user-limit-factor", "NaN", 5, "a number"),
        ("root.a.user-settings.bob.weight", "2", 5, "from 0 to 1"),
        ("root.a.maximum-allocation-mb", "9000", 5, "maximum allocation of 8192"),
        ("root.a.ordering-policy", "lifo", 5, "fifo or fair"),
        ("root.queues", "a,b,a", 5, "a is listed twice"),
        ("queue-mappings", "u:ana:c", 5, "is no queue"),
        ("queue-mappings", "ana:a", 5, "u:user:queue"),
        ("yarn.resource-types", "yarn.io/gpu", 5, "DominantResourceCalculator"),
        ("yarn.scheduler.minimum-allocation-mb", "0", 5, "from 1"),
    ] {
        let errors = load_text(&two_queues(&[(key, value)])).unwrap_err().errors;
        let is_right = |error: &hadoop::Problem| {
            error.file.ends_with("capacity-scheduler.xml") && error.line == Some(line) && error.text().contains(cause)
        };
        assert!(errors.iter().any(is_right), "{errors:?}");
    }
}

#[test]
fn all_errors_come_at_once() {
    let wrong = [("root.a.state", "paused"), ("root.b.capacity", "60"), ("root.b.maximum-applications", "many")];
    let errors = load_text(&two_queues(&wrong)).unwrap_err().errors;
    assert_eq!(errors.iter().map(|error| error.line.unwrap()).collect::<Vec<_>>(), [2, 5, 7], "{errors:?}");
    assert!(errors.iter().all(|error| error.fix.is_some()));
}

#[test]
fn a_value_that_hadoop_misreads_is_named_with_what_was_meant() {
    for (key, value, meant) in [
        ("root.a.disable_preemption", "yes", "write true or false"),
        ("root.a.maximum-am-resource-percent", "20", "write 0.2 for 20%"),
        ("root.a.minimum-user-limit-percent", "0.25", "write 25"),
        ("root.a.acl_submit_applications", "ana, bo cy", "users,with,commas"),
        ("root.a.acl_submit_applications", "", "one blank to mean nobody"),
        ("root.a.acl_application_max_priority", "user=ana max_priority=2", "square brackets"),
        ("root.a.maximum-allocation", "vcores=2", "name both"),
        ("maximum-applications", "-1", "every app is refused"),
    ] {
        let warnings = load_text(&two_queues(&[(key, value)])).unwrap().warnings;
        let [warning] = &warnings[..] else { panic!("{key}: {warnings:?}") };
        assert!(
            warning.line == Some(5) && warning.message.contains(key) && warning.text().contains(meant),
            "{warning}"
        );
    }
    let loaded = load_text(&two_queues(&[("root.a.disable_preemption", "yes")])).unwrap();
    assert!(loaded.tree[loaded.tree.find("a").unwrap()].preemptable);
}

#[test]
fn a_misspelt_key_or_an_unknown_queue_gets_its_nearest_match() {
    for (key, nearest) in [
        ("root.a.maximum-capcity", "the nearest is yarn.scheduler.capacity.root.a.maximum-capacity"),
        ("root.a.maximum.capacity", "the nearest is yarn.scheduler.capacity.root.a.maximum-capacity"),
        ("root.a.disable-preemption", "the nearest is yarn.scheduler.capacity.root.a.disable_preemption"),
        ("yarn.sheduler.capacity.root.b.state", "the nearest is yarn.scheduler.capacity.root.b.state"),
        (
            "yarn.resourcemanager.scheduler.monitor.enabled",
            "the nearest is yarn.resourcemanager.scheduler.monitor.enable",
        ),
        ("root.bb.capacity", "no queue \"root.bb\"; the nearest is root.b"),
        ("root.c.priority", "no queue \"root.c\""),
    ] {
        let warnings = load_text(&two_queues(&[(key, "5"), ("yarn.web.proxyuser.root.hosts", "*")])).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].text().contains(nearest), "{warnings:?}");
    }
}

#[test]
fn a_queue_that_is_only_marked_as_stopped_may_be_removed() {
    for more in [("root.a.priority", "1"), ("root.b.auto-queue-creation-v2.enabled", "true")] {
        let stopped = [more, ("root.c.state", "STOPPED"), ("root.b.d.state", "STOPPED"), ("root.a.state", "STOPPED")];
        assert!(load_text(&two_queues(&stopped)).unwrap().config.retired.iter().eq(["root.b.d", "root.c"]));
    }
}

#[test]
fn each_kind_of_capacity_comes_to_its_share() {
    let guarantees = |a: &str, b: &str, legacy: &str| {
        let settings = [("root.a.capacity", a), ("root.b.capacity", b), ("legacy-queue-mode.enabled", legacy)];
        let tree = load_text(&two_queues(&settings)).unwrap().tree;
        let shares = tree.shares("", &ClusterSize::new(Resource::new(102_400, 100)));
        ["a", "b"].map(|name| shares[tree.find(name).unwrap()].guarantee.memory_mb() / 1024)
    };
    assert_eq!(guarantees("25", "75", "true"), [25, 75]);
    assert_eq!(guarantees("1w", "3w", "true"), [25, 75]);
    assert_eq!(guarantees("[memory=10Gi,vcores=1]", "[memory=30720,vcores=1]", "true"), [10, 30]);
    assert_eq!(guarantees("[memory=100Gi,vcores=1]", "[memory=300Gi,vcores=1]", "true"), [25, 75]);
    assert_eq!(guarantees("[memory=20480,vcores=1w]", "50", "false"), [20, 40]);
    assert_eq!(guarantees("25", "1w", "false"), [25, 75]);
}
