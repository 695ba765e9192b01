//! A configuration file as text, and the properties in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Problem;

/// For one file with all that it includes. A tree of 5,000 queues takes about 3 MB.
pub const MAX_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Property {
    pub name: String,
    pub value: String,
    pub is_final: bool,
}

/// Is given each property, with its file and line.
pub type Sink<'a> = &'a mut dyn FnMut(&Path, u64, Property);

/// Reads Hadoop's XML, or the JSON of a ResourceManager.
pub fn read(path: &Path, sink: Sink<'_>) -> Result<(), Problem> {
    let mut bytes_left = MAX_BYTES;
    let text = read_text(path, &mut bytes_left)?;
    match text.trim_ascii_start().starts_with('{') {
        true => super::json::read(path, &text, sink),
        false => super::xml::read(path, &text, bytes_left, sink),
    }
}

/// In the encoding that its byte-order mark or its XML declaration gives.
pub fn read_text(path: &Path, bytes_left: &mut u64) -> Result<String, Problem> {
    let mut bytes = Vec::with_capacity(path.metadata().map_or(0, |file| file.len().min(*bytes_left) as usize));
    let read = File::open(path).and_then(|file| file.take(*bytes_left + 1).read_to_end(&mut bytes));
    let length = read.map_err(|error| Problem::at(path, None, format!("cannot read it: {error}"), ""))? as u64;
    let too_large = || format!("it is over the limit of {} MB, with its includes", MAX_BYTES >> 20);
    *bytes_left = bytes_left.checked_sub(length).ok_or_else(|| Problem::at(path, None, too_large(), ""))?;
    let (text, encoding, is_broken) = xmldecl::parse(&bytes).unwrap_or(encoding_rs::UTF_8).decode(&bytes);
    if is_broken {
        let line = Lines::new(&text).at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        let fix = "save it as UTF-8, or name its encoding in the XML declaration";
        return Err(Problem::at(path, Some(line), format!("it is not valid {}", encoding.name()), fix));
    }
    Ok(text.into_owned())
}

/// Turns offsets into lines, at the cost of the distance from the last offset.
pub struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: u64,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    /// An earlier offset, such as one in an entity's definition, gives the last line again.
    pub fn at(&mut self, offset: usize) -> u64 {
        let passed = self.text.get(self.offset..offset).unwrap_or_default();
        let count = |end: u8| memchr::memchr_iter(end, passed).count() as u64;
        self.line += count(b'\n').max(count(b'\r'));
        self.offset += passed.len();
        self.line
    }
}
