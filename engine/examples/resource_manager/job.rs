//! An app, which knows its own tasks as YARN's application master does. It outlives any manager.

use std::time::Duration;

use heddle_engine::{App, Ask, Container, ContainerId, Name, Task, TaskId};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unasked,
    Asked,
    Running(ContainerId),
    Done,
}

pub struct Job {
    pub app: App,
    /// What each of its asks is like.
    pattern: Ask,
    tasks: Vec<(State, Duration)>,
}

impl Job {
    pub fn new(name: &str, mut app: App, pattern: Ask, times: impl IntoIterator<Item = Duration>) -> Self {
        app.name = name.into();
        Self { app, pattern, tasks: times.into_iter().map(|time| (State::Unasked, time)).collect() }
    }

    pub fn has_started(&self) -> bool {
        self.tasks.iter().any(|(state, _)| matches!(state, State::Running(_) | State::Done))
    }

    pub fn is_done(&self) -> bool {
        self.tasks.iter().all(|(state, _)| *state == State::Done)
    }

    pub fn task_names(&self) -> impl Iterator<Item = String> {
        (0..self.tasks.len()).map(|task| self.name_of(task))
    }

    fn name_of(&self, task: usize) -> String {
        format!("{}-{task}", self.app.name)
    }

    /// For the tasks that the engine has yet to hear of.
    pub fn next_ask(&mut self) -> Option<Ask> {
        let unasked = (0..).zip(&mut self.tasks).filter(|(_, (state, _))| *state == State::Unasked);
        let tasks = Vec::from_iter(unasked.map(|(id, (state, _))| {
            *state = State::Asked;
            Task::new(TaskId(id), None::<Name>)
        }));
        let (mut ask, count) = (self.pattern.clone(), tasks.len() as u32);
        // Tasks add to an ask, where a count would replace it and so race with containers that are on their way.
        ask.want = if ask.gang.is_some() { Ask::new(ask.size, count) } else { Ask::tasks(ask.size, tasks) }.want;
        ask.gang.iter_mut().for_each(|gang| gang.minimum = count);
        (count > 0).then_some(ask)
    }

    /// Returns the name and the time of the task that the container is for.
    pub fn assign(&mut self, container: &Container) -> Option<(String, Duration)> {
        let any = || self.tasks.iter().position(|(state, _)| *state == State::Asked);
        let task = container.task.map(|TaskId(task)| task as usize).or_else(any)?;
        self.tasks[task].0 = State::Running(container.id);
        Some((self.name_of(task), self.tasks[task].1))
    }

    pub fn note_exit(&mut self, container: ContainerId, is_done: bool) {
        for (state, _) in self.tasks.iter_mut().filter(|(state, _)| *state == State::Running(container)) {
            *state = if is_done { State::Done } else { State::Unasked };
        }
    }

    /// A fresh engine has none of its asks.
    pub fn register_again(&mut self) {
        self.tasks
            .iter_mut()
            .filter(|(state, _)| *state == State::Asked)
            .for_each(|(state, _)| *state = State::Unasked);
    }
}
