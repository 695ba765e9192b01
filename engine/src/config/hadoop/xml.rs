//! Hadoop's XML format: `<property>` elements, and includes of local files.

use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use super::Problem;
use super::file::{Lines, Property, Sink, read_text};

const MAX_FILES: u32 = 1000;
const MAX_INCLUDE_DEPTH: u32 = 16;
const MAX_ELEMENT_DEPTH: usize = 64;
/// The parser lets one reference expand to 256 definitions. This bounds what all of them could come to.
const MAX_EXPANSION: usize = 1 << 22;

pub const FAIR_SCHEDULER: &str = "it is a Fair Scheduler file, and Heddle follows the CapacityScheduler";
pub const CONVERT: &str = "convert it with Hadoop's `yarn fs2cs`";

pub fn read(path: &Path, text: &str, bytes_left: u64, sink: Sink<'_>) -> Result<(), Problem> {
    Reader { sink, bytes_left, files_left: MAX_FILES }.read(path, text, 0)
}

struct Reader<'a> {
    sink: Sink<'a>,
    bytes_left: u64,
    files_left: u32,
}

fn parse<'a>(path: &Path, text: &'a str) -> Result<Document<'a>, Problem> {
    let definitions = text.contains("<!ENTITY").then(|| text.rfind("]>").unwrap_or(text.len()));
    if definitions.is_some_and(|bytes| bytes.saturating_mul(text.matches('&').count()) > MAX_EXPANSION) {
        return Err(Problem::at(path, None, "its entities could expand past the limit", "use ${variables} instead"));
    }
    Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..Default::default() }).map_err(|error| {
        use roxmltree::Error::{UnclosedRootNode, UnexpectedDeclaration, UnexpectedEndOfStream};
        let (line, fix) = match error {
            UnclosedRootNode | UnexpectedEndOfStream => (Lines::new(text).at(text.len()), "close what is still open"),
            UnexpectedDeclaration(at) => (at.row.into(), "remove all that comes before <?xml, blank lines too"),
            _ => (error.pos().row.into(), "correct the markup there"),
        };
        Problem::at(path, Some(line), format!("it is not well-formed XML: {error}"), fix)
    })
}

fn property(element: Node<'_, '_>) -> Property {
    let mut property = Property::default();
    let attributes = element.attributes().map(|field| (field.name(), field.value().to_owned()));
    let wanted = element.children().filter(|field| ["name", "value", "final"].contains(&field.tag_name().name()));
    let text = |field: Node<'_, '_>| field.descendants().filter(Node::is_text).filter_map(|part| part.text()).collect();
    for (field, text) in attributes.chain(wanted.map(|field| (field.tag_name().name(), text(field)))) {
        match field {
            "name" if !text.is_empty() => property.name = text.trim_ascii().to_owned(),
            "value" if !text.is_empty() => property.value = text,
            "final" => property.is_final = text == "true",
            _ => {}
        }
    }
    property
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, text: &str, include_depth: u32) -> Result<(), Problem> {
        let (document, mut lines) = (parse(path, text)?, Lines::new(text));
        let mut open = vec![document.root().children()];
        while let Some(siblings) = open.last_mut() {
            let Some(element) = siblings.find(Node::is_element) else {
                open.pop();
                continue;
            };
            let line = lines.at(element.range().start);
            let fault = |message: String, fix: &str| Err(Problem::at(path, Some(line), message, fix));
            match element.tag_name().name() {
                _ if open.len() > MAX_ELEMENT_DEPTH => {
                    return fault(format!("elements nest more than {MAX_ELEMENT_DEPTH} deep"), "");
                }
                "allocations" if open.len() == 1 => return fault(FAIR_SCHEDULER.into(), CONVERT),
                "property" => (self.sink)(path, line, property(element)),
                "include" => {
                    let href = element.attribute("href").unwrap_or_default();
                    let target = path.with_file_name("").join(href.strip_prefix("file:").unwrap_or(href));
                    let has_fallback = element.children().any(|child| child.tag_name().name() == "fallback");
                    if !target.is_file() && !has_fallback {
                        return fault(format!("it includes {target:?}, which is no local file"), "correct the href");
                    } else if include_depth == MAX_INCLUDE_DEPTH || self.files_left == 0 {
                        let message = format!("includes go over {MAX_INCLUDE_DEPTH} deep or over {MAX_FILES} files");
                        return fault(message, "look for a cycle");
                    } else if target.is_file() {
                        self.files_left -= 1;
                        let text = read_text(&target, &mut self.bytes_left)?;
                        self.read(&target, &text, include_depth + 1)?;
                        continue;
                    }
                }
                "name" | "value" | "description" => continue,
                _ => {}
            }
            open.push(element.children());
        }
        Ok(())
    }
}
