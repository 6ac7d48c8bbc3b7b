//! What this server's learners ask of it.

use bytes::Buf;

use super::asker::{Asker, Route, Write};
use super::clients::Touch;
use super::core::Step;
use super::effect::LinkId;

use super::learners::Ask;
use super::{Replica, Role};
use crate::jute::{Jute, Malformed, take_next};
use crate::proto::quorum::Packet;
use crate::proto::{SessionTimeout, op};
use crate::tree::Database;

impl Replica {
    /// Handles the whole packets that a learner has sent. Bad bytes cost only its link.
    pub(super) fn read_learner(&mut self, link: LinkId) -> Step {
        let shared = self.core.shared.clone();
        let database = &shared.state.read().database;
        let mut input = self.core.links.take_input(link);
        let mut rest = &input[..];
        let is_sound = loop {
            let packet = take_next::<Packet>(&mut rest, self.core.packet_limit());
            match packet.and_then(|packet| {
                packet.map(|packet| self.learners.receive(&mut self.core, link, packet)).transpose()
            }) {
                Ok(Some(ask)) => self.grant(database, link, ask)?,
                Ok(None) => break true,
                Err(Malformed) => break false,
            }
        };
        input.advance(input.len() - rest.len());
        self.core.links.return_input(link, input);
        if !is_sound {
            self.learners.dismiss(
                &mut self.core,
                link,
                "it sent a packet that is malformed, too long or out of turn",
            );
        }
        Ok(())
    }

    #[inline]
    fn grant(&mut self, database: &Database, link: LinkId, ask: Ask) -> Step {
        match (ask, &mut self.role) {
            (Ask::CountEpoch { id, current_epoch, last }, Role::Leading(leader)) => {
                leader.count_epoch(&self.core, id, current_epoch, last)?
            }
            (Ask::Request(..), _) if self.core.is_stopping => {}
            (Ask::Request(request, _), _) if request.op == op::SYNC => {
                self.sync(request.session, Asker::Learner(link))
            }
            (Ask::Request(request, ids), role) => {
                let write = Write {
                    session: request.session,
                    cxid: request.cxid,
                    op: request.op,
                    body: request.body.0,
                    ids,
                };
                match role {
                    Role::Leading(leader) => {
                        if let Some(broadcast) = leader.established() {
                            broadcast.propose(
                                &mut self.core,
                                &self.learners,
                                database,
                                write,
                                Route::Learner(link),
                                None,
                            );
                        }
                    }
                    Role::Learning(learner) => {
                        let is_relayed =
                            learner.forwarding.relay(&mut self.core, learner.link, write, link);
                        // Only a leader can refuse a write, and the observer must not wait for ever.
                        if !is_relayed {
                            self.learners.dismiss(
                                &mut self.core,
                                link,
                                "it sent a write of a session that has moved",
                            );
                        }
                    }
                    Role::Looking { .. } | Role::Leaving { .. } => {}
                }
            }
            (Ask::Revalidate(session), _) => self.revalidate(session, Asker::Learner(link)),
            (Ask::Touch(sessions), _) => {
                for SessionTimeout { session, timeout_ms } in sessions
                    .as_chunks::<12>()
                    .0
                    .iter()
                    .flat_map(|bytes| SessionTimeout::decode(bytes))
                {
                    self.touch(Touch { session, timeout_ms, heard: self.core.now.monotonic });
                }
            }
            (Ask::Nothing | Ask::CountEpoch { .. }, _) => {}
        }
        Ok(())
    }
}
