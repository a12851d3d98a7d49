//! Requests and replies at their limits.

use trimtab::api::{
    Api,
    raw::{Request, Verb},
};
use trimtab_testkit::{Fault, proxy::Reply};

use super::*;

async fn request(f: &Fixture, verb: Verb) -> Request {
    let resource = f.client.api().resource(&maps()).await.unwrap();
    Request::new(verb, &resource).namespace(Some(&f.ns))
}

/// Past the proxy, which has limits of its own.
async fn create_directly(f: &Fixture, object: Value) -> trimtab::api::Result<u16> {
    let request = request(f, Verb::Create).await;
    let request = request.body("application/json", object.to_string().into());
    let reply = Api::new(f.plane.config())?.send(request).await?;
    Ok(reply.status.as_u16())
}

#[tokio::test]
async fn a_write_that_draws_a_hundred_warnings_succeeds() {
    let f = Fixture::new().await;
    let mut object = json!({ "metadata": { "name": "a" } });
    (0..100).for_each(|n| object[format!("unknown{n}")] = true.into());
    assert_eq!(create_directly(&f, object).await.unwrap(), 201);
}

#[tokio::test]
async fn a_write_that_is_too_large_gets_the_servers_answer() {
    let f = Fixture::new().await;
    for size in [3 << 20, 16 << 20] {
        let object = json!({ "metadata": { "name": "a" }, "data": { "v": "x".repeat(size) } });
        let error = create_directly(&f, object).await.unwrap_err();
        assert_eq!(error.status().map(|it| it.code), Some(413), "{error}");
    }
}

#[tokio::test]
async fn a_refusal_is_read_up_to_its_limit() {
    let f = Fixture::new().await;
    for (size, expected) in [(32 << 20, "(403)"), ((32 << 20) + 1, "larger than 32 MiB")] {
        let refusal = Fault::Fail(Reply::text(403, "x".repeat(size)));
        f.proxy
            .rule_times(1, |it| it.is("get", "configmaps"), refusal);
        let get = request(&f, Verb::Get).await.name("a");
        let error = f.client.api().send(get).await.unwrap_err().to_string();
        assert!(error.ends_with(expected), "{error}");
    }
}
