//! One identity's way to a loopback server: a `kube::Config` and the same as a kubeconfig file.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    Error, Result,
    error::fail_test,
    pki::{Authority, Identity},
};

#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) url: String,
    pub(crate) config: kube::Config,
    pub(crate) kubeconfig: PathBuf,
}

pub(crate) enum Credential<'a> {
    Token(&'a str),
    Certificate(&'a Identity),
}

impl Credential<'_> {
    fn to_json(&self) -> Value {
        match self {
            Self::Token(token) => json!({ "token": token }),
            Self::Certificate(identity) => json!({
                "client-certificate-data": BASE64_STANDARD.encode(identity.certificate.pem()),
                "client-key-data": BASE64_STANDARD.encode(identity.key.serialize_pem()),
            }),
        }
    }
}

impl Access {
    pub(crate) fn create(
        port: u16,
        authority: &Authority,
        credential: &Credential,
        kubeconfig: PathBuf,
    ) -> Result<Self> {
        let url = format!("https://127.0.0.1:{port}");
        let user = credential.to_json();
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "trimtab",
            "contexts": [{ "name": "trimtab", "context": { "cluster": "trimtab", "user": "trimtab" } }],
            "users": [{ "name": "trimtab", "user": user }],
            "clusters": [{ "name": "trimtab", "cluster": {
                "server": url,
                "certificate-authority-data": BASE64_STANDARD.encode(authority.certificate().pem()),
            } }],
        });
        write_secret(&kubeconfig, &format!("{file:#}\n"))?;

        // Not loaded from the file, because kube's loader would obey HTTPS_PROXY.
        let mut config = kube::Config::new(url.parse().map_err(Error::credentials)?);
        config.root_cert = Some(vec![authority.certificate().der().to_vec()]);
        config.auth_info =
            serde_json::from_value(user).map_err(|_| Error::credentials("kube refused them"))?;
        Ok(Self {
            url,
            config,
            kubeconfig,
        })
    }

    pub(crate) fn client(&self) -> kube::Client {
        kube::Client::try_from(self.config.clone()).unwrap_or_else(|error| fail_test(error))
    }
}

/// A client that reports the first answer, whatever it is.
pub(crate) fn client_without_retries(config: &kube::Config) -> Result<kube::Client> {
    let mut config = config.clone();
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// Replaces a file in one step with one that only its owner can read.
pub(crate) fn write_secret(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::file("write", path))
}
