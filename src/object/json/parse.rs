//! Reads a [`Json`] tree in one pass, checking its bulky parts but leaving them as text.
//!
//! serde_json decodes numbers and escapes, but not the structure: it scans a raw value twice, and that
//! alone is a seventh of a review's cost. Tests and a fuzz target hold this reader to serde_json's answers.

use super::repeats::{Repeats, Spot};
use super::{Json, Layout, Text};

/// Anything deeper stays text, which bounds every recursion over a tree.
const MAX_DEPTH: usize = 160;

#[derive(Debug, thiserror::Error)]
#[error("expected {expected} at byte {offset}{}", if *.is_at_end { ", where the text ends" } else { "" })]
pub struct SyntaxError {
    expected: &'static str,
    offset: usize,
    is_at_end: bool,
}

type Result<T> = std::result::Result<T, SyntaxError>;

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::parse_with(text, &Layout::Tree)
    }

    pub fn parse_with(text: &'a str, layout: &'static Layout) -> Result<Self> {
        let repeats = matches!(layout, Layout::Fields(_)).then(Repeats::new);
        let open = Vec::with_capacity(if repeats.is_some() { 48 } else { 16 });
        let mut reader = Reader { text, offset: 0, open, closers: Vec::new(), repeats };
        let value = reader.value(layout, 0)?;
        if reader.peek().is_some() { Err(reader.error("the end")) } else { Ok(value) }
    }

    /// The tree of a value that was left as text; any other value as it is.
    pub fn expanded(&self) -> Self {
        match self {
            Self::Raw(text) => Self::parse(text).unwrap_or_else(|_| self.clone()),
            _ => self.clone(),
        }
    }

    /// The same for the top level of a map alone. Its values stay text.
    pub fn opened(&self) -> Self {
        match self {
            Self::Raw(text) if text.starts_with('{') => {
                Self::parse_with(text, &Layout::Each(&Layout::Text)).unwrap_or_else(|_| self.clone())
            }
            _ => self.clone(),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    offset: usize,
    /// The entries so far of all open maps, so that each map is allocated once and at its size.
    open: Vec<(Text<'a>, Json<'a>)>,
    /// The brackets that would close what is being skipped.
    closers: Vec<u8>,
    repeats: Option<Repeats<'a>>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, layout: &'static Layout, depth: usize) -> Result<Json<'a>> {
        if matches!(layout, Layout::Text) || depth > MAX_DEPTH {
            return self.skip().map(Json::Raw);
        }
        match self.peek() {
            Some(b'"') => self.string().map(Json::String),
            Some(b'{') => {
                let start = self.open.len();
                let mut has_more = self.enter(b'}');
                while has_more {
                    let key = self.string()?;
                    self.expect(b':', "a colon")?;
                    let value = self.member(&key, layout.of_field(&key), depth + 1)?;
                    self.open.push((key, value));
                    has_more = self.goes_on(b'}')?;
                }
                Ok(Json::map_from_end_of(&mut self.open, start))
            }
            Some(b'[') => {
                let mut items = Vec::new();
                let mut has_more = self.enter(b']');
                while has_more {
                    items.push(self.value(layout.of_item(), depth + 1)?);
                    has_more = self.goes_on(b']')?;
                }
                Ok(Json::List(items.into()))
            }
            _ => self.scalar(),
        }
    }

    #[inline(always)]
    fn member(&mut self, key: &Text<'a>, layout: &'static Layout, depth: usize) -> Result<Json<'a>> {
        match (self.peek(), key) {
            (Some(b'{' | b'['), &Text::Borrowed(key)) if Repeats::DEPTHS.contains(&depth) => {
                self.container_or_repeat(Spot { depth, layout, key })
            }
            _ => self.value(layout, depth),
        }
    }

    fn container_or_repeat(&mut self, spot: Spot<'a>) -> Result<Json<'a>> {
        let start = self.offset;
        let rest = self.rest();
        if let Some((length, value)) = self.repeats.as_ref().and_then(|repeats| repeats.find(spot, rest)) {
            self.offset += length;
            return Ok(value);
        }
        let value = self.value(spot.layout, spot.depth)?;
        let text = self.since(start);
        if let Some(repeats) = &mut self.repeats {
            repeats.remember(spot, text, &value);
        }
        Ok(value)
    }

    /// Passes over a value of any depth, and returns its text.
    fn skip(&mut self) -> Result<&'a str> {
        self.peek();
        let start = self.offset;
        loop {
            match self.peek() {
                Some(opener @ (b'{' | b'[')) => {
                    let closer = if opener == b'{' { b'}' } else { b']' };
                    if self.enter(closer) {
                        self.closers.push(closer);
                        self.skip_key(closer)?;
                        continue;
                    }
                }
                Some(b'"') => _ = self.skip_string()?,
                _ => _ = self.scalar()?,
            }
            loop {
                let Some(&closer) = self.closers.last() else { return Ok(self.since(start)) };
                if self.goes_on(closer)? {
                    self.skip_key(closer)?;
                    break;
                }
                self.closers.pop();
            }
        }
    }

    fn skip_key(&mut self, closer: u8) -> Result<()> {
        if closer == b'}' { self.skip_string().and_then(|_| self.expect(b':', "a colon")) } else { Ok(()) }
    }

    fn scalar(&mut self) -> Result<Json<'a>> {
        let start = self.offset;
        let length =
            self.rest().iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let value = match self.text.get(start..start + length).unwrap_or_default() {
            "null" => Json::Null,
            "true" => Json::Bool(true),
            "false" => Json::Bool(false),
            number => Json::Number(number.parse().map_err(|_| self.error("a JSON value"))?),
        };
        self.offset += length;
        Ok(value)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Text<'a>> {
        match self.skip_string()? {
            (start, false) => Ok(self.text.get(start + 1..self.offset - 1).unwrap_or_default().into()),
            (start, true) => self.unescaped(start).map(Text::Owned),
        }
    }

    #[cold]
    fn unescaped(&self, start: usize) -> Result<String> {
        serde_json::from_str(self.since(start)).map_err(|_| self.error("paired surrogates in the string"))
    }

    /// Returns where the string began, and whether it has escapes.
    #[inline(always)]
    fn skip_string(&mut self) -> Result<(usize, bool)> {
        self.expect(b'"', "a string")?;
        let start = self.offset - 1;
        self.offset = end_of_plain_text(self.text.as_bytes(), self.offset);
        let has_escapes = self.text.as_bytes().get(self.offset) != Some(&b'"');
        if has_escapes {
            self.skip_escapes()?;
        }
        self.offset += 1;
        Ok((start, has_escapes))
    }

    /// Goes on to a string's closing quote.
    #[inline(never)]
    fn skip_escapes(&mut self) -> Result<()> {
        loop {
            let length = match self.rest() {
                [b'"', ..] => return Ok(()),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => 6,
                _ => return Err(self.error("a closing quote or an escape")),
            };
            self.offset = end_of_plain_text(self.text.as_bytes(), self.offset + length);
        }
    }

    /// Passes over an opening bracket, and tells whether there is anything inside.
    fn enter(&mut self, closer: u8) -> bool {
        self.offset += 1;
        !self.take(closer)
    }

    fn goes_on(&mut self, closer: u8) -> Result<bool> {
        if self.take(b',') { Ok(true) } else { self.expect(closer, "a comma or a closing bracket").map(|()| false) }
    }

    fn expect(&mut self, byte: u8, name: &'static str) -> Result<()> {
        if self.take(byte) { Ok(()) } else { Err(self.error(name)) }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        // The API server sends no white space.
        let is_next = self.text.as_bytes().get(self.offset) == Some(&byte) || self.peek() == Some(byte);
        self.offset += usize::from(is_next);
        is_next
    }

    /// The next byte that is no white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.offset) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.offset += 1,
                next => return next.copied(),
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.offset).unwrap_or_default()
    }

    #[cold]
    fn error(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, offset: self.offset, is_at_end: self.rest().is_empty() }
    }
}

/// Where the next quote, backslash or control character is. It looks at eight bytes at a time.
#[inline(always)]
fn end_of_plain_text(bytes: &[u8], mut offset: usize) -> usize {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // Sets the top bit of the first byte that is less than `limit`, and of none before it.
    let less_than = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word & each(0x80);
    while let Some(word) = bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().map(u64::from_le_bytes) {
        let stops = less_than(word, b' ') | less_than(word ^ each(b'"'), 1) | less_than(word ^ each(b'\\'), 1);
        if stops != 0 {
            return offset + stops.trailing_zeros() as usize / 8;
        }
        offset += 8;
    }
    while bytes.get(offset).is_some_and(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        offset += 1;
    }
    offset
}
