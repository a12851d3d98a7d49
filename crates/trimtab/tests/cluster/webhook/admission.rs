use k8s_openapi::api::core::v1::{Container, Pod};
use kube::{
    Api, CustomResourceExt,
    api::{ApiResource, DynamicObject, Patch, PostParams},
};
use trimtab::webhook::{FieldErrors, Operation};

use super::*;

/// Knows less than its definition allows.
#[derive(kube::CustomResource, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "admission.example.com",
    version = "v1",
    kind = "Gadget",
    namespaced,
    schema = "disabled"
)]
struct GadgetSpec {
    size: Option<i32>,
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Part {
    name: String,
    colour: Option<String>,
}

/// One webhook, in force in a namespace of its own.
struct Fixture {
    plane: &'static ControlPlane,
    ns: String,
    server: Server,
    registered: Vec<Value>,
    gadgets: Api<DynamicObject>,
}

impl Fixture {
    async fn new(hook: Hook) -> Self {
        let plane = ControlPlane::shared().await;
        let mut definition = json!(Gadget::crd());
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        definition["spec"]["versions"][0]["schema"] = json!({"openAPIV3Schema": open});
        definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
        plane.apply("default", &definition).await.unwrap();

        let ns = plane.namespace().await.unwrap();
        let webhooks = Webhooks::new()
            .hook(hook.namespace_selector(labelled("kubernetes.io/metadata.name", &ns)))
            .client(trimtab::Client::new(plane.config()).unwrap());
        let server = webhooks.clone().serve(&options(plane)).await.unwrap();
        let port = server.local_addr().port();
        let manifests = webhooks
            .manifests(&ns, &plane.webhook_client_config(port))
            .unwrap();
        let configurations = (manifests.mutating, manifests.validating);
        Self {
            registered: plane
                .register_webhooks(port, &configurations)
                .await
                .unwrap(),
            gadgets: Api::namespaced_with(plane.client(), &ns, &ApiResource::erase::<Gadget>(&())),
            plane,
            ns,
            server,
        }
    }

    async fn create(&self, name: &str, spec: Value) -> kube::Result<DynamicObject> {
        self.gadgets
            .create(&PostParams::default(), &gadget(name, spec))
            .await
    }

