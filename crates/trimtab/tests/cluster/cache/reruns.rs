//! Changes to an answer that come with no event still rerun its readers.

use std::sync::Arc;

use parking_lot::Mutex;
use trimtab::{Action, Context, Controller, controller::Running};

use super::*;

/// A controller whose only object counts the Widgets of its namespace.
struct Counter {
    /// The last run's count; `None` before the first, or if the read failed.
    count: Arc<Mutex<Option<usize>>>,
    running: Running,
}

impl Counter {
    async fn start(f: &Fixture, kind: &Kind) -> Self {
        let count = Arc::<Mutex<Option<usize>>>::default();
        let (noted, kind) = (count.clone(), kind.clone());
        let reconcile = move |map: Object<ConfigMap>, ctx: Context| {
            let (noted, widgets) = (noted.clone(), ctx.dynamic(kind.clone()));
            async move {
                let counted = widgets
                    .count(&Query::new().namespace(map.namespace()))
                    .await;
                *noted.lock() = counted.ok();
                Ok::<_, Error>(Action::Done)
            }
        };
        f.put("reader", "1").await;
        let controller = Controller::of::<ConfigMap>("counter").matching(f.here());
        let running = controller.reconcile(reconcile).start(&f.client);
        Self { count, running }
    }

    async fn until(&self, expected: usize) {
        let count = || async { *self.count.lock() };
        eventually("a run counts them", count, |&it| it == Some(expected)).await;
    }
}

#[tokio::test]
async fn an_own_write_that_the_watch_never_confirms_reruns_those_who_read_it() {
    let f = Fixture::new().await;
    let kind = widgets(f.plane).await;
    let objects = f.client.dynamic(kind.clone());
    assert_eq!(objects.count(&f.here()).await.unwrap(), 0);
    f.hold_watches(1).await;
    objects
        .apply(&named(&kind, (&f.ns, "w"), json!({})))
        .await
        .unwrap();
    let counter = Counter::start(&f, &kind).await;
    counter.until(1).await;

    f.outside.remove(&kind, (&f.ns, "w")).await;
    f.client.cache().catch_up();
    counter.until(0).await;
}

#[tokio::test]
async fn a_cluster_wide_watch_that_replaces_a_failed_one_reruns_its_readers() {
    let f = Fixture::new().await;
    let kind = widgets(f.plane).await;
    let is_narrow = |it: &Request| it.resource == "widgets" && !it.namespace.is_empty();
    f.proxy.rule(is_narrow, Fault::Fail(Reply::status(403)));
    let counter = Counter::start(&f, &kind).await;
    counter.running.idle().await;
    assert_eq!(*counter.count.lock(), None);

    f.client
        .dynamic(kind.clone())
        .count(&Query::new())
        .await
        .unwrap();
    counter.until(0).await;
    assert_eq!(f.status(&kind).watches.len(), 1);
}
