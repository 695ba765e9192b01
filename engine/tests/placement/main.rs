//! Where containers go, through the public API.

#[path = "../common/mod.rs"]
mod common;
mod locality;
mod nodes;
mod outside;
mod protocol;
