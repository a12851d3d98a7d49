//! What is printed, beside what kubectl prints.

use std::process::Stdio;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use trimtab_testkit::{
    Fault, Proxy,
    proxy::{Reply, Request},
};

use crate::support::{Place, assert_has, run};

/// The clock moves between two runs, and an age's width moves the columns after it.
fn without_ages(table: &str) -> Vec<Vec<&str>> {
    let is_age = |word: &&str| {
        word.ends_with(['s', 'm']) && word.trim_matches(['s', 'm']).starts_with(char::is_numeric)
    };
    let words = table.lines().map(str::split_whitespace);
    words
        .map(|it| it.filter(|it| !is_age(it)).collect())
        .collect()
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

#[tokio::test]
async fn names_are_kubectls_for_every_way_to_name_a_kind() {
    let shop = Place::shop().await;
    for what in [
        "po,Deployment.apps,WIDGETS",
        "pod web api",
        "deployments.v1.apps/web widgets.example.com/big",
        "pods -A -l suite=shop,app!=db",
        "all,toys",
        "ns default",
    ] {
        shop.assert_like_kubectl(&format!("{what} -o name")).await;
    }
}

#[tokio::test]
async fn tables_have_kubectls_cells() {
    let shop = Place::shop().await;
    for args in [
        "pods -A -l suite=shop -o wide",
        "po,deploy",
        "deploy web --no-headers",
    ] {
        let (ours, theirs) = shop.both(args).await;
        assert_eq!(without_ages(&ours), without_ages(&theirs), "{args}");
    }
}

#[tokio::test]
async fn a_long_table_is_the_same_with_and_without_a_list_beside_it() {
    let places = [Place::empty().await, Place::empty().await];
    let create = async |number: usize| {
        let metadata = json!({ "name": format!("m{}", number / 2), "labels": { "suite": "long" } });
        let map =
            json!({ "metadata": metadata, "data": { "rank": format!("r{:03}", 999 - number) } });
        places[number % 2].create("configmaps", &map).await;
    };
    stream::iter(0..510).for_each_concurrent(16, create).await;
    let proxy = Proxy::start(&places[0].plane.config()).await.unwrap();
    let place = places[0].through(proxy.kubeconfig_path());
    let is_list = |it: &Request| it.param("resourceVersionMatch").is_some();
    let is_full_page = |it: &Request| it.param("includeObject").is_some_and(|it| it != "None");
    for args in [
        "cm -A -l suite=long",
        "cm -A -l suite=long --sort-by .data.rank",
    ] {
        let theirs = places[0].kubectl(&format!("get {args}")).await.ok();
        let no_full_page = proxy.rule(
            move |it| is_full_page(it) && it.param("continue").is_some(),
            Fault::Fail(Reply::status(403)),
        );
        let paired = place.get(args).await.ok();
        no_full_page.remove();
        let no_list = proxy.rule(is_list, Fault::Fail(Reply::status(410)));
        let plain = place.get(args).await.ok();
        no_list.remove();
        for ours in [paired, plain] {
            assert_eq!(without_ages(&ours), without_ages(&theirs), "{args}");
        }
    }
}

#[tokio::test]
async fn tables_are_aligned_as_kubectls() {
    let shop = Place::shop().await;
    shop.assert_like_kubectl("widgets").await;
    shop.assert_like_kubectl("widgets -A -o wide").await;
}

#[tokio::test]
async fn a_table_from_the_cache_has_namespace_name_and_age() {
    let shop = Place::shop().await;
    let table = shop.get("deploy --from cache").await.ok();
    let expected = [
        vec!["NAMESPACE", "NAME", "AGE"],
        vec![&shop.namespace, "web"],
    ];
    assert_eq!(without_ages(&table), expected);
}

#[tokio::test]
async fn custom_columns_take_kubectls_paths() {
    let columns = [
        "NAME:.metadata.name",
        "IMAGES:.spec.containers[*].image",
        "FIRST:{.spec.containers[0].name}",
        r"TEAM:.metadata.labels.example\.com/team",
        r#"PROXY:.spec.containers[?(@.name=="proxy")].image"#,
        "KIND:kind",
    ];
    let args = format!("pods,deploy -o custom-columns={}", columns.join(","));
    Place::shop().await.assert_like_kubectl(&args).await;
}

#[tokio::test]
async fn a_column_finds_a_zero_that_was_left_out_as_a_selector_does() {
    let quiet = "spec.containers[tty=false]";
    let args = format!(
        "pods --no-headers --field-selector {quiet}.name=proxy \
         -o custom-columns=A:{quiet}.name,B:{quiet}.resources"
    );
    let row = Place::shop().await.get(&args).await.ok();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert_eq!(cells, ["app,proxy", r#"{"requests":{"memory":"1Gi"}},{}"#]);
}

#[tokio::test]
async fn json_equals_kubectls_from_the_server_and_the_cache() {
    let shop = Place::shop().await;
    for what in [
        "pods,widgets",
        "pod web --show-managed-fields",
        "pods -l app=none",
    ] {
        let args = format!("{what} -o json");
        let (ours, theirs) = shop.both(&args).await;
        assert_eq!(parsed(&ours), parsed(&theirs), "{what}");
        assert_eq!(ours.lines().count(), theirs.lines().count(), "{what}");
        let cached = shop.get(&format!("{args} --from cache")).await.ok();
        assert_eq!(parsed(&cached), parsed(&theirs), "{what}");
    }
}

#[tokio::test]
async fn yaml_equals_kubectls() {
    let shop = Place::shop().await;
    for what in [
        "pods,widgets --show-managed-fields",
        "deploy web",
        "pods -l app=none",
    ] {
        let (ours, theirs) = shop.both(&format!("{what} -o yaml")).await;
        let read = |yaml: &str| serde_saphyr::from_str::<Value>(yaml).unwrap();
        assert_eq!(read(&ours), read(&theirs), "{what}");
    }
}

#[tokio::test]
async fn kubectl_reads_our_yaml_back_unchanged() {
    let place = Place::empty().await;
    let texts = [
        "yes",
        "n",
        "on",
        "null",
        "~",
        "",
        "0123",
        "0x1f",
        "1e3",
        "1_000",
        "1:30",
        "2027-01-04",
        "a: b",
        "a #b",
        "- a",
        " a",
        "a ",
        "*a",
        "<<",
        "=",
        "a\nb",
        "a\nb\n",
        "a\n\n",
        "\n",
        " a\n b",
        "a \n b\n",
        "a\r\nb",
        "---\n...\n",
        "'\"\\",
        "größer 😀",
    ];
    let mut data = json!({ "y": "key", "on": "key", "010": "key", "1.0": "key", "1_0": "key" });
    for (number, text) in texts.into_iter().enumerate() {
        data[format!("text{number}")] = text.into();
    }
    data["long"] = "word ".repeat(100).trim().into();
    place.create_map("a", data).await;
    place
        .create_map("b", json!({ "odd": "\u{1b}[2J\u{85}\u{202e}" }))
        .await;

    place
        .create_map("c", json!({ "tabs": "\ta\n\tb", "escape": "\u{1b}\n" }))
        .await;

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, place.get("cm -o yaml").await.ok()).unwrap();
    let reread = format!("label --local -f {} a=b -o json", file.path().display());
    let reread = place.kubectl(&reread).await.ok();
    let reread = serde_json::Deserializer::from_str(&reread).into_iter::<Value>();
    let reread: Vec<_> = reread.map(|map| map.unwrap()["data"].clone()).collect();
    let stored = parsed(&place.kubectl("get cm -o json").await.ok());
    assert_eq!(
        reread,
        [0, 1, 2].map(|at| stored["items"][at]["data"].clone())
    );
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    let place = Place::empty().await;
    let odd = "\u{1b}[2J\u{7}\u{7f}\u{9b}\r\u{202e}";
    place.create_map("odd", json!({ "text": odd })).await;
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": "odd" }, "message": odd,
        "involvedObject": { "namespace": place.namespace },
    });
    place.create("events", &event).await;
    for args in [
        "events",
        "cm -o json",
        "cm -o yaml",
        "cm -o custom-columns=A:data.text,B:data",
    ] {
        let out = place.get(args).await.ok();
        assert_has(&out, &["[2J"]);
        let is_plain = |c: char| c.is_ascii_graphic() || c == ' ' || c == '\n';
        assert!(out.chars().all(is_plain), "{args}: {out:?}");
    }
    let json = place.get("cm odd -o json").await.ok();
    assert_eq!(parsed(&json)["data"]["text"], odd);
}

#[tokio::test]
async fn counts_are_per_kind() {
    let shop = Place::shop().await;
    assert_eq!(shop.get("pods --count -l app=none").await.ok(), "0\n");
    let counts = shop.get("pods,deploy --count --from cache").await.ok();
    assert_eq!(counts, "3 pods\n1 deployments.apps\n");
}

#[tokio::test]
async fn a_closed_pipe_ends_the_command_quietly() {
    let shop = Place::shop().await;
    for args in ["pods", "pods -o yaml", "pods -o name --watch"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = shop.command(args);
        let child = command.stdout(writer).stderr(Stdio::piped()).spawn();
        let ended = child.unwrap().wait_with_output().await.unwrap();
        assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));
    }
}

#[tokio::test]
async fn no_match_succeeds_and_says_so_as_kubectl_does() {
    let shop = Place::shop().await;
    let ours = run(&mut shop.command("pods -l app=none")).await;
    let theirs = shop.kubectl("get pods -l app=none").await;
    assert_eq!(
        (ours.code, ours.out, ours.err),
        (Some(0), theirs.out, theirs.err)
    );
}
