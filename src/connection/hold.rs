//! Keeping a connection through an election, with nothing going in or out.
//!
//! Revalidating takes the session from any server to which the client has moved, and its requests
//! here would then overtake later ones. So both before and after it, the client must still be here.

use super::conversation::{Conversation, Phase};
use crate::pipeline::Request;
use crate::proto::ErrorCode;
use crate::session::Millis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// Until the server serves again.
    Waiting,
    Offered,
    /// The session is being revalidated.
    Asked,
    Confirmed,
}

impl Conversation {
    /// Tells whether it can be held. A request that is under way may or may not take effect.
    pub fn hold(&mut self) -> bool {
        let is_idle =
            matches!(self.phase, Phase::Serving | Phase::Held(_)) && self.queue.is_empty();
        if is_idle {
            self.phase = Phase::Held(Hold::Waiting);
        }
        is_idle
    }

    pub fn offer_resumption(&mut self) {
        if self.phase == Phase::Held(Hold::Waiting) {
            self.phase = Phase::Held(Hold::Offered);
        }
    }

    pub fn revalidated(&mut self, verdict: ErrorCode) {
        self.phase = Phase::Held(Hold::Confirmed);
        if verdict != ErrorCode::OK {
            self.close("its session ended during an election");
        }
    }

    pub fn resume(&mut self, now: Millis, has_hung_up: impl FnOnce() -> bool) -> Option<Request> {
        let Phase::Held(stage @ (Hold::Offered | Hold::Confirmed)) = self.phase else {
            return None;
        };
        // A client moves on after two thirds of its timeout in silence, and its goodbye may be lost.
        if now.saturating_sub(self.last_sent) > self.timeout_ms as Millis / 2 {
            self.close("it may have given up during an election");
        } else if has_hung_up() {
            self.close("the client closed it");
        } else if stage == Hold::Offered {
            self.phase = Phase::Held(Hold::Asked);
            return Some(Request::Resume);
        } else {
            self.phase = Phase::Serving;
        }
        None
    }
}
