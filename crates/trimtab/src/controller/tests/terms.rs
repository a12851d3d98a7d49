use std::{sync::Arc, time::Duration};

use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    Action, Client, Context, Controller, Result,
    controller::{Metrics, Term},
};

/// These controllers make no request, so nothing needs to listen.
fn client() -> Client {
    Client::new(kube::Config::new("http://127.0.0.1:0".parse().unwrap())).unwrap()
}

struct Cancelled(mpsc::UnboundedSender<&'static str>);

impl Drop for Cancelled {
    fn drop(&mut self) {
        let _ = self.0.send("cancelled");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_needs_a_term_is_cancelled_with_it_and_starts_over_in_the_next() {
    let (notes, mut noted) = mpsc::unbounded_channel();
    let controller = Controller::keyed::<u8>("terms")
        .triggered_by(futures::stream::iter([1]))
        .reconcile(move |_: u8, _: Context| {
            notes.send("started").unwrap();
            let guard = Cancelled(notes.clone());
            async move {
                let _guard = guard;
                std::future::pending::<Result<Action>>().await
            }
        });
    let (terms, gate) = watch::channel(None);
    let _running = controller.start_with(client(), gate, Metrics::default());
    let mut next = async || tokio::time::timeout(Duration::from_secs(60), noted.recv()).await;
    for _ in 0..2 {
        assert!(next().await.is_err());
        let (fence, ended) = (Arc::new(|| true), CancellationToken::new());
        terms.send_replace(Some(Term {
            fence,
            ended: ended.clone(),
        }));
        assert_eq!(next().await, Ok(Some("started")));
        ended.cancel();
        assert_eq!(next().await, Ok(Some("cancelled")));
    }
}

#[tokio::test(start_paused = true)]
async fn metrics_have_controller_runtimes_names_and_go_with_their_controller() {
    let (metrics, mut registry) = (Metrics::default(), Registry::default());
    metrics.register(&mut registry);
    let controller = Controller::keyed::<u8>("a\"b")
        .triggered_by(futures::stream::iter(0..5))
        .timeout(Duration::from_secs(5))
        .backoff(Duration::MAX, Duration::MAX)
        .reconcile(async |key: u8, _: Context| -> Result<Action> {
            match key {
                0 => Ok(Action::Done),
                1 => Ok(Action::After(Duration::MAX)),
                2 => Ok(Action::give_up("no")),
                3 => panic!("broken"),
                _ => std::future::pending().await,
            }
        });
    let running = controller.start_with(client(), Term::unelected().into_gate(), metrics);
    let scrape = || {
        let mut text = String::new();
        encode(&mut text, &registry).unwrap();
        text.replace(r#""a\"b""#, "C")
    };
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert_eq!(
        running.status().longest_running,
        Some(Duration::from_millis(2500))
    );
    assert!(scrape().contains("longest_running_processor_seconds{controller=C,name=C} 2.0"));
    running.idle().await;
    for line in [
        r#"controller_runtime_reconcile_total{controller=C,result="success"} 1"#,
        r#"controller_runtime_reconcile_total{controller=C,result="requeue_after"} 1"#,
        r#"controller_runtime_reconcile_total{controller=C,result="error"} 3"#,
        "controller_runtime_reconcile_errors_total{controller=C} 3",
        "controller_runtime_terminal_reconcile_errors_total{controller=C} 1",
        "controller_runtime_reconcile_panics_total{controller=C} 1",
        "controller_runtime_reconcile_timeouts_total{controller=C} 1",
        "controller_runtime_reconcile_time_seconds_count{controller=C} 5",
        "controller_runtime_max_concurrent_reconciles{controller=C} 8",
        "controller_runtime_active_workers{controller=C} 0",
        r#"workqueue_depth{controller=C,name=C,priority="0"} 0"#,
        "workqueue_adds_total{controller=C,name=C} 5",
        "workqueue_retries_total{controller=C,name=C} 3",
        r#"trimtab_reconcile_triggers_total{controller=C,cause="stream"} 5"#,
    ] {
        assert!(
            scrape().lines().any(|it| it == line),
            "{line}\n{}",
            scrape()
        );
    }
    running.stop().await;
    assert!(!scrape().contains("controller=C"));
}
