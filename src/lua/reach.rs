//! What a script can reach, as far as its source shows. To copy all else into Lua would take longer than most scripts do.

use std::collections::BTreeSet;

/// With one of these a script reaches any global.
const TO_ANY_GLOBAL: [&str; 2] = ["_G", "require"];
/// These go through a table's fields, or look some up by names that are not in the source.
const TO_ANY_FIELD: [&str; 7] = ["_G", "require", "pairs", "next", "foreach", "gsub", "os"];

pub struct Reach {
    /// `None` is all.
    pub globals: Option<Vec<String>>,
    fields: Option<BTreeSet<String>>,
}

impl Reach {
    pub const ALL: Self = Self { globals: None, fields: None };

    pub fn of(source: &str, is_a_global: impl Fn(&str) -> bool) -> Self {
        let words = BTreeSet::from_iter(source.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_'));
        let has_none_of = |names: &[&str]| !names.iter().any(|name| words.contains(name));
        let globals = words.iter().filter(|word| is_a_global(word)).map(ToString::to_string);
        let indexes: Option<Vec<_>> = source.split('[').skip(1).map(constant_index).collect();
        let fields = indexes.map(|indexes| words.iter().chain(&indexes).map(ToString::to_string).collect());
        Self {
            globals: has_none_of(&TO_ANY_GLOBAL).then(|| globals.collect()),
            fields: fields.filter(|_| has_none_of(&TO_ANY_FIELD)),
        }
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.fields.as_ref().is_none_or(|fields| fields.contains(key))
    }
}

/// The index in the text after a `[`, if that is as plain as `1]` or `"app.io/name"]`.
fn constant_index(rest: &str) -> Option<&str> {
    let (index, _) = rest.split_once(']')?;
    let unquoted = ['"', '\''].into_iter().find_map(|quote| index.strip_prefix(quote)?.strip_suffix(quote));
    unquoted.filter(|text| !text.contains(['"', '\'', '\\'])).or_else(|| index.parse::<u32>().ok().map(|_| index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_out_of_reach_only_if_the_script_cannot_come_by_its_name() {
        for (source, expected) in [
            ("d.spec.paused = o.spec.paused", false),
            ("for _, c in ipairs(d.containers) do c.env[1] = o.labels['a.io/b'] end", false),
            ("d.labels['app.io/name'] = nil", true),
            ("d.labels[key] = nil", true),
            ("d.labels['app.io/' .. 'name'] = nil", true),
            (r"d.labels['app.io/n\097me'] = nil", true),
            ("d.labels[ [[app.io/name]] ] = nil", true),
            ("for key in pairs(d.labels) do end", true),
            ("d.x = d.text:gsub('.+', d.labels)", true),
        ] {
            assert_eq!(Reach::of(source, |_| false).has_field("app.io/name"), expected, "{source}");
        }
    }
}
