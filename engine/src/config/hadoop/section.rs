//! The settings under one prefix, such as a queue's. Reading one that is wrong notes the error and goes on.

use std::borrow::Cow;
use std::cell::RefCell;

use super::properties::Setting;
use super::{Problem, Properties};

/// The settings, and what reading them has found so far.
pub struct Source<'a> {
    pub properties: &'a Properties,
    pub errors: RefCell<Vec<Problem>>,
    pub warnings: RefCell<Vec<Problem>>,
}

impl<'a> Source<'a> {
    pub fn new(properties: &'a Properties) -> Self {
        Self { properties, errors: RefCell::default(), warnings: RefCell::default() }
    }

    pub fn section(&'a self, prefix: &str) -> Section<'a> {
        let entry = |(key, setting): (&'a str, _)| Entry { name: &key[prefix.len()..], key, setting };
        Section { source: self, entries: self.properties.starting_with(prefix).map(entry).collect() }
    }

    pub fn warn(&self, key: &str, cause: &str, fix: &str) {
        self.warnings.borrow_mut().push(self.properties.problem(key, cause, fix));
    }

    pub fn fail(&self, key: &str, cause: &str, fix: &str) {
        self.errors.borrow_mut().push(self.properties.problem(key, cause, fix));
    }
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    /// The key without the prefix.
    name: &'a str,
    key: &'a str,
    setting: &'a Setting,
}

#[derive(Clone)]
pub struct Section<'a> {
    pub source: &'a Source<'a>,
    /// In the order of their names.
    entries: Vec<Entry<'a>>,
}

impl<'a> Section<'a> {
    /// The settings whose names go on with `prefix`.
    pub fn within(&self, prefix: &str) -> Self {
        let from = self.entries[self.entries.partition_point(|entry| entry.name < prefix)..].iter();
        let entries = from.map_while(|entry| Some(Entry { name: entry.name.strip_prefix(prefix)?, ..*entry }));
        Self { source: self.source, entries: entries.collect() }
    }

    /// These settings, and those of `fallback` that they lack.
    pub fn over(mut self, fallback: Self) -> Self {
        self.entries.extend(fallback.entries);
        self.entries.sort_by_key(|entry| entry.name);
        self.entries.dedup_by(|later, kept| {
            later.setting.was_read.set(later.setting.was_read.get() || later.name == kept.name);
            later.name == kept.name
        });
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|entry| entry.name)
    }

    fn find(&self, name: &str) -> Option<&Entry<'a>> {
        self.entries.binary_search_by_key(&name, |entry| entry.name).ok().map(|index| &self.entries[index])
    }

    /// The full key of a setting that is given.
    pub fn key(&self, name: &str) -> Option<&'a str> {
        self.find(name).map(|entry| entry.key)
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        let Entry { key, setting, .. } = *self.find(name)?;
        self.source.properties.value_of(key, setting).map_err(|error| self.source.errors.borrow_mut().push(error)).ok()
    }

    /// The parser's error says what it would have accepted.
    pub fn parse<T>(&self, name: &str, parser: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let (text, key) = (self.text(name)?, self.key(name)?);
        let refuse = |expected: String| self.source.properties.unexpected(key, &expected);
        parser(&text).map_err(|expected| self.source.errors.borrow_mut().push(refuse(expected))).ok()
    }

    /// Sets `field` if the setting is given.
    pub fn update<T>(&self, name: &str, field: &mut T, parser: impl FnOnce(&str) -> Result<T, String>) {
        if let Some(value) = self.parse(name, parser) {
            *field = value;
        }
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        let value = self.text(name)?.trim_ascii().to_ascii_lowercase().parse().ok();
        if value.is_none() {
            self.misread(name, "is neither true nor false, so Hadoop takes the default", "write true or false");
        }
        value
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.switch(name).unwrap_or(default)
    }

    /// Warns of a value that Hadoop reads otherwise than it was probably meant.
    pub fn misread(&self, name: &str, how: &str, fix: &str) {
        if let Some(Entry { key, setting, .. }) = self.find(name) {
            setting.was_read.set(true);
            self.source.warn(key, &format!("{} {how}", self.source.properties.as_written(key)), fix);
        }
    }
}
