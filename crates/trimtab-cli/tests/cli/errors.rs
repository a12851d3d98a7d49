//! Failures go to standard error, and say what to do next.

use std::time::Duration;

use trimtab_testkit::{Fault, Permission, Proxy};

use crate::support::{Place, assert_has, run, trimtab};

#[tokio::test]
async fn a_mistake_in_the_arguments_needs_no_cluster() {
    for (args, phrase) in [
        ("pods -l a=(", "--selector"),
        ("pods --field-selector spec[", "--field-selector"),
        ("pods -o xml", "choose name, json, yaml"),
        ("pods -o custom-columns=NAME", "HEADING:PATH"),
        ("pods web -l a=b", "a name or a selector"),
        ("pods pod/web", "not a mix"),
        ("pods,cm --watch", "one kind"),
        ("pods", "trimtab up"),
    ] {
        let ran = run(&mut trimtab(&format!("get {args}"))).await;
        ran.fails_with(&[phrase]);
    }
}

#[tokio::test]
async fn a_misspelling_prints_nothing_and_gives_the_nearest_spelling() {
    let shop = Place::shop().await;
    for (args, nearest) in [
        ("pods,deploymnets", "deployments.apps"),
        ("pods --field-selector status.phse!=Failed", "phase"),
        ("pods --sort-by .spec.nodename --from cache", "nodeName"),
    ] {
        shop.get(args).await.fails_with(&[nearest]);
    }
}

#[tokio::test]
async fn a_missing_name_fails_after_the_others_are_printed() {
    let shop = Place::shop().await;
    shop.assert_like_kubectl("pods web gone db -o name").await;
    for way in ["", "-o json", "--from cache", "--watch", "--watch -o name"] {
        let ran = shop.get(&format!("pod gone {way}")).await;
        ran.fails_with(&[r#"pods "gone" not found"#, &shop.namespace]);
    }
}

#[tokio::test]
async fn a_forbidden_list_is_an_error_and_one_namespaces_rights_suffice_there() {
    let shop = Place::shop().await;
    let user = shop.plane.user("shop-reader").unwrap();
    let read = Permission::new(&["list", "watch"], &["pods"]).in_namespace(&shop.namespace);
    shop.plane.grant(&user, &read).await.unwrap();
    let shop = shop.through(user.kubeconfig_path());
    for way in ["", "-o json", "--from cache", "--watch -o name"] {
        let ran = shop.get(&format!("pods -A {way}")).await;
        ran.fails_with(&["forbidden", "Try one namespace with -n"]);
    }
    assert_eq!(shop.get("pods --count --from cache").await.ok(), "3\n");
    let partial = shop.get("deploy,pods --count").await;
    assert_eq!((partial.code, &*partial.out), (Some(1), "3 pods\n"));
    assert_has(&partial.err, &["deployments.apps", "forbidden"]);
}

#[tokio::test]
async fn a_server_that_is_down_is_an_error() {
    let shop = Place::shop().await;
    let proxy = Proxy::start(&shop.plane.config()).await.unwrap();
    let _refusal = proxy.refuse();
    let ran = shop.through(proxy.kubeconfig_path()).get("pods").await;
    ran.fails_with(&["Check that the cluster is running"]);
}

#[tokio::test]
async fn a_kind_that_cannot_be_listed_or_watched_says_so() {
    let shop = Place::shop().await;
    shop.get("tokenreviews").await.fails_with(&["tokenreviews"]);
    let unwatchable = shop.get("componentstatuses --watch").await;
    assert_eq!(unwatchable.code, Some(1));
    assert_has(&unwatchable.err, &["componentstatuses", "watch"]);
}

#[tokio::test]
async fn standard_error_has_the_servers_warnings_and_no_progress_in_a_pipe() {
    let shop = Place::shop().await;
    let proxy = Proxy::start(&shop.plane.config()).await.unwrap();
    let slow = Fault::Delay(Duration::from_secs(1));
    proxy.rule(|request| request.is("list", "endpoints"), slow);
    let ran = shop
        .through(proxy.kubeconfig_path())
        .get("endpoints --count")
        .await;
    assert_has(&ran.err, &["Endpoints is deprecated"]);
    assert!(!ran.err.contains("Loading"), "{}", ran.err);
    assert_eq!(ran.ok(), "0\n");
}

#[tokio::test]
async fn an_object_too_deep_to_print_fails_after_the_others_are_printed() {
    let place = Place::empty().await;
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(3000), "]".repeat(3000));
    for (name, data) in [("a", &*deep), ("b", r#"{"a":9007199254740993}"#)] {
        let body = format!(r#"{{"metadata":{{"name":"{name}"}},"revision":1,"data":{data}}}"#);
        let path = format!(
            "/apis/apps/v1/namespaces/{}/controllerrevisions",
            place.namespace
        );
        let request = kube::core::Request::new(path).create(&Default::default(), body.into());
        let client = place.plane.client();
        client.request_text(request.unwrap()).await.unwrap();
    }
    for source in ["server", "cache"] {
        let get = async |options: &str| {
            let args = format!("controllerrevisions --from {source} {options}");
            place.get(&args).await
        };
        assert_eq!(get("--sort-by revision").await.ok().lines().count(), 3);
        for format in ["json", "yaml", "custom-columns=DATA:data"] {
            let ran = get(&format!("-o {format}")).await;
            assert_eq!(ran.code, Some(1), "{ran:#?}");
            assert_has(&ran.out, &["9007199254740993"]);
            assert_has(&ran.err, &["cannot print controllerrevision.apps/a"]);
            if format == "json" {
                serde_json::from_str::<serde_json::Value>(&ran.out).unwrap();
            }
        }
    }
}
