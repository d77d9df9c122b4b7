//! The conditions of a filter such as `[?@.name=='app']`, and whether they hold. RFC 9535, sections 2.3.5 and 2.4.

use regex_automata::meta::Regex;
use serde_json::Value;

use super::Segment;
use super::select::{Exhausted, Search};
use crate::object::Json;

/// What compiling a pattern that comes from the object costs, and how large that may get.
const STEPS_TO_COMPILE: usize = 100_000;
const MAX_FOUND_PATTERN_BYTES: usize = 256 << 10;
const MAX_PATTERN_BYTES: usize = 10 << 20;
/// A search takes the text's length times the pattern's size at worst.
const PATTERN_BYTES_PER_STEP: usize = 16 << 10;
const TEXT_BYTES_PER_STEP: usize = 64;

#[derive(Clone, Debug)]
pub enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(Query),
    Compare(Operand, Comparison, Operand),
    Matches(Operand, Pattern),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub is_from_root: bool,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Literal(Value),
    /// The value that the query selects, if it selects exactly one.
    One(Query),
    Length(Box<Operand>),
    Count(Query),
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Whole,
    Anywhere,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Compiled(Regex),
    /// An invalid one matches nothing, as the RFC says.
    InTheObject(Operand, Extent),
}

impl Pattern {
    /// `None` for a literal that does not compile. The RFC lets it match nothing, and a rule would quietly keep nothing.
    pub fn new(source: Operand, extent: Extent) -> Option<Self> {
        match &source {
            Operand::Literal(text) => compile(text.as_str()?, extent, MAX_PATTERN_BYTES).map(Self::Compiled),
            _ => Some(Self::InTheObject(source, extent)),
        }
    }
}

fn compile(pattern: &str, extent: Extent, max_bytes: usize) -> Option<Regex> {
    // Inside our own group, `a)(b` would pass for a pattern.
    regex_automata::util::syntax::parse(pattern).ok()?;
    // With (?R), a dot matches neither kind of line break.
    let pattern = match extent {
        Extent::Whole => format!("(?R)^({pattern})$"),
        Extent::Anywhere => format!("(?R)({pattern})"),
    };
    Regex::builder().configure(Regex::config().nfa_size_limit(Some(max_bytes))).build(&pattern).ok()
}

impl Test {
    pub(super) fn holds<'s>(&'s self, current: &'s Json<'s>, search: Search<'s>) -> Result<bool, Exhausted> {
        search.budget.spend(1)?;
        Ok(match self {
            Self::Any(tests) => Self::is_any(tests, true, current, search)?,
            Self::All(tests) => !Self::is_any(tests, false, current, search)?,
            Self::Not(test) => !test.holds(current, search)?,
            Self::Exists(query) => query.run(current, search)?.count > 0,
            Self::Compare(left, comparison, right) => {
                let left = left.value(current, search)?;
                let right = right.value(current, search)?;
                search.budget.spend(left.as_ref().map_or(0, Json::bytes) / TEXT_BYTES_PER_STEP)?;
                comparison.holds(left.as_ref(), right.as_ref())
            }
            Self::Matches(text, pattern) => match text.value(current, search)? {
                Some(Json::String(text)) => pattern.is_in(&text, current, search)?,
                _ => false,
            },
        })
    }

    fn is_any<'s>(
        tests: &'s [Self],
        answer: bool,
        current: &'s Json<'s>,
        search: Search<'s>,
    ) -> Result<bool, Exhausted> {
        for test in tests {
            if test.holds(current, search)? == answer {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The fields and their values, if it only asks that each of these is equal.
    pub(super) fn equalities(&self) -> Option<Vec<(Vec<&str>, &Value)>> {
        match self {
            Self::Any(tests) if tests.len() == 1 => tests.first()?.equalities(),
            Self::All(tests) => Some(tests.iter().map(Self::equalities).collect::<Option<Vec<_>>>()?.concat()),
            Self::Compare(Operand::One(field), Comparison::Equal, Operand::Literal(value)) if !field.is_from_root => {
                Some(vec![(field.segments.iter().map(Segment::key).collect::<Option<_>>()?, value)])
            }
            _ => None,
        }
    }

    pub fn reads_only_the_name(&self) -> bool {
        match self {
            Self::Any(tests) | Self::All(tests) => tests.iter().all(Self::reads_only_the_name),
            Self::Not(test) => test.reads_only_the_name(),
            Self::Compare(left, _, right) => left.is_name_or_literal() && right.is_name_or_literal(),
            Self::Matches(text, Pattern::Compiled(_)) => text.is_name_or_literal(),
            Self::Exists(_) | Self::Matches(_, Pattern::InTheObject(..)) => false,
        }
    }
}

impl Pattern {
    fn is_in<'s>(&'s self, text: &str, current: &'s Json<'s>, search: Search<'s>) -> Result<bool, Exhausted> {
        let found;
        let regex = match self {
            Self::Compiled(regex) => Some(regex),
            Self::InTheObject(source, extent) => {
                let Some(Json::String(source)) = source.value(current, search)? else { return Ok(false) };
                search.budget.spend(STEPS_TO_COMPILE + 100 * source.len())?;
                found = compile(&source, *extent, MAX_FOUND_PATTERN_BYTES);
                found.as_ref()
            }
        };
        let Some(regex) = regex else { return Ok(false) };
        search.budget.spend(text.len() * (1 + regex.memory_usage() / PATTERN_BYTES_PER_STEP))?;
        Ok(regex.is_match(text))
    }
}

struct Found<'s> {
    count: usize,
    last: Option<&'s Json<'s>>,
}

