//! Settings that are valid, and seldom do what was meant.

use heddle_engine::{ConfigError, PreemptionMode, Resource};

use super::drawing::spell;
use super::rows::{Row, Rows, counted_types};
use crate::text::count;

/// A warning names this many of the further queues that it holds for.
const NAMED: usize = 3;

/// One for each kind, placed at the first queue that has it.
pub fn find(rows: &Rows) -> Vec<ConfigError> {
    let of_leaves = [lone_user, lone_master, tiny_guarantee].map(|trap| among_leaves(rows, trap));
    of_leaves.into_iter().chain([unenforced_guarantees(rows), idle_acls(rows), endless_wait(rows)]).flatten().collect()
}

/// How to put a trap that a leaf has fallen into: the setting, the cause and the fix.
type Wording = fn(&Row<'_>) -> (&'static str, String, &'static str);

fn among_leaves(rows: &Rows, trap: fn(&Row<'_>) -> Option<Wording>) -> Option<ConfigError> {
    let leaves =
        rows.iter().filter(|row| row.queue.is_leaf() && !row.queue.stopped && row.share.maximum.memory_mb() > 0);
    let mut caught = leaves.filter_map(|row| Some((row, trap(&row)?)));
    let (first, wording) = caught.next()?;
    let (setting, mut cause, fix) = wording(&first);
    let named: Vec<&str> = caught.by_ref().take(NAMED).map(|(row, _)| row.queue.path.as_str()).collect();
    match (named.join(", "), caught.count()) {
        (named, _) if named.is_empty() => {}
        (named, 0) => cause += &format!(" (likewise {named})"),
        (named, more) => cause += &format!(" (likewise {named} and {} more)", count(more as u64)),
    }
    Some(first.queue.error(setting, cause, fix))
}

fn is_below(row: &Row<'_>, amounts: &Resource, bound: &Resource) -> bool {
    (0..counted_types(row.config)).any(|i| amounts[i] < bound[i])
}

fn lone_user(row: &Row<'_>) -> Option<Wording> {
    let one_more = row.outlook?.of_user + row.config.minimum_allocation;
    let is_held = row.queue.settings.user_limit_factor? <= 1.0 && is_below(row, &one_more, &row.share.maximum);
    is_held.then_some(|row| {
        let [own, most] = [row.outlook.map_or(Resource::ZERO, |outlook| outlook.of_user), row.share.maximum]
            .map(|amounts| spell(&amounts, row.config));
        let cause = format!("on an idle cluster a lone user stops at {own}, though the queue may have {most}");
        ("user-limit-factor", cause, "raise it above 1, or set -1 for no limit")
    })
}

fn lone_master(row: &Row<'_>) -> Option<Wording> {
    (row.masters?[1] == 1).then_some(|row| {
        let whose = if row.masters == Some([1, 1]) { "" } else { " of each user" };
        let cause = format!("the master limit lets only one app{whose} run at a time");
        ("maximum-am-resource-percent", cause, "raise it, or the queue's capacity")
    })
}

fn tiny_guarantee(row: &Row<'_>) -> Option<Wording> {
    (row.share.fraction > 0.0 && is_below(row, &row.share.guarantee, &row.config.minimum_allocation)).then_some(|row| {
        let [own, least] =
            [row.share.guarantee, row.config.minimum_allocation].map(|amounts| spell(&amounts, row.config));
        ("capacity", format!("its guarantee of {own} is less than the smallest container of {least}"), "raise it")
    })
}

/// A leaf that can grow into room that others are guaranteed, and that never has to give it back.
fn unenforced_guarantees(rows: &Rows) -> Option<ConfigError> {
    let leaves = || rows.iter().filter(|row| row.queue.is_leaf());
    let guaranteed = leaves().fold(Resource::ZERO, |sum, row| sum + row.share.guarantee);
    let (config, spare) = (rows.tree.config(), rows.get(0).share.guarantee - guaranteed);
    let keeps_others = |row: &Row<'_>| {
        let has_others = row.share.guarantee != guaranteed;
        let own = row.share.guarantee + spare + config.minimum_allocation;
        has_others && !row.is_preemptable() && is_below(row, &own, &row.share.maximum)
    };
    let first = leaves().find(keeps_others)?;
    let path = &first.queue.path;
    let cause = |why: &str| {
        format!(
            "nothing enforces the guarantees: {path} may grow into the room of other queues and keep it, since {why}"
        )
    };
    let or_cap = |fix: &str| format!("{fix}, or lower maximum-capacity to the guarantee");
    let (key, why, fix) = match config.preemption.mode {
        PreemptionMode::Off => ("scheduler.monitor.enable", "preemption is off", "set it to true in yarn-site.xml"),
        PreemptionMode::Unlisted => (
            "scheduler.monitor.policies",
            "preemption is not among the policies",
            "list ProportionalCapacityPreemptionPolicy",
        ),
        PreemptionMode::Observe => {
            ("monitor.capacity.preemption.observe_only", "preemption only observes", "set it to false")
        }
        _ => {
            return Some(first.queue.error(
                "disable_preemption",
                cause("it is safe from preemption"),
                or_cap("set it to false"),
            ));
        }
    };
    Some(ConfigError::new(format!("yarn.resourcemanager.{key}"), cause(why), or_cap(fix)))
}

/// ACLs that shut nobody out.
fn idle_acls(rows: &Rows) -> Option<ConfigError> {
    let is_open = |acl: &Option<heddle_engine::Acl>| acl.as_ref().is_none_or(|acl| acl.everyone);
    let (first, root) = (rows.iter().find(|row| !is_open(&row.queue.settings.submitters))?, &rows.tree[0].settings);
    let (why, fix) = match () {
        () if !first.config.admission.check_acls => ("ACLs are off", "set yarn.acl.enable to true in yarn-site.xml"),
        () if is_open(&root.submitters) || is_open(&root.administrators) => (
            "root admits everyone",
            "set root's acl_submit_applications and acl_administer_queue to one blank, or to a list",
        ),
        () => return None,
    };
    Some(first.queue.error("acl_submit_applications", format!("it shuts nobody out, since {why}"), fix))
}

fn endless_wait(rows: &Rows) -> Option<ConfigError> {
    let settings = &rows.tree.config().preemption;
    let forgotten_after = settings.wait.saturating_mul(2).saturating_add(settings.interval);
    settings.balancing_wait.filter(|&wait| settings.runs() && wait > forgotten_after).map(|_| {
        ConfigError::new(
            "yarn.resourcemanager.monitor.capacity.preemption.preemption-to-balance-queue-after-satisfied.max-wait-before-kill",
            "balancing never kills, since a warning is forgotten after twice max_wait_before_kill",
            "lower it to twice that, or less",
        )
    })
}
