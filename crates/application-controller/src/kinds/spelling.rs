//! Reading an entry of `componentKinds`.

use trimtab::Kind;

use crate::application::GroupKind;

/// The kind that an entry means, in lower case. A version in `group` is dropped.
pub(crate) fn meaning(entry: &GroupKind) -> GroupKind {
    let group = before_slash(&entry.group).to_ascii_lowercase();
    let is_core = group == "core" || is_version(&group);
    GroupKind::new(
        if is_core { "" } else { &group },
        &entry.kind.to_ascii_lowercase(),
    )
}

/// Whether the entry stands for `kind`, or for its list.
pub(crate) fn means(entry: &GroupKind, kind: &GroupKind) -> bool {
    let meant = meaning(entry);
    let list = GroupKind::new(&kind.group, &format!("{}List", kind.kind));
    meant.eq_ignore_case(kind) || meant.eq_ignore_case(&list)
}

/// Whether upstream too finds objects of `kind` through this entry, and so would adopt them.
pub(crate) fn upstream_honours(entry: &GroupKind, kind: &Kind) -> bool {
    let group = match entry.group.as_bytes() {
        [b'v' | b'V', b'0'..=b'9', ..] => "",
        _ => before_slash(&entry.group),
    };
    group == kind.group && (entry.kind == kind.kind || entry.kind == kind.kind.to_ascii_lowercase())
}

fn before_slash(group: &str) -> &str {
    group.split_once('/').map_or(group, |(group, _)| group)
}

/// `v1`, `v2beta3` and the like.
fn is_version(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let number = text
        .strip_prefix('v')
        .filter(|rest| rest.starts_with(is_digit));
    number.is_some_and(|number| matches!(number.trim_matches(is_digit), "" | "alpha" | "beta"))
}

#[test]
fn every_spelling_has_its_meaning_and_only_upstreams_are_honoured() {
    for (group, kind, meant, is_honoured) in [
        ("", "Service", "", true),
        ("v1", "Service", "", true),
        ("V1", "service", "", true),
        ("/v1", "Service", "", true),
        ("v1beta1", "Service", "", true),
        ("apps", "Service", "apps", true),
        ("apps/v1", "Service", "apps", true),
        ("apps/v1beta2", "Service", "apps", true),
        ("rbac", "Service", "rbac", true),
        ("extensions/v1beta1", "Service", "extensions", true),
        ("velero.io", "Service", "velero.io", true),
        ("core", "Service", "", false),
        ("core/v1", "Service", "", false),
        ("v2ray.io", "Service", "v2ray.io", false),
        (
            "v1alpha.example.com/v1",
            "Service",
            "v1alpha.example.com",
            false,
        ),
        ("Apps", "Service", "apps", false),
        ("", "SERVICE", "", false),
    ] {
        let entry = GroupKind::new(group, kind);
        assert_eq!(meaning(&entry), GroupKind::new(meant, "service"), "{entry}");
        let found = Kind::new(meant, "v1", "Service");
        assert_eq!(upstream_honours(&entry, &found), is_honoured, "{entry}");
    }
}
