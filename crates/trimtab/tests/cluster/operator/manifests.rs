use clap::Parser;
use k8s_openapi::api::core::v1::Node;
use trimtab::{
    Scope,
    manager::Flags,
    webhook::{Conversion, Webhooks},
};

use super::*;

#[derive(Parser)]
struct Program {
    #[command(flatten)]
    flags: Flags,
}

/// What the subcommand would print for these arguments, which are split at `|`.
fn manifests(line: &str, setup: impl FnOnce(Manager) -> Manager) -> trimtab::Result<Vec<Value>> {
    let options = Program::parse_from(line.split('|')).flags.options()?;
    let chosen = options.print_manifests.clone().unwrap();
    setup(kiosks(Manager::with_options(options), |it| {
        it.reads::<Node>()
    }))
    .manifests(&chosen)
}

fn find<'a>(objects: &'a [Value], kind: &str, namespace: Option<&str>) -> &'a Value {
    let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["namespace"] == json!(namespace);
    objects.iter().find(is_it).unwrap()
}

fn rules(role: &Value) -> Vec<String> {
    let line =
        |rule: &Value| format!("{} {}", rule["resources"][0], rule["verbs"]).replace('"', "");
    role["rules"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn named_namespaces_get_roles_and_only_cluster_kinds_a_cluster_role() {
    let line = "op|--namespaces=a,b|manifests|--name=kiosk|--no-metrics";
    let objects = manifests(line, |it| it).unwrap();
    let role = |kind, namespace| rules(find(&objects, kind, namespace));
    assert_eq!(role("ClusterRole", None), ["nodes [get,list,watch]"]);
    assert_eq!(
        role("Role", Some("b")),
        [
            "configmaps [create,delete,get,list,patch,watch]",
            "events [create,patch]",
            "kiosks [get,list,patch,watch]",
            "kiosks/finalizers [update]",
            "kiosks/status [update]",
        ]
    );
    assert_eq!(
        role("Role", Some("kiosk-system")),
        ["leases [create]", "leases [get,update,watch]"]
    );
}

#[test]
fn the_pod_is_given_arguments_that_the_manager_takes_and_the_kubelet_leaves_alone() {
    let line = "op|--namespace-selector=team in (a)|manifests|--name=kiosk|--|--context=$(HOME)";
    let objects = manifests(line, |it| it.webhooks(Webhooks::new())).unwrap();
    let pod = &find(&objects, "Deployment", Some("kiosk-system"))["spec"]["template"]["spec"];
    let args: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
    let program = Program::parse_from(["op".to_owned()].into_iter().chain(args));
    let options = program.flags.options().unwrap();
    assert_eq!(options.connection.context.unwrap(), "$$(HOME)");
    assert!(matches!(
        options.namespaces,
        trimtab::manager::Namespaces::Matching(_)
    ));
    assert!(options.leader_election.enabled && options.metrics.is_secure());
    let mount = &pod["containers"][0]["volumeMounts"][0]["mountPath"];
    assert!(
        options
            .webhooks
            .server
            .certificate
            .cert
            .starts_with(mount.as_str().unwrap())
    );
}

#[test]
fn a_converted_definition_names_the_service_and_its_certificate() {
    let webhooks = Webhooks::new().conversion(Conversion::<Kiosk>::hub().spoke::<v2::Kiosk>());
    let objects = manifests("op|manifests|--name=kiosk|-n|here", |it| {
        it.webhooks(webhooks)
    })
    .unwrap();
    let definition = find(&objects, "CustomResourceDefinition", None);
    let service = &definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
    assert_eq!(
        *service,
        json!({ "name": "kiosk-webhooks", "namespace": "here", "path": "/convert" })
    );
    let annotations = &definition["metadata"]["annotations"];
    assert_eq!(
        annotations["cert-manager.io/inject-ca-from"],
        "here/kiosk-webhooks"
    );
    let certificate = find(&objects, "Certificate", Some("here"));
    assert_eq!(
        certificate["spec"]["dnsNames"],
        json!(["kiosk-webhooks.here.svc"])
    );
}

#[test]
fn mistakes_are_named() {
    for (line, cause) in [
        ("op|manifests|--name=A\nb", "--name"),
        ("op|manifests|--name=view", "Kubernetes' own"),
        ("op|manifests|--name=1st", "start with a letter"),
        ("op|manifests|--name=a|--namespace=a.b", "--namespace"),
        ("op|manifests|--name=a|--image=a b", "--image"),
    ] {
        let error = manifests(line, |it| it).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let twice = manifests("op|manifests|--name=a", |it| it.crd::<v2::Kiosk>());
    assert!(twice.unwrap_err().to_string().contains("merge_crds"));
}

#[tokio::test]
async fn a_set_up_that_declares_scopes_needs_no_kubeconfig() {
    let program = Program::parse_from(["op", "--kubeconfig=/absent", "manifests"]);
    let manager = Manager::with_options(program.flags.options().unwrap());
    let client = manager.client().await.unwrap();
    client.cache().declare::<Secret>(Scope::new()).unwrap();
    let error = manager.start().await.err().unwrap();
    assert!(error.to_string().contains("`run`"), "{error}");
}

mod v2 {
    #[derive(
        kube::CustomResource,
        Clone,
        Debug,
        serde::Serialize,
        serde::Deserialize,
        schemars::JsonSchema,
    )]
    #[kube(
        group = "operator.example.com",
        version = "v2",
        kind = "Kiosk",
        namespaced
    )]
    pub(crate) struct KioskSpec {
        pub(crate) map: String,
    }

    impl From<super::Kiosk> for Kiosk {
        fn from(super::Kiosk { metadata, spec, .. }: super::Kiosk) -> Self {
            Self {
                metadata,
                spec: KioskSpec { map: spec.map },
            }
        }
    }

    impl From<Kiosk> for super::Kiosk {
        fn from(Kiosk { metadata, spec }: Kiosk) -> Self {
            Self {
                metadata,
                spec: super::KioskSpec { map: spec.map },
                status: None,
            }
        }
    }
}
