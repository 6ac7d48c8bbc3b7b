//! Requests that change who the client is, or end its connection. Nothing is queued before them.

use super::conversation::{Conversation, Phase};
use crate::jute::{Jute, Malformed, Nullable};
use crate::metrics::{self, Count};
use crate::pipeline::Shared;
use crate::proto::client::{self, AuthRequest, RequestHeader};
use crate::proto::{ErrorCode, Zxid, op};
use crate::rate_limit::warn_rarely;
use crate::sasl::{SaslError, Step};

impl Conversation {
    pub fn control(
        &mut self,
        shared: &Shared,
        RequestHeader { xid, op }: RequestHeader,
        body: &[u8],
    ) -> Result<(), Malformed> {
        match op {
            op::AUTH => self.authenticate(shared, xid, &AuthRequest::decode(body)?),
            op::SASL => {
                self.login_token = <&[u8]>::decode(body)?.to_vec();
                self.phase = Phase::LoggingIn { xid };
            }
            _ if !shared.access.admits(&self.ids) => {
                self.reply(xid, Zxid::ZERO, ErrorCode::LOGIN_REQUIRED, &[]);
                self.reject("it has no identity of a required scheme");
            }
            _ => {
                self.reply(xid, Zxid::NONE, ErrorCode::UNIMPLEMENTED, &[]);
                self.reject(&format!("it sent the unknown opcode {op}"));
            }
        }
        self.meter.answered_at_once(RequestHeader { xid, op });
        Ok(())
    }

    pub fn login_stepped(&mut self, shared: &Shared, step: Result<Step, SaslError>) {
        let Phase::LoggingIn { xid } = self.phase else { return };
        self.phase = Phase::Serving;
        let (token, verdict) = match step {
            Ok(Step { reply, identity }) => {
                if let Some(user) = identity {
                    self.ids = shared.access.with_login(&self.ids, &user);
                }
                (reply, Ok(()))
            }
            Err(cause) => {
                metrics::count(Count::AuthFailures);
                warn_rarely!("The login from {} failed: {cause}", self.peer);
                (None, shared.access.after_failed_login())
            }
        };
        // Even a failure has a token, which is null.
        let start = self.output.len();
        client::write_reply(&mut self.output, xid, Zxid::ZERO, |out| {
            Nullable::write(&token.as_deref(), out);
            verdict
        });
        self.meter.replied(self.output.len() - start);
        if verdict.is_err() {
            self.close("its login failed");
        }
    }

    fn authenticate(&mut self, shared: &Shared, xid: i32, request: &AuthRequest) {
        match shared.access.names_this_ensemble(request) {
            Some(false) => {
                metrics::count(Count::EnsembleAuthFailed);
                // With no reply, so that it tries its other servers.
                return self.reject("it is meant for another ensemble");
            }
            Some(true) => metrics::count(Count::EnsembleAuthPassed),
            None if request.scheme == Some(b"ensemble") => {
                metrics::count(Count::EnsembleAuthSkipped)
            }
            None => {}
        }
        match shared.access.authenticate(&self.ids, request) {
            Ok(ids) => {
                self.ids = ids;
                self.reply(xid, Zxid::ZERO, ErrorCode::OK, &[]);
            }
            Err(error) => {
                metrics::count(Count::AuthFailures);
                self.reply(xid, Zxid::ZERO, error, &[]);
                self.reject("its authentication failed");
            }
        }
    }
}
