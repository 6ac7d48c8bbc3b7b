//! What is asked of the leader, by whom, and how the answer gets back.

use std::sync::Arc;

use super::core::Core;
use super::effect::LinkId;
use crate::auth::IdList;
use crate::jute::Jute;
use crate::pipeline::Client;
use crate::proto::quorum::{Packet, Revalidated, kind};
use crate::proto::{ErrorCode, SessionId, Zxid};

/// The way by which a write came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Local,
    Learner(LinkId),
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub session: SessionId,
    pub cxid: i32,
    pub op: i32,
    pub body: &'a [u8],
    pub ids: IdList<'a>,
}

impl Write<'_> {
    /// A write of the server's own.
    pub fn bare(session: SessionId, op: i32) -> Self {
        Self { session, cxid: 0, op, body: &[], ids: IdList::EMPTY }
    }
}

/// Who waits for a sync, or for a session to be revalidated.
pub enum Asker {
    /// A connection here, and what to tell it once this server has caught up.
    Client(Arc<dyn Client>, ErrorCode),
    Learner(LinkId),
}

impl Asker {
    pub fn route(&self) -> Route {
        match self {
            Self::Client(..) => Route::Local,
            Self::Learner(link) => Route::Learner(*link),
        }
    }

    /// All that was committed before the sync has been applied and broadcast.
    pub fn synced(self, core: &mut Core) {
        match self {
            Self::Client(client, verdict) => core.answer(&client, verdict),
            Self::Learner(link) => core.links.send(link, Packet::bare(kind::SYNC, Zxid::ZERO)),
        }
    }

    /// Gives a client back, to wait for a sync: a resumed session must see its earlier writes,
    /// and a deposed leader must not declare it expired.
    pub fn revalidated(self, core: &mut Core, answer: Revalidated) -> Option<Self> {
        match self {
            Self::Client(client, _) => Some(Self::Client(
                client,
                if answer.valid { ErrorCode::OK } else { ErrorCode::SESSION_EXPIRED },
            )),
            Self::Learner(link) => {
                core.links.send(
                    link,
                    Packet::with_data(kind::REVALIDATE, Zxid::NONE, &answer.to_bytes()),
                );
                None
            }
        }
    }
}
