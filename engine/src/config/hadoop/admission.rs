//! Reads the limits on apps, their lifetimes, and the ACLs.

use std::time::Duration;

use super::section::Section;
use super::values;
use crate::{Acl, Admission, Name, PriorityAcl, QueueConfig, WorkflowPriority};

pub fn read(yarn: &Section<'_>, scheduler: &Section<'_>) -> Admission {
    let mut admission = Admission { check_acls: yarn.flag("acl.enable", false), ..Admission::default() };
    yarn.update("cluster.max-application-priority", &mut admission.maximum_priority, values::int);
    yarn.update("workflow-id.tag-prefix", &mut admission.workflow_tag_prefix, |prefix| Ok(prefix.into()));
    scheduler.update("maximum-applications", &mut admission.maximum_applications, values::count);
    if admission.maximum_applications == 0 {
        scheduler.misread(
            "maximum-applications",
            "does not mean no limit: every app is refused",
            "write a large number",
        );
    }
    admission.applications_per_leaf =
        scheduler.parse("global-queue-max-application", values::count).filter(|&most| most > 0);
    let users = scheduler.within("user.");
    users.update("max-parallel-apps", &mut admission.parallel_apps_per_user, values::count);
    let of_user =
        |name: &str| Some((name.strip_suffix(".max-parallel-apps")?.to_owned(), users.parse(name, bare_count)?));
    admission.parallel_apps_of_user = users.names().filter_map(of_user).collect();
    let mapped =
        scheduler.parse("workflow-priority-mappings", |text| values::list(text).map(workflow_priority).collect());
    if scheduler.flag("workflow-priority-mappings-override.enable", false) {
        admission.workflow_priorities = mapped.unwrap_or_default();
    } else {
        let fix = "set workflow-priority-mappings-override.enable to true";
        scheduler.misread("workflow-priority-mappings", "has no effect", fix);
    }
    admission
}

/// Hadoop does not trim these.
fn bare_count(text: &str) -> Result<u32, String> {
    text.parse::<i32>().map(|count| count.max(0) as u32).map_err(|_| "a whole number, with no blanks around it".into())
}

fn workflow_priority(text: &str) -> Result<WorkflowPriority, String> {
    let expected = || "a list of workflow:queue:priority".to_owned();
    let [workflow, queue, priority] = values::fields(text)[..] else { return Err(expected()) };
    let priority = priority.parse().map_err(|_| expected())?;
    Ok(WorkflowPriority { workflow: workflow.to_lowercase(), queue: queue.into(), priority })
}

pub fn read_queue(section: &Section<'_>, queue: &mut QueueConfig) {
    section.update("max-parallel-apps", &mut queue.parallel_apps, bare_count);
    let lifetime = |name| section.parse(name, values::long)?.try_into().ok().map(Duration::from_secs);
    queue.maximum_lifetime = lifetime("maximum-application-lifetime");
    queue.default_lifetime = lifetime("default-application-lifetime");
    let read_acl = |name| {
        let text = section.text(name)?;
        let acl = acl(&text);
        if acl.groups.iter().any(|group| group.contains(char::is_whitespace))
            || (text.starts_with(['\n', '\t']) && !acl.groups.is_empty())
        {
            let fix = "write users,with,commas, then one blank, then groups,with,commas";
            section.misread(name, "is split at its first blank, and all that follows names groups", fix);
        }
        Some(acl)
    };
    queue.submitters = read_acl("acl_submit_applications");
    queue.administrators = read_acl("acl_administer_queue");
}

/// `users groups`, each a list with commas.
fn acl(text: &str) -> Acl {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    let names = |list| values::list(list).map(Name::from).collect();
    match [users, groups].iter().any(|part| part.trim_ascii() == "*") {
        true => Acl { everyone: true, ..Acl::default() },
        false => Acl { everyone: false, users: names(users), groups: names(groups) },
    }
}

pub fn read_priority_acls(section: &Section<'_>) -> Vec<PriorityAcl> {
    const NAME: &str = "acl_application_max_priority";
    let entry = |text: &str| {
        let (mut names, mut maximum, mut default) = (Vec::new(), None, None);
        for (field, value) in text.split(' ').filter_map(|pair| pair.split_once('=')).filter(|pair| !pair.1.is_empty())
        {
            match &*field.trim_ascii().to_ascii_lowercase() {
                "group" if names.is_empty() => {
                    section.misread(
                        NAME,
                        "has a group with no user before it, which then names users",
                        "put user=nobody first",
                    );
                    names.push(value.trim_ascii());
                }
                "user" | "group" => names.push(value.trim_ascii()),
                "max_priority" => maximum = Some(value.parse().ok()?),
                "default_priority" => default = Some(value.parse::<i32>().ok()?.max(0)),
                _ => return None,
            }
        }
        let acl = acl(&format!("{} {}", names.first()?, names.get(1).unwrap_or(&"")));
        Some(PriorityAcl { acl, maximum: maximum?, default })
    };
    let parse = |text: &str| {
        let entries = text.split(']').filter_map(|part| Some(part.split_once('[')?.1.trim_ascii()));
        let entries: Option<_> = entries.filter(|entry| !entry.is_empty()).map(entry).collect();
        entries.ok_or("entries such as [user=ana group=ops max_priority=5 default_priority=1]".into())
    };
    let acls: Option<Vec<_>> = section.parse(NAME, parse);
    if acls.as_ref().is_some_and(Vec::is_empty) && section.text(NAME).is_some_and(|text| text.trim_ascii() != "*") {
        section.misread(NAME, "holds no entry, so everyone may have any priority", "put each entry in square brackets");
    }
    acls.unwrap_or_default()
}
