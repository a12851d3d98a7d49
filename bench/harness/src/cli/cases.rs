//! The commands that are measured.

/// Arguments after `get pods -A`, in which `{node}` stands for one of the cluster's nodes.
#[derive(Clone, Copy)]
pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) args: &'static str,
    pub(super) goal: Goal,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    None,
    /// Five times as fast, in a tenth of the memory.
    BeatKubectl,
    /// Within 15% of the bare download.
    NearDownload,
    /// Within 64 MiB.
    Small,
}

pub(super) const CASES: [Case; 13] = [
    case("name", "-o name", Goal::BeatKubectl),
    case("json", "-o json", Goal::BeatKubectl),
    case("yaml", "-o yaml", Goal::BeatKubectl),
    case("table", "", Goal::NearDownload),
    case("wide", "-o wide", Goal::NearDownload),
    case(
        "columns",
        "-o custom-columns=NODE:.spec.nodeName,NAME:.metadata.name",
        Goal::None,
    ),
    case("count", "--count", Goal::None),
    case(
        "node",
        "-o wide --field-selector spec.nodeName={node}",
        Goal::None,
    ),
    case(
        "sorted-name",
        "--sort-by .metadata.name -o name",
        Goal::BeatKubectl,
    ),
    case(
        "sorted-json",
        "--sort-by .metadata.name -o json",
        Goal::BeatKubectl,
    ),
    case("sorted-table", "--sort-by .spec.nodeName", Goal::None),
    case("cache", "--from cache -o name", Goal::Small),
    case(
        "cache-query",
        "--from cache -o name --field-selector \
         spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed",
        Goal::Small,
    ),
];

const fn case(name: &'static str, args: &'static str, goal: Goal) -> Case {
    Case { name, args, goal }
}

impl Case {
    /// kubectl takes about as long as in another case, which is up to a minute.
    pub(super) fn repeats_kubectls_work(&self) -> bool {
        matches!(self.name, "wide" | "columns") || self.args.contains("--sort-by")
    }

    /// kubectl has no cache, and cannot count.
    pub(super) fn for_kubectl(&self) -> String {
        let args = self.args.replace("--from cache ", "");
        args.replace("--count", "-o name")
    }

    /// Whether what [`name_in`](Self::name_in) found in the two outputs is the same answer.
    pub(super) fn agree(&self, ours: &[String], theirs: &[String]) -> bool {
        match self.name {
            "count" => ours == [theirs.len().to_string()],
            _ => ours == theirs,
        }
    }

    /// The Pod's name, if this line of the output has it.
    pub(super) fn name_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let name = match self.name {
            "count" => Some(line),
            "json" | "sorted-json" => line.strip_prefix(r#"                "name": "#),
            "yaml" => line.strip_prefix("    name: "),
            _ => (line.strip_prefix("pod/")).or_else(|| line.split_whitespace().nth(1)),
        };
        Some(name?.trim_matches(['"', ',']))
    }

    /// kubectl leaves ties in any order.
    pub(super) fn has_ties(&self) -> bool {
        self.args.contains("--sort-by .spec")
    }
}
