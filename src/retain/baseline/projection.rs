//! The part of an object that a baseline needs: the covered paths, and enough of the items around them to know those
//! again.

use crate::object::{Budget, Exhausted, FieldPath, Json, Selection};
use crate::retain::ownership::Facts;
use crate::retain::rule::Rule;
use crate::retain::rule::guard;
use crate::schema::{Node, Shape};

pub fn project<'r, 'a>(
    object: &Json<'a>,
    rules: impl Iterator<Item = &'r Rule> + Clone,
    facts: &Facts<'_, 'a>,
    budget: &Budget,
) -> Result<Json<'a>, Exhausted> {
    let object = if rules.clone().any(guard::is_needed_for) { guard::content_of(object) } else { object.clone() };
    let mut reach = Selection::default();
    for rule in rules {
        rule.path.add_reach(&object, budget, &mut reach)?;
    }
    Ok(part(&FieldPath::default(), facts.schema.root(), &object, &reach, facts).unwrap_or_else(Json::empty_map))
}

fn part<'a>(
    path: &FieldPath<'a>,
    node: Node<'_>,
    value: &Json<'a>,
    reach: &Selection,
    facts: &Facts<'_, 'a>,
) -> Option<Json<'a>> {
    match value {
        _ if reach.itself || node.shape() == Shape::Atomic => Some(value.clone()),
        Json::Map(entries) => {
            let reached = reach.inside.iter().filter_map(|(&position, inner)| Some((entries.get(position)?, inner)));
            let named: Vec<&str> =
                reached.clone().map(|((key, _), _)| &**key).chain(reach.missing.iter().map(String::as_str)).collect();
            let parts = reached.filter_map(|((key, child), inner)| {
                Some((key.clone(), part(&path.key(key.clone()), node.field(key), child, inner, facts)?))
            });
            // A union's members are decided together, and a pull policy's default depends on the image.
            let needed = node.needed_by(&named);
            let beside = entries.iter().filter(|(key, _)| needed(key)).cloned();
            Some(Json::map(parts.chain(beside).collect()))
        }
        Json::List(items) => {
            let Some(key) = facts.lasting_key(path, node, &[items]) else { return Some(value.clone()) };
            let reached = reach.inside.iter().filter_map(|(&index, inner)| {
                let item = items.get(index)?;
                let part = part(&path.item(index, item, &key), node.item(), item, inner, facts)?;
                // A rule's path may filter by `name`, even where that is not the list's key.
                let name = item.filtered(|field| field == "name");
                Some(if inner.itself {
                    part
                } else {
                    key.identify(&part, item).with_all(name.entries().iter().cloned())
                })
            });
            Some(Json::List(reached.collect()))
        }
        _ => None,
    }
}
