//! One leader at a time, and a prompt successor.

use trimtab::manager::{ConfigMapLock, TaskContext};

use super::*;

fn short_lease(options: &mut Options) {
    options.leader_election.lease_duration = Duration::from_secs(3);
    options.leader_election.renew_deadline = Duration::from_secs(2);
}

fn is_for_lease(request: &Request) -> bool {
    request.resource == "leases"
}

/// Adds a leader's task that keeps writing, and notes when each accepted write began.
fn stamping(manager: Manager, identity: &'static str, site: &Site, journal: &Journal) -> Manager {
    let (journal, ns) = (journal.clone(), site.ns.clone());
    manager.leader_task("stamp", move |context| {
        let journal = journal.clone();
        stamp(context, ns.clone(), move |began| {
            journal.note_at(identity, began)
        })
    })
}

pub(super) async fn stamp(
    context: TaskContext,
    ns: String,
    note: impl Fn(Instant),
) -> trimtab::Result<()> {
    let ledger = json!({ "metadata": { "namespace": ns, "name": "ledger" } });
    loop {
        let began = Instant::now();
        if context.of::<ConfigMap>().apply(&ledger).await.is_ok() {
            note(began);
        }
        if tokio::time::timeout(Duration::from_millis(50), context.stopping())
            .await
            .is_ok()
        {
            return Ok(());
        }
    }
}

/// `a`, on a short lease and behind the proxy, is writing; `b` stands by.
async fn stamping_pair(site: &Site, proxy: &Proxy, journal: &Journal) -> [Started; 2] {
    let a = site.candidate("a", proxy.config()).configure(short_lease);
    let a = stamping(a, "a", site, journal).start().await.unwrap();
    journal.until("a").await;
    let b = site.candidate("b", site.plane.config());
    let b = stamping(b, "b", site, journal).start().await.unwrap();
    until_status(b.addresses().probes, "/readyz/leader-election", 200).await;
    [a, b]
}

#[tokio::test]
async fn a_leader_whose_renewals_stall_stops_writing_before_its_successor_starts() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    let [a, _b] = stamping_pair(&site, &proxy, &journal).await;

    proxy.rule(is_for_lease, Fault::Stall);
    journal.until_times("b", 10).await;
    assert!(journal.times("a").last() < journal.times("b").first());
    assert!(!a.is_leader());
    until_status(a.addresses().probes, "/healthz", 200).await;
}

#[tokio::test]
async fn a_client_kept_from_a_lost_term_is_fenced_for_good() {
    let (site, kept) = (Site::new().await, Arc::new(Mutex::new(Vec::new())));
    let (proxy, keep) = (site.proxy().await, kept.clone());
    let a = site.candidate("a", proxy.config()).configure(short_lease);
    let a = a.leader_task("keep", move |context| {
        keep.lock().push(context);
        async { Ok::<_, Error>(()) }
    });
    let a = a.start().await.unwrap();
    eventually(
        "a term began",
        || async { kept.lock().len() },
        |terms| *terms >= 1,
    )
    .await;

    let stall = proxy.rule(is_for_lease, Fault::Stall);
    until_leading(&a, false).await;
    stall.remove();
    eventually(
        "the task ran again",
        || async { kept.lock().len() },
        |terms| *terms >= 2,
    )
    .await;

    let old = kept.lock()[0].in_cluster(&quick_client(proxy.config()));
    let map = json!({ "metadata": { "namespace": site.ns, "name": "late" } });
    let error = old.of::<ConfigMap>().apply(&map).await.unwrap_err();
    assert!(
        matches!(&error, Error::Api(error) if error.is_fenced()),
        "{error}"
    );
    assert_eq!(proxy.count(|request| request.name == "late"), 0);
}

#[tokio::test]
async fn a_release_never_clears_a_successors_claim() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    let [a, b] = stamping_pair(&site, &proxy, &journal).await;
    let stall = proxy.rule(is_for_lease, Fault::Stall);
    journal.until("b").await;

    // All that `a` has seen of the Lease still names `a`.
    proxy.clear();
    let restore = async {
        let asked = || async { proxy.count(|request| request.is("get", "leases")) };
        eventually("the release has begun", asked, |count| *count > 0).await;
        stall.remove();
    };
    tokio::join!(a.stop(), restore);
    consistently(
        A_WHILE,
        "b holds the Lease",
        || site.holder(),
        |it| it == "b",
    )
    .await;
    assert!(b.is_leader());
}