    async fn patch(&self, name: &str, spec: Value) -> kube::Result<DynamicObject> {
        let patch = Patch::Merge(json!({"spec": spec}));
        self.gadgets.patch(name, &Default::default(), &patch).await
    }
}

fn gadget(name: &str, spec: Value) -> DynamicObject {
    DynamicObject::new(name, &ApiResource::erase::<Gadget>(&())).data(json!({"spec": spec}))
}

#[tokio::test]
async fn a_validator_judges_creates_updates_and_deletes() {
    let hook = Hook::validating::<Gadget>(async |change, request| match change {
        Change::Create(new) => {
            let mut errors = FieldErrors::new();
            if new.spec.size.is_none() {
                errors.required("spec.size", "choose one");
                errors.invalid("spec.parts", "too few");
            }
            errors.check(&request)
        }
        Change::Update { old, new } if new.spec.size < old.spec.size => {
            Err(Refusal::denied("cannot shrink"))
        }
        Change::Delete(old) if old.spec.size != Some(9) => Err(Refusal::denied("not full")),
        _ => Ok(()),
    });
    let all = [Operation::Create, Operation::Update, Operation::Delete];
    let fixture = Fixture::new(hook.operations(all)).await;

    let status = refusal(fixture.create("a", json!({})).await);
    assert!(status.is_invalid() && status.code == 422, "{status:?}");
    assert_mentions(
        &status.message,
        r#"Gadget "a" is invalid: spec.size: Required value: choose one"#,
    );
    let causes = status.details.unwrap().causes;
    let fields: Vec<_> = causes.iter().map(|cause| &cause.field).collect();
    assert_eq!(fields, ["spec.size", "spec.parts"]);

    fixture.create("a", json!({"size": 2})).await.unwrap();
    let status = refusal(fixture.patch("a", json!({"size": 1})).await);
    assert!(status.is_forbidden());
    assert_mentions(&status.message, "cannot shrink");
    let delete = async || fixture.gadgets.delete("a", &Default::default()).await;
    assert_mentions(&refusal(delete().await).message, "not full");
    fixture.patch("a", json!({"size": 9})).await.unwrap();
    delete().await.unwrap();
}

#[tokio::test]
async fn warnings_reach_the_sender_whatever_the_verdict() {
    let fixture = Fixture::new(Hook::validating::<Gadget>(async |change, request| {
        request.warn("gadgets are\nout of fashion");
        change
            .object()
            .spec
            .size
            .map(drop)
            .ok_or(Refusal::denied("no size"))
    }))
    .await;
    for (spec, code) in [(json!({}), 403), (json!({"size": 1}), 201)] {
        let request = http::Request::post(fixture.gadgets.resource_url())
            .header("content-type", "application/json")
            .body(serde_json::to_vec(&gadget("a", spec)).unwrap().into());
        let response = fixture.plane.client().send(request.unwrap()).await.unwrap();
        assert_eq!(response.status(), code);
        assert_eq!(
            response.headers()["warning"],
            r#"299 - "gadgets are out of fashion""#
        );
    }
}

#[tokio::test]
async fn a_defaulter_keeps_the_fields_that_its_type_does_not_know() {
    let fixture = Fixture::new(Hook::defaulting::<Gadget>(async |mut gadget, _| {
        let spec = &mut gadget.spec;
        spec.size.get_or_insert(3);
        if !spec.parts.iter().any(|part| part.name == "base") {
            let name = "base".to_owned();
            spec.parts.insert(0, Part { name, colour: None });
        }
        for part in &mut spec.parts {
            part.colour.get_or_insert("red".to_owned());
        }
        Ok(gadget)
    }))
    .await;
    let parts =
        json!([{"name": "lid", "hinge": {"side": 1}}, {"name": "leg", "colour": "blue", "n": 4}]);
    let stored = fixture
        .create("a", json!({"newer": true, "parts": parts}))
        .await;
    let wanted = json!({"newer": true, "size": 3, "parts": [
        {"name": "base", "colour": "red"},
        {"name": "lid", "colour": "red", "hinge": {"side": 1}},
        {"name": "leg", "colour": "blue", "n": 4},
    ]});
    assert_eq!(stored.unwrap().data["spec"], wanted);
    for patch in [json!({"size": null}), json!({"size": 3})] {
        assert_eq!(
            fixture.patch("a", patch).await.unwrap().data["spec"],
            wanted
        );
    }
}

#[tokio::test]
async fn a_defaulter_adds_a_sidecar_to_a_pod_and_leaves_its_managers() {
    let fixture = Fixture::new(Hook::defaulting::<Pod>(async |mut pod, _| {
        pod.spec.get_or_insert_default().containers.push(Container {
            name: "sidecar".to_owned(),
            image: Some("proxy".to_owned()),
            ..Container::default()
        });
        Ok(pod)
    }))
    .await;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"},
        "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let stored = fixture.plane.apply(&fixture.ns, &pod).await.unwrap();
    assert_eq!(stored["spec"]["containers"][1]["name"], "sidecar");
    assert_eq!(stored["metadata"]["managedFields"][0]["operation"], "Apply");
    let path = r#"requests_total{code="200",webhook="/mutate--v1-pod"} 1"#;
    assert_mentions(&metrics(&fixture.server), path);
}

#[tokio::test]
async fn a_bad_object_an_error_or_a_panic_refuses_only_its_own_request() {
    let hook = Hook::validating::<Gadget>(async |change, _| match change.object().spec.size {
        Some(13) => panic!("unlucky"),
        size => Ok(u8::try_from(size.unwrap_or(0)).map(drop)?),
    });
    // A reply that the server could not match to its request would let these through.
    let fixture = Fixture::new(hook.ignore_failures()).await;
    for (size, code, message) in [
        (
            json!("hunter2"),
            400,
            "cannot decode the new Gadget: spec.size",
        ),
        (json!(13), 500, "the webhook panicked"),
        (json!(-1), 500, "out of range"),
    ] {
        let status = refusal(fixture.create("a", json!({"size": size})).await);
        assert_mentions(&status.message, message);
        assert!(
            status.code == code && !status.message.contains("hunter2"),
            "{status:?}"
        );
    }
    fixture.create("a", json!({"size": 1})).await.unwrap();
    assert_mentions(
        &metrics(&fixture.server),
        "\ncontroller_runtime_webhook_panics_total 1\n",
    );
}

#[tokio::test]
async fn a_raw_handler_patches_a_subresource() {
    let hook = Hook::raw(
        Stage::Mutating,
        "/stamp/status",
        async |request: Request| {
            let old: Value = request.old_object()?.unwrap();
            let stamp = json!([
                request.subresource(),
                request.user().username.is_some(),
                old["spec"]
            ]);
            let add = json!([{"op": "add", "path": "/status/stamp", "value": stamp}]);
            Ok(serde_json::from_value(add)?)
        },
    );
    let fixture = Fixture::new(hook.resource("admission.example.com", "*", "gadgets/status")).await;
    fixture.create("a", json!({"size": 1})).await.unwrap();
    let patch = Patch::Merge(json!({"status": {"up": true}}));
    let stored = fixture
        .gadgets
        .patch_status("a", &Default::default(), &patch)
        .await;
    let wanted = json!({"up": true, "stamp": ["status", true, {"size": 1}]});
    assert_eq!(stored.unwrap().data["status"], wanted);
}

#[tokio::test]
async fn a_handlers_client_is_in_the_requests_namespace_and_honours_a_dry_run() {
    let fixture = Fixture::new(Hook::validating::<Gadget>(async |_, request| {
        let client = request.client()?;
        if client.get::<ConfigMap>("ticket").await?.is_some() {
            return Err(Refusal::denied("the ticket is taken"));
        }
        let mut ticket = ConfigMap::default();
        ticket.metadata.name = Some("ticket".to_owned());
        client.create(&ticket).await?;
        Ok(())
    }))
    .await;
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    fixture
        .gadgets
        .create(&dry_run, &gadget("a", json!({})))
        .await
        .unwrap();
    fixture.create("a", json!({})).await.unwrap();
    assert_mentions(
        &refusal(fixture.create("b", json!({})).await).message,
        "the ticket is taken",
    );
    let maps = Api::<ConfigMap>::namespaced(fixture.plane.client(), &fixture.ns);
    maps.get("ticket").await.unwrap();
}

#[tokio::test]
async fn the_kit_moves_a_manifests_service_to_loopback_and_takes_it_away_again() {
    let fixture = Fixture::new(Hook::validating::<Gadget>(async |_, _| {
        Err(Refusal::denied("closed"))
    }))
    .await;
    let plane = fixture.plane;
    plane
        .unregister_webhooks(&fixture.registered)
        .await
        .unwrap();
    fixture.create("a", json!({})).await.unwrap();

    let mut manifest = fixture.registered[0].clone();
    manifest["metadata"] = json!({"name": fixture.ns});
    manifest["webhooks"][0]["clientConfig"] = json!({"service": {
        "name": "webhook-service",
        "namespace": "system",
        "path": "/validate-admission-example-com-v1-gadget",
    }});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest.to_string()).unwrap();
    let port = fixture.server.local_addr().port();
    plane.register_webhooks_from(port, &file).await.unwrap();
    assert_mentions(
        &refusal(fixture.create("b", json!({})).await).message,
        "closed",
    );
}
