//! Placement rules: which queue an app goes to.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ConfigError, CreationStyle, QueueTree};
use crate::{App, Name, Refusal};

const VARIABLES: [&str; 6] = ["%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"];

/// The placement rules. With none, or if none places or rejects, an app goes to the queue that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mapping {
    /// The first that places or rejects wins.
    pub rules: Vec<MappingRule>,
    /// Whether they also apply to apps that name a queue other than `default`.
    pub overrides: bool,
    /// The users whose apps are placed as those of the user in their `userid=` tag.
    pub proxy_users: BTreeSet<String>,
    /// Whether tags keep their upper-case letters.
    pub keeps_tag_case: bool,
}

/// One placement rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MappingRule {
    /// The apps that it is for.
    pub matcher: Matcher,
    /// What it does with them.
    pub action: MappingAction,
    /// What happens if its queue cannot be had.
    pub fallback: Fallback,
    /// The setting that an error names.
    pub(super) key: Name,
}

impl MappingRule {
    /// A rule of these parts.
    pub fn new(matcher: Matcher, action: MappingAction, fallback: Fallback) -> Self {
        Self { matcher, action, fallback, key: super::hadoop::JSON_RULES.into() }
    }
}

/// The apps that a rule is for. Names may hold variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matcher {
    /// All.
    Everyone,
    /// Those of this user.
    User(String),
    /// Those of this group's members.
    Group(String),
    /// Those of this name.
    AppName(String),
}

/// What a rule does. A part of a path may be `%user`, `%primary_group`, `%secondary_group`, `%application`,
/// `%specified` or `%default`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MappingAction {
    /// Sends the app to a leaf.
    Place {
        /// Its path, which may start with a short name.
        queue: String,
        /// Whether it may be created.
        create: bool,
    },
    /// Sets `%default`, which starts as `root.default`, and goes on to the next rule.
    SetDefault(String),
    /// Refuses the app.
    Reject,
}

/// What a rule does if its queue cannot be had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    /// Goes on to the next rule.
    #[default]
    Skip,
    /// Sends the app to `%default`, or refuses it if that cannot be had either.
    PlaceDefault,
    /// Refuses the app.
    Reject,
}

/// One app's way through the rules.
struct Context<'a> {
    tree: &'a QueueTree,
    app: &'a App,
    user: &'a str,
    groups: &'a [Name],
    default: Cow<'a, str>,
}

fn without_dots(name: &str) -> Cow<'_, str> {
    if name.contains('.') { name.replace('.', "_dot_").into() } else { name.into() }
}

impl Context<'_> {
    /// `before` is the path so far, under which a secondary group must have a queue.
    fn value_of(&self, variable: &str, before: &str) -> Option<Cow<'_, str>> {
        Some(match variable {
            "%user" => without_dots(self.user),
            "%primary_group" => without_dots(self.groups.first()?),
            "%secondary_group" => {
                let mut others = self.groups.get(1..)?.iter().map(|group| without_dots(group));
                others.find(|group| self.tree.find(&format!("{before}{group}")).is_ok()).unwrap_or_default()
            }
            "%application" => self.app.name.as_str().into(),
            "%specified" if self.app.queue == "default" => "".into(),
            "%specified" => self.app.queue.as_str().into(),
            "%default" => self.default.as_ref().into(),
            _ => return None,
        })
    }

    fn fill_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::from(text);
        for variable in VARIABLES.into_iter().filter(|&variable| variable != "%secondary_group") {
            if let Some(value) = text.contains(variable).then(|| self.value_of(variable, "")).flatten() {
                text = text.replace(variable, &value).into();
            }
        }
        text
    }

    fn fill_path(&self, pattern: &str) -> String {
        let mut path = String::new();
        for part in pattern.split('.') {
            path = format!("{path}{}.", self.value_of(part, &path).unwrap_or(part.into()));
        }
        path.pop();
        path
    }

    fn matches(&self, matcher: &Matcher) -> bool {
        let filled = |text| if str::contains(text, '%') { self.fill_text(text) } else { text.into() };
        match matcher {
            Matcher::Everyone => true,
            Matcher::User(user) => filled(user) == self.user,
            Matcher::Group(group) => self.groups.iter().any(|own| filled(group) == own.as_str()),
            Matcher::AppName(name) => filled(name) == self.app.name.as_str(),
        }
    }

    fn run(mut self) -> Result<Option<String>, Refusal> {
        for rule in &self.tree.config.mapping.rules {
            if !self.matches(&rule.matcher) {
                continue;
            }
            match &rule.action {
                MappingAction::Reject => return Err(Refusal::RejectedByRule),
                MappingAction::SetDefault(queue) => self.default = self.fill_text(queue),
                MappingAction::Place { queue, create } => {
                    let found = match (self.tree.destination(&self.fill_path(queue), *create), rule.fallback) {
                        (Ok(path), _) => Some(path),
                        (_, Fallback::Skip) => continue,
                        (_, Fallback::PlaceDefault) => self.tree.destination(&self.default, false).ok(),
                        (_, Fallback::Reject) => None,
                    };
                    return found.map(Some).ok_or(Refusal::RejectedByRule);
                }
            }
        }
        Ok(None)
    }
}

