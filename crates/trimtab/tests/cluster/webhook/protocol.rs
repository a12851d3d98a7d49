//! Requests that an API server would not send, and what the metrics make of them.

use http::Method;
use http_body_util::BodyExt;
use trimtab_testkit::eventually;

use super::*;

const PATH: &str = "/validate--v1-configmap";
const JSON: &str = "application/json";

struct Caller {
    server: Server,
    client: kube::Client,
}

impl Caller {
    async fn new(hook: Hook) -> Self {
        let plane = ControlPlane::shared().await;
        let mut options = options(plane);
        options.admission_body_limit = 1000;
        let webhooks = Webhooks::new().hook(hook).conversion(conversion::timers());
        let server = webhooks.serve(&options).await.unwrap();
        let mut config = plane.config();
        config.cluster_url = format!("https://{}", server.local_addr()).parse().unwrap();
        config.auth_info = Default::default();
        let client = config.try_into().unwrap();
        Self { server, client }
    }

    async fn send(&self, method: Method, path: &str, media: &str, body: &Value) -> (u16, Value) {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", media);
        let request = request.body(body.to_string().into_bytes().into()).unwrap();
        let (head, body) = self.client.send(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        (
            head.status.as_u16(),
            serde_json::from_slice(&body).unwrap_or_default(),
        )
    }
}

fn review() -> Value {
    json!({"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview", "request": {
        "uid": "the-uid",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "operation": "CREATE",
        "object": ConfigMap::default(),
    }})
}

#[tokio::test]
async fn a_faulty_review_is_refused_under_its_own_uid_and_version() {
    let caller = Caller::new(allow_all()).await;
    for (field, value, message) in [
        ("operation", json!("SHRED"), "not a valid review"),
        ("object", Value::Null, "lacks an object"),
        ("object", json!([]), "cannot decode"),
        (
            "kind",
            json!({"group": "", "version": "v1", "kind": "Pod"}),
            "but was sent v1 Pod",
        ),
    ] {
        let mut review = review();
        review["request"][field] = value;
        let (code, answer) = caller.send(Method::POST, PATH, JSON, &review).await;
        let response = &answer["response"];
        assert_eq!((code, &answer["apiVersion"]), (200, &review["apiVersion"]));
        assert!(
            response["uid"] == "the-uid" && response["allowed"] == false,
            "{answer}"
        );
        assert_mentions(response["status"]["message"].as_str().unwrap(), message);
    }
}

#[tokio::test]
async fn what_is_no_review_gets_an_http_error_and_the_metrics_have_gos_names() {
    let caller = Caller::new(allow_all()).await;
    let large = json!("x".repeat(1000));
    for (method, path, media, body, code) in [
        (
            Method::POST,
            PATH,
            "Application/JSON; charset=utf-8",
            review(),
            200,
        ),
        (Method::POST, "/elsewhere", JSON, review(), 404),
        (Method::PUT, PATH, JSON, review(), 405),
        (Method::POST, PATH, "text/plain", review(), 415),
        (Method::POST, PATH, JSON, json!({}), 400),
        (Method::POST, "/convert", JSON, large.clone(), 400),
        (Method::POST, PATH, JSON, large, 413),
    ] {
        assert_eq!(
            caller.send(method, path, media, &body).await.0,
            code,
            "{path} {media}"
        );
    }
    let page = metrics(&caller.server);
    let webhook = format!(r#"webhook="{PATH}""#);
    for line in [
        format!(r#"controller_runtime_webhook_requests_total{{code="200",{webhook}}} 1"#),
        format!(r#"controller_runtime_webhook_requests_total{{code="415",{webhook}}} 1"#),
        format!(r#"controller_runtime_webhook_requests_total{{code="500",{webhook}}} 0"#),
        format!("controller_runtime_webhook_requests_in_flight{{{webhook}}} 0"),
        format!("controller_runtime_webhook_latency_seconds_count{{{webhook}}} 4"),
        "controller_runtime_webhook_panics_total 0".to_owned(),
        "controller_runtime_conversion_webhook_panics_total 0".to_owned(),
        "certwatcher_read_certificate_errors_total 0".to_owned(),
        "certwatcher_read_certificate_total ".to_owned(),
    ] {
        assert_mentions(&page, &format!("\n{line}"));
    }
    assert!(!page.contains("elsewhere"));
}

#[tokio::test]
async fn a_handler_is_cancelled_when_its_caller_gives_up() {
    let caller = Caller::new(Hook::validating::<ConfigMap>(|_, _| std::future::pending())).await;
    let in_flight = async |count: u8| {
        let line = format!(r#"in_flight{{webhook="{PATH}"}} {count}"#);
        eventually(
            &line,
            || async { metrics(&caller.server) },
            |page| page.contains(&line),
        )
        .await
    };
    let review = review();
    tokio::select! {
        reply = caller.send(Method::POST, PATH, JSON, &review) => panic!("{reply:?}"),
        _ = in_flight(1) => {}
    }
    assert_mentions(&in_flight(0).await, r#"code="504""#);
}

#[tokio::test]
async fn serving_without_a_certificate_names_the_file() {
    let mut options = options(ControlPlane::shared().await);
    options.certificate.cert.set_file_name("absent.pem");
    let error = Webhooks::new().serve(&options).await.unwrap_err();
    assert_mentions(&error.to_string(), "absent.pem");
}
