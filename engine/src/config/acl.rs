//! Who may submit to a queue, and at which priority.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::QueueTree;
use crate::{Name, Refusal};

/// Some users and groups. The default is nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acl {
    /// Whether it admits everyone.
    pub everyone: bool,
    /// The users that it admits.
    pub users: BTreeSet<Name>,
    /// The groups whose members it admits.
    pub groups: BTreeSet<Name>,
}

impl Acl {
    fn admits(&self, user: &str, groups: &[Name]) -> bool {
        self.everyone || self.users.contains(user) || groups.iter().any(|group| self.groups.contains(group))
    }
}

/// The priorities that some users and groups may give their apps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriorityAcl {
    /// Whom it is for.
    pub acl: Acl,
    /// The highest that they may request.
    pub maximum: i32,
    /// What they get if they request none. Of several entries, the one with the lowest maximum decides.
    pub default: Option<i32>,
}

impl QueueTree {
    /// Whether a queue or one above it lets the user submit. With `or_administer`, being an administrator will do.
    pub(crate) fn admits(&self, queue: usize, user: &str, groups: &[Name], or_administer: bool) -> bool {
        let grants = |queue: usize| {
            let admits = |acl: &Option<Acl>| acl.as_ref().map_or(queue == 0, |acl| acl.admits(user, groups));
            let settings = &self[queue].settings;
            admits(&settings.submitters) || (or_administer && admits(&settings.administrators))
        };
        !self.config.admission.check_acls || self.lineage(queue).any(grants)
    }

    /// An app's priority after default and cap. With no leaf, it is that in a queue that is yet to be created.
    pub(crate) fn priority_for(
        &self,
        leaf: Option<usize>,
        requested: Option<i32>,
        user: &str,
        groups: &[Name],
    ) -> Result<i32, Refusal> {
        let (admission, settings) = (&self.config.admission, leaf.map(|leaf| &self[leaf].settings));
        let acls = settings.filter(|_| admission.check_acls).map_or(&[][..], |settings| &settings.priority_acls);
        let own = || acls.iter().filter(|entry| entry.acl.admits(user, groups));
        let capped = |priority: i32| priority.min(admission.maximum_priority);
        let of_acl = || own().rev().min_by_key(|entry| capped(entry.maximum)).and_then(|entry| entry.default);
        let of_queue = settings.map_or(0, |settings| settings.default_app_priority);
        let priority = capped(requested.or_else(of_acl).unwrap_or(of_queue));
        let is_allowed = acls.is_empty() || own().any(|entry| priority <= entry.maximum);
        if is_allowed { Ok(priority) } else { Err(Refusal::PriorityNotAllowed(priority)) }
    }
}