impl QueueTree {
    /// The full path that the rules send an app to, if they do. The leaf may have yet to be created.
    pub(crate) fn map(&self, app: &App) -> Result<Option<String>, Refusal> {
        let mapping = &self.config.mapping;
        if mapping.rules.is_empty() || (app.queue != "default" && !mapping.overrides) {
            return Ok(None);
        }
        let run = |user, groups| Context { tree: self, app, user, groups, default: "root.default".into() }.run();
        let tagged = app.tags.iter().filter_map(|tag| tag.strip_prefix("userid=")).find(|user| !user.is_empty());
        if let Some(user) = tagged.filter(|_| mapping.proxy_users.contains(&app.user))
            && let Some(path) = run(user, &app.tagged_user_groups)?
            && self.admits(self.nearest_existing(&path), &app.user, &app.groups, false)
        {
            return Ok(Some(path));
        }
        run(&app.user, &app.groups)
    }

    /// The queue at a full path, or else the lowest one above it.
    pub(super) fn nearest_existing(&self, path: &str) -> usize {
        let mut paths = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        paths.find_map(|path| self.find(path).ok()).unwrap_or(0)
    }

    /// A path with its first part, which may be a short name, spelt out.
    pub(super) fn full_path(&self, path: &str) -> Result<String, &'static str> {
        let first = path.split('.').next().unwrap_or_default();
        match self.find(first) {
            _ if path.split('.').any(str::is_empty) => Err("has an empty part"),
            Ok(queue) => Ok(format!("{}{}", self[queue].path, &path[first.len()..])),
            Err(Refusal::AmbiguousQueue) => Err("starts with a name that several queues have"),
            Err(_) => Err("is no queue"),
        }
    }

    fn creates_children(&self, path: &str, managed_too: bool) -> bool {
        self.find(path).is_ok_and(|parent| match self[parent].settings.creation.style {
            CreationStyle::Off => false,
            CreationStyle::Managed { .. } => managed_too,
            CreationStyle::Flexible => true,
        })
    }

    /// The full path of a leaf that exists or that `create` allows, or else what is wrong with the path.
    fn destination(&self, path: &str, create: bool) -> Result<String, &'static str> {
        let path = self.full_path(path.trim_ascii())?;
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        let grandparent = parent.rsplit_once('.').filter(|_| self.find(parent).is_err()).map_or("", |(above, _)| above);
        match self.find(&path) {
            Ok(queue) if self[queue].is_leaf() => Ok(path),
            Ok(_) => Err("is a parent, and only leaves take apps"),
            _ if create && (self.creates_children(parent, true) || self.creates_children(grandparent, false)) => {
                Ok(path)
            }
            _ => Err("is no queue, and no parent creates it"),
        }
    }

    pub(super) fn check_mapping(&self, errors: &mut Vec<ConfigError>) {
        for rule in &self.config.mapping.rules {
            let MappingAction::Place { queue, .. } = &rule.action else { continue };
            let fixed: Vec<&str> = queue.split('.').take_while(|part| !VARIABLES.contains(part)).collect();
            let (is_literal, fixed) = (fixed.len() == queue.split('.').count(), fixed.join("."));
            let checked = match self.full_path(&fixed) {
                _ if is_literal => self.destination(queue, true).map(drop),
                _ if VARIABLES.iter().any(|&variable| queue.split('.').next() == Some(variable)) => Ok(()),
                Ok(path) => match self.find(&path) {
                    Ok(found) if self[found].is_leaf() => Err("is a leaf, which has no queues beneath it"),
                    Err(_) if !self.creates_children(path.rsplit_once('.').unwrap_or_default().0, true) => {
                        Err("is no queue, and no parent creates it")
                    }
                    _ => Ok(()),
                },
                Err(cause) => Err(cause),
            };
            if let Err(cause) = checked {
                let cause = format!("a rule places apps in {queue:?}, and {fixed:?} {cause}");
                errors.push(ConfigError::new(rule.key.as_str(), cause, "name a leaf by its full path"));
            }
        }
    }
}
