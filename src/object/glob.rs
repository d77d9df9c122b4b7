//! Name patterns in which `*` is any text and `?` any one character.

use wildmatch::WildMatch;

#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<Glob>);

#[derive(Clone, Debug)]
struct Glob {
    pattern: WildMatch,
    /// What stands before the first wildcard and after the last. Most names differ there, which is quick to see.
    start: String,
    end: String,
}

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(patterns.into_iter().map(|pattern| Glob::new(pattern.as_ref())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0
            .iter()
            .any(|glob| text.starts_with(&glob.start) && text.ends_with(&glob.end) && glob.pattern.matches(text))
    }
}

impl Glob {
    fn new(pattern: &str) -> Self {
        let parts = || pattern.split(['*', '?']).map(str::to_owned);
        Self {
            pattern: WildMatch::new(pattern),
            start: parts().next().unwrap_or_default(),
            end: parts().next_back().unwrap_or_default(),
        }
    }
}
