//! What the author of a resource manager relies on: handles, policies, gangs, recovery and recordings.

#[path = "../common/mod.rs"]
mod common;
mod gangs;
mod handles;
mod policies;
mod recordings;
mod recovery;

use heddle_engine::*;

fn options(driver: Driver) -> Options {
    let mut options = Options::new(driver);
    options.pin = false;
    options
}

fn gang(app: u64, memory_gb: i64, members: u32) -> Command {
    Command::Ask(AppId(app), Ask::new(common::gb(memory_gb), members).gang(Gang::of(members)))
}

fn cause(engine: &Engine, app: u64) -> WaitCause {
    engine.handle().why(AppId(app)).wait().unwrap().unwrap().cause
}
