//! YAML as kubectl reads it, with the line of each part.
//!
//! serde-saphyr's parser does the syntax. What its events mean is decided here, because kubectl follows neither
//! YAML 1.1 nor 1.2 and no deserializer has its rules: the last of a repeated key wins, `<<` overwrites the keys
//! before it, and a key has a type as a value does.

mod node;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use self::node::Content;
pub use self::node::Node;

const MAX_DEPTH: usize = 128;
/// With every alias written out. A few lines of aliases can stand for gigabytes.
const MAX_EXPANDED_BYTES: usize = 128 << 20;
const BYTES_PER_NODE: usize = 32;
const TOO_DEEP: &str = "it is nested too deeply";

pub struct Document {
    pub root: Node,
    /// The first line on which a map has a key for the second time.
    pub repeated_key_line: Option<usize>,
}

/// It never quotes the text, which may be a Secret's.
#[derive(Debug)]
pub struct Error {
    pub line: usize,
    pub cause: String,
}

impl From<ScanError> for Error {
    fn from(error: ScanError) -> Self {
        let cause = match error.kind() {
            ErrorKind::UnexpectedCharacter { .. } => "a value that begins with this character needs quotes".into(),
            ErrorKind::PlainScalarStartsWithDashFlowIndicator => "a lone - in brackets needs quotes".into(),
            _ => error.info(),
        };
        Self { line: error.marker().line(), cause }
    }
}

pub fn read(text: &str) -> Result<Vec<Document>, Error> {
    let mut reader = TreeBuilder {
        events: Parser::new_from_str(text),
        line: 1,
        anchors: HashMap::new(),
        expanded_bytes: 0,
        repeated_key_line: None,
    };
    let mut documents = Vec::new();
    loop {
        match reader.next_event()? {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart(..) => {
                let root = reader.next_node(0)?;
                documents.push(Document { root, repeated_key_line: reader.repeated_key_line.take() });
            }
            _ => {}
        }
    }
}

struct TreeBuilder<'t> {
    events: Parser<'t, StrInput<'t>>,
    /// Of the latest event.
    line: usize,
    anchors: HashMap<usize, Anchored>,
    expanded_bytes: usize,
    repeated_key_line: Option<usize>,
}

/// What an alias stands for.
#[derive(Clone)]
struct Anchored {
    content: Rc<Content>,
    height: usize,
    expanded_bytes: usize,
}

impl<'t> TreeBuilder<'t> {
    fn next_event(&mut self) -> Result<Event<'t>, Error> {
        while let Some((event, span)) = self.events.next().transpose()? {
            if !matches!(event, Event::Comment(..)) {
                self.line = span.start.line();
                return Ok(event);
            }
        }
        Ok(Event::StreamEnd)
    }

    fn next_node(&mut self, depth: usize) -> Result<Node, Error> {
        let first = self.next_event()?;
        self.node(first, depth)
    }

    /// Reads the node that begins with the event `first`.
    fn node(&mut self, first: Event<'t>, depth: usize) -> Result<Node, Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(TOO_DEEP));
        }
        let line = self.line;
        let anchor = first.anchor_id();
        let bytes_before = self.expanded_bytes;
        self.spend(BYTES_PER_NODE)?;
        let content = match first {
            Event::Alias(anchor) => return self.alias(anchor, depth),
            Event::SequenceStart(..) => self.list(depth + 1)?,
            Event::MappingStart(..) => self.map(depth + 1)?,
            Event::Scalar(text, style, _, tag) => {
                self.spend(text.len())?;
                Content::Scalar(scalar::resolve(&text, style, tag.as_deref()).map_err(|cause| self.error(cause))?)
            }
            _ => return Err(self.error("a value is missing")),
        };
        let content = Rc::new(content);
        if let Some(anchor) = anchor {
            let expanded_bytes = self.expanded_bytes - bytes_before;
            self.anchors
                .insert(anchor, Anchored { content: content.clone(), height: content.height(), expanded_bytes });
        }
        Ok(Node { line, content })
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Node, Error> {
        let anchored = self.anchors.get(&anchor).cloned();
        let anchored = anchored.ok_or_else(|| self.error("an alias stands inside its own anchor"))?;
        if depth + anchored.height > MAX_DEPTH {
            return Err(self.error(TOO_DEEP));
        }
        self.spend(anchored.expanded_bytes)?;
        Ok(Node { line: self.line, content: anchored.content })
    }

    fn list(&mut self, depth: usize) -> Result<Content, Error> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd => return Ok(Content::List(items)),
                first => items.push(self.node(first, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Error> {
        let mut entries = BTreeMap::new();
        let mut written_keys = HashSet::new();
        loop {
            let first = self.next_event()?;
            if matches!(first, Event::MappingEnd) {
                return Ok(Content::Map(entries));
            }
            if first.scalar() == Some(("<<", ScalarStyle::Plain)) {
                let merged = self.next_node(depth)?.entries_to_merge();
                entries.extend(merged.ok_or_else(|| self.error("<< takes a map, or a list of maps"))?);
                continue;
            }
            let key = self.node(first, depth)?;
            let name = key.as_key().ok_or_else(|| self.error("a key must be text, a number or a boolean"))?;
            if !written_keys.insert(name.clone()) {
                self.repeated_key_line.get_or_insert(key.line);
            }
            entries.insert(name, Node { line: key.line, ..self.next_node(depth)? });
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.expanded_bytes += bytes;
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(self.error("it is too large with its aliases written out"));
        }
        Ok(())
    }

    fn error(&self, cause: &str) -> Error {
        Error { line: self.line, cause: cause.into() }
    }
}
