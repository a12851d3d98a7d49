//! Webhooks under a manager.

use std::{fs, os::unix::fs::symlink, path::Path};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use rustix::process::Signal;
use trimtab::webhook::{Certificate, Hook, Refusal, Webhooks};

use super::{
    probes::half_forbidden,
    signals::{Replica, as_replica},
    *,
};

/// Fails closed, for the ConfigMaps of one namespace, and refuses the name `bad`.
fn gatekeeper(ns: &str) -> Webhooks {
    let hook =
        Hook::validating::<ConfigMap>(async |_, request: trimtab::webhook::Request| match request
            .name()
        {
            "bad" => Err(Refusal::denied("a bad name")),
            _ => Ok(()),
        });
    Webhooks::new().hook(hook.namespace_selector(only(ns)))
}

fn only(ns: &str) -> LabelSelector {
    LabelSelector {
        match_labels: Some([("kubernetes.io/metadata.name".into(), ns.into())].into()),
        match_expressions: None,
    }
}

pub(super) fn serving(site: &Site, manager: Manager, webhooks: Webhooks) -> Manager {
    manager.webhooks(webhooks).configure(|options| {
        options.webhooks.server.address = any_port();
        options.webhooks.server.certificate =
            Certificate::in_folder(site.plane.webhook_cert_dir().unwrap());
    })
}

/// Runs until the Secret `go-on` exists, then writes.
async fn slow_reconcile(map: Object<ConfigMap>, ctx: Context) -> trimtab::Result<Action> {
    tracing::info!("reconciling {}", map.name());
    while ctx.live().get::<Secret>("go-on").await?.is_none() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    ctx.patch::<ConfigMap>(
        map.name(),
        &Patch::Merge(json!({ "data": { "v": "done" } })),
    )
    .await?;
    Ok(Action::Done)
}

#[tokio::test]
async fn sigterm_lets_work_finish_and_webhooks_answer_then_releases_and_exits_cleanly() {
    const DELAY: Duration = Duration::from_secs(3);
    if let Some((manager, ns)) = as_replica() {
        let controller = Controller::of::<ConfigMap>("slow").reconcile(slow_reconcile);
        let manager = manager.configure(|options| options.webhooks.shutdown_delay = DELAY);
        return manager
            .add(controller)
            .webhooks(gatekeeper(&ns))
            .run()
            .await
            .unwrap();
    }
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let certificate = format!(
        "--webhook-cert-path={}",
        site.plane.webhook_cert_dir().unwrap().display()
    );
    let a = Replica::spawn(
        &site,
        &proxy,
        &[
            &certificate,
            "--enable-webhooks",
            "--graceful-shutdown-timeout=5m",
        ],
    );
    let port = a.address_of("webhooks").await.unwrap().port();
    let server = site.plane.webhook_client_config(port);
    let manifests = gatekeeper(&site.ns).manifests(&site.ns, &server).unwrap();
    let registered = site
        .plane
        .register_webhooks(port, &manifests.validating)
        .await
        .unwrap();
    site.put("first", "new").await;
    a.until_logged("reconciling first").await;

    let signalled = Instant::now();
    a.signal(Signal::TERM);
    until_status(a.address_of("probes").await, "/readyz", 500).await;
    site.put("late", "new").await;
    assert_ne!(site.holder().await, "");
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "go-on" } });
    site.plane.apply(&site.ns, &secret).await.unwrap();

    // The webhook's own refusal shows that it still answers.
    let bad = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "bad" } });
    let refusal = || async {
        site.plane
            .apply(&site.ns, &bad)
            .await
            .unwrap_err()
            .to_string()
    };
    eventually("the webhook has stopped", refusal, |why| {
        !why.contains("a bad name")
    })
    .await;
    assert!(signalled.elapsed() >= DELAY);
    assert_eq!(a.exit_code().await, Some(0));
    site.plane.unregister_webhooks(&registered).await.unwrap();

    let maps = kube::Api::<ConfigMap>::namespaced(site.plane.client(), &site.ns);
    assert_eq!(maps.get("first").await.unwrap().data.unwrap()["v"], "done");
    assert_eq!(maps.get("late").await.unwrap().data.unwrap()["v"], "new");
    assert_eq!(site.holder().await, "");
}

#[tokio::test]
async fn a_controller_that_cannot_sync_leaves_the_webhooks_in_service() {
    let site = Site::new().await;
    let (manager, _) = half_forbidden(&site, &Journal::default()).await;
    let manager = serving(&site, manager, gatekeeper(&site.ns));
    let manager = manager.start().await.unwrap();
    let (status, summary) = get(manager.addresses().probes, "/readyz?verbose").await;
    assert!(
        status == 200 && summary.contains("[!]controller-secrets degraded"),
        "{summary}"
    );
    let (_, page) = get(manager.addresses().metrics, "/metrics").await;
    for family in [
        "controller_runtime_webhook_requests_total",
        "certwatcher_read_certificate_total",
    ] {
        assert_eq!(
            page.matches(&format!("# TYPE {family} counter")).count(),
            1,
            "{page}"
        );
    }
}

