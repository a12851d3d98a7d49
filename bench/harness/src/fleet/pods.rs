//! Pods in workloads of 1 to 30 replicas, 40 to a node and 200 to a namespace.

use anyhow::{Context, Result};
use fastrand::Rng;
use trimtab_contender::protocol::Name;

use super::stencil::{Prototype, Stencil};
use super::text::{moment, pick, sha256, suffix, time_after, uid, words};
use super::{Stored, blueprint, namespace, namespaces};
use crate::cluster::Cluster;

const PODS_PER_NODE: usize = 40;
const REPLICAS: [usize; 20] = [1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 5, 10, 30];
const TOKEN_VOLUME: &str = "kube-api-access-";

pub(crate) struct Pods {
    stencils: Vec<Stencil>,
    /// The workload of each Pod.
    workloads: Vec<usize>,
}

/// What the replicas of a workload share, and no rewrite changes.
struct Workload {
    stencil: usize,
    namespace: String,
    app: String,
    revision: String,
    owner: String,
    team: String,
    tier: &'static str,
}

impl Pods {
    /// Plans `count` Pods, and has the server admit one of each template.
    pub(crate) async fn new(cluster: &Cluster, count: usize) -> Result<Self> {
        Prototype::prepare(cluster).await?;
        let mut rng = Rng::with_seed(1);
        let mut stencils = Vec::new();
        for shape in blueprint::SHAPES {
            stencils.push(stencil(cluster, &mut rng, shape).await?);
        }
        let replicas = |workload| std::iter::repeat_n(workload, pick(&mut rng, &REPLICAS));
        let workloads = (0..).flat_map(replicas).take(count).collect();
        Ok(Self {
            stencils,
            workloads,
        })
    }

    /// A Pod's name. Numbers past the planned count are spare Pods.
    pub(crate) fn name(&self, number: usize) -> Name {
        let Workload {
            namespace,
            app,
            revision,
            ..
        } = self.workload(number);
        let name = format!(
            "{app}-{revision}-{}",
            suffix(&mut seeded("name", number, 0), 5)
        );
        Name { namespace, name }
    }

    /// A Pod as etcd holds it. Each `rewrite` has new images, settings, containers and times.
    pub(crate) fn stored(&self, number: usize, rewrite: usize) -> Stored {
        let (workload, Name { namespace, name }) = (self.workload(number), self.name(number));
        let mut release = seeded("release", self.workload_number(number), rewrite);
        let [checksum, image] = [(); 2].map(|()| sha256(&mut release));
        let [tag, setting] = [7, 12].map(|length| suffix(&mut release, length));

        let mut lasting = seeded("pod", number, 0);
        let node = lasting.usize(..(self.workloads.len() / PODS_PER_NODE).max(1));
        let (uid, volume) = (uid(&mut lasting), suffix(&mut lasting, 5));
        let phases = ["Pending", "Succeeded", "Failed"];
        let phase = phases
            .get(lasting.usize(..20))
            .copied()
            .unwrap_or("Running");
        let is_up = phase == "Running";

        let mut own = seeded("run", number, rewrite);
        let [b, c, d] = [(); 3].map(|()| own.u8(64..250));
        let started = moment(&mut own);
        let json = self.stencils[workload.stencil].fill(|hole| match hole {
            "name" => name.clone(),
            "namespace" => namespace.clone(),
            "uid" => uid.clone(),
            "app" => workload.app.clone(),
            "revision" => workload.revision.clone(),
            "owner" => workload.owner.clone(),
            "team" => workload.team.clone(),
            "tier" => workload.tier.into(),
            "checksum" => checksum.clone(),
            "image" => image.clone(),
            "tag" => tag.clone(),
            "release" => setting.clone(),
            "volume" => format!("{TOKEN_VOLUME}{volume}"),
            "node" => format!("node-{node}"),
            "hostip" => format!("10.1.{}.{}", node / 250, node % 250 + 1),
            "podip" => format!("10.{b}.{c}.{d}"),
            "phase" => phase.into(),
            "ready" => if is_up { "True" } else { "False" }.into(),
            "up" => format!(r#""ready":{is_up}"#),
            "restarts" => format!(r#""restartCount":{}"#, own.u8(..30).saturating_sub(23)),
            "time" => time_after(&mut own, started),
            _ => sha256(&mut own),
        });
        (format!("/registry/pods/{namespace}/{name}"), json)
    }

    fn workload_number(&self, pod: usize) -> usize {
        self.workloads.get(pod).copied().unwrap_or(pod)
    }

    fn workload(&self, pod: usize) -> Workload {
        let number = self.workload_number(pod);
        let rng = &mut seeded("workload", number, 0);
        let stencil = rng.usize(..self.stencils.len());
        Workload {
            stencil,
            namespace: namespace(rng.usize(..namespaces(self.workloads.len()))),
            app: format!("{}-{number}", words(&mut seeded("app", stencil, 0), 2, "-")),
            revision: suffix(rng, 10),
            owner: uid(rng),
            team: format!("team-{}", rng.u8(..50)),
            tier: pick(rng, &["web", "api", "batch", "data"]),
        }
    }
}

/// A generator of its own for each purpose, number and rewrite.
fn seeded(purpose: &str, number: usize, rewrite: usize) -> Rng {
    let parts = purpose.bytes().map(usize::from).chain([number, rewrite]);
    Rng::with_seed(parts.fold(0, |seed, part| Rng::with_seed(seed ^ part as u64).u64(..)))
}

async fn stencil(cluster: &Cluster, rng: &mut Rng, shape: [usize; 4]) -> Result<Stencil> {
    let (object, status) = blueprint::pod(rng, shape);
    let prototype = Prototype {
        api: "/api/v1",
        plural: "pods",
        object,
        manager: "kube-controller-manager",
        status: Some((status, "kubelet")),
    };
    let pod = prototype.admit(cluster).await?;
    let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
    let token_volume = volumes
        .filter_map(|volume| volume["name"].as_str())
        .find(|name| name.starts_with(TOKEN_VOLUME))
        .context("the server gave a Pod no service account token")?;
    let stand_ins = [
        (token_volume, "volume"),
        (blueprint::HOST_IP, "hostip"),
        (blueprint::POD_IP, "podip"),
        ("Running", "phase"),
        (r#""ready":true"#, "up"),
        (r#""restartCount":0"#, "restarts"),
    ];
    Ok(Stencil::cut(&pod, &stand_ins))
}
