//! What is wrong with a configuration.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
#[error("{key}: {cause}; {fix}")]
#[non_exhaustive]
pub struct ConfigError {
    /// The setting, by its Hadoop name.
    pub key: String,
    /// What is wrong with it.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl ConfigError {
    /// For a check of the caller's own, which [`Properties::locate`](super::hadoop::Properties::locate) can then place.
    pub fn new(key: impl Into<String>, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { key: key.into(), cause: cause.into(), fix: fix.into() }
    }
}

/// All that is wrong with a configuration: at least one thing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
pub struct ConfigErrors(pub Vec<ConfigError>);

impl ConfigErrors {
    pub(super) fn or<T>(errors: Vec<ConfigError>, valid: T) -> Result<T, Self> {
        if errors.is_empty() { Ok(valid) } else { Err(Self(errors)) }
    }
}

impl From<ConfigError> for ConfigErrors {
    fn from(error: ConfigError) -> Self {
        Self(vec![error])
    }
}

impl fmt::Display for ConfigErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ConfigError::to_string).collect::<Vec<_>>().join(". "))
    }
}
