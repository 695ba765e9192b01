//! What nodes say of themselves, and what asks require of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Name;

/// Facts about a node by key, such as `gpu` = `h100`.
pub type Attributes = BTreeMap<Name, Name>;

/// That a node has an attribute with one of some values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requirement {
    /// The attribute.
    pub key: Name,
    /// The values that will do. With none, any will.
    pub values: Vec<Name>,
}

impl Requirement {
    /// Whether a node with these attributes meets it.
    pub fn is_met_by(&self, attributes: &Attributes) -> bool {
        attributes.get(&self.key).is_some_and(|value| self.values.is_empty() || self.values.contains(value))
    }
}
