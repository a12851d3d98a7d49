use futures::future::join_all;
use trimtab::api::Error;
use trimtab_testkit::{Fault, Reply, eventually};

use super::*;

#[tokio::test]
async fn many_callers_resolve_a_known_kind_with_one_request() {
    let f = Fixture::new().await;
    let kind = Kind::new("apps", "v1", "Deployment");
    for found in join_all((0..20).map(|_| f.resource(&kind))).await {
        assert!(found.namespaced && found.plural == "deployments");
        assert!(
            found.supports("watch")
                && found.has_subresource("scale")
                && !found.has_subresource("log")
        );
    }
    f.resource(&Kind::new("apps", "v1", "DaemonSet")).await;
    f.api.find("pods").await.unwrap();
    let paths: Vec<_> = f
        .proxy
        .requests()
        .into_iter()
        .map(|request| request.path)
        .collect();
    assert_eq!(paths, ["/apis/apps/v1", "/api/v1"]);
}

#[tokio::test]
async fn misses_share_a_refresh_and_refreshes_keep_their_distance() {
    let interval = Duration::from_millis(300);
    let f = Fixture::with(|options| options.discovery_interval = interval).await;
    let (kind, start) = (
        Kind::new("apps", "v1", "Deploymnet"),
        std::time::Instant::now(),
    );
    for outcome in join_all((0..20).map(|_| f.api.resource(&kind))).await {
        let error = outcome.unwrap_err();
        assert!(error.is_no_such_kind() && !error.is_not_found());
        assert!(error.to_string().contains("deployments.apps"), "{error}");
    }
    assert_eq!(f.proxy.requests().len(), 2);
    assert!(start.elapsed() >= interval);
}

#[tokio::test]
async fn a_kind_is_found_once_defined_and_missed_once_removed() {
    let f = Fixture::new().await;
    let group = format!("{}.trimtab.test", f.namespace);
    let (kind, name) = (
        Kind::new(&group, "v1", "Gadget"),
        format!("gadgets.{group}"),
    );
    assert!(f.api.resource(&kind).await.unwrap_err().is_no_such_kind());
    assert!(f.api.find(&name).await.unwrap_err().is_no_such_kind());

    install_gadgets(f.plane, &group).await;
    assert_eq!(
        f.api
            .preferred(&group.to_uppercase(), "gADGET")
            .await
            .unwrap()
            .kind,
        kind
    );
    assert_eq!(
        f.api
            .find(&format!("gadget.v1beta1.{group}"))
            .await
            .unwrap()
            .kind
            .version,
        "v1beta1"
    );
    let get = f.request(Verb::Get, &kind, "absent").await;
    assert!(f.api.send(get.clone()).await.unwrap_err().is_not_found());

    let definitions = f.api.find("crd").await.unwrap();
    f.api
        .send(Request::new(Verb::Delete, &definitions).name(&name))
        .await
        .unwrap();
    let gone = |error: &Option<Error>| {
        error
            .as_ref()
            .is_some_and(|error| error.is_no_such_kind() && !error.is_not_found())
    };
    eventually(
        "a get finds no kind",
        || async { f.api.send(get.clone()).await.err() },
        gone,
    )
    .await;
    let resolve = || async {
        f.api.forget(&kind);
        f.api.resource(&kind).await.err()
    };
    eventually("discovery finds no kind", resolve, gone).await;
}

#[tokio::test]
async fn names_are_read_as_kubectl_reads_them() {
    let f = Fixture::new().await;
    for (name, api_version, kind) in [
        ("PO", "v1", "Pod"),
        ("pod", "v1", "Pod"),
        ("pods.v1.", "v1", "Pod"),
        ("events", "v1", "Event"),
        ("events.events.k8s.io", "events.k8s.io/v1", "Event"),
        ("Deployment.Apps", "apps/v1", "Deployment"),
        ("deploy", "apps/v1", "Deployment"),
        ("hpa", "autoscaling/v2", "HorizontalPodAutoscaler"),
        (
            "hpa.v1.autoscaling",
            "autoscaling/v1",
            "HorizontalPodAutoscaler",
        ),
        ("ingress.networking", "networking.k8s.io/v1", "Ingress"),
    ] {
        assert_eq!(
            f.api.find(name).await.unwrap().kind,
            Kind::from_api_version(api_version, kind),
            "{name}"
        );
    }
    assert_eq!(f.api.preferred("", "pod").await.unwrap().kind, core("Pod"));
    for name in ["", ".", "pods.apps", "pods/status"] {
        assert!(
            f.api.find(name).await.unwrap_err().is_no_such_kind(),
            "{name}"
        );
    }
    let error = f.api.find("statefulsest").await.unwrap_err().to_string();
    assert!(
        error.contains(r#"did you mean "statefulsets.apps""#),
        "{error}"
    );
}

#[tokio::test]
async fn a_dead_aggregated_api_is_an_outage_of_its_own_kinds_only() {
    let plane = ControlPlane::start().await.unwrap();
    // The Service does not exist, so the server has no address to try.
    let service = json!({ "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": { "name": "v1.dead.trimtab.test" },
        "spec": { "group": "dead.trimtab.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "insecureSkipTLSVerify": true, "service": { "namespace": "default", "name": "absent" } } });
    plane.apply("default", &service).await.unwrap();
    let api = Api::with_options(plane.config(), quick_options()).unwrap();

    let undiscovered = |outcome: &Result<_>| matches!(outcome, Err(Error::Undiscovered { .. }));
    let _ = eventually(
        "the API is stale",
        || api.preferred("dead.trimtab.test", "Thing"),
        undiscovered,
    )
    .await;
    assert!(undiscovered(&api.find("things").await));
    let error = api
        .resource(&Kind::new("dead.trimtab.test", "v1", "Thing"))
        .await
        .unwrap_err();
    assert_eq!(
        error.status().map(|status| status.code),
        Some(503),
        "{error}"
    );
    assert!(api.find("things.apps").await.unwrap_err().is_no_such_kind());
    assert_eq!(api.find("deploy").await.unwrap().plural, "deployments");
}

#[tokio::test]
async fn a_schema_is_open_only_if_it_is_unpublished() {
    let f = Fixture::new().await;
    let is_open = |schema: Arc<trimtab_query::Schema>| {
        format!("{schema:?}") == format!("{:?}", trimtab_query::Schema::open())
    };
    let lease = Kind::new("coordination.k8s.io", "v1", "Lease");
    assert!(!is_open(f.api.schema(&lease).await.unwrap()));
    assert!(is_open(
        f.api
            .schema(&Kind::new("unknown.trimtab.test", "v1", "A"))
            .await
            .unwrap()
    ));
    f.proxy
        .rule(|_| true, Fault::Fail(Reply::text(503, "down")));
    assert!(f.api.schema(&lease).await.is_err());
}