impl Query {
    fn run<'s>(&self, current: &'s Json<'s>, search: Search<'s>) -> Result<Found<'s>, Exhausted> {
        let mut found = Found { count: 0, last: None };
        search.each(&self.segments, if self.is_from_root { search.root } else { current }, &mut |value| {
            found = Found { count: found.count + 1, last: Some(value) };
            Ok(())
        })?;
        Ok(found)
    }
}

impl Operand {
    fn value<'s>(&'s self, current: &'s Json<'s>, search: Search<'s>) -> Result<Option<Json<'s>>, Exhausted> {
        let number = |count: usize| Json::Number(count.into());
        Ok(match self {
            Self::Literal(literal) => Some(Json::from_value(literal)),
            Self::Count(query) => Some(number(query.run(current, search)?.count)),
            Self::One(query) => match query.run(current, search)? {
                Found { count: 1, last: Some(Json::String(text)) } => Some(Json::String((&**text).into())),
                Found { count: 1, last } => last.cloned(),
                _ => None,
            },
            Self::Length(operand) => match operand.value(current, search)? {
                Some(Json::String(text)) => {
                    search.budget.spend(text.len() / TEXT_BYTES_PER_STEP)?;
                    Some(number(text.chars().count()))
                }
                Some(value) if value.is_container() => Some(number(value.entries().len() + value.items().len())),
                _ => None,
            },
        })
    }

    fn is_name_or_literal(&self) -> bool {
        match self {
            Self::Literal(_) => true,
            Self::One(Query { is_from_root: false, segments }) => segments.iter().map(Segment::key).eq([Some("name")]),
            _ => false,
        }
    }
}

impl Comparison {
    fn holds<'s>(self, left: Option<&Json<'s>>, right: Option<&Json<'s>>) -> bool {
        let is_equal = || match (left, right) {
            (Some(left), Some(right)) => left.means_the_same_as(right),
            _ => left.is_none() && right.is_none(),
        };
        match self {
            Self::Equal => is_equal(),
            Self::Unequal => !is_equal(),
            Self::Less => is_less(left, right),
            Self::LessOrEqual => is_less(left, right) || is_equal(),
            Self::Greater => is_less(right, left),
            Self::GreaterOrEqual => is_less(right, left) || is_equal(),
        }
    }
}

fn is_less(left: Option<&Json<'_>>, right: Option<&Json<'_>>) -> bool {
    match (left, right) {
        (Some(Json::Number(left)), Some(Json::Number(right))) => left.as_f64() < right.as_f64(),
        (Some(Json::String(left)), Some(Json::String(right))) => left < right,
        _ => false,
    }
}
