//! Each syncer's habits, on a real API server.
//!
//! kubectl, Helm and `flux diff` are the real programs. The controllers of Argo CD, Flux, OCM and Karmada are imitated:
//! their requests are sent under their names.

mod argocd;
mod carried;
mod flux;
mod karmada;
mod ocm;
mod pipelines;

use std::thread;

use crate::support::Member;

macro_rules! named {
    ($($story:path),* $(,)?) => { [$((stringify!($story), $story as fn(&Member))),*] };
}

/// The stories share a control plane, because starting one takes longer than any of them.
#[test]
fn local_changes_stay_and_the_hubs_land_under_each_syncer() {
    let stories = named![
        argocd::replacing_leaves_gits_fields_to_git,
        argocd::a_person_in_the_ui_is_local,
        argocd::a_server_side_diff_shows_only_what_a_sync_would_change,
        carried::an_item_that_both_sides_added_stays_removed,
        carried::a_default_holds_nothing_back,
        carried::a_map_that_both_sides_emptied_comes_to_rest,
        carried::the_defaults_of_an_adopted_object_give_way,
        carried::a_field_that_the_hub_drops_to_its_default_follows_the_hub_again,
        carried::string_data_stands_for_data,
        carried::an_apply_drops_a_field_that_is_a_default_elsewhere,
        carried::a_dropped_alternative_leaves_no_owner_behind,
        carried::a_carried_request_leaves_the_baseline_as_it_is,
        carried::a_local_strategy_comes_to_rest_when_the_hub_drops_its_own,
        flux::diff_shows_real_drift_and_no_retained_field,
        flux::cleaning_up_after_kubectl_apply_takes_one_patch,
        flux::fields_taken_over_from_kubectl_stay_local,
        flux::a_part_of_an_atomic_list_survives_the_takeover,
        flux::a_kept_surge_does_not_stand_in_the_way_of_another_strategy,
        karmada::a_script_reads_managed_fields,
        karmada::a_rule_for_one_api_version_serves_a_hub_that_writes_another,
        karmada::two_variables_of_one_name_keep_a_value,
        ocm::merged_labels_are_not_taken_for_the_hubs,
        ocm::the_skip_annotation_stays_until_it_is_removed_by_name,
        pipelines::helm_and_kubectl_keep_local_changes_and_land_their_own,
        pipelines::kubectl_apply_merges_three_ways,
        pipelines::an_unforced_apply_conflicts_before_any_webhook,
    ];
    let member = &Member::start_as_the_chart_would();
    let failed: Vec<_> = thread::scope(|scope| {
        let running = stories.map(|(name, story)| {
            (name, thread::Builder::new().name(name.into()).spawn_scoped(scope, move || story(member)).unwrap())
        });
        running.into_iter().filter_map(|(name, story)| story.join().is_err().then_some(name)).collect()
    });
    assert!(failed.is_empty(), "these stories failed: {failed:#?}");
}
