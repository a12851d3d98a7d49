//! `/healthz` and `/readyz`.

use super::*;

/// A user who may read ConfigMaps and not Secrets, and a controller of each.
pub(super) async fn half_forbidden(
    site: &Site,
    journal: &Journal,
) -> (Manager, trimtab_testkit::User) {
    let user = site.plane.user(&site.ns).unwrap();
    site.plane
        .grant(&user, &reading("configmaps", site))
        .await
        .unwrap();
    let done = async |_: Object<Secret>, _: Context| Ok::<_, Error>(Action::Done);
    let secrets = Controller::of::<Secret>("secrets").reconcile(done);
    (
        site.manager(user.config())
            .add(secrets)
            .add(journal.controller("maps")),
        user,
    )
}

fn reading(resource: &str, site: &Site) -> Permission {
    Permission::new(&["list", "watch"], &[resource]).in_namespace(&site.ns)
}

#[tokio::test]
async fn a_kind_that_cannot_sync_is_named_and_holds_up_neither_others_nor_the_exit() {
    let (site, journal) = (Site::new().await, Journal::default());
    let manager = half_forbidden(&site, &journal)
        .await
        .0
        .start()
        .await
        .unwrap();
    let probes = manager.addresses().probes;
    site.put("x", "1").await;
    journal.until("maps saw x=1").await;

    let check = || get(probes, "/readyz/controller-secrets");
    eventually("the cause shows", check, |(status, body)| {
        *status == 500 && body.contains("forbidden")
    })
    .await;
    until_status(probes, "/readyz?exclude=controller-secrets", 200).await;
    let summary = until_status(probes, "/readyz", 500).await;
    assert!(
        summary.contains("[-]controller-secrets failed: reason withheld\n"),
        "{summary}"
    );
    assert!(summary.contains("[+]controller-maps ok\n"), "{summary}");
    assert_eq!(get(probes, "/healthz").await.0, 200);
    // Sooner than the shutdown's own timeout.
    tokio::time::timeout(Duration::from_secs(20), manager.stop())
        .await
        .unwrap();
}

#[tokio::test]
async fn readiness_heals_when_the_right_is_granted() {
    let site = Site::new().await;
    let (manager, user) = half_forbidden(&site, &Journal::default()).await;
    let manager = manager.start().await.unwrap();
    until_status(manager.addresses().probes, "/readyz/watches", 500).await;
    site.plane
        .grant(&user, &reading("secrets", &site))
        .await
        .unwrap();
    until_status(manager.addresses().probes, "/readyz", 200).await;
}

#[tokio::test]
async fn a_controller_whose_definition_is_not_installed_leaves_the_replica_ready() {
    let site = Site::new().await;
    let kind = trimtab::Kind::new("absent.trimtab.test", "v1", "Widget");
    let done =
        async |_: Object<kube::core::DynamicObject>, _: Context| Ok::<_, Error>(Action::Done);
    let manager = site
        .manager(site.plane.config())
        .add(Controller::dynamic("widgets", kind).reconcile(done));
    let manager = manager.start().await.unwrap();
    let summary = until_status(manager.addresses().probes, "/readyz?verbose", 200).await;
    assert!(
        summary.contains("[!]controller-widgets degraded"),
        "{summary}"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reconcile_that_blocks_its_thread_fails_liveness_until_it_returns() {
    let site = Site::new().await;
    site.put("x", "1").await;
    let (unblock, blocked) = std::sync::mpsc::channel::<()>();
    let blocked = Mutex::new(blocked);
    let blocking = Controller::of::<ConfigMap>("blocking").timeout(Duration::from_millis(50));
    let blocking = blocking
        .with(blocked)
        .reconcile(async |_: Object<ConfigMap>, ctx: Context| {
            let blocked = ctx.extension::<Mutex<std::sync::mpsc::Receiver<()>>>()?;
            let _ = tokio::task::block_in_place(|| blocked.lock().recv());
            Ok::<_, Error>(Action::Done)
        });
    let manager = site.manager(site.plane.config()).add(blocking);
    let manager = manager.configure(|options| options.stuck_after = Duration::from_millis(50));
    let manager = manager.start().await.unwrap();
    let probes = manager.addresses().probes;
    until_status(probes, "/healthz", 500).await;
    assert!(
        get(probes, "/healthz/workers")
            .await
            .1
            .contains("of blocking has been stuck")
    );
    drop(unblock);
    until_status(probes, "/healthz", 200).await;
}

#[tokio::test]
async fn users_checks_are_listed_excluded_and_explained() {
    let site = Site::new().await;
    let manager = site.manager(site.plane.config());
    let manager = manager.readiness_check("database", || async { Err("no route") });
    let manager = manager
        .liveness_check("fine", || async { Ok::<_, Error>(()) })
        .start()
        .await
        .unwrap();
    let ask = |path| get(manager.addresses().probes, path);
    let listing = "[+]ping ok\n[+]workers ok\n[+]fine ok\nhealthz check passed\n";
    assert_eq!(ask("/healthz?verbose").await, (200, listing.into()));
    let (status, summary) = ask("/readyz").await;
    assert!(status == 500 && !summary.contains("no route"), "{summary}");
    assert_eq!(
        ask("/readyz/database").await,
        (500, "internal server error: no route\n".into())
    );
    assert_eq!(
        ask("/readyz?exclude=ping&exclude=database").await,
        (200, "ok".into())
    );
    assert_eq!(ask("/readyz/nothing").await.0, 404);
}
