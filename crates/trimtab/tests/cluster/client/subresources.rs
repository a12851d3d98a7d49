use k8s_openapi::api::{
    authentication::v1::TokenRequest, autoscaling::v1::Scale, core::v1::ServiceAccount,
};

use super::*;

#[tokio::test]
async fn each_write_of_a_status_shows_in_the_next_read() {
    let f = Fixture::new().await;
    f.install(&pod("a")).await;
    f.freeze(kind_of::<Pod>()).await;
    let (pods, a) = (f.client.of::<Pod>(), (&f.ns, "a"));
    let status = |message: &str| json!({ "status": { "message": message } });
    let says = async |message: &str| {
        let query = f.here().field_eq("status.message", message);
        assert_eq!(names(&pods.list(&query).await.unwrap()), ["a"], "{message}");
    };

    pods.patch_status(a, &Patch::Merge(status("patched")))
        .await
        .unwrap();
    says("patched").await;
    pods.apply_status(&named(&pods.kind(), (&f.ns, "a"), status("applied")))
        .await
        .unwrap();
    says("applied").await;
    let dynamic = f.client.dynamic(pods.kind());
    dynamic
        .update_status(a, |pod| pod.data["status"]["message"] = "updated".into())
        .await
        .unwrap();
    says("updated").await;
    let mut read = Pod::clone(&pods.require(a).await.unwrap());
    read.status.as_mut().unwrap().message = Some("replaced".into());
    pods.replace_status(&read).await.unwrap();
    says("replaced").await;
}

#[tokio::test]
async fn each_write_of_a_scale_shows_in_the_next_read_of_its_object() {
    let f = Fixture::new().await;
    f.install(&deployment("a")).await;
    f.freeze(kind_of::<Deployment>()).await;
    let (deployments, a) = (f.client.of::<Deployment>(), (&f.ns, "a"));
    let replicas = async || deployments.require(a).await.unwrap().spec.replicas;
    let scales = deployments.subresource("scale");

    deployments.scale(a, 3).await.unwrap();
    assert_eq!(replicas().await, Some(3));
    let mut scale: Scale = scales.get(a).await.unwrap();
    scale.spec.as_mut().unwrap().replicas = Some(4);
    scales.replace::<Scale>(a, &scale).await.unwrap();
    assert_eq!(replicas().await, Some(4));
    let five = named(
        &kind_of::<Scale>(),
        (&f.ns, "a"),
        json!({ "spec": { "replicas": 5 } }),
    );
    scales.force_apply::<Scale>(a, &five).await.unwrap();
    assert_eq!(replicas().await, Some(5));
}

#[tokio::test]
async fn any_subresource_can_be_posted_to_and_its_reply_stays_out_of_errors() {
    let f = Fixture::new().await;
    let accounts = f.client.of::<ServiceAccount>();
    f.outside
        .put(&accounts.kind(), (&f.ns, "a"), json!({}))
        .await;
    let (tokens, request) = (accounts.subresource("token"), TokenRequest::default());
    let reply: Value = tokens.create((&f.ns, "a"), &request).await.unwrap();
    let token = reply["status"]["token"].as_str().unwrap();

    #[derive(Debug, serde::Deserialize)]
    struct Misfit {
        #[serde(rename = "status")]
        _status: std::collections::BTreeMap<String, u8>,
    }
    let error = tokens
        .create::<Misfit>((&f.ns, "a"), &request)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("Misfit") && !error.contains(&token[..10]),
        "{error}"
    );
    let missing = accounts
        .subresource("scale")
        .get::<Value>((&f.ns, "a"))
        .await;
    assert!(!missing.unwrap_err().is_not_found());
}

#[tokio::test]
async fn an_eviction_respects_a_disruption_budget_and_spares_a_successor() {
    let f = Fixture::new().await;
    let pods = f.client.default_namespace(&*f.ns).of::<Pod>();
    let first = pods.view().create(&pod("a")).await.unwrap();
    pods.evict(&first).await.unwrap();
    pods.evict(&first).await.unwrap();
    f.install(&pod("a")).await;
    assert!(pods.evict(&first).await.unwrap_err().is_conflict());

    let ready =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    pods.patch_status("a", &Patch::Merge(json!({ "status": ready })))
        .await
        .unwrap();
    let budgets = f
        .client
        .dynamic(Kind::new("policy", "v1", "PodDisruptionBudget"));
    let spec = json!({ "spec": { "minAvailable": 1, "selector": {} } });
    f.outside.put(&budgets.kind(), (&f.ns, "all"), spec).await;
    let observed = Patch::Merge(json!({ "status": { "observedGeneration": 1 } }));
    budgets
        .patch_status((&f.ns, "all"), &observed)
        .await
        .unwrap();
    assert!(pods.evict("a").await.unwrap_err().is_throttled());
    assert!(pods.get("a").await.unwrap().is_some());
}
