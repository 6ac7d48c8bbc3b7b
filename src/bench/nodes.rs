//! Makes the nodes that a run needs, and removes them.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;

use super::load::Control;
use super::progress;
use super::request::Request;
use super::session::{Script, Session};

const IN_FLIGHT: usize = 256;

/// Proof that this run created the root, and so may delete its own names under it.
pub(super) struct Nodes<'a>(&'a Control);

impl<'a> Nodes<'a> {
    pub async fn claim_root(control: &'a Control) -> Result<Self> {
        let nodes = Self(control);
        let mut session = nodes.session().await?;
        session.call(Request::CreateRoot).await?;
        session.close().await?;
        Ok(nodes)
    }

    pub async fn create(&self) -> Result<()> {
        let count = self.0.options.nodes_needed_at_start();
        let create = |node| (!self.0.is_stopped()).then_some(Request::Create(node));
        let mut session = self.session().await?;
        session.play(&mut EachNode::new("creating nodes", count, create), IN_FLIGHT).await?;
        session.close().await
    }

    /// Deletes by name and never by listing, so a node that someone else put there stays.
    pub async fn remove(self) -> Result<()> {
        let count = self.0.options.node_count();
        let delete = |node| Some(Request::DeleteIfPresent(node));
        let mut session = self.session().await?;
        session.play(&mut EachNode::new("removing nodes", count, delete), IN_FLIGHT).await?;
        session.call(Request::DeleteRoot).await?;
        session.close().await
    }

    async fn session(&self) -> Result<Session> {
        Session::open(&self.0.options.servers[0], &self.0.options).await
    }
}

struct EachNode<F> {
    nodes: Range<u32>,
    request: F,
    bar: ProgressBar,
}

impl<F> EachNode<F> {
    fn new(activity: &'static str, count: u32, request: F) -> Self {
        Self { nodes: 0..count, request, bar: progress::bar(activity, count.into()) }
    }
}

impl<F: Fn(u32) -> Option<Request>> Script for EachNode<F> {
    fn next(&mut self, _: Instant) -> Option<Request> {
        self.nodes.next().and_then(&self.request)
    }

    fn answered(&mut self, count: u64, _: Instant, _: Instant) {
        self.bar.inc(count);
    }
}
