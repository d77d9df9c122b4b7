//! The built binary against real etcd, kube-apiserver, kubectl, Helm and Prometheus. `tests/run` provides them.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

mod availability;
mod chart;
mod cli;
mod commands;
mod defaults;
mod doctor;
mod emergency;
mod events;
mod explain;
mod export;
mod faults;
mod files;
mod gitops;
mod held_writes;
mod holds;
mod hub;
mod incidents;
mod kubeconfig;
mod lifecycle;
mod manual;
mod model;
mod monitoring;
mod overload;
mod policies;
mod protocol;
mod registration;
mod release;
mod released;
mod reports;
mod rights;
mod rollouts;
mod silent_watch;
mod status;
mod support;
mod syncers;
mod upgrade;
mod validity;
mod versions;
