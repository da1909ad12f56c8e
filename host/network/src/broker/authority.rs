//! The certificate authority that this machine's sandboxes trust, and nothing else does.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

use super::server::{HTTP_1, provider};

const KEY: &str = "key.pem";
/// Under a wildcard a sandbox can ask for any number of names.
const MAX_CERTIFICATES: usize = 256;

/// Signs a certificate for each bound host.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    issued: Mutex<HashMap<String, TlsAcceptor>>,
}

impl Authority {
    /// Makes the authority whose certificate is at this path, unless it is there. Its key goes in the same folder.
    pub fn keep(certificate: &Path) -> io::Result<()> {
        if certificate.exists() {
            return Ok(());
        }
        let dir = certificate.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let name = certificate.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let signed = own_parameters(&key).self_signed(&key).map_err(io::Error::other)?;
        let draft = tempfile::tempdir_in(dir.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        for (name, text) in [(KEY.as_ref(), key.serialize_pem()), (name, signed.pem())] {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft.path().join(name))?;
            file.write_all(text.as_bytes()).and_then(|()| file.sync_all())?;
        }
        // Of launches that begin at once, the first to get here decides.
        fs::rename(draft.path(), dir).or_else(|error| if certificate.exists() { Ok(()) } else { Err(error) })
    }

    pub(super) fn open(certificate: &Path) -> io::Result<Self> {
        let key = KeyPair::from_pem(&fs::read_to_string(certificate.with_file_name(KEY))?).map_err(io::Error::other)?;
        Ok(Self { issuer: Issuer::new(own_parameters(&key), key), issued: Mutex::default() })
    }

    /// Answers TLS as this host.
    pub(super) fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let mut issued = self.issued.lock();
        if let Some(acceptor) = issued.get(host) {
            return Ok(acceptor.clone());
        }
        if issued.len() == MAX_CERTIFICATES {
            issued.clear();
        }
        let acceptor = TlsAcceptor::from(Arc::new(self.issue(host).map_err(io::Error::other)?));
        issued.insert(host.into(), acceptor.clone());
        Ok(acceptor)
    }

    fn issue(&self, host: &str) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
        let (key, mut parameters) = (KeyPair::generate()?, CertificateParams::new([host.to_owned()])?);
        parameters.distinguished_name.push(DnType::CommonName, "A host with a brokered secret");
        // Python, from 3.13 on, refuses a certificate that lacks these.
        parameters.is_ca = IsCa::ExplicitNoCa;
        parameters.use_authority_key_identifier_extension = true;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![parameters.signed_by(&key, &self.issuer)?.into()];
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.into()))?;
        config.alpn_protocols = vec![HTTP_1.into(), b"http/1.0".into()];
        Ok(config)
    }
}

fn own_parameters(key: &KeyPair) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    // An image may have been built under another machine's authority, and then holds both.
    let name = format!("Prestage broker {}", hex::encode(&parameters.key_identifier(key)[..6]));
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    parameters
}
