//! Reads the placement rules, in the legacy lists and in JSON.

use serde::Deserialize;

use super::section::Section;
use super::{JSON_RULES, file, values};
use crate::{Fallback, Mapping, MappingAction, MappingRule, Matcher};

const USER_RULES: &str = "yarn.scheduler.capacity.queue-mappings";
const APP_RULES: &str = "yarn.scheduler.queue-placement-rules.app-name";
const JSON_FILE: &str = "yarn.scheduler.capacity.mapping-rule-json-file";

pub fn read(yarn: &Section<'_>, scheduler: &Section<'_>) -> Mapping {
    yarn.parse("scheduler.queue-placement-rules", |text| match text {
        "user-group" | "app-name" | "user-group,app-name" | "app-name,user-group" => Ok(()),
        _ => Err("user-group, app-name or both, with no blanks; Heddle loads no classes".into()),
    });
    let is_json = scheduler.parse("mapping-rule-format", |text| match text {
        "legacy" | "json" => Ok(text == "json"),
        _ => Err("legacy or json, with no blanks around it".into()),
    });
    let rules = if is_json == Some(true) { read_json(scheduler) } else { read_legacy(yarn, scheduler) };
    let tags = yarn.within("resourcemanager.application-tag-based-placement.");
    let (is_by_tag, proxies) = (tags.flag("enable", false), tags.text("username.whitelist").unwrap_or_default());
    Mapping {
        rules,
        overrides: scheduler.flag("queue-mappings-override.enable", false),
        proxy_users: proxies.split_terminator(',').filter(|_| is_by_tag).map(String::from).collect(),
        keeps_tag_case: !tags.flag("force-lowercase", true),
    }
}

fn read_legacy(yarn: &Section<'_>, scheduler: &Section<'_>) -> Vec<MappingRule> {
    let mut rules = Vec::new();
    let lists = [
        (scheduler.text("queue-mappings"), USER_RULES, "write u:user:queue or g:group:queue"),
        (yarn.text("scheduler.queue-placement-rules.app-name"), APP_RULES, "write name:queue"),
    ];
    for (list, key, fix) in &lists {
        // A line break separates rules too.
        for text in list.iter().flat_map(|list| list.lines()).flat_map(values::list) {
            let (matcher, queue) = match (*key, &values::fields(text)[..]) {
                (USER_RULES, &["u", "%user", queue]) => (Matcher::Everyone, queue),
                (USER_RULES, &["u", user, queue]) => (Matcher::User(user.into()), queue),
                (USER_RULES, &["g", group, queue]) => (Matcher::Group(group.into()), queue),
                (APP_RULES, &[name, queue]) => (Matcher::AppName(name.into()), queue),
                _ => {
                    yarn.source.fail(key, &format!("{text:?} is no rule"), fix);
                    continue;
                }
            };
            let action = MappingAction::Place { queue: queue.into(), create: true };
            rules.push(MappingRule { matcher, action, fallback: Fallback::PlaceDefault, key: (*key).into() });
        }
    }
    rules
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonRules {
    #[serde(default)]
    rules: Vec<JsonRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct JsonRule {
    r#type: Subject,
    matches: String,
    policy: Policy,
    parent_queue: Option<String>,
    fallback_result: Option<JsonFallback>,
    create: Option<bool>,
    value: Option<String>,
    custom_placement: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Subject {
    User,
    Group,
    Application,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Policy {
    Specified,
    Reject,
    DefaultQueue,
    User,
    PrimaryGroup,
    SecondaryGroup,
    PrimaryGroupUser,
    SecondaryGroupUser,
    ApplicationName,
    SetDefaultQueue,
    Custom,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum JsonFallback {
    Skip,
    Reject,
    PlaceDefault,
}

fn read_json(scheduler: &Section<'_>) -> Vec<MappingRule> {
    let source = scheduler.source;
    let (key, text) = match scheduler.text("mapping-rule-json") {
        Some(inline) => (JSON_RULES, Ok(inline.into_owned())),
        None => {
            let Some(path) = scheduler.text("mapping-rule-json-file") else { return Vec::new() };
            let path = source.properties.path_from(JSON_FILE, path.trim_ascii());
            let text = path
                .is_file()
                .then(|| file::read_text(&path, &mut { file::MAX_BYTES }).map_err(|error| error.to_string()));
            (JSON_FILE, text.unwrap_or_else(|| Err(format!("{path:?} is no file"))))
        }
    };
    // As in Hadoop, whatever follows the first value is left unread.
    let parse = |text: String| {
        JsonRules::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| error.to_string())
    };
    let fix = r#"write {"rules":[{"type":"user","matches":"*","policy":"specified"}]} or the like"#;
    let rules = text.and_then(parse).map_err(|cause| source.fail(key, &cause, fix)).map_or(Vec::new(), |all| all.rules);
    let convert = |(number, rule): (usize, JsonRule)| {
        if matches!((&rule.r#type, &*rule.matches), (Subject::Application, "*")) {
            source.warn(
                key,
                &format!("rule {number} matches only apps that are named \"*\""),
                "write %application for all",
            );
        }
        rule.convert(key).map_err(|(cause, fix)| source.fail(key, &format!("rule {number} {cause}"), fix)).ok()
    };
    (1..).zip(rules).filter_map(convert).collect()
}

impl JsonRule {
    /// The error is a cause and its fix.
    fn convert(self, key: &'static str) -> Result<MappingRule, (&'static str, &'static str)> {
        let matcher = match (self.r#type, &*self.matches) {
            (_, "") => return Err(("matches nothing", "fill in \"matches\"")),
            (Subject::Group, "*") => return Err(("matches every group", "match every user instead")),
            (Subject::User, "*") => Matcher::Everyone,
            (Subject::User, _) => Matcher::User(self.matches),
            (Subject::Group, _) => Matcher::Group(self.matches),
            (Subject::Application, _) => Matcher::AppName(self.matches),
        };
        let place = |queue: String| MappingAction::Place { queue, create: self.create.unwrap_or(true) };
        let under_parent =
            |leaf: &str| place(self.parent_queue.iter().fold(leaf.into(), |leaf, up| format!("{up}.{leaf}")));
        let action = match self.policy {
            Policy::Specified => place("%specified".into()),
            Policy::Reject => MappingAction::Reject,
            Policy::DefaultQueue => MappingAction::Place { queue: "%default".into(), create: false },
            Policy::User => under_parent("%user"),
            Policy::PrimaryGroup => under_parent("%primary_group"),
            Policy::SecondaryGroup => under_parent("%secondary_group"),
            Policy::PrimaryGroupUser => under_parent("%primary_group.%user"),
            Policy::SecondaryGroupUser => under_parent("%secondary_group.%user"),
            Policy::ApplicationName => under_parent("%application"),
            Policy::SetDefaultQueue => MappingAction::SetDefault(self.value.ok_or(("sets no queue", "add \"value\""))?),
            Policy::Custom => place(self.custom_placement.ok_or(("names no queue", "add \"customPlacement\""))?),
        };
        let fallback = match self.fallback_result {
            None | Some(JsonFallback::Skip) => Fallback::Skip,
            Some(JsonFallback::Reject) => Fallback::Reject,
            Some(JsonFallback::PlaceDefault) => Fallback::PlaceDefault,
        };
        Ok(MappingRule { matcher, action, fallback, key: key.into() })
    }
}
