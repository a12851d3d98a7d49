//! trimtab's side of the admission benchmark. `peers/go/admission` has the same two webhooks.

use std::{io, net::Ipv4Addr};

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::{EnvVar, Pod};
use trimtab::webhook::{Certificate, Change, FieldErrors, Options, Refusal, Request, Webhooks};

async fn default(mut pod: Pod, _: Request) -> Result<Pod, Refusal> {
    let labels = pod.metadata.labels.get_or_insert_default();
    labels.insert("example.com/defaulted".to_owned(), "true".to_owned());
    for container in pod.spec.iter_mut().flat_map(|spec| &mut spec.containers) {
        container.env.get_or_insert_default().push(EnvVar {
            name: "CLUSTER".to_owned(),
            value: Some("bench".to_owned()),
            value_from: None,
        });
    }
    Ok(pod)
}

async fn validate(change: Change<Pod>, request: Request) -> Result<(), Refusal> {
    let (pod, mut errors) = (change.object(), FieldErrors::new());
    let labels = pod.metadata.labels.as_ref();
    if !labels.is_some_and(|labels| labels.contains_key("team")) {
        errors.required("metadata.labels[team]", "name the owner");
    }
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    for (at, container) in containers.enumerate() {
        if container
            .image
            .as_ref()
            .is_some_and(|image| image.ends_with(":latest"))
        {
            errors.forbidden(format!("spec.containers[{at}].image"), "pin a version");
        }
    }
    errors.check(&request)
}

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [cert_dir, port] = &args[..] else {
        bail!("usage: CERT_DIR PORT");
    };
    let mut options = Options::default();
    options.address = (Ipv4Addr::LOCALHOST, port.parse()?).into();
    options.certificate = Certificate::in_folder(cert_dir);
    let webhooks = Webhooks::new()
        .defaulting::<Pod>(default)
        .validating::<Pod>(validate);
    let _server = webhooks.serve(&options).await?;
    println!("\"serving\"");
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(())
}
