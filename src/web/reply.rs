//! HTTP responses.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::{Response, StatusCode, header};
use serde_json::Value;

pub const HTML: &str = "text/html; charset=utf-8";

pub type Reply = Response<BoxBody<Bytes, io::Error>>;

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, cause.to_string())
    }
}

pub fn with_body(status: StatusCode, kind: &str, body: BoxBody<Bytes, io::Error>) -> Reply {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CONTENT_SECURITY_POLICY, "default-src 'self'; frame-ancestors 'none'")
        .body(body)
        .expect("the headers are valid")
}

pub fn whole(status: StatusCode, kind: &str, body: impl Into<Bytes>) -> Reply {
    with_body(status, kind, Full::new(body.into()).map_err(|never| match never {}).boxed())
}

pub fn text(status: StatusCode, line: &str) -> Reply {
    whole(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

pub fn json(status: StatusCode, value: &Value) -> Reply {
    whole(status, "application/json", crate::admin::json_text(value))
}
