use super::*;

/// Children that the server stores otherwise than they are sent.
fn awkward_children() -> Vec<Value> {
    let mut app = deployment("app");
    app["spec"]["paused"] = false.into();
    app["spec"]["replicas"] = Value::Null;
    app["status"] = json!({ "replicas": 7 });
    app["metadata"]["labels"] = json!({});
    app["spec"]["template"]["spec"] = json!({
        "volumes": [{ "name": "scratch", "emptyDir": {} }], "initContainers": [], "tolerations": [],
        "containers": [{
            "name": "app", "image": "app:1", "args": ["-v"], "securityContext": {},
            "resources": { "limits": { "cpu": "0.5", "memory": "1024Mi" } },
            "ports": [{ "containerPort": 53 }, { "containerPort": 53, "protocol": "UDP" }],
            "env": [
                { "name": "EMPTY", "value": "" },
                { "name": "POD", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
            ],
        }],
    });
    let mut set = deployment("set");
    set["kind"] = "StatefulSet".into();
    set["spec"]["volumeClaimTemplates"] = json!([{ "metadata": { "name": "data" }, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "0.5Gi" } } } }]);
    let of = |api_version, kind, body| {
        named(&Kind::from_api_version(api_version, kind), ("", "x"), body)
    };
    vec![
        app,
        set,
        of(
            "v1",
            "Service",
            json!({ "spec": { "selector": { "app": "app" }, "ports": [{ "port": 80 }] } }),
        ),
        of(
            "v1",
            "Secret",
            json!({ "stringData": { "password": "hunter2", "none": "" } }),
        ),
        of(
            "v1",
            "ConfigMap",
            json!({ "metadata": { "finalizers": ["trimtab.test/a"] }, "data": {} }),
        ),
        of(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            json!({ "spec": { "podSelector": {}, "ingress": [{ "ports": [{ "port": 80 }] }] } }),
        ),
        of(
            "cache.trimtab.test/v1",
            "Widget",
            json!({ "spec": { "a": { "b": 1.0, "c": [{}] }, "d": [] } }),
        ),
    ]
}

#[tokio::test]
async fn each_child_is_written_once_despite_defaults_repeats_and_a_restart() {
    let f = Fixture::with_shop().await;
    widgets(f.plane).await;
    let children = awkward_children();
    for is_restart in [false, true] {
        let puppet = f.puppet("a");
        let run = puppet.run().await;
        for (done, child) in children.iter().enumerate() {
            for pass in 0..100 {
                let applied = run.apply_owned(child).await.unwrap();
                assert_eq!(applied.was_created(), pass == 0 && !is_restart);
                assert_eq!(applied.was_changed(), applied.was_created());
            }
            let expected = if is_restart { children.len() } else { done + 1 };
            assert_eq!(f.writes(), expected, "{}", child["kind"]);
        }
        drop(run);
        puppet.assert_no_run().await;
    }
}

#[tokio::test]
async fn drift_reruns_the_owner_and_is_repaired_while_others_additions_stay() {
    let f = Fixture::with_shop().await;
    let (puppet, kind) = (f.puppet("a"), kind_of::<Deployment>());
    let app = &awkward_children()[0];
    let created = puppet.run().await.apply_owned(app).await.unwrap();
    let spec = created.decode().unwrap()["spec"].clone();
    let container = |rest| format!("/spec/template/spec/containers/0/{rest}");
    let drifts = [
        json!({ "op": "replace", "path": container("image"), "value": "other" }),
        json!({ "op": "add", "path": container("args/-"), "value": "-x" }),
        json!({ "op": "remove", "path": container("resources/limits/cpu") }),
        json!({ "op": "remove", "path": container("ports/0") }),
        json!({ "op": "move", "from": container("env/1"), "path": container("env/0") }),
        json!({ "op": "add", "path": "/spec/paused", "value": true }),
        json!({ "op": "add", "path": "/spec/template/spec/tolerations", "value": [{ "operator": "Exists" }] }),
        json!({ "op": "remove", "path": "/metadata/ownerReferences" }),
        json!({ "op": "remove", "path": "/metadata/annotations" }),
    ];
    for drift in drifts {
        let patch = kube::api::Patch::Json::<()>(serde_json::from_value(json!([drift])).unwrap());
        f.outside
            .api(&kind, &f.ns)
            .patch("app", &Default::default(), &patch)
            .await
            .unwrap();
        assert!(
            puppet
                .run()
                .await
                .apply_owned(app)
                .await
                .unwrap()
                .was_changed(),
            "{drift}"
        );
        let stored = f.stored(&kind, "app").await;
        assert_eq!(stored["spec"], spec, "{drift}");
        assert_eq!(stored["metadata"]["ownerReferences"][0]["name"], "a");
    }

    f.proxy.clear();
    f.tamper(&kind, "app", json!({ "spec": { "replicas": 5 } }))
        .await;
    assert!(
        !puppet
            .run()
            .await
            .apply_owned(app)
            .await
            .unwrap()
            .was_changed()
    );
    assert_eq!(f.writes(), 0);
    f.outside.remove(&kind, (&f.ns, "app")).await;
    assert!(
        puppet
            .run()
            .await
            .apply_owned(app)
            .await
            .unwrap()
            .was_created()
    );
}

