//! Reads RFC 9535 JSONPath. As in kubectl, a name after a dot may also hold `-` and `\.`, and begin with a digit.

use serde_json::Value;

use super::filter::{Comparison, Extent, Operand, Pattern, Query, Test};
use super::{Segment, Selector};

/// Integers in a path are exact in every JSON implementation.
const MAX_INDEX: i64 = (1 << 53) - 1;
/// Longer signs come before those that they begin with.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::LessOrEqual),
    (">=", Comparison::GreaterOrEqual),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

pub enum Problem {
    Expected(&'static str),
    /// `annotations.example.com/key` would quietly select nothing.
    SlashInName,
    BadPattern,
}

type Result<T> = std::result::Result<T, Problem>;

/// `text` is what follows the `$`.
pub fn segments(text: &str) -> Result<Vec<Segment>> {
    let mut reader = Parser(text);
    let segments = reader.segments()?;
    if reader.0.is_empty() { Ok(segments) } else { Err(Problem::Expected("a dot, a bracket or the end")) }
}

/// The text that is still to read.
struct Parser<'t>(&'t str);

impl<'t> Parser<'t> {
    fn segments(&mut self) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        loop {
            let descends = self.take("..");
            let selectors = if self.take("[") {
                self.selectors()?
            } else if descends || self.take(".") {
                vec![self.after_dot()?]
            } else {
                return Ok(segments);
            };
            segments.push(Segment { selectors, descends });
        }
    }

    fn after_dot(&mut self) -> Result<Selector> {
        if self.take("*") {
            return Ok(Selector::Every);
        }
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || matches!(c, '_' | '-' | '/');
        let mut name = self.take_while(is_in_name).to_owned();
        while let Some(rest) = self.0.strip_prefix("\\.") {
            self.0 = rest;
            name.extend([".", self.take_while(is_in_name)]);
        }
        if name.contains('/') && !name.contains('.') {
            return Err(Problem::SlashInName);
        }
        if name.is_empty() { Err(Problem::Expected("a name after the dot")) } else { Ok(Selector::Key(name)) }
    }

    fn selectors(&mut self) -> Result<Vec<Selector>> {
        let selectors = self.separated(",", Self::selector)?;
        self.expect("]", "a closing ]").map(|()| selectors)
    }

    fn selector(&mut self) -> Result<Selector> {
        if self.take("*") {
            return Ok(Selector::Every);
        }
        if self.take("?") {
            return self.test().map(Selector::Filter);
        }
        if let Some(key) = self.string()? {
            return Ok(Selector::Key(key));
        }
        let start = self.integer()?;
        if !self.take(":") {
            return start.map(Selector::Index).ok_or(Problem::Expected("a quoted key, an index, * or ? after ["));
        }
        let end = self.integer()?;
        let step = if self.take(":") { self.integer()? } else { None };
        Ok(Selector::Slice { start, end, step: step.unwrap_or(1) })
    }

    fn test(&mut self) -> Result<Test> {
        self.separated("||", |reader| reader.separated("&&", Self::simple_test).map(Test::All)).map(Test::Any)
    }

    fn simple_test(&mut self) -> Result<Test> {
        let is_negated = self.take("!");
        let test = if self.take("(") {
            self.closed(Self::test)?
        } else if self.take("match(") {
            self.closed(|reader| reader.pattern_test(Extent::Whole))?
        } else if self.take("search(") {
            self.closed(|reader| reader.pattern_test(Extent::Anywhere))?
        } else {
            self.comparison_or_existence()?
        };
        Ok(if is_negated { Test::Not(Box::new(test)) } else { test })
    }

    fn pattern_test(&mut self, extent: Extent) -> Result<Test> {
        let text = self.operand()?;
        self.expect(",", "a comma and a pattern")?;
        Ok(Test::Matches(text, Pattern::new(self.operand()?, extent).ok_or(Problem::BadPattern)?))
    }

    fn comparison_or_existence(&mut self) -> Result<Test> {
        let left = match self.query()? {
            Some(query) if !self.is_before_comparison() => return Ok(Test::Exists(query)),
            Some(query) => singular(query)?,
            None => self.operand()?,
        };
        let comparison = COMPARISONS.into_iter().find(|(sign, _)| self.take(sign));
        let (_, comparison) = comparison.ok_or(Problem::Expected("a comparison such as =="))?;
        Ok(Test::Compare(left, comparison, self.operand()?))
    }

    fn is_before_comparison(&self) -> bool {
        COMPARISONS.iter().any(|(sign, _)| self.0.trim_start().starts_with(sign))
    }

    fn operand(&mut self) -> Result<Operand> {
        let argument = |reader: &mut Self| reader.query()?.ok_or(Problem::Expected("a path that starts with @ or $"));
        if let Some(query) = self.query()? {
            singular(query)
        } else if let Some(text) = self.string()? {
            Ok(Operand::Literal(text.into()))
        } else if self.take("length(") {
            Ok(Operand::Length(Box::new(self.closed(Self::operand)?)))
        } else if self.take("count(") {
            self.closed(argument).map(Operand::Count)
        } else if self.take("value(") {
            self.closed(argument).map(Operand::One)
        } else {
            let word = self.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'));
            let literal = word.parse::<Value>().map_err(|_| Problem::Expected("a quoted text, a number or a path"));
            literal.map(Operand::Literal)
        }
    }

    fn query(&mut self) -> Result<Option<Query>> {
        let is_from_root = self.take("$");
        if !is_from_root && !self.take("@") {
            return Ok(None);
        }
        Ok(Some(Query { is_from_root, segments: self.segments()? }))
    }

    /// It has JSON's escapes, so it is respelled as JSON and read as that.
    fn string(&mut self) -> Result<Option<String>> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) else { return Ok(None) };
        let mut json = String::from('"');
        let mut rest = self.0.chars();
        loop {
            match rest.next().ok_or(Problem::Expected("a closing quote"))? {
                c if quote.starts_with(c) => break,
                '"' => json.push_str("\\\""),
                '\\' => match rest.next() {
                    Some('\'') => json.push('\''),
                    escaped => json.extend(['\\'].into_iter().chain(escaped)),
                },
                c => json.push(c),
            }
        }
        self.0 = rest.as_str();
        json.push('"');
        serde_json::from_str(&json).map(Some).map_err(|_| Problem::Expected("an escape such as \\\\ or \\n"))
    }

    fn integer(&mut self) -> Result<Option<i64>> {
        self.0 = self.0.trim_start();
        let digits = self.take_while(|c| c.is_ascii_digit() || c == '-');
        match digits.parse() {
            Ok(number) if (-MAX_INDEX..=MAX_INDEX).contains(&number) => Ok(Some(number)),
            _ if digits.is_empty() => Ok(None),
            _ => Err(Problem::Expected("an index")),
        }
    }

    fn separated<T>(&mut self, separator: &str, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![read(self)?];
        while self.take(separator) {
            all.push(read(self)?);
        }
        Ok(all)
    }

    fn closed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let inner = read(self)?;
        self.expect(")", "a closing )").map(|()| inner)
    }

    fn expect(&mut self, sign: &str, name: &'static str) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(Problem::Expected(name)) }
    }

    /// Passes over white space, and over `sign` if that is next.
    fn take(&mut self, sign: &str) -> bool {
        self.0 = self.0.trim_start();
        let rest = self.0.strip_prefix(sign);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'t str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !belongs(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }
}

fn singular(query: Query) -> Result<Operand> {
    let is_singular = |segment: &Segment| matches!(segment.only(), Some(Selector::Key(_) | Selector::Index(_)));
    if !query.segments.iter().all(is_singular) {
        return Err(Problem::Expected("a path to a single value"));
    }
    Ok(Operand::One(query))
}
