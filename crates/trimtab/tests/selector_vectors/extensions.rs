//! The recorded field selectors that the server refuses and our larger language accepts.

const PODS: &[&str] = &[
    "bare", "db", "keywords", "limits", "web-1", "web-2", "other",
];
const EVENTS_V1: &str = "events.events.k8s.io";

/// The resource, the field selector and the objects that it must select.
pub(crate) const EXTENSIONS: &[(&str, &str, &[&str])] = &[
    // Presence, sets and order
    ("pods", "metadata.name", PODS),
    ("pods", "!metadata.name", &[]),
    ("pods", "metadata.name in (db)", &["db"]),
    ("jobs.batch", "status.successful>1", &["job-done"]),
    // Spaces around a label
    ("pods", "metadata.name=db, status.phase=Failed", &["db"]),
    ("pods", " metadata.name=db", &["db"]),
    ("pods", "metadata.name =db", &["db"]),
    // Any path
    ("pods", "metadata.uid=x", &[]),
    (
        "pods",
        "metadata.labels.app=web",
        &["web-1", "web-2", "other"],
    ),
    ("pods", "spec.serviceAccount=legacy", &["keywords"]),
    ("pods", "status.hostIP=", PODS),
    ("pods", "spec.priority=0", PODS),
    ("events", "source.component=kubelet", &["ev-old"]),
    ("events", "source.host=node-a", &["ev-old"]),
    ("events", "reportingInstance=i-1", &["ev-new"]),
    ("events", "message=m", &["ev-old"]),
    ("events", "action=Do", &["ev-new"]),
    (EVENTS_V1, "note=n", &["ev-new"]),
    ("jobs.batch", "status.succeeded=2", &["job-done"]),
    ("jobs.batch", "status.active=0", &["job-done", "job-new"]),
    // `immutable` is a pointer, so its absence is not `false`.
    ("secrets", "immutable=false", &[]),
    ("nodes", "spec.podCIDR=", &["node-a", "node-b"]),
    (
        "services",
        "spec.externalName=example.invalid",
        &["svc-external"],
    ),
];
