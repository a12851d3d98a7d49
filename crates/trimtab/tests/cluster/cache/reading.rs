//! Gets, lists, pages and indexes.

use super::*;

#[tokio::test]
async fn lists_gets_and_subscriptions_follow_the_server_and_own_writes() {
    let f = Fixture::new().await;
    f.put("a", "1").await;
    assert_eq!(f.value("a").await.unwrap(), "1");
    assert_eq!(f.value("absent").await, None);
    assert_eq!(f.names(&f.here()).await, ["a"]);
    let mut events = f.follow(&f.here()).await;

    f.put("b", "1").await;
    f.until_names(&f.here().label_eq("v", "1"), &["a", "b"])
        .await;
    f.write("a", "2").await.unwrap();
    assert_eq!(f.names(&f.here().field_eq("data.v", "2")).await, ["a"]);
    f.client.delete::<ConfigMap>((&f.ns, "b")).await.unwrap();
    assert_eq!(f.value("b").await, None);
    assert_eq!(
        take(&mut events, 3).await,
        ["added b", "changed a", "deleted b"]
    );
}
