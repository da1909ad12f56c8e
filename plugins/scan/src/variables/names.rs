//! What a variable's name and its example value tell.

use crate::among;

/// Outside services, whose credentials and addresses come with an account.
const VENDORS: &str = "AWS S3 R2 SES SQS AZURE GCP GCS GOOGLE GMAIL FIREBASE FCM CLOUDFLARE CF DIGITALOCEAN VERCEL NETLIFY HEROKU GITHUB
    GH GITLAB BITBUCKET FACEBOOK FB INSTAGRAM TWITTER LINKEDIN APPLE MICROSOFT DISCORD SLACK TELEGRAM WHATSAPP TWITCH SPOTIFY
    YOUTUBE REDDIT TIKTOK ZOOM DROPBOX NOTION LINEAR JIRA ASANA AIRTABLE HUBSPOT SALESFORCE SHOPIFY STRIPE PAYPAL PADDLE
    RAZORPAY BRAINTREE LEMONSQUEEZY LEMON POLAR PLAID TWILIO VONAGE SENDGRID MAILGUN MAILCHIMP POSTMARK RESEND BREVO AUTH0 OKTA
    CLERK KINDE WORKOS COGNITO SUPABASE UPSTASH NEON PLANETSCALE TURSO CONVEX APPWRITE CONTENTFUL SANITY CLOUDINARY UPLOADTHING
    IMAGEKIT MUX ALGOLIA MAPBOX PUSHER ABLY LIVEBLOCKS LIVEKIT OPENAI ANTHROPIC GEMINI GROQ MISTRAL COHERE DEEPSEEK OPENROUTER
    HUGGINGFACE HF REPLICATE PINECONE LANGCHAIN LANGSMITH ELEVENLABS TAVILY RECAPTCHA HCAPTCHA TURNSTILE INFURA ALCHEMY
    ETHERSCAN TMDB UNSPLASH GIPHY";

/// Services that only watch an app, so that it runs as well without them.
const OBSERVERS: &str =
    "SENTRY DATADOG DD NEWRELIC RELIC BUGSNAG ROLLBAR HONEYBADGER APPSIGNAL POSTHOG MIXPANEL SEGMENT AMPLITUDE
    PLAUSIBLE UMAMI ANALYTICS GA GTM OTEL CODECOV";

/// What an app signs or encrypts for itself.
const OWN_USES: &str =
    "JWT SESSION COOKIE COOKIES CSRF XSRF ENCRYPTION ENCRYPT CRYPTO CIPHER SIGNING HASH HASHING HMAC SALT PEPPER
    NONCE NEXTAUTH CRON REVALIDATE REVALIDATION PREVIEW REFRESH";

/// Words that say nothing of who issues a secret.
const NEUTRAL: &str =
    "SECRET SECRETS KEY KEYS BASE APP APPLICATION AUTH BETTER NEXT NUXT DJANGO FLASK RAILS PHOENIX PAYLOAD GUARDIAN
    DEVISE SERVER ADMIN INTERNAL SECURE LOGGED IN";

const DATA_STORES: &str =
    "DB DATABASE POSTGRES POSTGRESQL PG PGPASSWORD MYSQL MARIADB MONGO MONGODB MSSQL SA SQL REDIS VALKEY CACHE
    RABBITMQ RMQ AMQP BROKER MINIO ELASTIC ELASTICSEARCH MEILI MEILISEARCH NEO4J CLICKHOUSE PGADMIN GRAFANA";

/// A name's words.
pub struct Name(Vec<String>);

