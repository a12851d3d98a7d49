//! Seeded selectors, well-formed and damaged, get the server's verdict and the server's answer.

use fastrand::Rng;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;

use super::*;

const ROUNDS: u64 = 400;
const VALUES: &[&str] = &["", "x", "in", "7", "007", "10", "a.b-c_d"];
const NOISE: &[&str] = &[
    " ", "\t", "\n", ",", "=", "!", "(", ")", "<", ">", "\\", "'", "\"", "-", "/", "é", "in", "[",
];
const LABELS: &[&str] = &["a", "in", "notin", "example.com/a"];
const FIELDS: &[&str] = &[
    "metadata.name",
    "spec.nodeName",
    "spec.host",
    "spec.schedulerName",
    "spec.hostNetwork",
    "status.phase",
    "status.podIP",
];
const SCHEDULERS: &[&str] = &["x", " x", "x ", "'x'", "a,b=c\\", "(x)", "é", "!x"];

fn pick(rng: &mut Rng, texts: &[&'static str]) -> &'static str {
    texts[rng.usize(..texts.len())]
}

fn label_term(rng: &mut Rng) -> String {
    let (key, space) = (pick(rng, LABELS), pick(rng, &["", "", " "]));
    match pick(rng, &["", "!", "=", "==", "!=", "<", ">", "in", "notin"]) {
        presence @ ("" | "!") => format!("{presence}{space}{key}"),
        set @ ("in" | "notin") => {
            let members: Vec<_> = (0..rng.u8(..4)).map(|_| pick(rng, VALUES)).collect();
            format!("{key} {set}{space}({})", members.join(","))
        }
        operator => format!("{key}{space}{operator}{space}{}", pick(rng, VALUES)),
    }
}

fn field_term(rng: &mut Rng) -> String {
    let values = [SCHEDULERS, &["", "p1", "n1", "true", "false", "Pending"]].concat();
    let value = pick(rng, &values).replace('\\', r"\\");
    let value = value.replace(',', r"\,").replace('=', r"\=");
    [pick(rng, FIELDS), pick(rng, &["=", "==", "!="]), &value].concat()
}

fn selector(rng: &mut Rng, term: fn(&mut Rng) -> String) -> String {
    let terms: Vec<_> = (0..rng.u8(1..3)).map(|_| term(rng)).collect();
    let mut text = terms.join(",");
    for _ in 0..rng.u8(..4).saturating_sub(1) {
        let at = text.floor_char_boundary(rng.usize(..=text.len()));
        if at < text.len() && rng.u8(..3) == 0 {
            text.remove(at);
        } else {
            text.insert_str(at, pick(rng, NOISE));
        }
    }
    text
}

async fn with_pods() -> Fixture {
    let (f, mut rng) = (Fixture::new().await, Rng::with_seed(0));
    for (n, scheduler) in SCHEDULERS.iter().cycle().take(16).enumerate() {
        let labels: serde_json::Map<_, _> = (0..3)
            .map(|_| (pick(&mut rng, LABELS).into(), pick(&mut rng, VALUES).into()))
            .collect();
        let pod = json!({ "metadata": { "labels": labels }, "spec": {
            "nodeName": pick(&mut rng, &["", "n1", "x"]), "hostNetwork": rng.bool(),
            "schedulerName": scheduler, "containers": [{ "name": "app", "image": "app" }],
        } });
        let key = (&*f.ns, &*format!("p{n}"));
        f.outside.put(&kind_of::<Pod>(), key, pod).await;
    }
    f
}

/// `None` if the server refuses.
async fn ask_server(f: &Fixture, selectors: &ListParams) -> Option<Vec<String>> {
    let api = f.outside.api(&kind_of::<Pod>(), &f.ns);
    match api.list_metadata(selectors).await {
        Ok(list) => list.into_iter().map(|it| it.metadata.name).collect(),
        Err(kube::Error::Api(status)) if status.code == 400 => None,
        Err(error) => panic!("{selectors:?}: {error}"),
    }
}

async fn ask_ours(f: &Fixture, query: Result<Query, trimtab::query::Error>) -> Option<Vec<String>> {
    let query = query.ok()?;
    let cached = names(&f.client.list::<Pod>(&query).await.ok()?);
    let live = f.client.live().list::<Pod>(&query).await.unwrap();
    assert_eq!(names(&live), cached, "{query}");
    Some(cached)
}

/// Guards against a generator whose selectors are all refused, or all match nothing.
fn assert_varied(answers: &[Option<usize>]) {
    for sizes in [None..=None, Some(0)..=Some(0), Some(1)..=Some(15)] {
        let count = answers.iter().filter(|it| sizes.contains(it)).count();
        assert!(count * 20 > answers.len(), "{count} of {sizes:?}");
    }
}

#[tokio::test]
async fn label_selectors_are_refused_and_answered_as_by_the_server() {
    let (f, mut answers) = (with_pods().await, Vec::new());
    for seed in 0..ROUNDS {
        let text = selector(&mut Rng::with_seed(seed), label_term);
        let theirs = ask_server(&f, &ListParams::default().labels(&text)).await;
        let ours = ask_ours(&f, f.here().labels(&text)).await;
        // Servers before 1.35 refuse some runs of commas at the end of a set.
        if theirs.is_some() || !text.replace(char::is_whitespace, "").contains(",,)") {
            assert_eq!(ours, theirs, "seed {seed}: {text:?}");
        }
        answers.push(theirs.map(|names| names.len()));
    }
    assert_varied(&answers);
}

#[tokio::test]
async fn field_selectors_that_the_server_accepts_keep_their_meaning() {
    let (f, mut answers) = (with_pods().await, Vec::new());
    for seed in 0..ROUNDS {
        let text = selector(&mut Rng::with_seed(seed), field_term);
        let theirs = ask_server(&f, &ListParams::default().fields(&text)).await;
        let ours = ask_ours(&f, f.here().fields(&text)).await;
        if theirs.is_some() {
            assert_eq!(ours, theirs, "seed {seed}: {text:?}");
        }
        answers.push(theirs.map(|names| names.len()));
    }
    assert_varied(&answers);
}