#[tokio::test]
async fn handlers_get_the_managers_client_unless_they_were_given_their_own() {
    for has_own in [false, true] {
        let site = Site::new().await;
        let (managers, own) = (site.proxy().await, site.proxy().await);
        let hook = Hook::validating::<ConfigMap>(async |_, request: trimtab::webhook::Request| {
            request.client()?.live().get::<Secret>("asked").await?;
            Ok(())
        });
        let mut webhooks = Webhooks::new().hook(hook.namespace_selector(only(&site.ns)));
        if has_own {
            webhooks = webhooks.client(quick_client(own.config()));
        }
        let manager = serving(&site, site.manager(managers.config()), webhooks.clone());
        let manager = manager.start().await.unwrap();
        let port = manager.addresses().webhooks.unwrap().port();
        let server = site.plane.webhook_client_config(port);
        let hooks = webhooks.manifests(&site.ns, &server).unwrap().validating;
        let registered = site.plane.register_webhooks(port, &hooks).await.unwrap();
        site.put("x", "1").await;
        site.plane.unregister_webhooks(&registered).await.unwrap();

        let was_used = |proxy: &Proxy| proxy.count(|request| request.name == "asked") > 0;
        assert_eq!((was_used(&own), was_used(&managers)), (has_own, !has_own));
    }
}

#[tokio::test]
async fn webhooks_need_a_certificate_unless_they_are_switched_off() {
    let (site, empty) = (Site::new().await, tempfile::tempdir().unwrap());
    let start = |enabled| {
        let manager = site
            .manager(site.plane.config())
            .webhooks(gatekeeper(&site.ns));
        let manager = manager.configure(|options| {
            options.webhooks.enabled = enabled;
            options.webhooks.server.address = any_port();
            options.webhooks.server.certificate = Certificate::in_folder(empty.path());
        });
        manager.start()
    };
    let error = start(true).await.err().unwrap().to_string();
    assert!(
        error.contains("tls.crt") && error.contains("ENABLE_WEBHOOKS"),
        "{error}"
    );
    assert_eq!(start(false).await.unwrap().addresses().webhooks, None);
}

/// Points a Secret volume at `folder`, in one step as the kubelet does.
fn mount(volume: &Path, folder: &Path) {
    symlink(folder, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

#[tokio::test]
async fn the_api_server_gets_a_swapped_certificate_and_a_bad_pair_keeps_the_old_one() {
    let site = Site::new().await;
    let trusted = site.plane.webhook_cert_dir().unwrap();
    let [volume, spare] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (volume, spare) = (volume.path(), spare.path());
    let unsigned = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(spare.join("tls.crt"), unsigned.cert.pem()).unwrap();
    fs::write(spare.join("tls.key"), unsigned.signing_key.serialize_pem()).unwrap();
    for file in ["tls.crt", "tls.key"] {
        symlink(Path::new("..data").join(file), volume.join(file)).unwrap();
    }
    mount(volume, spare);
    let manager = site.manager(site.plane.config());
    let manager = serving(&site, manager, gatekeeper(&site.ns))
        .configure(|options| options.webhooks.server.certificate = Certificate::in_folder(volume));
    let manager = manager.start().await.unwrap();
    let port = manager.addresses().webhooks.unwrap().port();
    let server = site.plane.webhook_client_config(port);
    let hooks = gatekeeper(&site.ns).manifests(&site.ns, &server).unwrap();
    let registered = site.plane.register_webhooks(port, &hooks.validating).await;
    let bad = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "bad" } });
    let refusal = || async { format!("{:?}", site.plane.apply(&site.ns, &bad).await) };
    let why = refusal().await;
    assert!(why.contains("x509"), "{why}");

    // The API server has no connection yet, so its next call needs a handshake.
    let until_counted = async |series: &str, least: u64| {
        let count = || async {
            let (_, page) = get(manager.addresses().metrics, "/metrics").await;
            let value = page.lines().find_map(|line| line.strip_prefix(series));
            value.unwrap().trim().parse::<u64>().unwrap()
        };
        eventually(series, count, |count| *count >= least).await
    };
    mount(volume, &trusted);
    let reads = until_counted("certwatcher_read_certificate_total", 0).await;
    until_counted("certwatcher_read_certificate_total", reads + 2).await;
    fs::copy(trusted.join("tls.key"), spare.join("tls.key")).unwrap();
    mount(volume, spare);
    until_counted("certwatcher_read_certificate_errors_total", 1).await;
    let why = refusal().await;
    assert!(why.contains("a bad name"), "{why}");
    site.plane
        .unregister_webhooks(&registered.unwrap())
        .await
        .unwrap();
}
