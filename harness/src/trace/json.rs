//! Files of JSON objects, and fields as SLS files really hold them: numbers in quotes, and keys in any case.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use heddle_engine::Resource;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::Amounts;
use crate::text::{printable, read_text};

/// About ten million tasks written out one by one.
const MAX_BYTES: u64 = 2 << 30;
const MAX_NAME_BYTES: usize = 1024;

/// Calls `each` with the objects of a file, which follow one another or sit in one array. Errors get the file and line.
pub fn read_objects(path: &Path, mut each: impl FnMut(Fields<'_>) -> Result<()>) -> Result<()> {
    let text = read_text(path, MAX_BYTES)?;
    let place = |raw: &RawValue| {
        let offset = raw.get().as_ptr() as usize - text.as_ptr() as usize;
        format!("{}:{}", path.display(), 1 + text[..offset].matches('\n').count())
    };
    for value in Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let value = value.with_context(|| format!("{}: it is not valid JSON", path.display()))?;
        let objects = if value.get().starts_with('[') { serde_json::from_str(value.get())? } else { vec![value] };
        for object in objects {
            Fields::of(object).and_then(&mut each).with_context(|| place(object))?;
        }
    }
    Ok(())
}

/// An object whose fields are taken out as they are read, so that what is left can be reported.
pub struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Fields<'a> {
    pub fn of(raw: &'a RawValue) -> Result<Self> {
        ensure!(raw.get().starts_with('{'), "found {}, expected an object", excerpt(raw));
        let fields: std::collections::BTreeMap<String, &RawValue> = serde_json::from_str(raw.get())?;
        let given = fields.into_iter().filter(|(_, value)| value.get() != "null");
        Ok(Self(given.map(|(key, value)| (key.trim().to_lowercase(), value)).collect()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(given, _)| given == key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().position(|(given, _)| given == key).map(|index| self.0.swap_remove(index).1)
    }

    pub fn list(&mut self, key: &str) -> Result<Option<Vec<&'a RawValue>>> {
        let parse = |raw: &'a RawValue| {
            serde_json::from_str(raw.get()).map_err(|_| anyhow!("{key}: found {}, expected a list", excerpt(raw)))
        };
        self.take(key).map(parse).transpose()
    }

    /// A name, trimmed. An empty one counts as absent.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        let Some(raw) = self.take(key) else { return Ok(None) };
        let text = match serde_json::from_str(raw.get()) {
            Ok(Value::String(text)) => text.trim().to_owned(),
            Ok(Value::Number(_)) => raw.get().to_owned(),
            _ => bail!("{key}: found {}, expected text", excerpt(raw)),
        };
        ensure!(text.len() <= MAX_NAME_BYTES, "{key}: it is over the limit of {MAX_NAME_BYTES} bytes");
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    pub fn number(&mut self, key: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        self.take(key).map(|raw| whole_number(key, raw, range)).transpose()
    }

    /// Takes the fields that are `prefix` and then a resource's name: memory-mb, vcores, or one of `extra`.
    pub fn amounts(&mut self, prefix: &str, extra: &[String]) -> Result<Amounts> {
        let is_resource = |name: &str| {
            // Only a resource's name has a slash, as in yarn.io/gpu.
            matches!(name, "memory-mb" | "vcores")
                || name.contains('/')
                || extra.iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        let taken = self.0.extract_if(.., |(key, _)| key.strip_prefix(prefix).is_some_and(is_resource));
        let amount = |(key, raw): (String, _)| {
            Ok((key[prefix.len()..].to_owned(), whole_number(&key, raw, 0..=Resource::MAX_AMOUNT)?))
        };
        taken.map(amount).collect::<Result<_>>().map(Amounts)
    }

    /// Adds the keys that were never read to `unread`.
    pub fn leave(self, unread: &mut BTreeSet<String>) {
        unread.extend(self.0.into_iter().map(|(key, _)| key));
    }
}

fn whole_number(key: &str, raw: &RawValue, range: RangeInclusive<i64>) -> Result<i64> {
    // Every range here lies within the whole numbers that an f64 holds exactly.
    let number = raw.get().trim_matches('"').trim().parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    let number = number.map(|number| number as i64).filter(|number| range.contains(number));
    number.ok_or_else(|| {
        anyhow!(
            "{}: found {}, expected a whole number from {} to {}",
            printable(key),
            excerpt(raw),
            range.start(),
            range.end()
        )
    })
}

fn excerpt(raw: &RawValue) -> String {
    printable(&raw.get().chars().take(40).collect::<String>())
}

/// A note on the fields that have no effect, if there are any.
pub fn unread_note(unread: &BTreeSet<String>) -> Option<String> {
    const SHOWN: usize = 20;
    let shown: Vec<String> = unread.iter().take(SHOWN).map(|key| printable(key)).collect();
    let more = if unread.len() > SHOWN { format!(" and {} more", unread.len() - SHOWN) } else { String::new() };
    (!unread.is_empty()).then(|| format!("these fields are not honoured: {}{more}", shown.join(", ")))
}
