//! Containers that are of use only together.

use serde::{Deserialize, Serialize};

use crate::{AppId, NodeId};

/// Makes the first containers of an [`Ask`](crate::Ask) start all at once or not at all.
///
/// A gang counts as one large container for order and limits. If it does not fit when its turn comes, it
/// [gathers](Gathering) room. Preemption takes all its members or none. It never borrows another partition.
///
/// ```
/// use heddle_engine::*;
///
/// let config = Config::new([QueueConfig::unlimited("default", Capacity::Percent(100.0))]);
/// let heddle = Engine::start(&config, &Options::default())?.into_handle();
/// heddle.add_node(Node::new(NodeId(1), Resource::new(8192, 8))).wait()?;
/// let mut granted = Vec::new();
/// for app in [AppId(1), AppId(2)] {
///     heddle.submit(App::new(app, "default", "alice")).wait()?;
///     let ask = Ask::new(Resource::new(1024, 1), 6).gang(Gang::of(6));
///     granted.push(heddle.allocate(Allocate::new(app, 0).ask(ask)).wait()?.allocated.len());
/// }
/// assert_eq!(granted, [6, 0]); // The second takes none of the two that are left.
/// assert_eq!(heddle.why(AppId(2)).wait()?.unwrap().cause, WaitCause::GangGathering(6));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gang {
    /// Its members: from 1 to the ask's count. The ask's further containers follow one by one, and are not members.
    pub minimum: u32,
    /// Whether all containers of the ask go to one rack, of the engine's choice.
    pub in_one_rack: bool,
}

impl Gang {
    /// The most members.
    pub const MAX_MEMBERS: u32 = 1_000_000;

    /// A gang of this many, on any nodes.
    pub fn of(minimum: u32) -> Self {
        Self { minimum, in_one_rack: false }
    }

    /// Keeps it within one rack.
    #[must_use]
    pub fn in_one_rack(self) -> Self {
        Self { in_one_rack: true, ..self }
    }
}

/// What the members of one gang have in common. It tells apart the running gangs of an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GangId(pub u64);

/// A gang that did not fit when its turn came, and that room is now kept for.
///
/// Its whole size is charged to its user and queues, and nothing else starts on its nodes. One gang gathers at a time in
/// each partition, so no two can each hold half of what the other needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gathering {
    /// Its owner.
    pub app: AppId,
    /// The priority of its ask.
    pub priority: i32,
    /// The request id of its ask.
    pub request_id: u64,
    /// Nodes that hold it once they are empty. It starts on any others too, if they have room sooner.
    pub nodes: Vec<NodeId>,
}
