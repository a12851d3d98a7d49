//! Neither a Secret's data nor a token shows in an error, in `Debug` output or in a log.

use k8s_openapi::api::core::v1::Secret;
use trimtab::{
    Client,
    client::{Paging, Patch},
    webhook::Change,
};

use super::*;
use crate::api::Log;

/// The value as text, in base64 and as `Debug` prints bytes, and a value of the wrong type.
const PRIVATE: [&str; 4] = ["hunter", "aHVudGVy", "104, 117, 110", "7654321"];

#[track_caller]
fn assert_hidden(shown: &[String]) {
    let quotes = |text: &&String| PRIVATE.iter().any(|it| text.contains(it));
    let leaks: Vec<_> = shown.iter().filter(quotes).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[tokio::test]
async fn no_refused_write_quotes_a_secret() {
    let f = Fixture::new().await;
    let (kind, key) = (kind_of::<Secret>(), (&*f.ns, "a"));
    let data = json!({ "data": { "key": "aHVudGVy" } });
    f.outside.put(&kind, key, data).await;
    let secrets = f.client.dynamic(kind.clone()).view::<Value>();
    let mut errors = Vec::new();
    for mistake in [
        json!({ "stringData": { "pin": 7_654_321 } }),
        json!({ "stringData": { "key": ["hunter"] } }),
        json!({ "stringData": "hunter" }),
        json!({ "data": ["aHVudGVy"] }),
        json!({ "data": { "key": { "v": "aHVudGVy" } } }),
        json!({ "data": { "key": [7_654_321] } }),
        json!({ "data": { "key": "hunter!" } }),
        json!({ "data": { "no key": "aHVudGVy" } }),
        json!({ "type": "kubernetes.io/dockerconfigjson", "data": { ".dockerconfigjson": "aHVudGVy" } }),
    ] {
        let whole = named(&kind, key, mistake.clone());
        let add =
            |(field, value)| json!({ "op": "add", "path": format!("/{field}"), "value": value });
        let operations = mistake.as_object().unwrap().iter().map(add).collect();
        let new = named(&kind, (&f.ns, "b"), mistake.clone());
        errors.extend([
            secrets.create(&new).await.unwrap_err(),
            secrets.force_apply(&new).await.unwrap_err(),
            secrets.force_apply(&whole).await.unwrap_err(),
            secrets.replace(&whole).await.unwrap_err(),
        ]);
        for patch in [
            Patch::Merge(mistake.clone()),
            Patch::Strategic(mistake),
            Patch::Json(operations),
        ] {
            errors.extend(secrets.patch(key, &patch).await.err());
        }
    }
    for patch in [
        Patch::Json(json!([{ "op": "test", "path": "/data/key", "value": "aHVudGVyMg==" }])),
        Patch::Json(json!([{ "op": "replace", "path": "/data/a/b", "value": "aHVudGVy" }])),
        Patch::Json(json!([{ "op": "typo", "path": "/data/a", "value": "aHVudGVy" }])),
        Patch::Strategic(json!({ "$patch": "typo", "data": { "key": "aHVudGVy" } })),
        Patch::Strategic(json!({ "data": { "$retainKeys": ["b"], "key": "aHVudGVy" } })),
    ] {
        errors.extend(secrets.patch(key, &patch).await.err());
    }
    let names_the_field = |error: &trimtab::Error| error.to_string().contains(".stringData.pin");
    assert!(errors.iter().any(names_the_field));
    let show = |error: &trimtab::Error| match error {
        trimtab::Error::Api(error) => format!("{error} {error:?}"),
        other => other.to_string(),
    };
    assert_hidden(&errors.iter().map(show).collect::<Vec<_>>());
}

#[tokio::test]
async fn no_read_and_no_log_shows_a_secret_or_the_token() {
    #[derive(Debug, serde::Deserialize)]
    #[expect(dead_code, reason = "decoding it fails")]
    struct Numbers {
        data: std::collections::BTreeMap<String, u32>,
    }
    let f = Fixture::new().await;
    let (kind, key) = (kind_of::<Secret>(), (&*f.ns, "a"));
    let data = json!({ "data": { "key": "aHVudGVy" } });
    f.outside.put(&kind, key, data.clone()).await;
    f.outside.put(&kind, (&f.ns, "b"), data).await;

    let log = Log::capture_at(tracing::Level::TRACE);
    let mut config = f.plane.config();
    config.auth_info = kube::config::AuthInfo::default();
    config.auth_info.token = Some(f.plane.token().into());
    let client = Client::new(config).unwrap();
    let secrets = client.of::<Secret>();
    let secret = secrets.require(key).await.unwrap();
    let by_value = Paging::new().sort_by("data.key").limit(1);
    let review = Change::Create(Secret::clone(&secret));
    assert_hidden(&[
        format!(
            "{secret:?} {:?}",
            secret.object().view::<Numbers>().decode()
        ),
        format!("{:?}", secrets.page(&f.here(), &by_value).await),
        format!("{:?}", secrets.subscribe(&f.here()).next().await),
        format!(
            "{:?}",
            secrets.update(key, |it| it.immutable = Some(true)).await
        ),
        format!("{:?}", secrets.update(key, |it| it.data = None).await),
        format!("{:?}", secrets.delete(key).await),
        format!("{:?} {review:?}", client.cache().status()),
    ]);
    let log = log.text();
    assert!(log.contains("TRACE") && !log.contains(f.plane.token()));
    assert_hidden(&[log]);
}
