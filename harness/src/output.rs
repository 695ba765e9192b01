//! Files that take the place of older ones only once they are whole.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

/// Every draft that was made. While it is locked, none is made or put in place.
fn all_drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has Ctrl-C and `kill` remove the drafts, and then end the process as they would have.
#[cfg(unix)]
fn remove_drafts_on_a_signal() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let watch = move || {
        for signal in signals.forever() {
            let drafts = all_drafts();
            drafts.iter().for_each(|draft| _ = std::fs::remove_file(draft));
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

pub struct Draft {
    file: BufWriter<File>,
    path: PathBuf,
    /// `None` when writing straight to a pipe or a device.
    draft: Option<TempPath>,
}

fn cannot_write(path: &Path) -> String {
    format!("{}: cannot write it", path.display())
}

impl Draft {
    pub fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        if let Ok(target) = path.canonicalize() {
            let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target));
            ensure!(!is_input, "{}: writing it would overwrite an input", path.display());
        }
        Self::open(path).with_context(|| cannot_write(path))
    }

    /// One for each name, in a folder that is made if need be.
    pub fn in_folder<const N: usize>(folder: &Path, names: [&str; N], inputs: &[PathBuf]) -> Result<[Self; N]> {
        std::fs::create_dir_all(folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
        let drafts = names.iter().map(|name| Self::create(&folder.join(name), inputs)).collect::<Result<Vec<_>>>()?;
        Ok(drafts.try_into().unwrap_or_else(|_| unreachable!("there is a draft for each name")))
    }

    fn open(path: &Path) -> std::io::Result<Self> {
        if path.exists() && !path.is_file() {
            return Ok(Self { file: BufWriter::new(File::create(path)?), path: path.to_owned(), draft: None });
        }
        // A link is written through, not replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let (folder, mut drafts) = (path.parent().unwrap_or(&path), all_drafts());
        #[cfg(unix)]
        if drafts.is_empty() {
            remove_drafts_on_a_signal()?;
        }
        let (file, draft) =
            tempfile::Builder::new().prefix(".heddle-").make_in(folder, |draft| File::create_new(draft))?.into_parts();
        drafts.push(draft.to_path_buf());
        Ok(Self { file: BufWriter::new(file), path, draft: Some(draft) })
    }

    /// For a writer that opens its file by itself.
    pub fn place(&self) -> &Path {
        self.draft.as_deref().unwrap_or(&self.path)
    }

    pub fn with_text(mut self, text: &str) -> Result<Self> {
        self.file.write_all(text.as_bytes()).with_context(|| cannot_write(&self.path))?;
        Ok(self)
    }

    /// Puts them in place, but only once all are written, so that a full disk replaces none.
    pub fn finish_all(drafts: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut drafts = Vec::from_iter(drafts);
        drafts.iter_mut().try_for_each(|own| own.file.flush().with_context(|| cannot_write(&own.path)))?;
        let persist = |Self { draft, path, .. }| {
            draft.map_or(Ok(()), |own| own.persist(&path)).with_context(|| cannot_write(&path))
        };
        let _uninterrupted = all_drafts();
        drafts.into_iter().try_for_each(persist)
    }
}

/// A draft of rows.
pub struct Csv {
    writer: csv::Writer<BufWriter<File>>,
    path: PathBuf,
    draft: Option<TempPath>,
}

impl Csv {
    pub fn new<T: AsRef<str>>(Draft { file, path, draft }: Draft, header: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut csv = Self { writer: csv::WriterBuilder::new().has_headers(false).from_writer(file), path, draft };
        csv.write(Vec::from_iter(header.into_iter().map(|name| inert(name.as_ref()).into_owned())))?;
        Ok(csv)
    }

    /// Users' text must have been through [`inert`].
    pub fn write(&mut self, row: impl serde::Serialize) -> Result<()> {
        self.writer.serialize(row).with_context(|| cannot_write(&self.path))
    }

    pub fn into_draft(self) -> Result<Draft> {
        let file =
            self.writer.into_inner().map_err(|error| error.into_error()).with_context(|| cannot_write(&self.path))?;
        Ok(Draft { file, path: self.path, draft: self.draft })
    }
}

/// A name that a spreadsheet would run as a formula gets a leading apostrophe. So does each later part of it that
/// would be a cell of its own where semicolons or tabs separate them.
pub fn inert(name: &str) -> Cow<'_, str> {
    let is_formula = |part: &str| part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']);
    let parts = || name.split_inclusive([';', '\t', '\n', '\r']);
    match parts().any(is_formula) {
        true => parts().flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect(),
        false => name.into(),
    }
}
