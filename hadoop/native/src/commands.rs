//! Turns what `heddle.yarn.Commands` writes into the engine's commands.

use anyhow::{Result, bail};
use heddle_engine::*;

use crate::queues;
use crate::wire::Reader;

/// `config` is the engine's present configuration, and follows each reload.
pub fn read(wire: &mut Reader<'_>, config: &mut Config) -> Result<Command> {
    Ok(match wire.byte()? {
        b'P' => Command::AddPartition { name: wire.name()?, exclusive: wire.flag()? },
        b'Q' => {
            queues::read(wire, config)?;
            Command::Reload(config.resolve()?.into())
        }
        b'N' => {
            let node = Node::new(NodeId(wire.id()?), wire.size()?);
            Command::AddNode(node.partition(wire.name()?).at(wire.name()?, wire.name()?))
        }
        b'U' => {
            let (id, capacity, partition) = (NodeId(wire.id()?), Some(wire.size()?), Some(wire.name()?));
            Command::UpdateNode(NodeUpdate { id, capacity, partition })
        }
        b'S' => Command::SetSchedulable(NodeId(wire.id()?), wire.flag()?),
        b'X' => Command::RemoveNode(NodeId(wire.id()?)),
        b'A' => Command::Submit(App::new(AppId(wire.id()?), wire.name()?, wire.name()?).priority(wire.int()?)),
        b'M' => Command::Move(AppId(wire.id()?), wire.name()?.into()),
        b'Y' => Command::SetPriority(AppId(wire.id()?), wire.int()?),
        b'B' => Command::Blacklist(AppId(wire.id()?), wire.list(Reader::name)?),
        b'F' => Command::Finish(AppId(wire.id()?)),
        b'K' => Command::Ask(AppId(wire.id()?), ask(wire)?),
        b'C' => {
            let (app, nothing) = (AppId(wire.id()?), Ask::new(Resource::ZERO, 0));
            Command::Ask(app, nothing.priority(wire.int()?).request_id(wire.id()?))
        }
        b'D' => {
            let (id, app, node) = (ContainerId::new(0, wire.id()?), AppId(wire.id()?), NodeId(wire.id()?));
            Command::Recover(vec![Container::new(id, app, node, wire.size()?)])
        }
        b'R' => Command::Release(vec![ContainerId(wire.id()?)]),
        b'H' => Command::Hold,
        b'G' => Command::Resume,
        other => bail!("{other} is not the code of a command"),
    })
}

fn ask(wire: &mut Reader<'_>) -> Result<Ask> {
    let (priority, request_id, size, partition) = (wire.int()?, wire.id()?, wire.size()?, wire.name()?);
    let (borrows, count, relax_locality) = (wire.flag()?, Some(wire.count()?), wire.flag()?);
    let rows = wire.list(|wire| {
        let row = Preference::new(wire.name()?, wire.count()?);
        Ok(if wire.flag()? { row } else { row.strict() })
    })?;
    let ask = Ask::wanting(size, Want::Counted { count, relax_locality, rows });
    let ask = ask.priority(priority).request_id(request_id).partition(partition).exact();
    Ok(if borrows { ask } else { ask.without_loans() })
}
