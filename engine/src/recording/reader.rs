//! Reading a recording, line by line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::format::{Header, Line};
use super::{RecordingError, RecordingFault};
use crate::{Command, Config, Event, Ticket};

/// A batch of ten million tasks takes about half of this.
const MAX_LINE_BYTES: u64 = 1 << 30;

/// A file that [`Options::record_to`](crate::Options::record_to) has written: an iterator over its entries.
///
/// ```
/// use heddle_engine::*;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("monday.jsonl");
/// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
/// let mut options = Options::default();
/// options.record_to = Some(path.clone());
/// let engine = Engine::start(&config, &options)?;
/// engine.send(vec![
///     Command::AddNode(Node::new(NodeId(1), Resource::new(8192, 8))),
///     Command::Submit(App::new(AppId(1), "default", "alice")),
///     Command::Ask(AppId(1), Ask::new(Resource::new(2048, 1), 5)),
/// ])?;
/// engine.shutdown()?;
///
/// let mut again = Recording::open(&path)?.reproduce()?;
/// while again.step(None)?.is_some() {}
/// assert_eq!(again.usage().app(AppId(1)).unwrap().containers, 4);
/// assert_eq!(again.why(AppId(1))?.unwrap().cause, WaitCause::ClusterFull);
/// # Ok::<(), Error>(())
/// ```
pub struct Recording {
    path: PathBuf,
    lines: Box<dyn BufRead>,
    line: Vec<u8>,
    number: u64,
    is_over: bool,
    /// The configuration that the engine started with.
    pub config: Config,
    /// The engine's [epoch](crate::Options::epoch).
    pub epoch: u16,
    /// When it started.
    pub started: SystemTime,
    pub(super) has_manual_clock: bool,
}

/// One line of a [`Recording`]. Times are by the engine's [clock](crate::Clock).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Entry {
    /// A batch, as it was about to take effect.
    Batch(Duration, Ticket, Vec<Command>),
    /// What followed. `Inspected`, `Explained` and `Reloaded` are left out.
    Events(Duration, Vec<Event>),
    /// The engine stopped, or died with this message. A recording that was cut short has no such entry.
    End(Duration, Option<String>),
}

impl Entry {
    /// Its time.
    pub fn at(&self) -> Duration {
        let (Self::Batch(at, ..) | Self::Events(at, _) | Self::End(at, _)) = self;
        *at
    }
}

impl Recording {
    /// The version of the format that this release writes.
    pub const VERSION: u64 = 1;
    /// What every recording starts with. Its version follows.
    pub const SIGNATURE: &str = r#"{"heddle_recording":"#;

    /// Reads the first line of a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RecordingError> {
        let error =
            |cause| RecordingError { path: path.as_ref().into(), line: None, fault: RecordingFault::Read(cause) };
        Self::read(BufReader::new(File::open(&path).map_err(error)?), &path)
    }

    /// The same for any source, such as one that unzips. `path` names it in errors.
    pub fn read(lines: impl BufRead + 'static, path: impl AsRef<Path>) -> Result<Self, RecordingError> {
        let (path, mut lines) = (path.as_ref().to_owned(), Box::new(lines));
        match read_header(&mut lines) {
            Ok((Header { started_unix_ms, epoch, manual_clock: has_manual_clock, .. }, config)) => {
                let started = SystemTime::UNIX_EPOCH + Duration::from_millis(started_unix_ms);
                Ok(Self {
                    path,
                    lines,
                    line: Vec::new(),
                    number: 1,
                    is_over: false,
                    config,
                    epoch,
                    started,
                    has_manual_clock,
                })
            }
            Err(fault) => Err(RecordingError { path, line: Some(1), fault }),
        }
    }

    /// An error in the line that was read last.
    pub(super) fn error(&self, fault: RecordingFault) -> RecordingError {
        RecordingError { path: self.path.clone(), line: Some(self.number), fault }
    }

    fn read_entry(&mut self) -> Result<Option<Entry>, RecordingFault> {
        loop {
            self.number += 1;
            self.line.clear();
            let is_whole = read_line(&mut self.lines, &mut self.line)?;
            let time = Duration::from_nanos;
            return Ok(Some(match serde_json::from_slice(&self.line) {
                Ok(Line::Batch { at_ns, ticket, commands }) => Entry::Batch(time(at_ns), ticket, commands),
                Ok(Line::Events { at_ns, events }) => Entry::Events(time(at_ns), events),
                Ok(Line::End { at_ns, failure }) => Entry::End(time(at_ns), failure),
                Err(_) if !is_whole => return Ok(None),
                Err(_) if self.line.trim_ascii().is_empty() => continue,
                // An editor or a copy may have ended the line that the crash left open.
                Err(cause) if cause.is_eof() && self.lines.fill_buf().is_ok_and(<[u8]>::is_empty) => return Ok(None),
                Err(cause) => return Err(damage(&cause)),
            }));
        }
    }
}

/// Returns whether the line has its end.
fn read_line(lines: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, RecordingFault> {
    match lines.take(MAX_LINE_BYTES).read_until(b'\n', line) {
        Ok(length) if length as u64 == MAX_LINE_BYTES => {
            Err(RecordingFault::Damaged("it is over the limit of 1 GB".into()))
        }
        Ok(_) => Ok(line.ends_with(b"\n")),
        // So a zipped file ends when it is cut short.
        Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => Ok(false),
        Err(cause) => Err(RecordingFault::Read(cause)),
    }
}

fn damage(cause: &serde_json::Error) -> RecordingFault {
    let (text, place) = (cause.to_string(), format!(" at line {} column {}", cause.line(), cause.column()));
    let text: String = text.strip_suffix(&place).unwrap_or(&text).chars().take(300).collect();
    RecordingFault::Damaged(format!("{text}, at column {}", cause.column()))
}

fn read_header(lines: &mut impl BufRead) -> Result<(Header, Config), RecordingFault> {
    let mut line = Vec::new();
    lines.take(Recording::SIGNATURE.len() as u64).read_to_end(&mut line).map_err(RecordingFault::Read)?;
    if line != Recording::SIGNATURE.as_bytes() {
        return Err(RecordingFault::NotARecording);
    }
    let is_whole = read_line(lines, &mut line)?;
    // A later version may have changed all the rest.
    let digits = line[Recording::SIGNATURE.len()..].split(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    let version = String::from_utf8_lossy(digits).parse().map_err(|_| RecordingFault::NotARecording)?;
    if version != Recording::VERSION {
        return Err(RecordingFault::UnknownVersion(version));
    }
    let fault = |cause| if is_whole { damage(&cause) } else { RecordingFault::NotARecording };
    let mut header: Header = serde_json::from_slice(&line).map_err(fault)?;
    let config = header.config.take_nested().map_err(RecordingFault::Damaged)?;
    Ok((header, config))
}

impl Iterator for Recording {
    type Item = Result<Entry, RecordingError>;

    /// It ends at the cut, if there is one, and after an error.
    fn next(&mut self) -> Option<Self::Item> {
        let entry = (!self.is_over).then(|| self.read_entry())?.map_err(|fault| self.error(fault)).transpose();
        self.is_over = !matches!(entry, Some(Ok(_)));
        entry
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording").field("path", &self.path).field("line", &self.number).finish_non_exhaustive()
    }
}
