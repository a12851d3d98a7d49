//! Keys, certificates and tokens.

use std::{fmt::Write, sync::Arc};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;

use crate::{Error, Result};

/// A certificate authority. The same key gives the same authority, so older certificates stay valid.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate with its private key.
pub(crate) struct Identity {
    pub(crate) certificate: rcgen::Certificate,
    pub(crate) key: KeyPair,
}

impl Authority {
    pub(crate) fn new(key: KeyPair) -> Result<Self> {
        let mut params = named("trimtab-testkit", &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        CertifiedIssuer::self_signed(params, key)
            .map(Self)
            .map_err(Error::credentials)
    }

    pub(crate) fn certificate(&self) -> &rcgen::Certificate {
        self.0.as_ref()
    }

    pub(crate) fn loopback_server(&self) -> Result<Identity> {
        self.issue(
            named("localhost", &["localhost", "127.0.0.1"])?,
            ExtendedKeyUsagePurpose::ServerAuth,
        )
    }

    pub(crate) fn user(&self, name: &str) -> Result<Identity> {
        self.issue(named(name, &[])?, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Identity> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params
            .signed_by(&key, &self.0)
            .map_err(Error::credentials)?;
        Ok(Identity { certificate, key })
    }
}

fn named(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let hosts: Vec<String> = hosts.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(hosts).map_err(Error::credentials)?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

/// Named outright, because rustls has no default in a build that enables two providers.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is what kube uses here"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn new_key() -> Result<KeyPair> {
    // The default, P-384, makes each handshake several times dearer.
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Error::credentials)
}

pub(crate) fn new_token() -> Result<String> {
    let mut bytes = [0; 24];
    let random = crypto().secure_random;
    random
        .fill(&mut bytes)
        .map_err(|_| Error::credentials("the system gave no random bytes"))?;
    Ok(hex(&bytes))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
