//! Choosing the cluster and the namespace.

use std::fs;

use crate::support::{Place, run, trimtab};

/// The current context has an empty namespace, and the context `shop` has the shop's.
fn kubeconfig(shop: &Place) -> String {
    let (url, token, namespace) = (shop.plane.url(), shop.plane.token(), &shop.namespace);
    format!(
        "# My clusters
apiVersion: v1
kind: Config
current-context: home
preferences: {{}}
clusters:
- name: local
  cluster:
    server: {url}
    certificate-authority: ca.crt  # beside this file
users:
- name: me
  user:
    token: {token}
contexts:
- name: home
  context: {{cluster: local, user: me, namespace: nothing-here}}
- name: shop
  context: {{cluster: local, user: me, namespace: {namespace}}}
"
    )
}

fn folder(shop: &Place) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(
        shop.plane.dir().join("ca.crt"),
        folder.path().join("ca.crt"),
    )
    .unwrap();
    folder
}

#[tokio::test]
async fn the_flag_beats_the_variable_and_the_context_gives_the_namespace() {
    let shop = Place::shop().await;
    let folder = folder(shop);
    let file = folder.path().join("config");
    fs::write(&file, kubeconfig(shop)).unwrap();

    let mut current = trimtab("get pods --count");
    assert_eq!(run(current.env("KUBECONFIG", &file)).await.ok(), "0\n");
    let mut chosen = trimtab("get pods --count --context shop --kubeconfig");
    chosen.arg(&file).env("KUBECONFIG", "missing");
    assert_eq!(run(&mut chosen).await.ok(), "3\n");
    let mut unknown = trimtab("get pods --context shpo");
    let unknown = run(unknown.env("KUBECONFIG", &file)).await;
    unknown.fails_with(&[r#"no context is named "shpo""#]);
}

#[tokio::test]
async fn a_kubeconfig_works_as_people_save_it() {
    let shop = Place::shop().await;
    let (folder, text) = (folder(shop), kubeconfig(shop));
    let json: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (form, bytes) in [
        (
            "UTF-16",
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("BOM and CRLF", windows.into_bytes()),
        (
            "empty documents",
            format!("---\n{text}---\n# end\n---\n").into(),
        ),
        (
            "JSON",
            format!("\u{feff}{json:#}").replace("  ", "\t").into(),
        ),
    ] {
        let file = folder.path().join(form);
        fs::write(&file, bytes).unwrap();
        let mut command = trimtab("get pods --count --context shop --kubeconfig");
        assert_eq!(run(command.arg(file)).await.ok(), "3\n", "{form}");
    }
}

#[tokio::test]
async fn the_home_folders_file_is_used_and_a_wrong_authority_is_named() {
    let shop = Place::shop().await;
    let (home, authority) = (
        tempfile::tempdir().unwrap(),
        shop.plane.dir().join("ca.crt"),
    );
    let file = home.path().join(".kube/config");
    fs::create_dir(home.path().join(".kube")).unwrap();
    let mut command = trimtab("get pods --count --context shop");
    command.env("HOME", home.path());

    fs::write(
        &file,
        kubeconfig(shop).replace("ca.crt", authority.to_str().unwrap()),
    )
    .unwrap();
    assert_eq!(run(&mut command).await.ok(), "3\n");
    fs::write(
        &file,
        kubeconfig(shop).replace("certificate-authority", "#"),
    )
    .unwrap();
    run(&mut command)
        .await
        .fails_with(&["certificate-authority"]);
}