#[tokio::test]
async fn a_release_that_is_overtaken_between_its_read_and_its_write_changes_nothing() {
    let site = Site::new().await;
    let proxy = site.proxy().await;
    let a = site.candidate("a", proxy.config());
    let a = a.configure(|options| options.leader_election.retry_period = Duration::from_secs(300));
    proxy.rule(Request::is_watch, Fault::Stall);
    let a = a.start().await.unwrap();
    until_leading(&a, true).await;

    let is_update = |request: &Request| request.is("update", "leases");
    let stall = proxy.rule(is_update, Fault::Stall);
    let overtake = async {
        eventually(
            "the release is sent",
            || async { proxy.count(is_update) },
            |it| *it > 0,
        )
        .await;
        let claim = kube::api::Patch::Merge(json!({ "spec": { "holderIdentity": "b" } }));
        site.leases()
            .patch(LOCK, &Default::default(), &claim)
            .await
            .unwrap();
        stall.remove();
    };
    tokio::join!(a.stop(), overtake);
    consistently(
        A_WHILE,
        "b holds the Lease",
        || site.holder(),
        |it| it == "b",
    )
    .await;
}

#[tokio::test]
async fn a_standby_waits_out_the_claim_of_a_deleted_lease() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    let [a, _b] = stamping_pair(&site, &proxy, &journal).await;

    // The worst case: the leader does not hear of the deletion.
    proxy.rule(is_for_lease, Fault::Stall);
    proxy.stall(is_for_lease);
    site.leases()
        .delete(LOCK, &Default::default())
        .await
        .unwrap();
    journal.until_times("b", 10).await;
    assert!(journal.times("a").last() < journal.times("b").first());
    assert!(!a.is_leader());
}

#[tokio::test]
async fn a_former_leader_that_finds_no_lease_waits_out_a_successor_it_never_saw() {
    let (site, journal) = (Site::new().await, Journal::default());
    let (a_proxy, b_proxy) = (site.proxy().await, site.proxy().await);
    let start = |identity, proxy: &Proxy| {
        let candidate = site.candidate(identity, proxy.config());
        stamping(candidate.configure(short_lease), identity, &site, &journal).start()
    };
    let _a = start("a", &a_proxy).await.unwrap();
    journal.until("a").await;
    let stall = a_proxy.rule(is_for_lease, Fault::Stall);
    let b = start("b", &b_proxy).await.unwrap();
    journal.until("b").await;

    b_proxy.rule(is_for_lease, Fault::Stall);
    b_proxy.stall(is_for_lease);
    site.leases()
        .delete(LOCK, &Default::default())
        .await
        .unwrap();
    let earlier = journal.times("a").len();
    stall.remove();
    journal.until_times("a", earlier + 1).await;
    assert!(!b.is_leader());
    assert!(journal.times("b").last() < journal.times("a").get(earlier));
}

#[tokio::test]
async fn a_leader_steps_down_as_soon_as_it_sees_another_holder() {
    let site = Site::new().await;
    let a = site
        .candidate("a", site.plane.config())
        .start()
        .await
        .unwrap();
    until_leading(&a, true).await;
    let claim = kube::api::Patch::Merge(json!({ "spec": { "holderIdentity": "other" } }));
    site.leases()
        .patch(LOCK, &Default::default(), &claim)
        .await
        .unwrap();
    until_leading(&a, false).await;
    assert_eq!(site.holder().await, "other");
}

#[tokio::test]
async fn an_outage_pauses_the_leader_which_stays_alive_and_resumes() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    site.put("x", "1").await;
    let a = site.candidate("a", proxy.config()).configure(short_lease);
    let a = a.add(journal.controller("a")).start().await.unwrap();
    journal.until("a saw x=1").await;

    let outage = proxy.refuse();
    until_leading(&a, false).await;
    site.put("x", "2").await;
    assert_eq!(
        get(a.addresses().probes, "/healthz").await,
        (200, "ok".into())
    );
    until_status(a.addresses().probes, "/readyz/leader-election", 500).await;
    outage.remove();
    journal.until("a saw x=2").await;
    until_status(a.addresses().probes, "/readyz", 200).await;
}

