//! The structs of a pod that mean nothing when they are empty, and where the API server refuses them even so.

use crate::object::Json;

pub struct Struct {
    pub name: &'static str,
    /// Whether it means nothing when empty. One that does mean something is listed for what is inside it.
    pub is_void: bool,
    /// When the API server would refuse it.
    pub is_forbidden: fn(Setting<'_>) -> bool,
    pub inside: &'static [Struct],
}

#[derive(Clone, Copy)]
pub struct Setting<'s> {
    pub os: Option<&'s str>,
    pub is_one_shot_init: bool,
}

const fn void(name: &'static str) -> Struct {
    Struct { name, is_void: true, is_forbidden: |_| false, inside: &[] }
}

const fn not_on_windows(name: &'static str) -> Struct {
    Struct { is_forbidden: |setting| setting.os == Some("windows"), ..void(name) }
}

const WINDOWS_OPTIONS: Struct =
    Struct { is_forbidden: |setting| setting.os == Some("linux"), ..void("windowsOptions") };

pub const IN_POD: &[Struct] = &[
    Struct { inside: &[void("nodeAffinity"), void("podAffinity"), void("podAntiAffinity")], ..void("affinity") },
    void("dnsConfig"),
    not_on_windows("resources"),
    Struct { is_void: false, inside: &[not_on_windows("seLinuxOptions"), WINDOWS_OPTIONS], ..void("securityContext") },
];

pub const IN_CONTAINER: &[Struct] = &[
    Struct { is_forbidden: |setting| setting.is_one_shot_init, ..void("lifecycle") },
    Struct { inside: &[not_on_windows("capabilities"), WINDOWS_OPTIONS], ..void("securityContext") },
];

impl Struct {
    pub fn is_void_value(&self, stripped: &Json<'_>) -> bool {
        self.is_void && stripped.is_map() && stripped.is_empty()
    }
}
