use super::*;

const SHOPS: usize = 20;

async fn reconcile(shop: Object<Shop>, ctx: Context) -> trimtab::Result<Action> {
    let app = ctx.apply_owned(&deployment(shop.name())).await?;
    let settings = ctx.apply_owned(&child(shop.name(), "1")).await?;
    if app.was_created() {
        ctx.event("Opened", settings.name());
    }
    ctx.set_status(
        json!({ "open": true }),
        [Condition::new("Ready", true, "Opened")],
    )
    .await?;
    Ok(Action::Done)
}

#[tokio::test]
async fn an_operator_writes_each_thing_once_and_nothing_after_a_restart() {
    let f = Fixture::with_shop().await;
    for number in 1..SHOPS {
        f.shop(&format!("shop-{number}"), 1).await;
    }
    for (expected, is_watched_whole) in [(5 * SHOPS, false), (0, false), (0, true)] {
        f.proxy.clear();
        let client = Client::with_options(f.proxy.config(), quick_options()).unwrap();
        let cleanup = async |_: Object<Shop>, _: Context| Ok::<_, Error>(Action::Done);
        let mut builder = Controller::of::<Shop>("shops").matching(f.here());
        if is_watched_whole {
            builder = builder.owns::<Deployment>().owns::<ConfigMap>();
        }
        let running = builder
            .finalizer("trimtab.test/shops", cleanup)
            .reconcile(reconcile)
            .start(&client);
        let writes = || async { f.writes() };
        eventually("all is written", writes, |writes| *writes >= expected).await;
        running.idle().await;
        consistently(A_WHILE, "no more is", writes, |writes| *writes == expected).await;
        assert_eq!(running.status().last_error, None);
    }
}

#[tokio::test]
async fn applying_a_child_of_an_owned_kind_causes_no_second_run() {
    let f = Fixture::with_shop().await;
    let client = Client::with_options(f.proxy.config(), quick_options()).unwrap();
    // Loaded first, so that the child is no part of the watch's initial list.
    let everywhere = trimtab::Query::new();
    client.list::<ConfigMap>(&everywhere).await.unwrap();
    let reconcile = async |shop: Object<Shop>, ctx: Context| {
        ctx.apply_owned(&child(shop.name(), "1")).await?;
        Ok::<_, Error>(Action::Done)
    };
    let controller = Controller::of::<Shop>("shops").matching(f.here());
    let running = controller
        .owns::<ConfigMap>()
        .reconcile(reconcile)
        .start(&client);
    eventually(
        "the child is written",
        || async { f.writes() },
        |it| *it == 1,
    )
    .await;
    let runs = || async { running.recent_runs() };
    let is_no_echo = |runs: &Vec<trimtab::controller::RunReport>| {
        let mut triggers = runs.iter().flat_map(|run| &run.triggers);
        !triggers.any(|trigger| trigger.ends_with("(own write)"))
    };
    consistently(A_WHILE, "no run is for the write", runs, is_no_echo).await;
}
