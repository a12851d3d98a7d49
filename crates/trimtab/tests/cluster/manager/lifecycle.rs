//! What can change while a manager runs, and how it ends.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

async fn until_watching(proxy: &Proxy, expected: &[&str]) {
    let watched = || async {
        let open = proxy
            .open_watches()
            .into_iter()
            .filter(|it| it.resource == "configmaps");
        open.map(|watch| watch.namespace).collect::<Vec<_>>()
    };
    let is_expected = |open: &Vec<String>| {
        open.len() == expected.len() && open.iter().all(|it| expected.contains(&&**it))
    };
    eventually(
        &format!("maps are watched in {expected:?}"),
        watched,
        is_expected,
    )
    .await;
}

#[tokio::test]
async fn the_namespaces_follow_a_label_with_only_namespaced_rights_to_their_objects() {
    let (a, b, journal) = (Site::new().await, Site::new().await, Journal::default());
    let user = a.plane.user("by-label").unwrap();
    let read = |resource| Permission::new(&["get", "list", "watch"], &[resource]);
    for right in [
        read("namespaces"),
        read("configmaps").in_namespace(&a.ns),
        read("configmaps").in_namespace(&b.ns),
    ] {
        a.plane.grant(&user, &right).await.unwrap();
    }
    let label = async |site: &Site, value: &str| {
        let metadata = json!({ "name": site.ns, "labels": { "managed-by": value } });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        site.plane.apply("default", &namespace).await.unwrap();
    };
    a.put("in-a", "1").await;
    b.put("in-b", "1").await;
    label(&a, &a.ns).await;
    let proxy = Proxy::start(&user.config()).await.unwrap();
    let chosen = Namespaces::Matching(Query::new().label_eq("managed-by", &a.ns));
    let manager = a
        .manager(proxy.config())
        .configure(|options| options.namespaces = chosen);
    let manager = manager.add(journal.controller("c")).start().await.unwrap();
    journal.until("c saw in-a=1").await;
    until_watching(&proxy, &[&a.ns]).await;

    label(&b, &a.ns).await;
    journal.until("c saw in-b=1").await;
    label(&a, "nobody").await;
    until_watching(&proxy, &[&b.ns]).await;
    a.put("in-a", "2").await;
    b.put("in-b", "2").await;
    journal.until("c saw in-b=2").await;
    assert!(journal.times("c saw in-a=2").is_empty());
    assert_eq!(proxy.count(|request| request.status == Some(403)), 0);
    until_status(manager.addresses().probes, "/readyz", 200).await;
}

#[tokio::test]
async fn a_controller_can_be_added_and_removed_while_running() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    let manager = site.manager(proxy.config()).start().await.unwrap();
    site.put("x", "1").await;
    manager.add(journal.controller("late")).unwrap();
    journal.until("late saw x=1").await;
    let error = manager.add(journal.controller("late")).unwrap_err();
    assert!(error.to_string().contains("two controllers"), "{error}");

    assert!(manager.remove("late").await);
    assert!(!manager.remove("late").await);
    assert_eq!(
        get(manager.addresses().probes, "/readyz/controller-late")
            .await
            .0,
        404
    );
    site.put("x", "2").await;
    consistently(
        A_WHILE,
        "nothing runs",
        || async { journal.times("late saw x=2") },
        Vec::is_empty,
    )
    .await;
    manager.add(journal.controller("late")).unwrap();
    journal.until("late saw x=2").await;
}

