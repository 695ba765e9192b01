//! The JSON of a ResourceManager's `/ws/v1/cluster/scheduler-conf`, and of its `/conf`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Problem;
use super::file::{Lines, Property, Sink};

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow, alias = "properties")]
    property: Option<&'a RawValue>,
    /// Some releases wrap the list in this.
    #[serde(borrow)]
    configuration: Option<Box<Reply<'a>>>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(alias = "key")]
    name: String,
    #[serde(default)]
    value: Value,
    #[serde(default, rename = "isFinal")]
    is_final: bool,
}

pub fn read(path: &Path, text: &str, sink: Sink<'_>) -> Result<(), Problem> {
    let fix = "save the reply of the ResourceManager's /ws/v1/cluster/scheduler-conf";
    let fault = |line, cause: String| Problem::at(path, Some(line), format!("it is not a configuration: {cause}"), fix);
    let reply: Reply = serde_json::from_str(text).map_err(|error| fault(error.line() as u64, error.to_string()))?;
    let list = reply.property.or(reply.configuration.and_then(|inner| inner.property));
    let list = list.ok_or_else(|| fault(1, "it has no \"property\" list".into()))?;
    let mut lines = Lines::new(text);
    // A list of one comes without its brackets.
    for raw in serde_json::from_str::<Vec<&RawValue>>(list.get()).unwrap_or_else(|_| vec![list]) {
        let line = lines.at(raw.get().as_ptr().addr() - text.as_ptr().addr());
        let lacking = |_| fault(line, "an entry needs a \"name\" and a \"value\"".into());
        let Entry { name, value, is_final } = serde_json::from_str(raw.get()).map_err(lacking)?;
        let value = match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        sink(path, line, Property { name: name.trim_ascii().to_owned(), value, is_final });
    }
    Ok(())
}
