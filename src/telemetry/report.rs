//! What was kept, in words of bounded length. Names and paths go in; values never do.

use crate::object::Object;
use crate::retain::merge::draft::Kept;
use crate::retain::rule::RuleId;

/// The API server may cut a warning of 256 characters or more, and drops one with a line break.
const MAX_WARNING: usize = 255;
const MAX_RULES_IN_WARNING: usize = 110;
const MAX_LIST: usize = 900;
const MAX_NAME: usize = 400;

pub struct Report<'k> {
    rules: Vec<&'k str>,
    /// Only as many as a list can show.
    paths: Vec<String>,
    count: usize,
}

impl<'k> Report<'k> {
    pub fn of<'a: 'k>(all: impl Iterator<Item = &'k Kept<'a>>) -> Option<Self> {
        let mut report = Self { rules: Vec::new(), paths: Vec::new(), count: 0 };
        let mut spelled_bytes = 0;
        for kept in all {
            report.count += 1;
            if !report.rules.contains(&kept.rule.name()) {
                report.rules.push(kept.rule.name());
            }
            if spelled_bytes <= MAX_LIST {
                let path = kept.path.to_string();
                spelled_bytes += path.len();
                // A removed and an added item with no key may have one index.
                if kept.path.is_keyless_item() && report.paths.contains(&path) {
                    report.count -= 1;
                } else {
                    report.paths.push(path);
                }
            }
        }
        (report.count > 0).then_some(report)
    }

    pub fn rules(&self) -> String {
        listed(&self.rules, self.rules.len(), MAX_LIST)
    }

    pub fn paths(&self) -> String {
        listed(&self.paths, self.count, MAX_LIST)
    }

    pub fn warning(&self, verb: &str) -> String {
        let start = format!("kube-retain ({}) {verb} ", listed(&self.rules, self.rules.len(), MAX_RULES_IN_WARNING));
        let room = MAX_WARNING.saturating_sub(start.len());
        start + &listed(&self.paths, self.count, room)
    }
}

pub fn warning(text: impl std::fmt::Display) -> String {
    one_line(&format!("kube-retain: {text}"), MAX_WARNING)
}

/// For a person who has changed these fields.
pub fn unkept_warning(paths: &[String], forbidden_by: Option<&RuleId>, remedy: &str) -> String {
    let start = "kube-retain: no rule keeps ";
    let end = match forbidden_by {
        Some(rule) => format!(", and {} forbids it, so the next sync undoes it. {remedy}", one_line(rule.name(), 40)),
        None => format!(", so the next sync may undo your change. {remedy}"),
    };
    let room = MAX_WARNING.saturating_sub(start.len() + end.len());
    [start, &listed(paths, paths.len(), room), &end].concat()
}

/// As in `Deployment default/web`.
pub fn object_name(object: &Object<'_>) -> String {
    let namespace = object.metadata("namespace");
    let slash = if namespace.is_empty() { "" } else { "/" };
    name(&[object.kind(), " ", namespace, slash, object.metadata("name")].concat())
}

pub fn name(text: &str) -> String {
    one_line(text, MAX_NAME)
}

/// As many of the first items as fit in `limit` bytes, and how many more of `count` there are.
fn listed(items: &[impl AsRef<str>], count: usize, limit: usize) -> String {
    let more_than = |shown: usize| if shown == count { String::new() } else { format!(" and {} more", count - shown) };
    let Some((first, rest)) = items.split_first() else { return String::new() };
    let mut text = one_line(first.as_ref(), limit.saturating_sub(more_than(1).len()));
    let mut shown = 1;
    for item in rest.iter().map(AsRef::as_ref) {
        if text.len() + 2 + item.len() + more_than(shown + 1).len() > limit {
            break;
        }
        text.extend([", ", item]);
        shown += 1;
    }
    text + &more_than(shown)
}

/// Cuts from the middle, because both ends of a path tell the most.
pub fn one_line(text: &str, limit: usize) -> String {
    let text = if text.len() > limit {
        let half = limit.saturating_sub(3) / 2;
        let start = text.floor_char_boundary(half);
        let end = text.ceil_char_boundary(text.len() - half);
        [text.get(..start).unwrap_or_default(), "...", text.get(end..).unwrap_or_default()].concat()
    } else {
        text.to_owned()
    };
    if text.contains(char::is_control) { text.replace(char::is_control, " ") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::FieldPath;

    #[test]
    fn a_warning_stays_one_short_line_however_much_was_kept() {
        for (count, width) in [(1, 10), (3, 60), (1, 5000), (4000, 7), (40, 300)] {
            let kept = |n| {
                let rule = RuleId::Policy(format!("{}{n}", "r".repeat(width)).into());
                Kept::example(rule, FieldPath::default().key("é.".repeat(width)))
            };
            let kept: Vec<_> = (0..count).map(kept).collect();
            let warning = Report::of(kept.iter()).unwrap().warning("kept");
            assert!(
                warning.len() < 256 && warning.starts_with("kube-retain (rrr") && warning.contains(") kept ['é."),
                "{warning}"
            );
            assert_eq!(warning.ends_with(" more"), count > 1, "{warning}");
        }
        assert_eq!(warning("a\nb\u{1b}[31m"), "kube-retain: a b [31m");
    }
}