impl Name {
    pub fn of(name: &str) -> Self {
        Self(name.split('_').filter(|word| !word.is_empty()).map(str::to_ascii_uppercase).collect())
    }

    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| among(list, word))
    }

    pub fn ends(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| among(list, word))
    }

    /// The first word that is not a bundler's prefix.
    pub fn family(&self) -> &str {
        self.0.iter().find(|word| !among("NEXT NUXT PUBLIC VITE REACT APP EXPO", word)).map_or("", String::as_str)
    }

    /// Whether it turns a whole family on or off, as `MAIL_ENABLED` does and `MAIL_TLS_ENABLED` does not.
    pub fn is_switch(&self) -> bool {
        self.0.len() == 2 && self.ends("ENABLED ENABLE")
    }

    pub fn is_vendors(&self) -> bool {
        self.has(VENDORS)
    }

    pub fn is_observers(&self) -> bool {
        self.has(OBSERVERS)
    }

    pub fn is_data_stores(&self) -> bool {
        self.has(DATA_STORES) && !self.is_vendors()
    }

    pub fn is_address(&self) -> bool {
        self.ends("URL URI DSN STRING ENDPOINT")
    }

    /// Whether it is where the app itself will be reached, which needs no account anywhere.
    pub fn is_own_address(&self) -> bool {
        let is_own = |word: &String| {
            among("NEXT NUXT PUBLIC VITE APP SITE BASE FRONTEND BACKEND CLIENT SERVER WEB AUTH NEXTAUTH URL", word)
        };
        self.is_address() && self.0.iter().all(is_own)
    }

    pub fn is_password(&self) -> bool {
        self.ends("PASSWORD PASS PASSWD PWD PGPASSWORD")
    }

    pub fn is_backend_password(&self) -> bool {
        self.is_data_stores() && (self.is_password() || self.has("MASTER"))
    }

    /// Whether it holds a credential, as opposed to a setting about one, such as `TOKEN_EXPIRES_IN`.
    pub fn is_credential(&self) -> bool {
        let secret = "SECRET SECRETS KEY KEYS APIKEY TOKEN PAT SID SALT PEPPER PASSPHRASE CREDENTIALS MNEMONIC";
        self.is_password()
            || self.ends(secret)
            || (self.ends("ID") && self.has("CLIENT KEY"))
            || (self.has(secret) && self.ends("BASE BASE64 B64 HEX JSON DEV PROD TEST LIVE"))
    }

    /// Whether a credential's value only says its name again, as `acme-api-key` does for `ACME_KEY`.
    pub fn is_echoed_by(&self, value: &str) -> bool {
        let value = Self::of(&shout(value));
        let is_issued = self.is_credential() && !self.is_own_secret() && !self.is_data_stores();
        is_issued
            && value.ends("KEY SECRET TOKEN ID")
            && value.0.len() > 1
            && (value.family() == self.family() || value.has("API CLIENT"))
            && !value.has("MOCK FAKE DUMMY TEST DEV LOCAL")
    }

    /// Whether the app makes this secret up for itself, so that any random value will do.
    pub fn is_own_secret(&self) -> bool {
        let issued = self.is_vendors() || self.has("CLIENT API WEBHOOK OAUTH OIDC PUBLIC PRIVATE LICENSE MASTER ID");
        let plain = self.0.iter().all(|word| among(NEUTRAL, word)) && (self.0.len() > 1 || self.ends("SECRET"));
        let signs_tokens = self.has("TOKEN") && self.ends("SECRET SALT");
        let is_secret_key = self.0.ends_with(&["SECRET".into(), "KEY".into(), "BASE".into()]);
        self.is_credential() && (is_secret_key || (!issued && (plain || signs_tokens || self.has(OWN_USES))))
    }
}

/// Whether a value only stands in for one that someone must fill in.
pub fn is_placeholder(value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    let bracketed = |open, close| {
        let inner =
            value.split_once(open).and_then(|(_, rest)| rest.split_once(close)).map(|(inner, _): (&str, &str)| inner);
        inner.is_some_and(|inner| {
            inner.starts_with(|c: char| c.is_ascii_alphabetic()) && !inner.contains(['@', ',', ':'])
        })
    };
    let words: Vec<&str> = value.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let squeezed = words.concat();
    let logs_in_nowhere =
        value.contains("://") && value.contains('@') && among("host hostname", super::backends::host_of(&value));
    value.is_empty()
        || logs_in_nowhere
        || bracketed("<", ">")
        || bracketed("[", "]")
        || bracketed("{{", "}}")
        || ["xxx", "...", "***", "???", "…"].iter().any(|mark| value.contains(mark))
        || words
            .iter()
            .any(|word| among("your yours replace todo tbd fixme placeholder insert paste redacted here", word))
        || ["your", "changeme", "changethis", "changeit", "replaceme", "fillme", "fillin", "getfrom"]
            .iter()
            .any(|start| squeezed.starts_with(start))
}

/// Whether an env file's value must never be shown: by its name, or because it is no short plain word or path.
pub fn could_be_secret(name: &str, value: &str) -> bool {
    let random = |word: &str| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit());
    let secret_words = ["SECRET", "TOKEN", "PASS", "KEY", "CREDENTIAL", "PRIVATE", "AUTH", "SALT", "DSN"];
    let name = name.to_ascii_uppercase();
    !name.starts_with("COMPOSE_")
        && (Name::of(&name).is_credential()
            || secret_words.iter().any(|word| name.contains(word))
            || (value.contains('@') && !value.contains("@sha256:"))
            || (!value.contains("sha256:") && value.split(|c: char| !c.is_ascii_alphanumeric()).any(random)))
}

/// A registry's or an environment's name as part of a variable's.
pub fn shout(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}
