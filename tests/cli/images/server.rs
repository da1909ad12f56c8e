//! Real registries, on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{Namespace, Run, Running, World, eventually, project_path};

pub const NPM_REGISTRY: &str = "192.0.2.2:4873";
pub const USER: &str = "reader";
pub const PASSWORD: &str = "plum-tree-58";
const PASSWORD_HASH: &str = "$2b$04$DcQMIuVE0uztoTPLRgmKIuaDkbFBN1CwYrzEYl76uUEBZbBd6GI5u";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// Docker's own registry server, with one repository.
pub struct Registry {
    pub host: String,
    _server: Running,
    dir: TempDir,
}

impl Registry {
    pub fn open() -> Self {
        Self::at("127.0.0.1:0".into(), false)
    }

    pub fn with_password() -> Self {
        Self::at("127.0.0.1:0".into(), true)
    }

    pub fn at(host: String, private: bool) -> Self {
        let dir = TempDir::new().unwrap();
        let mut config = json!({"http": {"addr": host}});
        if private {
            fs::write(dir.path().join("users"), format!("{USER}:{PASSWORD_HASH}\n")).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": dir.path().join("users")}});
        }
        let server = serve(dir.path(), "config.yml", config);
        let host = || Some(server.printed().split_once("listening on ")?.1.split_once('"')?.0.to_owned());
        eventually("the registry", || host().is_some());
        Self { host: host().unwrap(), _server: server, dir }
    }

    pub fn reference(&self, tag: &str) -> String {
        format!("{}/team/dev:{tag}", self.host)
    }

    /// Publishes an image, and gives the descriptor of its manifest.
    pub fn push(&self, tag: &str, layers: &[&[u8]], env: &[&str]) -> Value {
        let config = json!({"os": "linux", "config": {"Env": env}}).to_string();
        let config = self.push_blob("application/vnd.oci.image.config.v1+json", config.as_bytes());
        let layers: Vec<Value> =
            layers.iter().map(|layer| self.push_blob("application/vnd.oci.image.layer.v1.tar", layer)).collect();
        self.push_manifest(tag, MANIFEST, json!({"config": config, "layers": layers}))
    }

    /// Publishes a WebAssembly component, laid out as the CNCF's Wasm artifacts are.
    pub fn push_component(&self, tag: &str, component: &[u8]) {
        let config = self.push_blob("application/vnd.wasm.config.v0+json", br#"{"architecture":"wasm","os":"wasip2"}"#);
        let layers = [self.push_blob("application/wasm", component)];
        self.push_manifest(tag, MANIFEST, json!({"config": config, "layers": layers}));
    }

    /// Publishes an index of manifests, each for one architecture.
    pub fn push_index(&self, tag: &str, images: &[(&str, &Value)]) {
        let for_platform = |(architecture, image): &(&str, &Value)| {
            let mut entry = (*image).clone();
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            entry
        };
        self.push_manifest(tag, INDEX, json!({"manifests": images.iter().map(for_platform).collect::<Vec<_>>()}));
    }

    /// Serves the same images in another network: `config` adds to the server's settings.
    pub fn serve_also(&self, network: &Namespace, config: Value) -> Running {
        let dir = self.dir.path();
        network.enter(|| serve(dir, "also.yml", config))
    }

    /// Where the server keeps these bytes.
    pub fn stored(&self, blob: &[u8]) -> PathBuf {
        let hash = hex::encode(Sha256::digest(blob));
        self.dir.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hash}/data", &hash[..2]))
    }

    fn push_manifest(&self, tag: &str, kind: &str, mut manifest: Value) -> Value {
        manifest["schemaVersion"] = 2.into();
        manifest["mediaType"] = kind.into();
        let body = manifest.to_string().into_bytes();
        self.send("PUT", &format!("http://{}/v2/team/dev/manifests/{tag}", self.host), kind, &body);
        describe(kind, &body)
    }

    fn push_blob(&self, kind: &str, blob: &[u8]) -> Value {
        let (descriptor, bytes) = (describe(kind, blob), "application/octet-stream");
        if !self.stored(blob).exists() {
            let upload = self.send("POST", &format!("http://{}/v2/team/dev/blobs/uploads/", self.host), bytes, b"");
            self.send("PUT", &format!("{upload}&digest={}", descriptor["digest"].as_str().unwrap()), bytes, blob);
        }
        descriptor
    }

    /// Gives the answer's `Location`.
    fn send(&self, method: &str, url: &str, kind: &str, body: &[u8]) -> String {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--fail-with-body", "--noproxy", "*", "--data-binary", "@-", "-w", "%header{location}"]);
        curl.args(["-u", &format!("{USER}:{PASSWORD}"), "-H", &format!("Content-Type: {kind}"), "-X", method, url]);
        curl.finish_with(body).ok().stdout
    }
}

fn serve(dir: &Path, name: &str, mut config: Value) -> Running {
    config["version"] = "0.1".into();
    config["storage"] = json!({"filesystem": {"rootdirectory": dir}});
    fs::write(dir.join(name), config.to_string()).unwrap();
    Command::new("docker-registry").arg("serve").arg(dir.join(name)).start()
}

fn describe(kind: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": kind, "size": bytes.len(), "digest": format!("sha256:{}", hex::encode(Sha256::digest(bytes)))})
}

/// Verdaccio in a network of its own, with the package in this folder, which only a token can read. Also gives the token.
pub fn verdaccio(world: &World, network: &Namespace, package: &str) -> (Running, String) {
    let config = json!({"storage": "storage", "auth": {"htpasswd": {"file": "users"}},
        "packages": {"**": {"access": "$authenticated", "publish": "$authenticated"}}});
    let config = world.file("registry/config.json", config.to_string());
    let program = project_path("target/tools/verdaccio/node_modules/.bin/verdaccio");
    let server = network.enter(|| Command::new(program).args(["--config", &config, "--listen", NPM_REGISTRY]).start());
    eventually("Verdaccio", || network.connect(NPM_REGISTRY).is_ok());
    let publish = r#"export no_proxy='*' npm_config_registry=http://$0
        token=$(curl -fsS -X PUT --json '{"name": "ci", "password": "apricot-3391"}' $0/-/user/org.couchdb.user:ci | jq -r .token)
        export npm_config_userconfig=$PWD/registry/npmrc
        echo "//$0/:_authToken=$token" > $npm_config_userconfig
        cd "$1" && npm publish >&2
        printf %s "$token""#;
    let token = network.enter(|| world.program("bash").args(["-ec", publish, NPM_REGISTRY, package]).finish());
    (server, token.ok().stdout)
}
