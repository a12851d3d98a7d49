//! One watch of the cluster in place of many watches of namespaces.

use super::*;

/// Reads three namespaces, each with one ConfigMap, where two may have a watch each.
async fn read_three(f: &Fixture, namespaces: &[String]) {
    f.declare(Scope::new().cluster_wide_beyond(2));
    for (number, namespace) in namespaces.iter().enumerate() {
        let is_wide = |it: &Request| it.resource == "configmaps" && it.namespace.is_empty();
        f.put_in(namespace, "a", "1").await;
        assert_eq!(f.names(&Query::new().namespace(namespace)).await, ["a"]);
        assert_eq!(f.proxy.count(is_wide) > 0, number == 2);
    }
    for namespace in namespaces {
        f.put_in(namespace, "b", "1").await;
        f.until_names(&Query::new().namespace(namespace), &["a", "b"])
            .await;
    }
}

#[tokio::test]
async fn past_the_declared_number_of_namespaces_one_watch_serves_them_all() {
    let f = Fixture::new().await;
    read_three(&f, &[f.ns.clone(), namespace().await, namespace().await]).await;
    assert_eq!(f.until_watches(1).await[0].namespace, "");
}

#[tokio::test]
async fn without_rights_to_the_cluster_each_namespace_keeps_its_watch() {
    let (f, user) = Fixture::as_user("cache-not-widened").await;
    let namespaces = [f.ns.clone(), namespace().await, namespace().await];
    for namespace in &namespaces {
        f.grant(&user, namespace, &["list", "watch"]).await;
    }
    read_three(&f, &namespaces).await;
    f.until_watches(3).await;
}
