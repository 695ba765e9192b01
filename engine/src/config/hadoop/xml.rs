//! Hadoop's XML format: `<property>` elements, and includes of local files.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use xml::common::Position;
use xml::reader::{ParserConfig, XmlEvent};

use super::Problem;

/// For one file with all that it includes. A tree of 5,000 queues takes about 3 MB.
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: u32 = 1000;
const MAX_INCLUDE_DEPTH: u32 = 16;
const MAX_ELEMENT_DEPTH: u32 = 64;

#[derive(Default)]
pub struct Property {
    pub name: String,
    pub value: String,
    pub is_final: bool,
}

impl Property {
    fn set(&mut self, field: &str, text: String) {
        match field {
            "name" if !text.is_empty() => self.name = text.trim().to_owned(),
            "value" if !text.is_empty() => self.value = text,
            "final" => self.is_final = text == "true",
            _ => {}
        }
    }
}

/// Is given each property, with its file and line.
type Sink<'a> = &'a mut dyn FnMut(&Path, u64, Property);

pub fn read(path: &Path, sink: Sink<'_>) -> Result<(), Problem> {
    Reader { sink, bytes_left: MAX_BYTES, files_left: MAX_FILES }.read(path, 0)
}

struct Reader<'a> {
    sink: Sink<'a>,
    bytes_left: u64,
    files_left: u32,
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, include_depth: u32) -> Result<(), Problem> {
        let problem = |line, message| Problem { file: path.to_owned(), line, message };
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| BufReader::new(file).take(self.bytes_left + 1).read_to_end(&mut bytes));
        let length = read.map_err(|error| problem(None, format!("cannot read it: {error}")))? as u64;
        let too_large = || problem(None, format!("it is over the limit of {} MB, with its includes", MAX_BYTES >> 20));
        self.bytes_left = self.bytes_left.checked_sub(length).ok_or_else(too_large)?;

        let config = ParserConfig::new().cdata_to_characters(true).whitespace_to_characters(true);
        let mut parser = config.allow_multiple_root_elements(false).create_reader(bytes.as_slice());
        let (mut property, mut property_line, mut text) = (Property::default(), 0, String::new());
        // `skip_to` is the depth at which reading goes on, while inside an include whose fallback is not needed.
        let (mut depth, mut skip_to, mut missing_include) = (0, None, None);
        loop {
            let event = parser.next().map_err(|error| {
                let cause = error.to_string();
                let cause = cause.split_once(' ').map_or(cause.as_str(), |(_position, rest)| rest);
                problem(Some(error.position().row + 1), format!("it is not well-formed XML: {cause}"))
            })?;
            let line = parser.position().row + 1;
            match event {
                XmlEvent::StartElement { name, attributes, .. } => {
                    depth += 1;
                    text.clear();
                    match name.local_name.as_str() {
                        _ if depth > MAX_ELEMENT_DEPTH => {
                            return Err(problem(
                                Some(line),
                                format!("elements nest more than {MAX_ELEMENT_DEPTH} deep"),
                            ));
                        }
                        _ if skip_to.is_some() => {}
                        "allocations" if depth == 1 => {
                            let message = "it is a Fair Scheduler file; convert it with Hadoop's `yarn fs2cs`";
                            return Err(problem(Some(line), message.into()));
                        }
                        "property" => {
                            (property, property_line) = (Property::default(), line);
                            attributes.into_iter().for_each(|field| property.set(&field.name.local_name, field.value));
                        }
                        "include" => {
                            let href = attributes.iter().find(|field| field.name.local_name == "href");
                            let target = path.with_file_name("").join(href.map_or("", |href| &href.value));
                            if !target.is_file() {
                                missing_include = Some(problem(
                                    Some(line),
                                    format!("it includes {target:?}, which is no local file"),
                                ));
                            } else if include_depth == MAX_INCLUDE_DEPTH || self.files_left == 0 {
                                let message = format!(
                                    "includes go over {MAX_INCLUDE_DEPTH} deep or over {MAX_FILES} files; is there a cycle?"
                                );
                                return Err(problem(Some(line), message));
                            } else {
                                self.files_left -= 1;
                                self.read(&target, include_depth + 1)?;
                                skip_to = Some(depth - 1);
                            }
                        }
                        "fallback" => missing_include = None,
                        _ => {}
                    }
                }
                XmlEvent::EndElement { name } => {
                    depth -= 1;
                    match name.local_name.as_str() {
                        _ if skip_to.is_some() => skip_to = skip_to.filter(|&resume| resume != depth),
                        "property" => (self.sink)(path, property_line, std::mem::take(&mut property)),
                        "include" => missing_include.take().map_or(Ok(()), Err)?,
                        field => property.set(field, std::mem::take(&mut text)),
                    }
                }
                XmlEvent::Characters(more) => text.push_str(&more),
                XmlEvent::EndDocument => return Ok(()),
                _ => {}
            }
        }
    }
}
