use trimtab::api::Error;
use trimtab_testkit::{Fault, eventually};

use super::*;

#[tokio::test]
async fn a_bad_name_or_namespace_is_refused_before_it_can_address_something_else() {
    let f = Fixture::new().await;
    let (maps, nodes) = (
        f.resource(&core("ConfigMap")).await,
        f.resource(&core("Node")).await,
    );
    f.proxy.clear();
    let here = Request::new(Verb::Delete, &maps).namespace(Some(&f.namespace));
    let mut requests = vec![
        here.clone(),
        here.clone().name(&"a".repeat(70_000)),
        Request::new(Verb::Delete, &maps).name("a"),
        Request::new(Verb::List, &nodes).namespace(Some("a")),
    ];
    for bad in ["", ".", "..", "a/b", "/"] {
        requests.push(here.clone().name(bad));
        requests.push(here.clone().name("a").subresource(bad));
        requests.push(Request::new(Verb::List, &maps).namespace(Some(bad)));
    }
    for request in requests {
        assert!(matches!(
            f.api.send(request).await,
            Err(Error::BadRequest { .. })
        ));
    }
    assert_eq!(f.proxy.requests().len(), 0);
}

#[tokio::test]
async fn a_name_with_url_syntax_stays_a_name() {
    let f = Fixture::new().await;
    let (kind, name) = (
        Kind::new("rbac.authorization.k8s.io", "v1", "Role"),
        "a b?watch=1#c&d:é+",
    );
    let body = json!({ "metadata": { "name": name } }).to_string();
    f.api
        .send(
            f.request(Verb::Create, &kind, name)
                .await
                .body(JSON, body.into()),
        )
        .await
        .unwrap();
    let reply = f
        .api
        .send(f.request(Verb::Get, &kind, name).await.metadata_only())
        .await
        .unwrap();
    let object: Value = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!(object["metadata"]["name"], name);
    assert_eq!(object["kind"], "PartialObjectMetadata");
}

#[tokio::test]
async fn not_found_means_the_object_and_nothing_else() {
    let f = Fixture::new().await;
    for kind in f.both_kinds().await {
        assert!(
            f.api
                .send(f.request(Verb::Get, &kind, "a").await)
                .await
                .unwrap_err()
                .is_not_found()
        );
        f.put(&kind, "a", "yes").await;
        let error = f
            .api
            .send(f.request(Verb::Get, &kind, "a").await.subresource("status"))
            .await
            .unwrap_err();
        assert!(matches!(error, Error::BadRequest { .. }), "{error}");
    }
    let error = f
        .api
        .send(f.create("absent").await.namespace(Some("absent")))
        .await
        .unwrap_err();
    assert!(!error.is_not_found() && !error.is_no_such_kind(), "{error}");
    let error = f.api.send(f.create("a").await).await.unwrap_err();
    assert!(error.is_already_exists() && !error.is_conflict() && !error.is_outcome_unknown());
    assert!(
        f.api
            .send(f.create("Not valid").await)
            .await
            .unwrap_err()
            .is_invalid()
    );
}

#[tokio::test]
async fn a_refusal_in_protobuf_names_verb_resource_and_scope() {
    let f = Fixture::new().await;
    let user = f.plane.user(&format!("nobody-{}", f.namespace)).unwrap();
    let selection = Selection::new(
        &f.resource(&Kind::new("apps", "v1", "Deployment")).await,
        Selectors::default(),
    );
    let error = list(&Api::new(user.config()).unwrap(), &selection)
        .await
        .unwrap_err();
    assert!(error.is_forbidden());
    assert_eq!(error.status().unwrap().reason, "Forbidden");
    let text = error.to_string();
    assert!(
        text.starts_with("cannot list deployments.apps in all namespaces: ")
            && text.contains(user.name()),
        "{text}"
    );
}

#[tokio::test]
async fn an_error_never_quotes_a_secret() {
    let f = Fixture::new().await;
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "a" }, "data": { "key": "aHVudGVy" } });
    f.plane.apply(&f.namespace, &secret).await.unwrap();
    let patch = f
        .request(Verb::Patch, &core("Secret"), "a")
        .await
        .param("fieldValidation", "Strict");
    for content_type in [
        "application/merge-patch+json",
        "application/strategic-merge-patch+json",
    ] {
        for body in [
            r#"{"typo":1,"data":{"b":"aHVudGVy"}}"#,
            r#"{"immutable":"yes"}"#,
        ] {
            let request = patch.clone().body(content_type, body.into());
            let error = f.api.send(request.clone()).await.unwrap_err();
            let shown = format!("{error} {error:?} {request:?}");
            assert!(!shown.contains("aHVudGVy"), "{shown}");
        }
    }
}