#[tokio::test]
async fn a_warm_standby_hears_of_a_release_and_catches_up_past_its_delayed_watch() {
    let (site, journal) = (Site::new().await, Journal::default());
    let proxy = site.proxy().await;
    site.put("x", "old").await;
    let a = site
        .candidate("a", site.plane.config())
        .add(journal.controller("a"));
    let a = a.start().await.unwrap();
    journal.until("a saw x=old").await;
    // It would not poll again before the test is over.
    let b = site
        .candidate("b", proxy.config())
        .add(journal.controller("b"));
    let b = b.configure(|options| options.leader_election.retry_period = Duration::from_secs(300));
    let b = b.start().await.unwrap();
    until_status(b.addresses().probes, "/readyz", 200).await;
    let answered = || async {
        proxy
            .open_watches()
            .iter()
            .filter(|it| it.status.is_some())
            .count()
    };
    eventually("b watches the Lease and the maps", answered, |count| {
        *count == 2
    })
    .await;

    let now = Instant::now();
    proxy.rule(
        move |it| it.is("watch", "configmaps") && it.received <= now,
        Fault::Hold,
    );
    site.put("x", "new").await;
    journal.until("a saw x=new").await;
    assert!(journal.lines().iter().all(|line| line.starts_with("a saw")));
    a.stop().await;
    journal.until("b saw x=new").await;
    assert!(journal.times("b saw x=old").is_empty());
    let lease = site.leases().get(LOCK).await.unwrap().spec.unwrap();
    assert_eq!(lease.lease_transitions, Some(1));
}

#[tokio::test]
async fn a_config_map_lock_needs_no_lease_and_keeps_the_maps_other_fields() {
    let site = Site::new().await;
    let user = site.plane.user("config-map-locker").unwrap();
    let rights = Permission::new(&["get", "update"], &["configmaps"]).in_namespace(&site.ns);
    site.plane.grant(&user, &rights).await.unwrap();
    site.put(LOCK, "kept").await;
    let start = |identity| {
        let candidate = site.candidate(identity, user.config());
        candidate
            .configure(|options| options.leader_election.lock = Arc::new(ConfigMapLock))
            .start()
    };
    let a = start("a").await.unwrap();
    until_leading(&a, true).await;
    let b = start("b").await.unwrap();
    consistently(
        A_WHILE,
        "b waits",
        || async { b.is_leader() },
        |leads| !leads,
    )
    .await;
    a.stop().await;
    until_leading(&b, true).await;

    let maps = kube::Api::<ConfigMap>::namespaced(site.plane.client(), &site.ns);
    let map = maps.get(LOCK).await.unwrap();
    let record = &map.metadata.annotations.unwrap()["control-plane.alpha.kubernetes.io/leader"];
    let record: Value = serde_json::from_str(record).unwrap();
    assert_eq!(
        (&record["holderIdentity"], &record["leaderTransitions"]),
        (&json!("b"), &json!(2))
    );
    assert_eq!(map.data.unwrap()["v"], "kept");
}

#[tokio::test]
async fn the_lease_is_in_the_contexts_namespace_by_default() {
    let site = Site::new().await;
    let mut config = site.plane.config();
    config.default_namespace = site.ns.clone();
    let a = site
        .candidate("a", config)
        .configure(|options| options.leader_election.namespace = None);
    let a = a.start().await.unwrap();
    until_leading(&a, true).await;
    assert_eq!(site.holder().await, "a");
    a.stop().await;
    assert_eq!(site.holder().await, "");
}

#[tokio::test]
async fn a_run_is_cancelled_when_the_lease_is_lost_and_starts_afresh_in_the_next_term() {
    let (site, journal) = (Site::new().await, Journal::default());
    let (proxy, held) = (site.proxy().await, Arc::new(()));
    site.put("x", "1").await;
    let (noted, runs) = (journal.clone(), Arc::downgrade(&held));
    let hang = move |_: Object<ConfigMap>, _: Context| {
        let held = runs.upgrade();
        noted.note("began");
        async move {
            let _held = held;
            std::future::pending::<trimtab::Result<Action>>().await
        }
    };
    let a = site.candidate("a", proxy.config()).configure(short_lease);
    let a = a.add(Controller::of::<ConfigMap>("hang").reconcile(hang));
    let _a = a.start().await.unwrap();
    journal.until("began").await;

    let stall = proxy.rule(is_for_lease, Fault::Stall);
    let holders = || async { Arc::strong_count(&held) };
    eventually("the run is dropped", holders, |it| *it == 1).await;
    let earlier = journal.times("began").len();
    stall.remove();
    journal.until_times("began", earlier + 1).await;
}
