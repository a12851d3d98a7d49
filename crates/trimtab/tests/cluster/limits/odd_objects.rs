//! Whatever the server stores, one object does not harm the rest of its kind.

use k8s_openapi::api::rbac::v1::Role;
use serde::{Deserialize, Serialize};
use trimtab::{
    Objects, Scope,
    api::{
        Selectors,
        raw::{RowObject, Selection},
    },
    client::Paging,
};

use super::*;

const ANY_TEXT: &str = "\0\u{7f}\u{85}\u{2028}\u{feff}\u{ffff}\u{202e}e\u{301}\u{10ffff}\"\\<&>}]";
const NAMES: [&str; 7] = [
    "annotated",
    "deep",
    "labelled",
    "numbers",
    "plain",
    "unicode",
    "wrong",
];

#[derive(Deserialize, Serialize)]
struct Widget {
    spec: Spec,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    size: u32,
}

/// Creates a Widget in which the text `DEEP` stands for objects nested 2,000 deep.
async fn create(f: &Fixture, kind: &Kind, name: &str, body: Value) {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(2000), "}".repeat(2000));
    let body = named(kind, (&f.ns, name), body).to_string();
    let path = format!("/apis/{}/namespaces/{}/widgets", kind.api_version(), f.ns);
    let body = body.replace(r#""DEEP""#, &deep).into();
    let request = kube::core::Request::new(path).create(&Default::default(), body);
    let created = f.plane.client().request_text(request.unwrap()).await;
    created.unwrap();
}

fn odd_widgets() -> [Value; 7] {
    let holding = |odd: Value| json!({ "spec": { "size": 1, "odd": odd } });
    let with = |metadata: Value| json!({ "metadata": metadata, "spec": { "size": 1 } });
    let labels = (0..8000).map(|n| (format!("{n:0>50}"), json!("v".repeat(63))));
    [
        with(json!({ "annotations": { "a": "\u{1}".repeat(200_000) } })),
        holding("DEEP".into()),
        with(json!({ "labels": labels.collect::<serde_json::Map<_, _>>() })),
        holding(json!([(1_i64 << 53) + 1, i64::MAX, i64::MIN, 1e300])),
        holding("plain".into()),
        holding(json!({ ANY_TEXT: ANY_TEXT })),
        json!({ "spec": { "size": "large", "odd": "9e2000000000" } }),
    ]
}

async fn create_all(f: &Fixture, kind: &Kind) {
    for (name, widget) in NAMES.into_iter().zip(odd_widgets()) {
        create(f, kind, name, widget).await;
    }
}

async fn listed<K: trimtab::View>(objects: &Objects<K>, query: &Query) -> Vec<String> {
    names(&objects.list(query).await.unwrap())
}

