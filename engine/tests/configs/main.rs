//! Reading Hadoop's configuration files.

#[path = "../common/mod.rs"]
mod common;
mod files;
mod settings;
mod values;

use heddle_engine::hadoop::{Invalid, Loaded, load};

fn xml(settings: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| {
        let prefix = if key.starts_with("yarn.") { "" } else { "yarn.scheduler.capacity." };
        format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n")
    };
    format!("<configuration>\n{}</configuration>\n", settings.iter().map(property).collect::<String>())
}

fn load_files(files: &[(&str, &[u8])]) -> Result<Loaded, Invalid> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    load(folder.path())
}

fn load_text(text: &str) -> Result<Loaded, Invalid> {
    load_files(&[("capacity-scheduler.xml", text.as_bytes())])
}

/// Two valid queues on lines 2 to 4, then `more`.
fn two_queues(more: &[(&str, &str)]) -> String {
    xml(&[&[("root.queues", "a,b"), ("root.a.capacity", "30"), ("root.b.capacity", "70")], more].concat())
}
