use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::{go::with_two_dashes, *};

#[derive(Parser)]
struct Program {
    #[arg(long)]
    colour: Option<String>,
    #[command(flatten)]
    manager: Flags,
}

fn parse(line: &str) -> Result<Program, String> {
    let arguments = ["operator"]
        .into_iter()
        .chain(line.split_whitespace())
        .map(OsString::from);
    let arguments = with_two_dashes(&Program::command(), arguments);
    Program::try_parse_from(arguments).map_err(|error| error.to_string())
}

fn options(line: &str) -> Result<Options, String> {
    parse(line)?
        .manager
        .options()
        .map_err(|error| error.to_string())
}

#[test]
fn a_scaffolded_manifests_arguments_are_understood() {
    let options = options(
        "--metrics-bind-address=:8443 --leader-elect --health-probe-bind-address=:8082 \
         --webhook-cert-path=/certs --webhook-cert-key k.pem --metrics-cert-path= --enable-http2=false \
         --zap-devel --zap-encoder=console --zap-log-level=2 --zap-time-encoding=iso8601",
    )
    .unwrap();
    assert!(options.leader_election.enabled && options.metrics.is_secure());
    assert_eq!(options.metrics.address.unwrap().to_string(), "[::]:8443");
    assert_eq!(options.probe_address.unwrap().port(), 8082);
    assert_eq!(options.metrics.certificate, None);
    let expected = Certificate {
        cert: "/certs/tls.crt".into(),
        key: "/certs/k.pem".into(),
    };
    assert_eq!(options.webhooks.server.certificate, expected);
}

#[test]
fn flags_take_one_dash_and_mix_with_a_programs_own() {
    let program =
        parse("-colour red -leader-elect=false -graceful-shutdown-timeout 1m30s").unwrap();
    let options = program.manager.options().unwrap();
    assert_eq!(program.colour.as_deref(), Some("red"));
    assert!(!options.leader_election.enabled);
    assert_eq!(options.shutdown_timeout, Duration::from_secs(90));
    assert_eq!(
        (
            options.probe_address.unwrap().port(),
            options.metrics.address
        ),
        (8081, None)
    );
}

#[test]
fn the_last_of_a_repeated_flag_counts() {
    let options = options(
        "--leader-elect --metrics-bind-address=:8443 --leader-elect=false --metrics-bind-address=0",
    )
    .unwrap();
    assert!(!options.leader_election.enabled);
    assert_eq!(options.metrics.address, None);
}

#[test]
fn an_error_that_main_returns_reads_as_its_message() {
    let error = bind_address("8080").unwrap_err();
    assert_eq!(format!("{error:?}"), error.to_string());
}

#[test]
fn metrics_are_secure_off_loopback_unless_switched_off() {
    for (arguments, is_secure) in [
        (":8080", true),
        ("0.0.0.0:8080", true),
        ("127.0.0.1:8080", false),
        ("[::1]:8080", false),
        ("127.0.0.1:8080 --metrics-cert-path=/certs", true),
        (":8080 --metrics-secure=false", false),
        ("127.0.0.1:8080 --metrics-secure", true),
    ] {
        let options = options(&format!("--metrics-bind-address {arguments}")).unwrap();
        assert_eq!(options.metrics.is_secure(), is_secure, "{arguments}");
    }
}

#[test]
fn a_bad_value_is_refused_with_its_cause() {
    for (line, cause) in [
        ("--metrics-bind-address=8080", "\"8080\""),
        ("--health-probe-bind-address=:99999", "not a port"),
        ("--leader-elect=maybe", "--leader-elect"),
        ("--leader-elect-retry-period=2", "15s"),
        ("--graceful-shutdown-timeout=-1s", "15s"),
        (
            "--namespaces=a --namespace-selector=b",
            "cannot be used with",
        ),
    ] {
        let error = options(line).err().unwrap();
        assert!(error.contains(cause), "{line}: {error}");
    }
    let error = init_logs(LogFormat::Text, "inof").unwrap_err();
    assert!(error.to_string().contains("inof"), "{error}");
}
