//! Sends signed POST requests to AWS services. An SDK client for each of these services would add
//! minutes to every build.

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

/// Why a request could not be signed or sent, or its reply could not be read.
pub type CallError = Box<dyn std::error::Error + Send + Sync>;

/// A minimal client for one AWS service, which signs requests with Signature Version 4. It does not
/// implement `Debug`, so that its credentials cannot be logged by accident.
#[derive(Clone)]
pub struct SignedClient {
    /// The service's name in signatures and host names, such as `secretsmanager`.
    pub name: &'static str,
    pub region: String,
    /// The URL to call. `None` means the service's standard endpoint in the Region.
    pub endpoint: Option<String>,
    pub credentials: Credentials,
    pub trust: TlsRoots,
}

/// The HTTP status and the body of a service's reply.
pub struct ServiceReply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl SignedClient {
    /// Makes a client with the Lambda function's Region and credentials. `setting` looks up a
    /// variable, as [`super::env_var`] does.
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

    /// Sends one request, without retries and with a timeout of [`CALL_TIMEOUT`]. A reply is `Ok`
    /// whatever its status.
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
        let signing_params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.name)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let signable_body = SignableBody::Bytes(body.as_bytes());
        let signable = SignableRequest::new("POST", &url, headers.iter().copied(), signable_body)?;
        let signed = sign(signable, &signing_params)?;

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
