//! The CapacityScheduler's arithmetic and limits. The committer and the workers call these same functions.

mod delay;
mod master_limit;
mod measure;
mod order;
mod usage;
mod user_limit;
mod vector;

pub use delay::{Loan, Patience, Thresholds};
pub use master_limit::MasterLimits;
pub use measure::Measure;
pub use order::{AppKey, QueueKey, QueueRank, app_key};
pub use usage::{QueueAccount, ROOT, Room, Usage};
pub use vector::Vector;