#[tokio::test]
async fn a_warning_is_logged_once_and_attempts_are_counted() {
    let (f, log) = (Fixture::new().await, Log::capture());
    for name in ["a", "b", "b"] {
        let body = json!({ "metadata": { "name": name }, "typo": 1 }).to_string();
        let _ = f
            .api
            .send(f.create(name).await.body(JSON, body.into()))
            .await;
    }
    assert_eq!(log.count(r#"unknown field "typo""#), 1);
    let counts = f.api.request_counts().into_iter();
    let counts: Vec<_> = counts
        .map(|row| {
            format!(
                "{} {} {}",
                row.method,
                row.code.unwrap().as_u16(),
                row.count
            )
        })
        .collect();
    assert_eq!(counts, ["GET 200 1", "POST 201 2", "POST 409 1"]);
}

#[tokio::test]
async fn the_server_names_the_field_manager_after_the_user_agent() {
    let f = Fixture::new().await;
    let mut options = quick_options();
    options.user_agent = "tester/1".to_owned();
    let body = json!({ "metadata": { "name": "a" }, "data": { "a": "b" } }).to_string();
    let request = f.create("a").await.body(JSON, body.into());
    let reply = Api::with_options(f.plane.config(), options)
        .unwrap()
        .send(request)
        .await
        .unwrap();
    let object: Value = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!(object["metadata"]["managedFields"][0]["manager"], "tester");
}

#[tokio::test]
async fn requests_queue_at_the_bound_except_watches_and_unqueued_ones() {
    let f = Fixture::with(|options| options.concurrency = 2).await;
    let selection = f.picked(&core("ConfigMap")).await;
    let version = f.api.current_version(&selection).await.unwrap();
    let stall = f.proxy.rule(|request| request.name == "slow", Fault::Stall);
    let slow = f.request(Verb::Get, &core("ConfigMap"), "slow").await;
    let send = |_| {
        tokio::spawn({
            let (api, slow) = (f.api.clone(), slow.clone());
            async move { api.send(slow).await }
        })
    };
    let stalled: Vec<_> = (0..5).map(send).collect();
    eventually("two arrive", || async { stall.hits() }, |&hits| hits == 2).await;

    f.api
        .send(f.create("lease").await.unqueued())
        .await
        .unwrap();
    f.api
        .watch(&selection, WatchFrom::After(version))
        .await
        .unwrap();
    let error = f
        .api
        .send(f.create("queued").await.deadline(Duration::from_millis(50)))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::TimedOut { .. }) && !error.is_outcome_unknown());
    assert_eq!(stall.hits(), 2);
    stall.remove();
    for task in stalled {
        assert!(task.await.unwrap().unwrap_err().is_not_found());
    }
}

#[tokio::test]
async fn a_kubeconfig_with_a_bom_and_crlf_reaches_the_server() {
    let f = Fixture::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = std::fs::read_to_string(f.plane.kubeconfig_path()).unwrap();
    std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let mut config = trimtab::api::load_config(Some(file.path()), None)
        .await
        .unwrap();
    config.proxy_url = None;
    Api::new(config)
        .unwrap()
        .send(f.create("a").await)
        .await
        .unwrap();
}

#[tokio::test]
async fn the_configured_http_proxy_carries_the_connection() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    let f = Fixture::new().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut config = f.plane.config();
    config.proxy_url = Some(
        format!("http://{}", listener.local_addr().unwrap())
            .parse()
            .unwrap(),
    );
    let server = config.cluster_url.authority().unwrap().to_string();
    let tunnel = async {
        let (mut client, mut head) = (
            BufReader::new(listener.accept().await.unwrap().0),
            String::new(),
        );
        while client.read_line(&mut head).await.unwrap() > 2 {}
        assert!(head.starts_with(&format!("CONNECT {server} ")), "{head}");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut upstream = tokio::net::TcpStream::connect(&server).await.unwrap();
        tokio::spawn(
            async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await },
        );
    };
    let (api, request) = (Api::new(config).unwrap(), f.create("a").await);
    let both = tokio::time::timeout(Duration::from_secs(30), async {
        tokio::join!(tunnel, api.send(request))
    });
    assert_eq!(both.await.unwrap().1.unwrap().status, 201);
}

fn with_plug_in(f: &Fixture, script: &str) -> Result<Api> {
    let mut config = f.plane.config();
    let exec = json!({ "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": "sh", "args": ["-c", script] });
    config.auth_info = serde_json::from_value(json!({ "exec": exec })).unwrap();
    Api::with_options(config, quick_options())
}

#[tokio::test]
async fn a_failing_credential_plug_in_is_neither_quoted_nor_run_again() {
    let f = Fixture::new().await;
    for script in ["echo hunter2; exit 1", "echo 'status: hunter2'"] {
        let error = with_plug_in(&f, script).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains("plug-in") && !shown.contains("hunter2"),
            "{shown}"
        );
    }

    let dir = tempfile::tempdir().unwrap();
    let runs = dir.path().join("runs");
    let expired =
        json!({ "status": { "token": "hunter2", "expirationTimestamp": "2000-01-01T00:00:00Z" } });
    let script = format!(
        "echo '{expired}'; if [ -e {runs:?} ]; then echo >> {runs:?}; echo log in >&2; exit 1; fi"
    );
    let api = with_plug_in(&f, &script).unwrap();
    std::fs::write(&runs, "").unwrap();
    let error = api.send(f.create("a").await).await.unwrap_err();
    let shown = format!("{error} {error:?}");
    assert!(
        shown.contains("log in") && !shown.contains("hunter2") && !error.is_outcome_unknown(),
        "{shown}"
    );
    assert_eq!(std::fs::read(&runs).unwrap(), b"\n");
}
