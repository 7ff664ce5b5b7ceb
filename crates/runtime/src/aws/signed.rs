//! One signed POST to an AWS service. An SDK client for each such service would add minutes to every build.

use std::time::SystemTime;

use aws_sdk_dynamodb::config::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_runtime_api::client::{http::HttpConnector, orchestrator::HttpRequest};
use aws_smithy_types::byte_stream::ByteStream;
use store::CALL_TIMEOUT;

use super::{TlsRoots, environment::lambda_credentials, service_url};

pub type CallError = Box<dyn std::error::Error + Send + Sync>;

/// Has no `Debug`, so that its credentials cannot slip into a log.
#[derive(Clone)]
pub struct SignedClient {
    /// As in signatures and host names, such as `secretsmanager`.
    pub name: &'static str,
    pub region: String,
    /// `None` for AWS's own host in the Region.
    pub endpoint: Option<String>,
    pub credentials: Credentials,
    pub trust: TlsRoots,
}

pub struct ServiceReply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl SignedClient {
    /// With a Lambda's Region and credentials. `setting` looks up a variable, as [`super::env_var`] does.
    pub fn for_lambda(
        name: &'static str,
        endpoint: Option<String>,
        setting: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let region = setting("AWS_REGION").unwrap_or_default();
        let trust = TlsRoots::for_lambda(&region, setting);
        Self {
            name,
            region,
            endpoint,
            credentials: lambda_credentials(setting),
            trust,
        }
    }

    /// Tries once, for at most [`CALL_TIMEOUT`]. A reply of any status is `Ok`.
    pub async fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<ServiceReply, CallError> {
        let request = self.signed_request(path, headers, body)?;
        tokio::time::timeout(CALL_TIMEOUT, self.send(request)).await?
    }

    async fn send(&self, request: HttpRequest) -> Result<ServiceReply, CallError> {
        let connector = self.trust.connector()?;
        let response = connector.call(request).await?;
        let status = response.status().as_u16();
        let body = ByteStream::new(response.into_body())
            .collect()
            .await?
            .to_vec();
        Ok(ServiceReply { status, body })
    }

    fn signed_request(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<HttpRequest, CallError> {
        let endpoint = self
            .endpoint
            .clone()
            .unwrap_or_else(|| service_url(self.name, &self.region));
        let url = format!("{}{path}", endpoint.trim_end_matches('/'));
        let identity = self.credentials.clone().into();
        let signer = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.name);
        let signer = signer
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let signable = SignableBody::Bytes(body.as_bytes());
        let signed = sign(
            SignableRequest::new("POST", &url, headers.iter().copied(), signable)?,
            &signer,
        )?;

        let mut request = HttpRequest::new(body.into());
        request.set_method("POST")?;
        request.set_uri(url.as_str())?;
        for (name, value) in signed.output().headers().chain(headers.iter().copied()) {
            request
                .headers_mut()
                .try_insert(name.to_owned(), value.to_owned())?;
        }
        Ok(request)
    }
}