#[tokio::test]
async fn odd_objects_are_watched_listed_indexed_sorted_and_updated() {
    let f = Fixture::new().await;
    let kind = install_widgets(f.plane, "odd.trimtab.test", &any_spec()).await;
    let widgets = f.client.dynamic(kind.clone()).view::<Widget>();
    let mut events = widgets.subscribe(&f.here().field_exists("spec.size"));
    replay(&mut events).await;
    create_all(&f, &kind).await;
    let added = NAMES.map(|name| format!("added {name}"));
    assert_eq!(take(&mut events, NAMES.len()).await, added);

    let cut_down = trimtab::Client::new(f.plane.config()).unwrap();
    let scope = Scope::new().metadata_only();
    cut_down.cache().declare_kind(kind.clone(), scope).unwrap();
    let metadata = cut_down.dynamic(kind.clone()).view::<Metadata>();
    let all = metadata.list(&f.here()).await.unwrap();
    assert_eq!(all.iter().filter(|it| it.decode().is_ok()).count(), 7);

    for client in [f.client.clone(), f.client.live()] {
        let widgets = client.dynamic(kind.clone()).view::<Widget>();
        let text = format!("spec.odd['{}']", ANY_TEXT.replace('\\', r"\\"));
        let deepest = format!("spec.odd{}", ".a".repeat(62));
        for (query, expected) in [
            (f.here().field_exists(&deepest), "deep"),
            (f.here().field_eq("spec.odd[]", i64::MAX), "numbers"),
            (f.here().field_eq("spec.odd[0]", 1_i64 << 53), ""),
            (f.here().field_gt("spec.odd[0]", 1_i64 << 53), "numbers"),
            (f.here().field_eq(&text, ANY_TEXT), "unicode"),
            (f.here().field_gt("spec.odd", "1Ei"), "wrong"),
            (f.here().label_exists(&format!("{:0>50}", 7999)), "labelled"),
            (f.here().field_exists("metadata.annotations.a"), "annotated"),
        ] {
            assert_eq!(listed(&widgets, &query).await.concat(), expected, "{query}");
        }
        let by_oddity = Paging::new().sort_by("spec.odd");
        let page = widgets.page(&f.here(), &by_oddity).await.unwrap();
        let undecodable = page.objects.iter().filter(|it| it.decode().is_err());
        assert_eq!(undecodable.map(Object::name).collect::<Vec<_>>(), ["wrong"]);
    }

    for (name, mut expected) in NAMES.into_iter().zip(odd_widgets()) {
        let updated = widgets.update((&f.ns, name), |it| it.spec.size = 2).await;
        if matches!(name, "deep" | "wrong") {
            let error = updated.unwrap_err().to_string();
            assert!(
                error.contains(&format!("/{name} cannot be read")),
                "{error}"
            );
            continue;
        }
        let updated = updated.unwrap().view::<Value>().decode().unwrap();
        expected["spec"]["size"] = 2.into();
        assert_eq!(updated["spec"], expected["spec"]);
        for map in ["labels", "annotations"] {
            assert!(updated["metadata"][map] == expected["metadata"][map]);
        }
    }
}

#[tokio::test]
async fn an_object_that_an_index_cannot_read_spares_the_queries_that_it_cannot_match() {
    let f = Fixture::new().await;
    let kind = install_widgets(f.plane, "odd.trimtab.test", &any_spec()).await;
    let widgets = f.client.dynamic(kind.clone()).view::<Widget>();
    widgets.add_index("size", |it| [it.spec.size.to_string()]);
    create(&f, &kind, "a", json!({ "spec": { "size": "large" } })).await;
    create(&f, &kind, "b", json!({ "spec": { "size": 1, "b": 1 } })).await;

    let live = f.client.live().dynamic(kind).view::<Widget>();
    let small = f.here().field_eq("size", 1);
    for (query, expected) in [
        (small.clone().field_exists("spec.b"), &["b"][..]),
        (small.clone().or(f.here().named("a")), &["a", "b"]),
    ] {
        assert_eq!(listed(&widgets, &query).await, expected);
        assert_eq!(listed(&live, &query).await, expected);
        let mut events = widgets.subscribe(&query);
        for name in expected {
            let event = next_result(&mut events).await.unwrap();
            assert_eq!(describe(&event), format!("added {name}"));
        }
    }
    for objects in [live, widgets] {
        let error = objects.list(&small).await.unwrap_err().to_string();
        assert!(error.contains("/a cannot be read"), "{error}");
    }
}

#[tokio::test]
async fn a_name_longer_than_a_url_is_listed_and_paged_past() {
    let f = Fixture::with(|options| {
        options.api.page_size = 2;
        options.cache.streaming_lists = false;
    })
    .await;
    let expected = ["a".into(), "b".repeat(70_000), "c".into(), "d".into()];
    let api = f.outside.api(&kind_of::<Role>(), &f.ns);
    for name in &expected {
        let role = named(&kind_of::<Role>(), (&f.ns, name), json!({}));
        let role = serde_json::from_value(role).unwrap();
        api.create(&Default::default(), &role).await.unwrap();
    }
    for client in [f.client.live(), f.client.clone()] {
        assert!(listed(&client.of::<Role>(), &f.here()).await == expected);
    }
    let roles = f.client.api().resource(&kind_of::<Role>()).await.unwrap();
    let selectors = Selectors {
        namespace: Some(f.ns.clone()),
        ..Selectors::default()
    };
    let selection = Selection::new(&roles, selectors);
    let (mut pages, mut cells) = (
        f.client.api().rows(&selection, RowObject::Metadata),
        Vec::new(),
    );
    while let Some(page) = pages.next().await.unwrap() {
        cells.extend(page.rows.into_iter().map(|row| row.cells[0].clone()));
    }
    assert!(cells == expected);
}

