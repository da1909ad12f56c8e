//! A client for one repository of an OCI registry.

use std::net::Ipv4Addr;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
pub use oci_client::manifest::{OciDescriptor as Descriptor, OciImageManifest as Manifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use prestage_model::{Context, Error, Result, Settings, root_cause};
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// The user name under which Azure's registry, the usual issuer of identity tokens, takes one as a password.
const IDENTITY_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// Reads what one reference names, with the credentials that Docker has for its registry.
///
/// Its errors are `registry.reference`, `registry.credentials`, `registry.unreachable`, `registry.denied`,
/// `registry.unknown`, `registry.platform`, `registry.digest` and `registry.failed`.
pub struct Registry {
    pub(crate) client: Client,
    pub(crate) reference: Reference,
    pub(crate) auth: RegistryAuth,
}

impl Registry {
    /// Signs in to the registry of `[HOST/]NAME[:TAG][@DIGEST]`: over HTTPS, or plain HTTP if it is on loopback.
    pub async fn open(reference: &str, settings: &Settings) -> Result<Self> {
        Self::open_for(reference, settings, RegistryOperation::Pull).await
    }

    pub(crate) async fn open_for(reference: &str, settings: &Settings, operation: RegistryOperation) -> Result<Self> {
        let reference: Reference = reference.parse().map_err(|cause| {
            Error::new("registry.reference", format!("`{reference}` is not a registry reference: {cause}"))
                .hint("write it in lower case and without https://, like registry.example.com/team/name:tag")
        })?;
        let host = reference.resolve_registry().to_owned();
        let client = Client::try_from(config(&host)).or_fail("registry.failed", "set up HTTPS")?;
        let settings = settings.clone();
        let auth = tokio::task::spawn_blocking(move || credentials(&host, &settings)).await;
        let registry = Self { client, reference, auth: auth.or_fail("registry.credentials", "read credentials")?? };
        let signed_in = registry.client.auth(&registry.reference, &registry.auth, operation).await;
        signed_in.map_err(|cause| registry.explain(cause))?;
        Ok(registry)
    }

    /// The manifest and its digest; of a multi-platform index, the one for this machine.
    pub async fn manifest(&self) -> Result<(Manifest, String)> {
        self.client.pull_image_manifest(&self.reference, &self.auth).await.map_err(|cause| self.explain(cause))
    }

    /// Reads a blob of at most `limit` bytes into memory, and verifies it.
    pub async fn blob(&self, blob: &Descriptor, limit: u64) -> Result<Vec<u8>> {
        if blob.size.unsigned_abs() > limit {
            let message = format!("{} holds a part of {} bytes; the limit is {limit}", self.reference, blob.size);
            return Err(Error::new("registry.failed", message));
        }
        let mut content = Vec::new();
        self.download(blob, &mut content, |_| {}).await?;
        Ok(content)
    }

    /// Copies a blob to `out`, telling `on_chunk` each chunk's size. What was written is verified only on success.
    pub async fn download(
        &self,
        blob: &Descriptor,
        mut out: impl AsyncWrite + Unpin,
        mut on_chunk: impl FnMut(u64),
    ) -> Result<()> {
        // By digest alone: a manifest's `urls` could send us to any address.
        let stream = self.client.pull_blob_stream(&self.reference, blob.digest.as_str()).await;
        let mut stream = stream.map_err(|cause| self.explain(cause))?;
        let mut left = blob.size.unsigned_abs();
        while let Some(chunk) = stream.try_next().await.map_err(|cause| self.explain(cause.into()))? {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(|| self.damaged("it is longer than declared"))?;
            out.write_all(&chunk).await.or_fail("registry.failed", "keep a download")?;
            on_chunk(chunk.len() as u64);
        }
        out.flush().await.or_fail("registry.failed", "keep a download")
    }

    pub(crate) fn explain(&self, cause: OciDistributionError) -> Error {
        use OciDistributionError as Oci;
        let (reference, host) = (&self.reference, self.reference.registry());
        let denied = || {
            Error::new("registry.denied", format!("{host} refused access to {reference}"))
                .hint(format!("check the name, or sign in with `docker login {host}`"))
        };
        let says = |codes: &[OciErrorCode]| {
            matches!(&cause, Oci::RegistryError { envelope, .. }
                if envelope.errors.iter().any(|error| codes.contains(&error.code)))
        };
        match &cause {
            Oci::UnauthorizedError { .. } | Oci::AuthenticationFailure(_) => denied(),
            _ if says(&[OciErrorCode::Denied, OciErrorCode::Unauthorized]) => denied(),
            _ if says(&[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound]) => {
                Error::new("registry.unknown", format!("{reference} does not exist")).hint("check the name and the tag")
            }
            Oci::ImageManifestNotFoundError(_) => Error::new(
                "registry.platform",
                format!("{reference} has no image for Linux on {}", std::env::consts::ARCH),
            )
            .hint("choose another tag"),
            Oci::DigestError(cause) => self.damaged(cause),
            Oci::IoError(cause) if cause.get_ref().is_some_and(|inner| !inner.is::<reqwest::Error>()) => {
                self.damaged(cause)
            }
            Oci::RequestError(_) | Oci::IoError(_) => {
                Error::new("registry.unreachable", format!("could not reach {host}: {}", root_cause(&cause)))
                    .hint("check the address and your network; HTTPS_PROXY and SSL_CERT_FILE are honoured")
            }
            _ => Error::new("registry.failed", format!("could not read {reference}: {:.500}", cause.to_string())),
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::new("registry.digest", format!("a part of {} does not match its digest: {cause}", self.reference))
            .hint("try again; if it persists, the registry's copy is damaged")
    }
}

fn config(host: &str) -> ClientConfig {
    let config = ClientConfig {
        connect_timeout: Some(Duration::from_secs(10)),
        read_timeout: Some(Duration::from_secs(60)),
        // Not every registry takes a blob in pieces.
        use_monolithic_push: true,
        user_agent: concat!("prestage/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    let name = host.split(':').next().unwrap_or(host);
    if name != "localhost" && !name.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback()) {
        return config;
    }
    ClientConfig {
        protocol: ClientProtocol::Http,
        // Naming a proxy that does not apply is this client's only way to ignore HTTP_PROXY.
        http_proxy: Some(format!("http://{host}")),
        no_proxy: Some("*,0.0.0.0/0".into()),
        ..config
    }
}

fn credentials(host: &str, settings: &Settings) -> Result<RegistryAuth> {
    use CredentialRetrievalError as Failure;
    // Docker files its own registry under this name.
    let server = if host == "index.docker.io" { "https://index.docker.io/v1/" } else { host };
    let folder = settings.get("DOCKER_CONFIG").map(Into::into);
    let Some(path) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))).map(|at| at.join("config.json"))
    else {
        return Ok(RegistryAuth::Anonymous);
    };
    let config = match std::fs::read_to_string(&path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => String::new(),
        read => read.or_fail("registry.credentials", format_args!("read {}", path.display()))?,
    };
    let config = config.trim_start_matches('\u{feff}').trim();
    if config.is_empty() {
        return Ok(RegistryAuth::Anonymous);
    }
    let problem = match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => return Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => {
            return Ok(RegistryAuth::Basic(IDENTITY_TOKEN_USER.into(), token));
        }
        Err(Failure::NoCredentialConfigured) => return Ok(RegistryAuth::Anonymous),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            return Ok(RegistryAuth::Anonymous);
        }
        // What a helper printed is left out, since it may hold a password.
        Err(Failure::HelperFailure { helper, .. }) => format!("`{helper} get` failed"),
        Err(Failure::HelperCommunicationError) => "the credential helper that it names did not start".into(),
        Err(Failure::ConfigReadError) => "it is not valid JSON of the expected shape".into(),
        Err(cause) => cause.to_string(),
    };
    Err(Error::new("registry.credentials", format!("could not get credentials from {}: {problem}", path.display()))
        .hint(format!("run `docker login {host}` again, or set DOCKER_CONFIG to an empty folder to use none")))
}
