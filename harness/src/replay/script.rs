//! A replay script: one JSON object on each line.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use heddle_engine::Name;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::text::read_text;

const MAX_BYTES: u64 = 1 << 30;

/// Amounts by resource name. Types that are left out are 0.
pub type Amounts = BTreeMap<String, i64>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    Configure { properties: BTreeMap<String, Setting> },
    AddPartition { partition: Name, exclusive: Option<bool> },
    AddNode(NewNodes),
    UpdateNode { node: Name, resource: Option<Amounts>, partition: Option<Name> },
    RemoveNode { node: Name },
    Submit(Submission),
    Allocate(Call),
    Resize { app: String, containers: Selector, capability: Amounts },
    Complete { app: String, containers: Selector },
    FinishApp { app: String },
    MoveApp { app: String, queue: String },
    SetPriority { app: String, priority: i32 },
    Settle {},
    Wait { ms: u64 },
    Observe { placement: Option<bool>, keys: Option<IgnoredAny>, tolerance: Option<IgnoredAny> },
}

/// A property's value. People leave the quotes off numbers and switches.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Setting(pub String);

impl TryFrom<Value> for Setting {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("a property's value must be a string".into()),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewNodes {
    pub node: Name,
    pub resource: Amounts,
    pub rack: Option<Name>,
    pub partition: Option<Name>,
    pub count: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub app: String,
    pub user: String,
    pub queue: Option<String>,
    #[serde(default)]
    pub groups: Vec<Name>,
    pub priority: Option<i32>,
    pub partition: Option<Name>,
    pub master: Option<Amounts>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub app: String,
    #[serde(default)]
    pub ask: Vec<Row>,
    pub release: Option<Selector>,
    #[serde(default)]
    pub blacklist_add: Vec<Name>,
    #[serde(default)]
    pub blacklist_remove: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub capability: Amounts,
    pub num_containers: i32,
    #[serde(default)]
    pub priority: i32,
    #[serde(default)]
    pub request_id: i64,
    pub resource_name: Option<Name>,
    pub relax_locality: Option<bool>,
    pub partition: Option<Name>,
}

/// Picks among an app's live containers.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    pub priority: Option<i32>,
    pub request_id: Option<i64>,
    pub node: Option<Name>,
    pub count: Option<usize>,
}

/// Each op with its line, from 1.
pub fn read(path: &Path) -> Result<Vec<(usize, Op)>> {
    let (text, mut ops) = (read_text(path, MAX_BYTES)?, Vec::new());
    for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        ops.extend(parse(text).with_context(|| format!("{}:{line}", path.display()))?.map(|op| (line, op)));
    }
    ensure!(!ops.is_empty(), "{}: it holds no ops", path.display());
    Ok(ops)
}

/// `None` for a comment.
fn parse(text: &str) -> Result<Option<Op>> {
    let value: Value = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        anyhow!("column {}: {cause}; each line must be one whole JSON object", error.column())
    })?;
    let Value::Object(mut fields) = value else { bail!("each line must be one JSON object") };
    if fields.len() == 1 && fields.contains_key("about") {
        return Ok(None);
    }
    let Some(Value::String(op)) = fields.remove("op") else { bail!("it needs an \"op\", such as \"submit\"") };
    // With its fields under its name, an error can say which of them is wrong.
    serde_path_to_error::deserialize(Value::from_iter([(op, fields)])).map(Some).map_err(Into::into)
}
