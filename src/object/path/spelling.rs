//! The spellings of a path: RFC 9535 JSONPath, kubectl's variant of it, and JSON Pointer.

use super::grammar::{self, Problem};
use super::{Path, Segment, Selector};

const MAX_LENGTH: usize = 1024;
/// Bounds the recursion of reading and of running a path.
const MAX_NESTING: usize = 6;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PathError {
    #[error("the path is empty")]
    Empty,
    #[error("the path is longer than {MAX_LENGTH} bytes")]
    TooLong,
    #[error("brackets are nested more than {MAX_NESTING} deep")]
    TooNested,
    #[error("in a JSON Pointer, ~ must be followed by 0 or 1")]
    Escape,
    #[error("a key with a slash or a dot goes in brackets, as in metadata.annotations['example.com/key']")]
    Unquoted,
    #[error("not a JSONPath such as containers[*].image or containers[?@.name=='app']: expected {0}")]
    Syntax(&'static str),
    #[error("the regular expression in match() or search() is invalid, or too large")]
    Pattern,
    #[error("{0} can be costly, so only a RetentionPolicy may use it")]
    Costly(&'static str),
}

impl Path {
    pub fn parse(text: &str) -> Result<Self, PathError> {
        let text = text.trim();
        let text = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).map_or(text, str::trim);
        match text.strip_prefix('/') {
            _ if text.is_empty() => Err(PathError::Empty),
            _ if text.len() > MAX_LENGTH => Err(PathError::TooLong),
            Some(pointer) => pointer.split('/').map(token).collect::<Result<_, _>>().map(Self),
            None => json_path(text),
        }
    }

    /// Like [`Self::parse`], but for no path with a regular expression, which costs time to compile.
    pub fn parse_without_patterns(text: &str) -> Result<Self, PathError> {
        let bare: String = unquoted(text).map(|(_, c)| c).collect();
        let has_pattern = bare.contains("match(") || bare.contains("search(");
        if has_pattern { Err(PathError::Costly("a regular expression")) } else { Self::parse(text) }
    }

    /// Like [`Self::parse`], but only for paths that visit each part of an object a bounded number of times.
    pub fn parse_cheap(text: &str) -> Result<Self, PathError> {
        let bare: String = unquoted(text).map(|(_, c)| c).filter(|c| !c.is_whitespace()).collect();
        let after_root = bare.trim_start_matches(['{', '$']);
        let costly = [
            ("..", "a descendant segment (..)"),
            ("$", "a $ inside a filter"),
            ("match(", "a regular expression"),
            ("search(", "a regular expression"),
            (",", "a list of selectors (put one path on each line)"),
        ];
        match costly.into_iter().find(|(mark, _)| !bare.starts_with('/') && after_root.contains(mark)) {
            Some((_, what)) => Err(PathError::Costly(what)),
            None => Self::parse(text),
        }
    }
}

fn token(token: &str) -> Result<Segment, PathError> {
    if !token.split('~').skip(1).all(|escaped| escaped.starts_with(['0', '1'])) {
        return Err(PathError::Escape);
    }
    Ok(Segment::of(Selector::Token(token.replace("~1", "/").replace("~0", "~"))))
}

fn json_path(text: &str) -> Result<Path, PathError> {
    let rooted = match text.strip_prefix('$') {
        Some(rest) => rest.to_owned(),
        None if text.starts_with(['.', '[']) => text.to_owned(),
        None => format!(".{text}"),
    };
    let mut depth = 0_usize;
    for (_, c) in unquoted(text) {
        match c {
            '[' | '(' if depth == MAX_NESTING => return Err(PathError::TooNested),
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    grammar::segments(&rooted).map(Path).map_err(|problem| match problem {
        Problem::Expected(what) => PathError::Syntax(what),
        Problem::SlashInName => PathError::Unquoted,
        Problem::BadPattern => PathError::Pattern,
    })
}

/// The characters that are neither inside a string nor escaped, with their offsets.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quote = None;
    let mut escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        match (c, quote) {
            _ if escaped => escaped = false,
            ('\\', _) => escaped = true,
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if open == c => quote = None,
            (_, open) => return open.is_none(),
        }
        false
    })
}
