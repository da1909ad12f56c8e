//! Which Compose service a variable leads to.

use super::names::Name;
use crate::among;
use crate::compose::Member;

/// A word of an image's name, its port, its URL's schemes (the usual one first), and the words that name its variables.
const KINDS: [(&str, u16, &str, &str); 11] = [
    (
        "postgres postgresql postgis pgvector timescaledb",
        5432,
        "postgresql postgres postgis",
        "POSTGRES POSTGRESQL PG DB DATABASE",
    ),
    ("mysql mariadb", 3306, "mysql mysql2 mariadb", "MYSQL MARIADB DB DATABASE"),
    ("mongo mongodb", 27017, "mongodb", "MONGO MONGODB DB DATABASE"),
    ("mssql", 1433, "sqlserver mssql", "MSSQL DB DATABASE"),
    ("redis valkey dragonfly keydb", 6379, "redis", "REDIS VALKEY"),
    ("rabbitmq", 5672, "amqp", "RABBITMQ RMQ AMQP"),
    ("nats", 4222, "nats", "NATS"),
    ("mailpit mailhog maildev mailcatcher", 1025, "smtp", "SMTP MAIL MAILER"),
    ("minio localstack", 9000, "http", "MINIO S3"),
    ("elasticsearch opensearch", 9200, "http", "ELASTICSEARCH ELASTIC OPENSEARCH"),
    ("meilisearch", 7700, "http", "MEILI MEILISEARCH"),
];

/// A service that a variable leads to.
pub struct Backend<'a> {
    pub member: &'a Member,
    port: u16,
    scheme: &'static str,
}

/// The host of a URL, or of a value that is one.
pub fn host_of(value: &str) -> &str {
    let rest = value.split_once("://").map_or(value, |(_, rest)| rest);
    let authority = rest.rsplit_once('@').map_or(rest, |(_, host)| host);
    authority.split([':', '/', '?']).next().unwrap_or_default()
}

pub fn is_local(host: &str) -> bool {
    among("localhost 127.0.0.1 0.0.0.0 host.docker.internal", host)
}

pub fn find<'a>(members: &[&'a Member], name: &Name, value: &str, is_placeholder: bool) -> Option<Backend<'a>> {
    let scheme = value
        .split_once("://")
        .map(|(scheme, _)| scheme.split('+').next().unwrap_or(scheme).trim_start_matches("jdbc:"));
    let is_address = name.is_address() || name.ends("HOST HOSTNAME SERVER") || scheme.is_some();
    if let Some(member) = members.iter().find(|member| is_address && member.name == host_of(value)) {
        return Some(Backend { member, port: 0, scheme: "" });
    }
    let connects = is_address
        || name.is_password()
        || name.ends("PORT USER USERNAME DB DATABASE")
        || (name.ends("NAME") && name.is_data_stores())
        || (is_placeholder && name.is_credential() && !name.has("DB DATABASE"));
    if !connects || among("true false", value) || (is_address && !is_placeholder && !is_local(host_of(value))) {
        return None;
    }
    KINDS.iter().find_map(|(images, port, schemes, words)| {
        let fits = scheme
            .filter(|scheme| !scheme.starts_with("http"))
            .map_or(name.has(words), |scheme| among(schemes, scheme));
        let runs = |member: &&&Member| {
            let image = member.node["image"].text().and_then(|image| image.split(':').next()).unwrap_or_default();
            // `mongo-express` and `redis-commander` are no databases.
            image.split('/').any(|word| among(images, word.trim_end_matches("-stack").trim_end_matches("-server")))
        };
        let member = members.iter().find(runs).filter(|_| fits)?;
        Some(Backend { member, port: *port, scheme: schemes.split(' ').next()? })
    })
}

impl Backend<'_> {
    /// What the variable should hold for an app beside the service, where the Compose file says it all in plain text.
    pub fn value(&self, name: &Name) -> Option<String> {
        let port = self.member.ports().into_iter().find(|(target, _)| *target == self.port)?.1?;
        let setting = |names: &[&str]| names.iter().find_map(|name| self.member.setting(name));
        let fallback = if self.scheme == "mysql" { "root" } else { "postgres" };
        let user = setting(&["POSTGRES_USER", "MYSQL_USER", "MARIADB_USER"]).unwrap_or(fallback);
        let password = setting(&["POSTGRES_PASSWORD", "MYSQL_PASSWORD", "MARIADB_PASSWORD", "MYSQL_ROOT_PASSWORD"]);
        let database = setting(&["POSTGRES_DB", "MYSQL_DATABASE", "MARIADB_DATABASE"]).unwrap_or(user);
        let plain = |text: &str| {
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let login = password.filter(|password| [*password, user, database].into_iter().all(plain));
        match self.scheme {
            _ if name.ends("HOST HOSTNAME SERVER") => Some("localhost".into()),
            _ if name.ends("PORT") => Some(port.to_string()),
            "postgresql" | "mysql" if name.is_address() => {
                Some(format!("{}://{user}:{}@localhost:{port}/{database}", self.scheme, login?))
            }
            "postgresql" | "mysql" if name.is_password() => login.map(Into::into),
            "postgresql" | "mysql" => login.map(|_| if name.ends("USER USERNAME") { user } else { database }.into()),
            "redis" | "smtp" | "nats" | "amqp" | "http" if name.is_address() => {
                Some(format!("{}://localhost:{port}", self.scheme))
            }
            _ => None,
        }
    }
}
