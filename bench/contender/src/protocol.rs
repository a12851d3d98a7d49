//! What the harness and a contender say to each other: one JSON value a line.

use serde::{Deserialize, Serialize};

/// The kind that a contender caches, across the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Pods.
    Pods,
    /// The benchmark's custom resource.
    Widgets,
    /// Secrets.
    Secrets,
}

impl Kind {
    /// The resource's plural name, as it appears on a contender's command line.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Widgets => "widgets",
            Self::Secrets => "secrets",
        }
    }

    /// The path that lists the kind in all namespaces.
    pub fn path(self) -> &'static str {
        match self {
            Self::Pods => "/api/v1/pods",
            Self::Widgets => "/apis/bench.example.com/v1/widgets",
            Self::Secrets => "/api/v1/secrets",
        }
    }
}

/// A contender's first line, printed as soon as its cache is synced.
#[derive(Debug, Serialize, Deserialize)]
pub struct Synced {
    /// Whether reads return handles that are decoded later. If not, every [`View`] is the same.
    pub lazy: bool,
}

/// One read of the cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Read {
    /// One object by name.
    Get(Name),
    /// The objects that match.
    List(Filter),
}

/// An object's address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

/// The queries that the benchmark asks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "lowercase")]
pub enum Filter {
    /// Every object.
    All,
    /// The fields `spec.nodeName=NODE,status.phase!=Succeeded,status.phase!=Failed`.
    Node {
        /// The node's name.
        node: String,
    },
    /// The label `app=APP` in one namespace.
    App {
        /// The namespace to look in.
        namespace: String,
        /// The label's value.
        app: String,
    },
    /// The labels `team in (A,B),tier!=web` across the cluster.
    Teams {
        /// Two different teams.
        teams: [String; 2],
    },
}

/// How far a read goes with each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    /// No further than the list or get.
    Handles,
    /// Decodes it to the kind's full type.
    Typed,
    /// Decodes it to [`SlimPod`](crate::SlimPod).
    Slim,
}

/// What the harness asks for.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Request {
    /// Answered by one [`Answer`] for each read.
    Check {
        /// The reads to answer.
        reads: Vec<Read>,
    },
    /// Answered by a [`Timing`].
    Time(Loop),
}

/// A measured loop: whole passes over `reads` until `millis` have gone, and at least one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    /// The reads of one pass.
    pub reads: Vec<Read>,
    /// How far each read goes.
    pub view: View,
    /// The time box.
    pub millis: u64,
    /// If not zero, each read runs once untimed and then this many times timed.
    pub repeats: u32,
    /// How many threads run the loop at once.
    pub threads: u32,
}

/// What a [`Loop`] did, summed over its threads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// Timed reads.
    pub reads: u64,
    /// Objects that the timed reads returned.
    pub objects: u64,
    /// Time spent in the timed reads.
    pub nanos: u64,
    /// Decodes that were remembered, untimed ones included.
    pub hits: u64,
    /// Decodes that were not.
    pub misses: u64,
}

/// A set of object versions, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// How many objects.
    pub count: u64,
    /// The wrapping sum of each object's 64-bit FNV-1a of `NAMESPACE/NAME/RESOURCEVERSION/`.
    pub digest: u64,
}

impl Answer {
    /// Adds an object, given as namespace, name and resourceVersion.
    pub fn add(&mut self, identity: [&str; 3]) {
        let bytes = identity.iter().flat_map(|part| part.bytes().chain(*b"/"));
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        self.count += 1;
        self.digest = self.digest.wrapping_add(hash);
    }
}
