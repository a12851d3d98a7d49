//! A manager that campaigns for a Lease. It prints the JSON string "started", and then
//! "reconciled" for each reconcile of a ConfigMap in the Lease's namespace.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use trimtab::{
    Action, Context, Controller, Manager, Object,
    manager::{Namespaces, Options},
};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (kubeconfig, namespace, lease) = match &arguments[..] {
        [file, namespace, lease, setting] if !file.is_empty() && setting == "default" => {
            (file, namespace, lease)
        }
        _ => bail!("usage: KUBECONFIG NAMESPACE LEASE default"),
    };
    let mut options = Options::default();
    options.connection.kubeconfig = Some(kubeconfig.into());
    options.namespaces = Namespaces::Named(vec![namespace.clone()]);
    options.leader_election.enabled = true;
    options.leader_election.namespace = Some(namespace.clone());
    let manager = Manager::with_options(options).leader_election_id(lease);
    let manager = manager.add(Controller::of::<ConfigMap>("maps").reconcile(announce));
    println!(r#""started""#);
    Ok(manager.run().await?)
}

async fn announce(_: Object<ConfigMap>, _: Context) -> Result<Action> {
    println!(r#""reconciled""#);
    Ok(Action::Done)
}