#[tokio::test]
async fn a_further_cluster_has_its_own_cache_whose_reads_are_tracked() {
    let (site, far, journal) = (Site::new().await, Site::new().await, Journal::default());
    let (near_proxy, far_proxy) = (site.proxy().await, far.proxy().await);
    let remote = quick_client(far_proxy.config());
    remote.cache().set_namespaces([&far.ns]);
    site.put("near", "1").await;
    far.put("far", "1").await;
    let shared = (remote.clone(), far.ns.clone(), journal.clone());
    let reader = Controller::of::<ConfigMap>("reader").reconcile(
        move |_: Object<ConfigMap>, ctx: Context| {
            let (remote, ns, journal) = shared.clone();
            async move {
                let map = ctx
                    .in_cluster(&remote)
                    .require::<ConfigMap>((&ns, "far"))
                    .await?;
                journal.note(format!("read {}", map.data.as_ref().unwrap()["v"]));
                Ok::<_, Error>(Action::Done)
            }
        },
    );
    let manager = site.manager(near_proxy.config()).cluster("edge", remote);
    let manager = manager
        .add(reader)
        .add_in("edge", journal.controller("edge"))
        .start()
        .await
        .unwrap();
    journal.until("read 1").await;
    far.put("far", "2").await;
    journal.until("read 2").await;
    journal.until("edge saw far=2").await;
    assert_eq!(near_proxy.count(|request| request.namespace == far.ns), 0);
    let (_, page) = get(manager.addresses().metrics, "/metrics").await;
    assert!(
        page.contains(
            r#"trimtab_cache_objects{cluster="edge",group="",version="v1",kind="ConfigMap"} 1"#
        ),
        "{page}"
    );
}

#[tokio::test]
async fn a_task_runs_on_a_standby_and_again_after_an_error_or_a_panic() {
    let (site, journal) = (Site::new().await, Journal::default());
    let leader = site
        .candidate("a", site.plane.config())
        .start()
        .await
        .unwrap();
    until_leading(&leader, true).await;
    let (attempts, notes, leaders_notes) = (AtomicUsize::new(0), journal.clone(), journal.clone());
    let standby = site
        .candidate("b", site.plane.config())
        .task("flaky", move |context| {
            let (attempt, journal) = (attempts.fetch_add(1, Relaxed), notes.clone());
            async move {
                assert!(attempt > 0, "a deliberate panic");
                anyhow::ensure!(attempt > 1, "a deliberate error");
                journal.note("working");
                context.stopping().await;
                journal.note("finished");
                Ok(())
            }
        });
    let standby = standby.leader_task("idle", move |_| {
        leaders_notes.note("led");
        async { Ok::<_, Error>(()) }
    });
    standby.run_until(journal.until("working")).await.unwrap();
    assert_eq!(journal.lines(), ["working", "finished"]);
    assert_eq!(site.holder().await, "a");
}

#[tokio::test]
async fn work_that_outlasts_the_shutdown_is_cancelled_and_the_lease_released() {
    let (site, journal) = (Site::new().await, Journal::default());
    site.put("x", "1").await;
    let manager = site
        .candidate("a", site.plane.config())
        .add(never_ending(&journal));
    let manager = manager.configure(|options| options.shutdown_timeout = A_WHILE);
    let running = tokio::spawn(manager.run_until(async move { journal.until("stuck").await }));
    running.await.unwrap().unwrap();
    assert_eq!(site.holder().await, "");
}

fn never_ending(journal: &Journal) -> Controller {
    let journal = journal.clone();
    Controller::of::<ConfigMap>("stuck").reconcile(move |_: Object<ConfigMap>, _: Context| {
        journal.note("stuck");
        std::future::pending::<trimtab::Result<Action>>()
    })
}

#[tokio::test]
async fn a_mistake_in_the_set_up_is_named_and_leaves_no_claim() {
    let (site, journal) = (Site::new().await, Journal::default());
    let taken = std::net::TcpListener::bind(any_port()).unwrap();
    let candidate = || site.candidate("a", site.plane.config());
    let fine = || async { Ok::<_, Error>(()) };
    for (manager, cause) in [
        (
            candidate().configure(|it| it.leader_election.id = None),
            "--leader-election-id",
        ),
        (
            candidate().configure(|it| it.leader_election.lease_duration = A_WHILE),
            "renew deadline",
        ),
        (
            candidate().configure(|it| it.probe_address = taken.local_addr().ok()),
            "cannot serve probes",
        ),
        (
            candidate().configure(|it| it.namespaces = Namespaces::Named(vec!["a b".into()])),
            "\"a b\"",
        ),
        (candidate().readiness_check("ping", fine), "two checks"),
        (
            candidate().add_in("nowhere", journal.controller("c")),
            "\"nowhere\"",
        ),
        (
            candidate()
                .add(journal.controller("c"))
                .add(journal.controller("c")),
            "two controllers",
        ),
    ] {
        let error = manager.start().await.err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(site.holder().await, "");
    }
}
