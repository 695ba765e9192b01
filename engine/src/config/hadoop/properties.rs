//! Named settings, each with the place that it came from, and Hadoop's rules for duplicates and variables.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Problem;

/// Hadoop's own limit.
const MAX_SUBSTITUTIONS: usize = 20;

/// What Hadoop's built-in defaults give the settings that other settings commonly refer to.
const DEFAULT_VARIABLES: [(&str, &str); 4] = [
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.scheduler.minimum-allocation-vcores", "1"),
    ("yarn.scheduler.maximum-allocation-mb", "8192"),
    ("yarn.scheduler.maximum-allocation-vcores", "4"),
];

#[derive(Debug)]
struct Setting {
    value: String,
    is_final: bool,
    /// An index into the files, and a line.
    origin: Option<(usize, u64)>,
    was_read: Cell<bool>,
}

/// Settings by their Hadoop names. A later value replaces an earlier one, unless that one is final.
#[derive(Debug, Default)]
pub struct Properties {
    settings: BTreeMap<String, Setting>,
    files: Vec<PathBuf>,
    /// The last file that was asked for by name, where a missing setting would belong.
    main_file: PathBuf,
}

impl Properties {
    /// Adds the settings of a file in Hadoop's XML format.
    pub fn read_file(&mut self, path: &Path) -> Result<(), Problem> {
        self.main_file = path.to_owned();
        super::xml::read(path, &mut |file, line, property| {
            if self.files.last().is_none_or(|last| last != file) {
                self.files.push(file.to_owned());
            }
            self.insert(property.name, property.value, property.is_final, Some((self.files.len() - 1, line)));
        })
    }

    /// Sets one setting.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.insert(key.into(), value.into(), false, None);
    }

    fn insert(&mut self, key: String, value: String, is_final: bool, origin: Option<(usize, u64)>) {
        if !key.is_empty() && !value.is_empty() && !self.settings.get(&key).is_some_and(|earlier| earlier.is_final) {
            self.settings.insert(key, Setting { value, is_final, origin, was_read: Cell::new(false) });
        }
    }

    /// A setting's value, with `${variables}` filled in. One that is not defined stays as written.
    pub fn get(&self, key: &str) -> Result<Option<String>, Problem> {
        let Some(setting) = self.settings.get(key) else { return Ok(None) };
        setting.was_read.set(true);
        let mut value = setting.value.clone();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some((span, replacement)) = self.first_variable(&value) else { return Ok(Some(value)) };
            value.replace_range(span, &replacement);
        }
        Err(self
            .problem(key, &format!("its variables are still not filled in after {MAX_SUBSTITUTIONS} substitutions")))
    }

    fn first_variable(&self, text: &str) -> Option<(std::ops::Range<usize>, String)> {
        let opening = text.find("${")?;
        let end = opening + text[opening..].find('}')?;
        let start = text[..end].rfind("${")?;
        let name = &text[start + 2..end];
        let value = match name.strip_prefix("env.") {
            Some(name) => environment(name),
            None => (self.settings.get(name).map(|setting| setting.value.as_str()))
                .or(DEFAULT_VARIABLES.iter().find(|(known, _)| *known == name).map(|&(_, value)| value))
                .map(String::from),
        };
        Some((start..end + 1, value?))
    }

    /// A setting's value, read by `parser`. The parser's error says what it would have accepted.
    pub fn parse<T>(&self, key: &str, parser: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, Problem> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        let refuse = |expected| {
            // The value as written: a variable may have brought in something that does not belong in a log.
            let written: String = self.settings[key].value.chars().take(200).collect();
            self.problem(key, &format!("found {written:?}, expected {expected}"))
        };
        parser(&value).map(Some).map_err(refuse)
    }

    /// A switch. A value that Hadoop would pass over is reported as having no effect.
    pub(super) fn flag(&self, key: &str, default: bool) -> Result<bool, Problem> {
        let value = self.get(key)?.map(|text| super::values::boolean(&text));
        if value == Some(None) {
            self.mark_unread(key);
        }
        Ok(value.flatten().unwrap_or(default))
    }

    /// A problem with a setting, placed where the setting is.
    pub fn problem(&self, key: &str, cause: &str) -> Problem {
        let origin = self.settings.get(key).and_then(|setting| setting.origin);
        Problem {
            file: origin.map_or(&self.main_file, |(file, _)| &self.files[file]).clone(),
            line: origin.map(|(_, line)| line),
            message: format!("{}: {cause}", key.escape_debug()),
        }
    }

    pub(super) fn keys_from<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from = (std::ops::Bound::Included(prefix), std::ops::Bound::Unbounded);
        self.settings.range::<str, _>(from).map(|(key, _)| key.as_str()).take_while(move |key| key.starts_with(prefix))
    }

    /// Takes back a read whose value turned out to have no effect.
    pub(super) fn mark_unread(&self, key: &str) {
        self.settings[key].was_read.set(false);
    }

    pub(super) fn unread_keys(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(|(_, setting)| !setting.was_read.get()).map(|(key, _)| key.as_str())
    }
}

/// `NAME`, `NAME-default` if it is unset, or `NAME:-default` if it is unset or empty.
fn environment(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else { return std::env::var(expression).ok() };
    let value = match name.strip_suffix(':') {
        Some(name) => std::env::var(name).ok().filter(|value| !value.is_empty()),
        None => std::env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}
