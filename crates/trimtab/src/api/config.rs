//! Finding the cluster's address and credentials.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{Error, Result};

/// Loads the configuration from the first of these that is given: the `kubeconfig` file, the files
/// in `KUBECONFIG`, the Pod's service account (unless a `context` is named), and `~/.kube/config`.
///
/// As in kubectl, the first file in `KUBECONFIG` to define something wins, and files that do not
/// exist are skipped. Errors never quote a file, which may hold credentials.
pub async fn load_config(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<kube::Config> {
    let environment = Environment {
        kubeconfig: env::var_os("KUBECONFIG"),
        in_cluster: env::var_os("KUBERNETES_SERVICE_HOST")
            .map(|_| kube::Config::incluster as InCluster),
        home: env::home_dir(),
    };
    load(kubeconfig, context, environment).await
}

type InCluster = fn() -> Result<kube::Config, InClusterError>;

#[derive(Clone, Default)]
struct Environment {
    kubeconfig: Option<OsString>,
    in_cluster: Option<InCluster>,
    home: Option<PathBuf>,
}

async fn load(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    environment: Environment,
) -> Result<kube::Config> {
    let context = context.filter(|name| !name.is_empty());
    if let Some(file) = kubeconfig.filter(|file| !file.as_os_str().is_empty()) {
        return from_files(&[file.to_owned()], context).await;
    }
    if let Some(list) = environment.kubeconfig.filter(|list| !list.is_empty()) {
        let files: Vec<_> = env::split_paths(&list)
            .filter(|file| !is_missing(file))
            .collect();
        if files.is_empty() {
            let list = list.display();
            return Err(Error::config(format!(
                "KUBECONFIG names no file that exists: {list}"
            )));
        }
        return from_files(&files, context).await;
    }
    let mut why_not_in_cluster = String::new();
    if let (None, Some(in_cluster)) = (context, environment.in_cluster) {
        match in_cluster() {
            Ok(config) => return Ok(config),
            Err(error) => why_not_in_cluster = format!(" (the Pod's service account: {error})"),
        }
    }
    match environment
        .home
        .map(|home| home.join(".kube").join("config"))
    {
        Some(file) if !is_missing(&file) => from_files(&[file], context).await,
        _ => Err(Error::config(format!(
            "no cluster is configured: pass --kubeconfig, set KUBECONFIG or create \
             ~/.kube/config{why_not_in_cluster}"
        ))),
    }
}

/// A file that merely cannot be reached is not missing: skipping it could select another cluster.
fn is_missing(file: &Path) -> bool {
    matches!(file.try_exists(), Ok(false))
}

/// kube panics on such a file. A pipe is left alone, since it can be read only once.
fn is_cut_utf16(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() % 2 == 1)
        && matches!(
            fs::read(file).as_deref(),
            Ok([0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        )
}

async fn from_files(files: &[PathBuf], context: Option<&str>) -> Result<kube::Config> {
    let mut merged = Kubeconfig::default();
    for file in files {
        let failed = |error| explain(std::slice::from_ref(file), &error);
        if is_cut_utf16(file) {
            let cause = io::Error::other("it begins as UTF-16 but has an odd number of bytes");
            return Err(failed(KubeconfigError::ReadConfig(cause, file.clone())));
        }
        let mut next = Kubeconfig::read_from(file).map_err(failed)?;
        // kubectl writes an unset context as "", which must not hide the next file's.
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(failed)?;
    }
    let options = KubeConfigOptions {
        context: context.map(str::to_owned),
        ..Default::default()
    };
    let mut config = kube::Config::from_custom_kubeconfig(merged, &options)
        .await
        .map_err(|error| explain(files, &error))?;
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".to_owned();
    }
    Ok(config)
}

fn explain(files: &[PathBuf], error: &KubeconfigError) -> Error {
    let cause = match error {
        // The parser's own message quotes the lines around the fault.
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!(
                "not a valid kubeconfig at line {}, column {}",
                at.line(),
                at.column()
            ),
            None => "not a valid kubeconfig".to_owned(),
        },
        KubeconfigError::ParseCertificates(_) => {
            "the certificate authority is not valid PEM".to_owned()
        }
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::CurrentContextNotSet => {
            "no current context: pass --context or run `kubectl config use-context`".to_owned()
        }
        KubeconfigError::LoadContext(name) => format!("no context is named {name:?}"),
        KubeconfigError::LoadClusterOfContext(name) => format!("no cluster is named {name:?}"),
        other => other.to_string(),
    };
    let files: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    Error::config(format!("cannot use {}: {cause}", files.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(file: &Path, current: &str, name: &str, port: u16) -> PathBuf {
        let text = format!(
            "\u{feff}current-context: {current:?}\r\n\
             contexts:\r\n- {{name: {name}, context: {{cluster: {name}}}}}\r\n\
             clusters:\r\n- {{name: {name}, cluster: {{server: 'https://127.0.0.1:{port}'}}}}\r\n"
        );
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
        file.to_owned()
    }

    async fn port(file: Option<&Path>, context: Option<&str>, environment: &Environment) -> u16 {
        let config = load(file, context, environment.clone()).await.unwrap();
        config.cluster_url.port_u16().unwrap()
    }

    #[tokio::test]
    async fn the_flag_beats_the_variable_which_beats_the_pod_which_beats_the_home_folder() {
        let dir = tempfile::tempdir().unwrap();
        let flag = write(&dir.path().join("flag"), "a", "a", 1);
        write(&dir.path().join(".kube/config"), "a", "a", 4);
        let mut environment = Environment {
            kubeconfig: Some(write(&dir.path().join("variable"), "a", "a", 2).into()),
            in_cluster: Some(|| Ok(kube::Config::new("https://127.0.0.1:3".parse().unwrap()))),
            home: Some(dir.path().to_owned()),
        };
        assert_eq!(port(Some(&flag), None, &environment).await, 1);
        assert_eq!(port(None, None, &environment).await, 2);
        environment.kubeconfig = Some(OsString::new());
        assert_eq!(port(None, None, &environment).await, 3);
        assert_eq!(port(None, Some("a"), &environment).await, 4);

        environment.kubeconfig = Some(dir.path().join("typo").into());
        let error = load(None, None, environment).await.unwrap_err();
        assert!(error.to_string().contains("typo"), "{error}");
    }

    #[tokio::test]
    async fn several_files_merge_with_the_first_winning_and_missing_ones_skipped() {
        let dir = tempfile::tempdir().unwrap();
        let files = [
            dir.path().join("missing"),
            PathBuf::new(),
            write(&dir.path().join("1"), "", "a", 1),
            write(&dir.path().join("2"), "a", "a", 2),
            write(&dir.path().join("3"), "b", "b", 3),
        ];
        let environment = Environment {
            kubeconfig: env::join_paths(files).ok(),
            ..Default::default()
        };
        assert_eq!(port(None, None, &environment).await, 1);
        assert_eq!(port(None, Some("b"), &environment).await, 3);
        let error = load(None, Some("c"), environment).await.unwrap_err();
        assert!(
            error.to_string().contains(r#"no context is named "c""#),
            "{error}"
        );
    }

    #[tokio::test]
    async fn a_cut_utf16_file_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"\xff\xfea\0\n").unwrap();
        let error = load_config(Some(file.path()), None).await.unwrap_err();
        assert!(error.to_string().contains("UTF-16"), "{error}");
    }

    #[tokio::test]
    async fn a_broken_file_is_named_but_never_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            "users:\n- user: {token: hunter2\n",
            "users: hunter2",
            "hunter2",
        ] {
            std::fs::write(&file, text).unwrap();
            let error = load_config(Some(file.path()), None).await.unwrap_err();
            let shown = format!("{error} {error:?}");
            assert!(
                shown.contains(file.path().to_str().unwrap()) && shown.contains("line"),
                "{shown}"
            );
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }
}