#[tokio::test]
async fn an_object_too_large_to_store_is_refused_and_the_next_write_is_not() {
    let f = Fixture::new().await;
    let mut map = f.map("a", "1");
    map.data = Some([("v".into(), "x".repeat(3 << 20))].into());
    let error = f.client.create(&map).await.unwrap_err();
    assert!(error.to_string().ends_with("(413)"), "{error}");
    map.data = Some([("v".into(), "x".repeat(1 << 20))].into());
    f.client.create(&map).await.unwrap();
    assert_eq!(f.value("a").await.unwrap().len(), 1 << 20);
}

#[tokio::test]
async fn odd_objects_are_reconciled_and_finalized() {
    let f = Fixture::new().await;
    let kind = install_widgets(f.plane, "odd.trimtab.test", &any_spec()).await;
    create_all(&f, &kind).await;
    let own_a_map = async |widget: Object<kube::core::DynamicObject>, ctx: Context| {
        let child = named(&maps(), ("", widget.name()), valued("1"));
        ctx.apply_owned(&child).await?;
        Result::<_>::Ok(Action::Done)
    };
    let delete_the_map = async |widget: Object<kube::core::DynamicObject>, ctx: Context| {
        ctx.delete::<ConfigMap>(widget.name()).await?;
        Result::<_>::Ok(Action::Done)
    };
    let controller = Controller::dynamic("odd", kind.clone()).matching(f.here());
    let controller = controller.finalizer("trimtab.test/odd", delete_the_map);
    let _running = controller.reconcile(own_a_map).start(&f.client);
    f.until_names(&f.here(), &NAMES).await;

    let widgets = f.client.dynamic(kind).view::<Metadata>();
    for name in NAMES {
        widgets.delete((&f.ns, name)).await.unwrap();
    }
    f.until_names(&f.here(), &[]).await;
    let (here, live) = (f.here(), f.client.live().dynamic(widgets.kind()));
    eventually("all are gone", || listed(&live, &here), Vec::is_empty).await;
}

#[tokio::test]
async fn a_deep_object_that_names_an_owner_stops_neither_applying_nor_pruning() {
    let f = Fixture::new().await;
    let kind = install_widgets(f.plane, "odd.trimtab.test", &any_spec()).await;
    let owner = f.put("owner", "1").await;
    let references = json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner",
        "uid": owner["metadata"]["uid"], "controller": true }]);
    let deep = json!({ "metadata": { "ownerReferences": references }, "spec": { "odd": "DEEP" } });
    for name in ["child", "stranger"] {
        create(&f, &kind, name, deep.clone()).await;
    }

    let (sender, mut results) = mpsc::unbounded_channel();
    let apply_then_prune = async |ctx: Context, kind: Kind| {
        let spec = json!({ "spec": { "size": 1, "text": ANY_TEXT, "number": i64::MAX } });
        let child = ctx.apply_owned(&named(&kind, ("", "child"), spec)).await?;
        assert!(child.was_changed());
        Result::<_>::Ok(names(&ctx.prune_kinds::<Value>(&[kind], &[]).await?))
    };
    let reconcile = move |_: Object<ConfigMap>, ctx: Context| {
        let (sender, run) = (sender.clone(), apply_then_prune(ctx, kind.clone()));
        async move {
            drop(sender.send(run.await));
            std::future::pending::<Result<Action>>().await
        }
    };
    let controller = Controller::of::<ConfigMap>("odd").matching(f.here());
    let _running = controller.reconcile(reconcile).start(&f.client);
    assert_eq!(next(&mut results).await.unwrap(), ["child"]);
}
