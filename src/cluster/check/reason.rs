//! The API server's reason for a refusal, fit for a warning and an Event.

use std::collections::BTreeSet;

use crate::object::Json;

const MAX_CHARS: usize = 160;
const HIDDEN: &str = "…";

/// A message quotes the refused value, and may name others: `Invalid value: "2": must be at most the limit of 1`.
/// So all that is quoted or bracketed goes, all with a digit, and every word that a text of the object has.
pub fn refusal_without_values(message: &str, object: &Json<'_>) -> String {
    // Other tools' annotations repeat the object, field names and all.
    let without_annotations = object.with(&["metadata", "annotations"], None);
    let mut values = BTreeSet::new();
    words_of(&without_annotations, &mut values);
    let own = object.entries_at(&["metadata", "annotations"]).iter().map(|(_, value)| value);
    own.filter(|value| !value.as_str().is_some_and(|text| text.starts_with('{')))
        .for_each(|value| words_of(value, &mut values));

    let unquoted = without_quotes(message);
    let is_a_value =
        |word: &str| word.contains(|c: char| c.is_ascii_digit()) || words(word).any(|part| values.contains(part));
    let mut shown: Vec<_> =
        unquoted.split_whitespace().map(|word| if is_a_value(word) { HIDDEN } else { word }).collect();
    shown.dedup_by(|one, other| one.starts_with(HIDDEN) && other.starts_with(HIDDEN));
    shown.join(" ").replace(&format!("Invalid value: {HIDDEN}: "), "").chars().take(MAX_CHARS).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn words_of<'j>(value: &'j Json<'_>, found: &mut BTreeSet<&'j str>) {
    found.extend(words(value.as_str().unwrap_or_default()));
    value.children().for_each(|child| words_of(child, found));
}

fn without_quotes(message: &str) -> String {
    let (mut rest, mut depth, mut is_quoted, mut is_escaped) = (String::new(), 0_usize, false, false);
    for c in message.chars() {
        let was_outside = depth == 0 && !is_quoted;
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '{' | '[' if !is_quoted => depth += 1,
            '}' | ']' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        match (was_outside, depth == 0 && !is_quoted) {
            (true, true) => rest.push(c),
            (true, false) => rest.push_str(HIDDEN),
            (false, _) => {}
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_is_left_in_a_reason() {
        let object = r#"{"spec":{"password":"open sesame","cpu":"2"}}"#;
        for (message, reason) in [
            (
                r#"Invalid value: "2": must be less than or equal to cpu limit of 1"#,
                "must be less than or equal to cpu limit of …",
            ),
            (r#"Invalid value: {"a":["x\"}"]}: min must not exceed max"#, "min must not exceed max"),
            ("denied: open sesame is too weak", "denied: … is too weak"),
        ] {
            assert_eq!(refusal_without_values(message, &Json::parse(object).unwrap()), reason);
        }
    }
}
