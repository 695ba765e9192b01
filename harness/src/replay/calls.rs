//! The ops of a script's apps.

use std::collections::BTreeMap;

use heddle_engine::{Allocate, App, AppId, Ask, Command, Event, Preference, Resize, Want};

use super::apps::{Held, Life};
use super::cluster::Cluster;
use super::script::{Amounts, Call, Row, Selector, Submission};
use super::{Failure, refuse};

/// YARN's request ids are signed. This keeps their order.
fn request_id(id: i64) -> u64 {
    id.abs_diff(i64::MIN)
}

impl Cluster {
    pub fn submit(&mut self, submission: &Submission) -> Result<(), Failure> {
        let Submission { app: name, user, queue, groups, priority, partition, master } = submission;
        if self.apps.by_name.contains_key(name) {
            return refuse(format!("the name {name:?} has been used before"));
        }
        let mut app = App::new(self.apps.add(name, user.clone()), queue.as_deref().unwrap_or("default"), user);
        (app.name, app.groups) = (name.into(), groups.as_slice().into());
        (app.priority, app.partition) = (*priority, partition.clone());
        app.master = master.as_ref().map(|size| self.resource(size)).transpose()?;
        let id = app.id;
        self.run(vec![Command::Submit(app)])?;
        self.apps.get(id).life = Life::Live;
        Ok(())
    }

    pub fn allocate(&mut self, call: &Call) -> Result<(), Failure> {
        let mut allocate = self.next_call(&call.app)?;
        allocate.asks = self.asks(&call.ask)?;
        if let Some(selector) = &call.release {
            allocate.release = self.select(allocate.app, selector)?.iter().map(|held| held.container.id).collect();
        }
        (allocate.blacklist_add, allocate.blacklist_remove) =
            (call.blacklist_add.clone(), call.blacklist_remove.clone());
        self.run(vec![Command::Allocate(allocate)]).map(drop)
    }

    /// The node and rack rows, in groups of one size, and then the `*` rows, since one of those may delete the others.
    fn asks(&self, rows: &[Row]) -> Result<Vec<Ask>, Failure> {
        let (mut placed, mut anywhere) = (BTreeMap::<_, Vec<Preference>>::new(), Vec::new());
        let ask = |(priority, id, size): (i32, i64, &Amounts), want| -> Result<Ask, Failure> {
            Ok(Ask::wanting(self.resource(size)?, want).priority(priority).request_id(request_id(id)))
        };
        for row in rows {
            let (count, relax_locality) = (row.num_containers.max(0) as u32, row.relax_locality.unwrap_or(true));
            let key = (row.priority, row.request_id, &row.capability);
            match row.resource_name.as_ref().filter(|&name| name != "*") {
                None => {
                    let mut ask = ask(key, Want::Counted { count: Some(count), relax_locality, rows: Vec::new() })?;
                    ask.partition = row.partition.clone();
                    anywhere.push(ask);
                }
                Some(name) if row.partition.as_ref().is_some_and(|partition| !partition.is_empty()) => {
                    return refuse(format!("the row for {name:?} names a partition, which only a * row may"));
                }
                Some(name) => {
                    let mut preference = Preference::new(name.clone(), count);
                    preference.relax_locality = relax_locality;
                    placed.entry(key).or_default().push(preference);
                }
            }
        }
        let group =
            |(key, rows)| Ok(ask(key, Want::Counted { count: None, relax_locality: true, rows })?.partition(""));
        placed.into_iter().map(group).chain(anywhere.into_iter().map(Ok)).collect()
    }

    pub fn resize(&mut self, app: &str, selector: &Selector, size: &Amounts) -> Result<(), Failure> {
        let (mut call, size) = (self.next_call(app)?, self.resource(size)?);
        let resize = |held: &Held| Resize { container: held.container.id, version: held.version, size };
        call.resize = self.select(call.app, selector)?.into_iter().map(resize).collect();
        match self.run(vec![Command::Allocate(call)])?.first() {
            Some(Event::Replied { reply, .. }) if !reply.errors.is_empty() => refuse(reply.errors[0].1.to_string()),
            _ => Ok(()),
        }
    }

    pub fn complete(&mut self, app: &str, selector: &Selector) -> Result<(), Failure> {
        let ended = self.select(self.live_app(app)?, selector)?.iter().map(|held| held.container.id).collect();
        self.run(vec![Command::Release(ended)]).map(drop)
    }

    pub fn finish(&mut self, app: &str) -> Result<(), Failure> {
        let id = self.live_app(app)?;
        self.apps.get(id).life = Life::Finished;
        self.run(vec![Command::Finish(id)]).map(drop)
    }

    pub fn move_app(&mut self, app: &str, queue: &str) -> Result<(), Failure> {
        self.run(vec![Command::Move(self.live_app(app)?, queue.into())]).map(drop)
    }

    pub fn set_priority(&mut self, app: &str, priority: i32) -> Result<(), Failure> {
        self.run(vec![Command::SetPriority(self.live_app(app)?, priority)]).map(drop)
    }

    fn live_app(&self, name: &str) -> Result<AppId, Failure> {
        match self.apps.by_name.get(name).map(|&id| (id, self.apps.all[id.0 as usize].life)) {
            Some((id, Life::Live)) => Ok(id),
            Some((_, Life::Rejected)) => refuse(format!("app {name:?} was rejected")),
            Some((_, Life::Finished)) => refuse(format!("app {name:?} has finished")),
            None => refuse(format!("no app is named {name:?}")),
        }
    }

    fn next_call(&self, app: &str) -> Result<Allocate, Failure> {
        self.live_app(app).map(|id| Allocate::new(id, self.apps.all[id.0 as usize].response_id))
    }

    fn select(&self, app: AppId, selector: &Selector) -> Result<Vec<&Held>, Failure> {
        let node = selector.node.as_ref().map(|name| self.node_ids.get(name));
        let matches = |&&Held { container, .. }: &&Held| {
            !container.is_master
                && selector.priority.is_none_or(|priority| priority == container.priority)
                && selector.request_id.is_none_or(|id| request_id(id) == container.request_id)
                && node.is_none_or(|node| node == Some(&container.node))
        };
        let all = self.apps.all[app.0 as usize].containers.values().filter(matches);
        let selected: Vec<&Held> = all.take(selector.count.unwrap_or(usize::MAX)).collect();
        match selector.count.filter(|&count| count > selected.len()) {
            Some(count) => refuse(format!("it selects {count} containers, and only {} match", selected.len())),
            None => Ok(selected),
        }
    }
}
