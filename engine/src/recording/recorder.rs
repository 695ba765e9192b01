//! Writing a recording, on a thread of its own.
//!
//! Protocol: the committer sends each batch before it carries it out, and its events at the end of each step, so the file
//! has them in the order that they took effect. The writer hands all that has come to the system, and then lets more
//! gather. If it falls too far behind, the committer waits. If it fails, it says why and stops, and the engine goes on.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use crossbeam::queue::SegQueue;
use serde::{Serialize, Serializer};

use super::format::{FlatConfig, Header, Line, is_recorded};
use super::{Recording, RecordingError, RecordingFault};
use crate::api::delivery::Delivery;
use crate::{Command, Event, Events, QueueTree, Resource, Ticket};

const MESSAGES_AHEAD: usize = 1024;
/// While the writer sleeps, a message costs the committer no wake-up.
const PAUSE: Duration = Duration::from_millis(1);
const BUFFER_BYTES: usize = 1 << 18;

/// The events are as the committer had them.
type Message = Line<Box<Delivery>>;

pub struct Recorder {
    writer: Option<(SyncSender<Message>, JoinHandle<()>)>,
    /// How much of the outbox has been sent: records, whole events and sizes.
    sent: [usize; 3],
    at_ns: u64,
    /// Why the writer has stopped, until that is told.
    pub failure: Arc<SegQueue<Arc<str>>>,
    /// Why the engine has.
    pub engine_failure: Arc<OnceLock<String>>,
}

impl Recorder {
    /// Writes the first line of a new file. An earlier recording is never overwritten.
    pub fn start(path: &Path, tree: &QueueTree, epoch: u16, manual_clock: bool) -> Result<Self, RecordingError> {
        let started_unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let header = Header {
            heddle_recording: Recording::VERSION,
            started_unix_ms,
            epoch,
            manual_clock,
            config: FlatConfig::of(tree),
        };
        let error =
            |path: &Path, error| RecordingError { path: path.into(), line: None, fault: RecordingFault::Write(error) };
        let ((sender, messages), failure) = (sync_channel(MESSAGES_AHEAD), Arc::<SegQueue<_>>::default());
        let start = || {
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, open(path)?);
            write_line(&mut file, &header)?;
            file.flush()?;
            let (path, failure) = (path.to_owned(), Arc::clone(&failure));
            std::thread::Builder::new().name("heddle-record".into()).spawn(move || {
                if let Err(cause) = write_all(&messages, file) {
                    failure.push(error(&path, cause).to_string().into());
                }
            })
        };
        let thread = start().map_err(|cause| error(path, cause))?;
        Ok(Self { writer: Some((sender, thread)), sent: [0; 3], at_ns: 0, failure, engine_failure: Arc::default() })
    }

    pub fn note_batch(&mut self, outbox: &mut Delivery, at: Duration, ticket: Ticket, commands: Vec<Command>) {
        self.note_events(outbox, at);
        self.send(Line::Batch { at_ns: self.at_ns, ticket, commands });
        // The news goes with a batch, since no event may follow the one that says that the engine has settled.
        if let Some(cause) = self.failure.pop() {
            outbox.push_whole(Event::RecordingStopped(cause));
            self.writer = None;
        }
    }

    /// Sends what is new in the outbox.
    pub fn note_events(&mut self, outbox: &Delivery, at: Duration) {
        self.at_ns = at.as_nanos().try_into().unwrap_or(u64::MAX);
        let [records, whole, sizes] = self.sent;
        if outbox.records.len() > records && self.writer.is_some() {
            let (records, whole) = (outbox.records[records..].to_vec(), outbox.whole[whole..].to_vec());
            let new = Delivery { records, whole, new_sizes: outbox.new_sizes[sizes..].to_vec(), ..Delivery::default() };
            self.sent = [outbox.records.len(), outbox.whole.len(), outbox.new_sizes.len()];
            self.send(Line::Events { at_ns: self.at_ns, events: Box::new(new) });
        }
    }

    /// Follows the emptying of the outbox.
    pub fn note_delivered(&mut self) {
        self.sent = [0; 3];
    }

    fn send(&self, message: Message) {
        // A writer that has gone has left its failure.
        _ = self.writer.as_ref().map(|(sender, _)| sender.send(message));
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.send(Line::End { at_ns: self.at_ns, failure: self.engine_failure.get().cloned() });
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

/// A pipe or a device may be there already.
fn open(path: &Path) -> std::io::Result<File> {
    let is_special = path.metadata().is_ok_and(|found| !found.is_file());
    File::options().write(true).create_new(!is_special).open(path)
}

fn write_line(file: &mut BufWriter<File>, line: &impl Serialize) -> std::io::Result<()> {
    serde_json::to_writer(&mut *file, line)?;
    file.write_all(b"\n")
}

struct Recorded<'a>(Events<'a>);

impl Serialize for Recorded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone().filter(is_recorded))
    }
}

fn write_all(messages: &Receiver<Message>, mut file: BufWriter<File>) -> std::io::Result<()> {
    let mut sizes = Vec::<Resource>::new();
    while let Ok(first) = messages.recv() {
        for message in std::iter::once(first).chain(messages.try_iter()) {
            match message {
                Line::Events { at_ns, events } => {
                    sizes.extend_from_slice(&events.new_sizes);
                    write_line(&mut file, &Line::Events { at_ns, events: Recorded(events.events(&sizes)) })?;
                }
                Line::Batch { at_ns, ticket, commands } => {
                    write_line(&mut file, &Line::<()>::Batch { at_ns, ticket, commands })?
                }
                Line::End { at_ns, failure } => {
                    return write_line(&mut file, &Line::<()>::End { at_ns, failure }).and_then(|()| file.flush());
                }
            }
        }
        file.flush()?;
        std::thread::sleep(PAUSE);
    }
    Ok(())
}
