//! The names in a new project, which have to suit Cargo, Rust and Kubernetes at once.

use anyhow::{Result, ensure};

/// The operator's Services add a suffix, and have 63 characters.
const LONGEST_NAME: usize = 54;
/// The kind of its lists adds `List`, and has 63 characters.
const LONGEST_KIND: usize = 59;
/// The name of the definition adds the plural, and has 253 characters.
const LONGEST_GROUP: usize = 189;

/// Rust's keywords and own crates, Cargo's folders, Kubernetes' roles, and what the project names
/// itself.
const TAKEN_NAMES: &str = "abstract alloc as async await become box break build const continue \
    core crate deps do dyn else enum examples extern false final fn for gen if impl in incremental \
    k8s-openapi kube let loop macro match mod move mut override priv proc-macro pub ref return \
    schemars self serde serde-json setup static std struct super test tokio trait trimtab true try \
    type typeof unsafe unsized use virtual where while yield admin cluster-admin edit view";

/// The types that the generated code, or a derive in it, uses.
const TAKEN_KINDS: &str = "Action Box Change Clone Condition ConfigMap Context ControlPlane \
    Controller CustomResource Debug Decoded Default Deserialize Err FieldErrors JsonSchema None Ok \
    Operator Option Refusal Request Result Self Serialize Some String TestResult Vec Webhooks";

pub(super) struct Names {
    pub(super) package: String,
    pub(super) group: String,
    pub(super) kind: String,
}

impl Names {
    pub(super) fn new(package: &str, group: &str, kind: Option<&str>) -> Result<Self> {
        ensure!(
            is_label(package, LONGEST_NAME) && package.starts_with(char::is_alphabetic),
            "a project cannot be named {package:?}: use up to {LONGEST_NAME} lower-case letters, \
             digits and `-`, with a letter first and no `-` last"
        );
        ensure!(
            !is_among(package, TAKEN_NAMES),
            "a project cannot be named {package:?}, which Rust, Cargo, Kubernetes or a dependency \
             uses; try {package}-operator"
        );
        ensure!(
            group.len() <= LONGEST_GROUP
                && group.contains('.')
                && group.split('.').all(|label| is_label(label, 63)),
            "--group cannot be {group:?}: use a domain name in lower case, such as shop.example.com"
        );
        let is_under = |domain: &&str| format!(".{group}").ends_with(*domain);
        ensure!(
            ![".k8s.io", ".kubernetes.io"].iter().any(is_under),
            "--group cannot be {group:?}: k8s.io and kubernetes.io are kept for Kubernetes' own APIs"
        );
        let kind = kind.map_or_else(|| kind_for(package), str::to_owned);
        ensure!(
            kind.len() <= LONGEST_KIND
                && kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric()),
            "--kind cannot be {kind:?}: use up to {LONGEST_KIND} letters and digits, with a capital first"
        );
        ensure!(
            !is_among(&kind, TAKEN_KINDS),
            "the kind cannot be {kind:?}, since the project uses a type of that name; choose another with --kind"
        );
        Ok(Self {
            package: package.to_owned(),
            group: group.to_owned(),
            kind,
        })
    }
}

fn is_label(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

fn kind_for(package: &str) -> String {
    let stem = package.strip_suffix("-operator");
    let stem = stem.or(package.strip_suffix("-controller"));
    let capitalized = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_uppercase() + rest
    };
    stem.unwrap_or(package)
        .split('-')
        .map(capitalized)
        .collect()
}
