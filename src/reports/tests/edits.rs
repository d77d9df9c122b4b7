//! How edits combine. `tests/e2e/reports.rs` has the edits that real writes make.

use jiff::{SignedDuration, Timestamp};

use crate::object::{Fingerprint, Json};
use crate::policy::{ReportSpec, SeenValue};
use crate::reports::edits::{Author, Edit, Edits, Keep, MAX_KEPT, MAX_OVERWRITTEN, Overwrite};
use crate::reports::listed::{field_path, overlap, value_at};

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_millis(second * 1000 + 500)
}

fn keep(path: &str, user: Option<&str>, held_back: Option<bool>, since: i64) -> Edit {
    keep_value(path, 1, user, held_back, since)
}

fn keep_value(path: &str, digest: i32, user: Option<&str>, held_back: Option<bool>, since: i64) -> Edit {
    let seen = vec![SeenValue::new(digest, at(since), user.map(str::to_owned))];
    Edit::Keep(path.into(), Keep { rule: "p".into(), held_back, seen, since: at(since) })
}

fn overwrite(path: &str, occasion: impl ToString) -> Edit {
    let occasion = Fingerprint::EMPTY.then(&occasion.to_string());
    Edit::Overwrite(path.into(), Overwrite { user: None, rule: None, digest: 1, occasion })
}

fn edits(all: impl IntoIterator<Item = (Edit, i64)>) -> Edits {
    let mut edits = Edits::default();
    all.into_iter().for_each(|(edit, second)| edits.add(edit, at(second)));
    edits
}

/// Lets the replicas write in turn until none has anything left to write.
fn settled(mut replicas: Vec<Edits>, now: i64) -> ReportSpec {
    let mut report = ReportSpec::default();
    for _ in 0..3 {
        for replica in &mut replicas {
            report = replica.applied_to(&report, at(now));
            replica.settle(&replica.clone(), &report);
        }
    }
    assert!(replicas.iter().all(|replica| replica.applied_to(&report, at(now)) == report), "they go on writing");
    report
}

fn in_short(report: &ReportSpec) -> String {
    let name = |user: &Option<String>| user.clone().unwrap_or("-".into());
    let kept = report.kept.iter().map(|one| {
        let held_back = one.held_back_since.as_ref().map(|since| format!(" held@{}", since.0.as_second()));
        format!("{} {}@{}{}", one.path, name(&one.user), one.since.0.as_second(), held_back.unwrap_or_default())
    });
    let overwritten = report.overwritten.iter().map(|one| format!("{} {} x{}", one.path, name(&one.user), one.count));
    Vec::from_iter(kept.chain(overwritten)).join(", ")
}

#[test]
fn two_replicas_come_to_one_report_whichever_writes_first() {
    let set =
        |path: &str, digest| Edit::Attribute(path.into(), Author { user: "first".into(), digest, is_removal: false });
    let by_first = |path| set(path, 1);
    for (one, other, expected) in [
        ((keep("a", Some("first"), None, 1), 1), (keep("b", Some("second"), None, 2), 2), "a first@1, b second@2"),
        ((keep("a", Some("first"), None, 1), 1), (keep("a", None, Some(true), 3), 4), "a first@1 held@4"),
        ((keep("a", Some("first"), None, 1), 1), (Edit::End("a".into()), 2), ""),
        ((Edit::End("a".into()), 1), (keep("a", Some("second"), None, 2), 2), "a second@2"),
        ((overwrite("a", 1), 1), (overwrite("a", 2), 2), "a - x2"),
        ((by_first("a"), 1), (overwrite("a.b", 1), 2), "a.b first x1"),
        ((set("a", 2), 1), (overwrite("a", 1), 2), "a - x1"),
        ((by_first("a"), 3), (overwrite("a", 1), 2), "a - x1"),
        ((by_first("a"), 1), (keep("a", None, None, 2), 2), "a first@1"),
        ((by_first("spec.replicas"), 1), (keep("spec.replicas", None, None, 2), 2), "spec.replicas -@2"),
    ] {
        let [one, other] = [one, other].map(|edit| edits([edit]));
        assert_eq!(in_short(&settled(vec![one.clone(), other.clone()], 5)), expected);
        assert_eq!(in_short(&settled(vec![other, one], 5)), expected);
    }
}

#[test]
fn a_second_change_of_a_field_moves_its_user_and_not_its_age() {
    let report = settled(vec![edits([(keep("a", Some("first"), None, 1), 1)])], 1);
    let later = edits([(keep_value("a", 2, Some("second"), None, 9), 9)]);
    assert_eq!(in_short(&later.applied_to(&report, at(9))), "a second@1");
    let anew = edits([(Edit::End("a".into()), 8), (keep("a", Some("second"), None, 9), 9)]);
    assert_eq!(in_short(&anew.applied_to(&report, at(9))), "a second@9");
}

#[test]
fn each_overwrite_counts_once_and_is_listed_for_thirty_days() {
    let mut fight = edits([1, 1, 2, 3, 3].map(|occasion| (overwrite("a", occasion), 1)));
    let written = fight.clone();
    let report = written.applied_to(&ReportSpec::default(), at(1));
    fight.add(overwrite("a", 4), at(2));
    fight.settle(&written, &report);
    assert_eq!(in_short(&fight.applied_to(&report, at(2))), "a - x4");
    let is_empty_on = |day: i64| Edits::default().applied_to(&report, at(day * 86_400 + 2)).is_empty();
    assert_eq!([is_empty_on(29), is_empty_on(30)], [false, true]);
}

#[test]
fn a_report_is_bounded_and_keeps_its_conflicts() {
    let kept = (0..1000).map(|n| (keep(&format!("k{n}"), None, None, n), n));
    let overwritten = (0..1000).map(|n| (overwrite(&format!("o{n}"), n), n));
    let last = [(keep("conflict", None, Some(true), 2000), 2000), (keep(&"x".repeat(500), None, Some(true), 1), 1)];
    let report = settled(vec![edits(kept), edits(overwritten), edits(last)], 2000);
    assert_eq!((report.kept.len(), report.overwritten.len(), report.truncated), (MAX_KEPT, MAX_OVERWRITTEN, true));
    assert_eq!([&report.kept[0].path, &report.kept[1].path], ["conflict", "k0"]);
}

#[test]
fn paths_are_read_back_and_compared_by_their_steps() {
    for (text, expected) in [
        ("spec.ports[?@.port==80].name", "spec.ports[?@.port==80].name"),
        ("rules[2].verbs", "rules"),
        ("data['a[0]']", "data['a[0]']"),
    ] {
        assert_eq!(field_path(text).unwrap().to_string(), expected);
    }
    let object = Json::parse(r#"{"a":[{"b":[1,{"c[0]":2}]}]}"#).unwrap();
    let found = ["a[0].b[0]", "a[0].b[1]['c[0]']", "a[1].b"].map(|text| value_at(text, &object).map(Json::to_string));
    assert_eq!(found, [Some("1".into()), Some("2".into()), None]);
    assert!(overlap("data.a", "data") && overlap("rules", "rules[0]") && !overlap("data.a", "data.ab"));
}
