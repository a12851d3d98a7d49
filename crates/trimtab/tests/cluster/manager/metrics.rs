//! `/metrics`, its guard, and `/debug/reconciles`.

use k8s_openapi::api::{authentication::v1::TokenRequest, core::v1::ServiceAccount};
use trimtab::manager::prometheus_client::metrics::counter::Counter;

use super::*;

/// Each family that dashboards for controller-runtime use, with its type and labels.
const GO_FAMILIES: &[(&str, &str, &[&str])] = &[
    (
        "controller_runtime_reconcile_total",
        "counter",
        &["controller", "result"],
    ),
    (
        "controller_runtime_reconcile_errors_total",
        "counter",
        &["controller"],
    ),
    (
        "controller_runtime_terminal_reconcile_errors_total",
        "counter",
        &["controller"],
    ),
    (
        "controller_runtime_reconcile_panics_total",
        "counter",
        &["controller"],
    ),
    (
        "controller_runtime_reconcile_timeouts_total",
        "counter",
        &["controller"],
    ),
    (
        "controller_runtime_reconcile_time_seconds",
        "histogram",
        &["controller"],
    ),
    (
        "controller_runtime_max_concurrent_reconciles",
        "gauge",
        &["controller"],
    ),
    (
        "controller_runtime_active_workers",
        "gauge",
        &["controller"],
    ),
    (
        "workqueue_depth",
        "gauge",
        &["controller", "name", "priority"],
    ),
    ("workqueue_adds_total", "counter", &["controller", "name"]),
    (
        "workqueue_retries_total",
        "counter",
        &["controller", "name"],
    ),
    (
        "workqueue_queue_duration_seconds",
        "histogram",
        &["controller", "name"],
    ),
    (
        "workqueue_work_duration_seconds",
        "histogram",
        &["controller", "name"],
    ),
    (
        "workqueue_unfinished_work_seconds",
        "gauge",
        &["controller", "name"],
    ),
    (
        "workqueue_longest_running_processor_seconds",
        "gauge",
        &["controller", "name"],
    ),
    ("certwatcher_read_certificate_total", "counter", &[]),
    ("certwatcher_read_certificate_errors_total", "counter", &[]),
    ("leader_election_master_status", "gauge", &["name"]),
    (
        "rest_client_requests_total",
        "counter",
        &["code", "host", "method"],
    ),
    #[cfg(target_os = "linux")]
    ("process_cpu_seconds_total", "counter", &[]),
    #[cfg(target_os = "linux")]
    ("process_resident_memory_bytes", "gauge", &[]),
];

fn series<'a>(page: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    page.lines()
        .filter_map(move |line| line.strip_prefix(name))
        .filter(|rest| rest.starts_with(['{', ' ']))
}

