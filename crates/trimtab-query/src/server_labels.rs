//! The field labels that kube-apiserver has built in, beyond name and namespace.

use std::sync::LazyLock;

use crate::{Key, Kind, Path, Zero};

const CERTIFICATES: &str = "certificates.k8s.io";
const EVENTS: &str = "events.k8s.io";
const RESOURCE: &str = "resource.k8s.io";

/// The minor version of the oldest supported server.
pub(crate) const OLDEST_MINOR: u32 = 30;

pub(crate) struct ServerLabel {
    pub(crate) label: &'static str,
    pub(crate) key: Key,
    pub(crate) zero: Option<Zero>,
    /// The first minor version that accepts the label.
    pub(crate) since: u32,
}

impl ServerLabel {
    fn new(label: &'static str) -> Self {
        Self::alias(label, label)
    }

    fn alias(label: &'static str, path: &str) -> Self {
        Self {
            label,
            key: Key::Path(Path::of_fields(path.split('.'))),
            zero: None,
            since: OLDEST_MINOR,
        }
    }

    fn zero(self, zero: Zero) -> Self {
        let zero = Some(zero);
        Self { zero, ..self }
    }

    fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    pub(crate) fn reads(&self, path: &Path) -> bool {
        matches!(&self.key, Key::Path(own) if own == path)
    }
}

struct KindLabels {
    group: &'static str,
    kind: &'static str,
    labels: Vec<ServerLabel>,
}

static KINDS: LazyLock<Vec<KindLabels>> = LazyLock::new(|| {
    let (label, alias) = (ServerLabel::new, ServerLabel::alias);
    let kind = |group, kind, plain: &[&'static str], special: Vec<ServerLabel>| KindLabels {
        group,
        kind,
        labels: plain.iter().copied().map(label).chain(special).collect(),
    };
    let pod = [
        "spec.nodeName",
        "status.phase",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.nominatedNodeName",
        "status.podIP",
    ];
    let host = alias("spec.host", "spec.nodeName");
    let host_network = label("spec.hostNetwork").zero(Zero::Boolean);
    let core_event = [
        "involvedObject.kind",
        "involvedObject.namespace",
        "involvedObject.name",
        "involvedObject.uid",
        "involvedObject.apiVersion",
        "involvedObject.resourceVersion",
        "involvedObject.fieldPath",
        "reason",
        "type",
        "reportingComponent",
    ];
    let source = ServerLabel {
        key: Key::EventSource,
        ..label("source")
    };
    let event = [
        "regarding.kind",
        "regarding.namespace",
        "regarding.name",
        "regarding.uid",
        "regarding.apiVersion",
        "regarding.resourceVersion",
        "regarding.fieldPath",
        "reason",
        "type",
        "reportingController",
    ];
    let successful = alias("status.successful", "status.succeeded").zero(Zero::Number);
    let replicas = label("status.replicas").zero(Zero::Number);
    let service = ["spec.type", "spec.clusterIP"].map(|name| label(name).since(31));
    let unschedulable = label("spec.unschedulable").zero(Zero::Boolean);
    let signer = ["spec.signerName"];
    let request = ["spec.signerName", "spec.podName", "spec.nodeName"];
    let slice = ["spec.nodeName", "spec.driver"];
    vec![
        kind("", "Pod", &pod, vec![host, host_network]),
        kind("", "Event", &core_event, vec![source]),
        kind(EVENTS, "Event", &event, vec![]),
        kind("batch", "Job", &[], vec![successful]),
        kind("", "ReplicationController", &[], vec![replicas]),
        kind("", "Secret", &["type"], vec![]),
        kind("", "Service", &[], service.into()),
        kind("", "Node", &[], vec![unschedulable]),
        kind("", "Namespace", &["status.phase"], vec![]),
        kind(CERTIFICATES, "CertificateSigningRequest", &signer, vec![]),
        kind(CERTIFICATES, "ClusterTrustBundle", &signer, vec![]),
        kind(CERTIFICATES, "PodCertificateRequest", &request, vec![]),
        kind(RESOURCE, "ResourceSlice", &slice, vec![]),
    ]
});

/// The kind's own labels. Where two read the same path, the path's own spelling comes first.
pub(crate) fn of(kind: &Kind) -> &'static [ServerLabel] {
    // `==` would pass the empty group's dangling pointer to `memcmp`, which stalls on AVX-512.
    let is_group = |group: &str| group.bytes().eq(kind.group.bytes());
    let found = KINDS
        .iter()
        .find(|entry| entry.kind == kind.kind && is_group(entry.group));
    found.map_or(&[], |entry| &entry.labels)
}

/// Whether the server accepts this label, but compares it with the empty string on every object.
pub(crate) fn is_always_empty(kind: &Kind, label: &str) -> bool {
    label == "status.podIPs" && kind.kind == "Pod" && kind.group.is_empty()
}

/// Whether the server accepts `metadata.namespace` for this kind.
pub(crate) fn accepts_namespace(kind: &Kind, namespaced: bool) -> bool {
    if namespaced {
        return kind.kind != "PodCertificateRequest" || kind.group != CERTIFICATES;
    }
    // A cluster-scoped built-in kind without labels of its own gets the generic pair.
    let built_in = matches!(
        kind.group.strip_suffix(".k8s.io").unwrap_or(&kind.group),
        "" | "admissionregistration"
            | "apiextensions"
            | "apiregistration"
            | "flowcontrol.apiserver"
            | "internal.apiserver"
            | "networking"
            | "node"
            | "rbac.authorization"
            | "resource"
            | "scheduling"
            | "storage"
            | "storagemigration"
    );
    built_in && of(kind).is_empty()
}