#[tokio::test]
async fn a_field_that_is_dropped_is_removed_also_across_a_restart() {
    let f = Fixture::with_shop().await;
    let mut app: Deployment = serde_json::from_value(deployment("app")).unwrap();
    app.spec.min_ready_seconds = Some(9);
    f.puppet("a").run().await.apply_owned(&app).await.unwrap();
    app.spec.min_ready_seconds = None;
    let puppet = f.puppet("a");
    let applied = puppet.run().await.apply_owned(&app).await.unwrap();
    assert_eq!(applied.decode().unwrap().spec.min_ready_seconds, None);
}

#[tokio::test]
async fn the_removal_of_the_only_field_of_an_untyped_map_is_drift() {
    let f = Fixture::with_shop().await;
    let (puppet, kind) = (f.puppet("a"), widgets(f.plane).await);
    let widget = named(
        &kind,
        ("", "w"),
        json!({ "spec": { "outer": { "inner": 1 } } }),
    );
    puppet.run().await.apply_owned(&widget).await.unwrap();
    f.tamper(
        &kind,
        "w",
        json!({ "spec": { "outer": { "inner": null } } }),
    )
    .await;
    puppet.run().await.apply_owned(&widget).await.unwrap();
    assert_eq!(f.stored(&kind, "w").await["spec"], widget["spec"]);
}

#[tokio::test]
async fn a_secrets_values_are_kept_in_step_and_leave_no_trace_in_its_metadata() {
    for scope in [Scope::new(), Scope::new().metadata_only()] {
        let f = Fixture::with_shop().await;
        f.client.cache().declare::<Secret>(scope).unwrap();
        let (puppet, kind) = (
            Puppet::start(f.shops("shops", "a"), &f.client),
            kind_of::<Secret>(),
        );
        let run = puppet.run().await;
        let apply = async |strings: Value| {
            run.apply_owned(&named(&kind, ("", "s"), json!({ "stringData": strings })))
                .await
                .unwrap();
            f.stored(&kind, "s").await
        };
        let first = apply(json!({ "a": "one", "b": "one" })).await;
        let second = apply(json!({ "a": "two", "b": "one" })).await;
        assert_eq!(second["data"]["a"], "dHdv");
        for part in ["annotations", "labels"] {
            assert_eq!(first["metadata"][part], second["metadata"][part]);
        }
        for _ in 0..2 {
            assert_eq!(
                apply(json!({ "a": "two" })).await["data"],
                json!({ "a": "dHdv" })
            );
        }
        assert_eq!(f.writes(), 3);
    }
}

#[tokio::test]
async fn a_malformed_child_is_refused_by_its_fault() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    let map = |metadata| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata });
    let controlled = json!([{ "uid": "other", "controller": true }]);
    for (child, fault) in [
        (json!([1]), "`apiVersion` and `kind`"),
        (map(json!("x")), "name is empty"),
        (
            map(json!({ "name": "x", "annotations": [] })),
            "must be maps",
        ),
        (
            map(json!({ "name": "x", "ownerReferences": controlled })),
            "another controlling owner",
        ),
        (
            named(
                &kind_of::<Secret>(),
                ("", "x"),
                json!({ "stringData": { "a": 1 } }),
            ),
            "maps of strings",
        ),
    ] {
        let error = run.apply_owned(&child).await.unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert_eq!(f.writes(), 0);
}

#[tokio::test]
async fn a_child_that_its_own_run_deletes_is_made_again() {
    let f = Fixture::with_shop().await;
    let puppet = f.puppet("a");
    let run = puppet.run().await;
    let applied = run.apply_owned(&child("x", "1")).await.unwrap();
    run.delete::<ConfigMap>(&applied).await.unwrap();
    drop(run);
    let again = puppet.run().await.apply_owned(&child("x", "1")).await;
    assert!(again.unwrap().was_created());
}

#[tokio::test]
async fn a_child_that_loses_the_label_of_a_filtered_cache_gets_it_back() {
    let f = Fixture::with_shop().await;
    let labelled = f.here().label_eq("v", "1");
    f.declare(Scope::new().matching(labelled.clone()));
    let puppet = Puppet::start(f.shops("shops", "a"), &f.client);
    let x = child("x", "1");
    let mut events = f.follow(&labelled).await;
    puppet.run().await.apply_owned(&x).await.unwrap();
    events.next().await.unwrap();
    let strip = json!({ "metadata": { "labels": null } });
    f.tamper(&maps(), "x", strip).await;
    let repaired = puppet.run().await.apply_owned(&x).await.unwrap();
    assert!(repaired.was_changed() && !repaired.was_created());
    assert_eq!(f.names(&labelled).await, ["x"]);
}