fn sum(page: &str, name: &str) -> f64 {
    series(page, name)
        .map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

#[tokio::test]
async fn the_names_types_and_labels_are_controller_runtimes() {
    let (site, journal) = (Site::new().await, Journal::default());
    site.put("x", "1").await;
    let manager = site
        .candidate("a", site.plane.config())
        .add(journal.controller("maps"));
    let manager = manager.start().await.unwrap();
    let scrape = || async { get(manager.addresses().metrics, "/metrics").await.1 };
    let page = eventually("a run is counted", scrape, |page| {
        sum(page, "controller_runtime_reconcile_total") > 0.0
    })
    .await;

    for (name, kind, labels) in GO_FAMILIES {
        assert!(
            page.contains(&format!("# TYPE {name} {kind}\n")),
            "{name} in {page}"
        );
        let sample = format!("{name}{}", if *kind == "histogram" { "_count" } else { "" });
        let first = series(&page, &sample)
            .next()
            .unwrap_or_else(|| panic!("{name} in {page}"));
        let pairs = first.trim_start_matches('{').split(',');
        let mut keys: Vec<_> = pairs
            .filter_map(|pair| Some(pair.split_once('=')?.0))
            .collect();
        keys.sort_unstable();
        assert_eq!(keys, *labels, "{name}");
    }
    assert_eq!(
        series(&page, "controller_runtime_reconcile_time_seconds_bucket").count(),
        41
    );
    assert_eq!(
        series(&page, "workqueue_work_duration_seconds_bucket").count(),
        13
    );
    assert_eq!(sum(&page, "leader_election_master_status"), 1.0);
    assert!(!page.contains(&site.ns), "{page}");
}

#[tokio::test]
async fn the_caches_state_and_a_users_own_metrics_are_served() {
    #[derive(serde::Deserialize)]
    struct Misfit {
        #[serde(rename = "data")]
        _data: u32,
    }

    let (site, orders) = (Site::new().await, Counter::<u64>::default());
    site.put("x", "1").await;
    let manager = site.manager(site.plane.config());
    let manager = manager.metrics(|registry| registry.register("orders", "Orders", orders.clone()));
    let manager = manager.start().await.unwrap();
    orders.inc_by(7);
    let query = Query::new().namespace(&site.ns).field_eq("data.v", "1");
    let maps = manager.client().list::<ConfigMap>(&query).await.unwrap();
    assert!(maps[0].view::<Misfit>().decode().is_err());

    let (_, page) = get(manager.addresses().metrics, "/metrics").await;
    assert_eq!(sum(&page, "orders_total"), 7.0);
    for name in [
        "objects",
        "watches",
        "wire_format",
        "indexed_queries_total",
        "undecodable_total",
    ] {
        assert_eq!(
            sum(&page, &format!("trimtab_cache_{name}")),
            1.0,
            "{name} in {page}"
        );
    }
    for name in ["bytes", "indexes", "last_contact_timestamp_seconds"] {
        assert!(
            sum(&page, &format!("trimtab_cache_{name}")) > 0.0,
            "{name} in {page}"
        );
    }
}

/// The token of a new ServiceAccount that may get these paths.
async fn token(site: &Site, name: &str, paths: &[&str]) -> String {
    let (role, rbac) = (format!("{}-{name}", site.ns), "rbac.authorization.k8s.io");
    let subject = json!({ "kind": "ServiceAccount", "namespace": site.ns, "name": name });
    for object in [
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } }),
        json!({ "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": { "name": role },
            "rules": [{ "verbs": ["get"], "nonResourceURLs": paths }] }),
        json!({ "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": { "name": role },
            "subjects": [subject], "roleRef": { "apiGroup": rbac, "kind": "ClusterRole", "name": role } }),
    ] {
        site.plane.apply(&site.ns, &object).await.unwrap();
    }
    let accounts = kube::Api::<ServiceAccount>::namespaced(site.plane.client(), &site.ns);
    let (params, request) = (Default::default(), TokenRequest::default());
    let issued = accounts
        .create_token_request(name, &params, &request)
        .await
        .unwrap();
    serde_json::to_value(issued).unwrap()["status"]["token"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn secure_metrics_need_a_token_with_the_right_and_fail_closed() {
    let site = Site::new().await;
    let scraper = token(&site, "scraper", &["/metrics"]).await;
    // A refusal would be remembered, so the right has to be in force first.
    let direct = || fetch(site.plane.url(), "/metrics", Some(&scraper));
    eventually(
        "the right is in force",
        || async { direct().await.0 },
        |status| *status == 200,
    )
    .await;
    let proxy = site.proxy().await;
    let manager = site
        .manager(proxy.config())
        .configure(|options| options.metrics.secure = Some(true));
    let manager = manager.start().await.unwrap();
    let server = format!("https://{}", manager.addresses().metrics.unwrap());
    let status = async |path, token| fetch(&server, path, token).await.0;

    assert_eq!(status("/metrics", None).await, 401);
    assert_eq!(status("/debug/reconciles", None).await, 401);
    assert_eq!(status("/metrics", Some("expired")).await, 401);
    assert_eq!(status("/debug/reconciles", Some(&scraper)).await, 403);
    assert_eq!(status("/metrics", Some(&scraper)).await, 200);

    let is_review = |request: &Request| request.resource.ends_with("reviews");
    let outage = proxy.rule(is_review, Fault::Fail(Reply::status(500)));
    assert_eq!(
        status("/metrics", Some(&scraper)).await,
        200,
        "the verdict is remembered"
    );
    assert_eq!(status("/metrics", Some(site.plane.token())).await, 500);
    outage.remove();
    assert_eq!(status("/metrics", Some(site.plane.token())).await, 200);
}

#[tokio::test]
async fn the_debug_endpoint_tells_why_an_object_ran_and_holds_no_contents() {
    let site = Site::new().await;
    let put_secret = async |value: &str| {
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "key" }, "stringData": { "v": value } });
        site.plane.apply(&site.ns, &secret).await.unwrap();
    };
    put_secret("private-1").await;
    site.put("x", "private-0").await;
    let copy = async |map: Object<ConfigMap>, ctx: Context| {
        let secret = ctx.require::<Secret>("key").await?;
        let value = String::from_utf8(secret.data.as_ref().unwrap()["v"].0.clone())?;
        ctx.list::<ConfigMap>(
            &Query::new()
                .namespace(map.namespace())
                .field_eq("data.w", &value),
        )
        .await?;
        ctx.patch::<ConfigMap>(map.name(), &Patch::Merge(json!({ "data": { "v": value } })))
            .await?;
        anyhow::ensure!(value == "private-1", "the key was rotated");
        Ok(Action::Done)
    };
    let manager = site
        .manager(site.plane.config())
        .add(Controller::of::<ConfigMap>("copy").reconcile(copy));
    let manager = manager.start().await.unwrap();
    let ask = async |query: &str| {
        get(
            manager.addresses().metrics,
            &format!("/debug/reconciles{query}"),
        )
        .await
    };
    let query = format!("?controller=copy&key={}/x", site.ns);
    let first = eventually(
        "a run shows",
        || ask(&query),
        |(_, body)| body.contains("patch"),
    )
    .await
    .1;
    put_secret("private-2").await;
    let last = eventually(
        "the error shows",
        || ask(&query),
        |(_, body)| body.contains("was rotated"),
    )
    .await
    .1;

    let (_, metrics) = get(manager.addresses().metrics, "/metrics").await;
    for body in [&first, &last, &metrics] {
        assert!(
            !body.contains("private") && !body.contains("cHJpdmF0"),
            "{body}"
        );
    }
    let runs = serde_json::from_str::<Value>(&last).unwrap()["runs"]
        .as_array()
        .unwrap()
        .clone();
    let mentions =
        |field: &str, text: &str| runs.iter().any(|run| run[field].to_string().contains(text));
    assert!(
        mentions("triggers", "Secret")
            && mentions("reads", "Secret")
            && mentions("writes", "ConfigMap"),
        "{last}"
    );
    assert!(runs[0]["seconds"].is_number(), "{last}");
    assert!(ask("").await.1.contains("copy"));
    assert_eq!(ask("?controller=other&key=x").await.0, 404);
}
