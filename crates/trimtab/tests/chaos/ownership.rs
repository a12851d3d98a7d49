//! The operator's objects, and what may become of them.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::{
    cluster::{Cluster, insist},
    ledger::Pages,
    operator::{CLEANED_UP, FINALIZER, HOME, OWNER, child_name, home_map, owners},
    report,
    world::{ANCHOR, Sort},
};

pub(crate) async fn create_owners(cluster: &Cluster) {
    for name in owners().keys() {
        cluster.apply(HOME, &home_map(name, OWNER)).await;
    }
    doom(cluster, ANCHOR).await;
}

/// Makes an object that only the operator's finalizer keeps in existence.
pub(crate) async fn doom(cluster: &Cluster, name: &str) {
    let mut guarded = home_map(name, "guarded");
    guarded["metadata"]["finalizers"] = json!([FINALIZER]);
    cluster.apply(HOME, &guarded).await;
    let maps = kube::Api::<ConfigMap>::namespaced(cluster.plane.client(), HOME);
    insist("a delete", || async {
        match maps.delete(name, &Default::default()).await {
            // An attempt that seemed to fail has worked.
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            reply => reply.map(drop),
        }
    })
    .await;
}

/// What the operator has yet to do.
pub(crate) fn unfinished(pages: &Pages) -> Vec<String> {
    let living = |prefix: &str| -> Vec<String> {
        let prefix = format!("configmaps/{HOME}/{prefix}");
        let histories = pages.under(&prefix).map(|it| it.1.last());
        let items = histories.filter_map(|last| last?.item.as_ref());
        items.map(|it| it.metadata.name.clone()).collect()
    };
    let mut left: Vec<_> = living("doomed")
        .iter()
        .map(|it| format!("{it} is not released"))
        .collect();
    for (owner, question) in owners() {
        let answer = pages.answer(question);
        let wanted: Vec<_> = answer.iter().map(|it| child_name(&owner, it)).collect();
        let children = living(&format!("{owner}-"));
        if children != wanted {
            left.push(format!("the children are {children:?}, not {wanted:?}"));
        }
    }
    left
}

/// An anchor is in every complete answer, so its child stays and its namesake is never released.
pub(crate) fn check_deletions(pages: &Pages) {
    // Widgets go with their definition, anchors too.
    let owners = owners().into_iter();
    let of_widgets: Vec<_> = owners.filter(|(_, it)| it.sort == Sort::Widget).collect();
    for (name, history) in pages.under(&format!("configmaps/{HOME}/")) {
        if history.iter().all(|it| it.item.is_some()) {
            continue;
        }
        if name.ends_with(ANCHOR) && !of_widgets.iter().any(|(owner, _)| name.starts_with(owner)) {
            report::violation(format!(
                "{name} was pruned or released on an incomplete read"
            ));
        }
        if name.starts_with("doomed") && !CLEANED_UP.lock().contains(name) {
            report::violation(format!("{name} was released before its cleanup was done"));
        }
    }
}
